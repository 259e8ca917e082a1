// Safe reads of the arrays that a kernel does not write, and safe forms of cutile's other unsafe operations.
//
// # Why no index leaves an array
// - A gather keeps only the lanes whose indices, compared as unsigned, are below the extents. Its addresses
//   are computed in 64 bits from the array's own strides.
// - A tile's index is limited, as unsigned, to the last one whose coordinates fit an `i32`. `finish` refuses
//   extents that reach that tile. The pinned assembler masks a tile past the end like any other, which cutile's
//   own `load_tile` also relies on. The limit is a constant, so that it vanishes from most loops.
// - It does not mask a tile of one element, so that one is tested first.
// - `padded(false)`, like `check_bounds(false)`, only leaves the padding of a gather undetermined.
//
// A tensor whose type names a piece is being written by other blocks. These reads do not compile for it.

#[cutile::module]
pub mod checked {
    use crate::access::*;
    use crate::conversions::*;
    use crate::lanes::*;
    use crate::tiles::*;
    use crate::views::*;
    use cutile::core::*;

    /// `i32::MAX`, which the tile compiler does not know by that name.
    pub(crate) const LARGEST: i32 = 2147483647;

    /// `ct.load`
    #[cuda_tile::variadic_op(N = 6)]
    pub fn load_checked<E: ElementType, const A: [i32; N], const S: [i32; N], const L: i32>(
        array: &Tensor<E, A>,
        index: [i32; N],
        shape: Shape<S>,
        how: Access<L>,
    ) -> Tile<E, S> {
        if names_a_piece(array) {
            an_output_is_read_with_load_own()
        }
        let token: Token = get_tensor_token(array);
        let view: Partition<E, S> = padded_view(array, shape, how.padding);
        let loaded: (Tile<E, S>, Token) = read_within(&view, index, shape, how, token);
        loaded.0
    }

    /// `ct.load` with an `order`.
    #[cuda_tile::variadic_op(N = 6)]
    pub fn load_checked_permuted<
        E: ElementType,
        const A: [i32; N],
        const S: [i32; N],
        const O: [i32; N],
        const L: i32,
    >(
        array: &Tensor<E, A>,
        index: [i32; N],
        shape: Shape<S>,
        order: Array<O>,
        how: Access<L>,
    ) -> Tile<E, S> {
        if names_a_piece(array) {
            an_output_is_read_with_load_own()
        }
        let token: Token = get_tensor_token(array);
        let loaded: (Tile<E, S>, Token) = read_permuted_within(array, index, shape, order, how, token);
        loaded.0
    }

    /// `ct.gather`
    #[cuda_tile::variadic_op(N = 6)]
    pub fn gather_checked<E: ElementType, const S: [i32; N], const L: i32>(
        lanes: Lanes<E, S>,
        padding: E,
        how: Access<L>,
    ) -> Tile<E, S> {
        let Lanes { pointers, mask, in_output } = lanes;
        if in_output {
            an_output_is_read_with_gather_own()
        }
        let token: Token = new_token_unordered();
        let loaded: (Tile<E, S>, Token) = read_lanes(pointers, mask, padding, how, token);
        loaded.0
    }

    #[cuda_tile::variadic_op(N = 6)]
    fn read_lanes<E: ElementType, const S: [i32; N], const L: i32>(
        pointers: PointerTile<*mut E, S>,
        mask: Tile<bool, S>,
        padding: E,
        how: Access<L>,
        after: Token,
    ) -> (Tile<E, S>, Token) {
        if how.checked {
            let shape: Shape<S> = Shape::<S> { dims: &[] };
            let fill: Tile<E, S> = splat(padding, shape);
            let loaded: (Tile<E, S>, Token) =
                load_ptr_tko(pointers, ordering::Weak, None, Some(mask), Some(fill), Some(after), Latency::<L>);
            loaded
        } else {
            let loaded: (Tile<E, S>, Token) =
                load_ptr_tko(pointers, ordering::Weak, None, Some(mask), None, Some(after), Latency::<L>);
            loaded
        }
    }

    /// Those of the lanes that are inside the array and in `mask`.
    #[cuda_tile::variadic_op(N = 6)]
    pub fn only<E: ElementType, const S: [i32; N]>(lanes: Lanes<E, S>, mask: Tile<bool, S>) -> Lanes<E, S> {
        masked(lanes, mask, true)
    }

    /// `ct.assume_divisible_by`. It makes the promise true, so a false one does no harm.
    pub fn multiple_of<const DIVISOR: i32>(x: i32) -> i32 {
        let rounded: i32 = x / DIVISOR * DIVISOR;
        // SAFETY: it has just been multiplied by the divisor, and is no further from zero than `x`.
        let promised: i32 = unsafe { assume_div_by::<_, DIVISOR>(rounded) };
        promised
    }

    /// `ct.exp` with `RoundingMode.APPROX`.
    #[cuda_tile::variadic_op(N = 6)]
    pub fn exp_approx<E: ElementType, const S: [i32; N]>(x: Tile<E, S>) -> Tile<E, S> {
        exp_with_rounding(x, rounding::Approx)
    }

    /// `ct.tanh` with `RoundingMode.APPROX`.
    #[cuda_tile::variadic_op(N = 6)]
    pub fn tanh_approx<E: ElementType, const S: [i32; N]>(x: Tile<E, S>) -> Tile<E, S> {
        tanh_with_rounding(x, rounding::Approx)
    }

    /// `x ** n` for an integer `n`.
    #[cuda_tile::variadic_op(N = 6)]
    pub fn int_pow<E: ElementType, const S: [i32; N]>(x: Tile<E, S>, n: Tile<i32, S>) -> Tile<E, S> {
        fpowi(x, n)
    }

    #[cuda_tile::variadic_op(N = 6)]
    fn read_permuted_within<E: ElementType, const A: [i32; N], const S: [i32; N], const O: [i32; N], const L: i32>(
        array: &Tensor<E, A>,
        index: [i32; N],
        shape: Shape<S>,
        order: Array<O>,
        how: Access<L>,
        after: Token,
    ) -> (Tile<E, S>, Token) {
        let view: Partition<E, S> = permuted_view(array, shape, order, how.padding);
        read_within(&view, index, shape, how, after)
    }

    #[cuda_tile::variadic_op(N = 6)]
    fn read_within<E: ElementType, const S: [i32; N], const L: i32>(
        view: &Partition<E, S>,
        index: [i32; N],
        shape: Shape<S>,
        how: Access<L>,
        after: Token,
    ) -> (Tile<E, S>, Token) {
        let rank: i32 = shape.rank();
        let masking: Access<L> = Access::<L> { padding: how.padding, tma: how.tma, checked: true };
        if is_one_element(shape, rank - 1) {
            let counts: [i32; N] = get_index_space_shape(view);
            let mut tile: Tile<E, S> = splat(int_literal::<E>(0i64), shape);
            let mut done: Token = after;
            if is_inside(shape, index, counts, rank - 1) {
                let loaded: (Tile<E, S>, Token) = read_view(view, index, shape, masking, after);
                tile = loaded.0;
                done = loaded.1;
            }
            (tile, done)
        } else {
            read_view(view, without_overflow(shape, index), shape, masking, after)
        }
    }

    #[cuda_tile::variadic_op(N = 6)]
    fn write_permuted_within<E: ElementType, const A: [i32; N], const S: [i32; N], const O: [i32; N], const L: i32>(
        array: &Tensor<E, A>,
        index: [i32; N],
        tile: Tile<E, S>,
        order: Array<O>,
        how: Access<L>,
        after: Token,
    ) -> Token {
        let shape: Shape<S> = Shape::<S> { dims: &[] };
        let rank: i32 = shape.rank();
        let masking: Access<L> = Access::<L> { padding: how.padding, tma: how.tma, checked: true };
        let view: Partition<E, S> = make_partition_view(array, shape, padding::None, order, after);
        if is_one_element(shape, rank - 1) {
            let counts: [i32; N] = get_index_space_shape(&view);
            let mut done: Token = after;
            if is_inside(shape, index, counts, rank - 1) {
                done = write_view(&view, index, tile, masking, after);
            }
            done
        } else {
            write_view(&view, without_overflow(shape, index), tile, masking, after)
        }
    }

    #[cuda_tile::variadic_op(N = 6)]
    fn is_one_element<const S: [i32; N]>(shape: Shape<S>, axis: i32) -> bool {
        if S[axis] != 1 {
            false
        } else if axis == 0 {
            true
        } else {
            is_one_element(shape, axis - 1)
        }
    }

    #[cuda_tile::variadic_op(N = 6)]
    fn is_inside<const S: [i32; N]>(shape: Shape<S>, index: [i32; N], counts: [i32; N], axis: i32) -> bool {
        let here: bool = unsigned_min(index[axis], counts[axis]) != counts[axis];
        if axis == 0 {
            here
        } else {
            here & is_inside(shape, index, counts, axis - 1)
        }
    }

    #[cuda_tile::variadic_op(N = 6)]
    fn without_overflow<const S: [i32; N]>(shape: Shape<S>, i: [i32; N]) -> [i32; N] {
        let rank: i32 = shape.rank();
        let a: i32 = unsigned_min(i[0], LARGEST / S[0]);
        if rank == 1 {
            [a]
        } else {
            let b: i32 = unsigned_min(i[1], LARGEST / S[1]);
            if rank == 2 {
                [a, b]
            } else {
                let c: i32 = unsigned_min(i[2], LARGEST / S[2]);
                if rank == 3 {
                    [a, b, c]
                } else {
                    let d: i32 = unsigned_min(i[3], LARGEST / S[3]);
                    if rank == 4 {
                        [a, b, c, d]
                    } else if rank == 5 {
                        [a, b, c, d, unsigned_min(i[4], LARGEST / S[4])]
                    } else {
                        [a, b, c, d, unsigned_min(i[4], LARGEST / S[4]), unsigned_min(i[5], LARGEST / S[5])]
                    }
                }
            }
        }
    }

    #[cuda_tile::op(name = "cuda_tile.mini", since = "V13_2", params = ["a", "b"], named_attributes = ["signedness=unsigned"])]
    pub(crate) fn unsigned_min(a: i32, b: i32) -> i32 {
        unreachable!()
    }
}

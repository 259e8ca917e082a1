// Gathers and scatters.
//
// # Safety
// As in Python: with `check_bounds(false)` every index must be inside the array, and no other block may
// write the same elements during the launch.

#[cutile::module]
pub mod lanes {
    use crate::access::*;
    use crate::conversions::*;
    use crate::views::*;
    use cutile::core::*;
    use std::marker::PhantomData;

    /// A tile of pointers into one array, and the mask of those that may be used.
    /// Like a `Tile`'s contents, its fields `pointers`, `mask` and `in_output` exist only for the tile compiler.
    #[cuda_tile::variadic_struct(N = 6)]
    #[derive(Clone, Copy)]
    pub struct Lanes<E: ElementType, const S: [i32; N]> {
        element: PhantomData<E>,
    }

    /// `ct.gather` from an array that the kernel does not write.
    #[cuda_tile::variadic_op(N = 6)]
    pub unsafe fn gather<E: ElementType, const S: [i32; N], const L: i32>(
        lanes: Lanes<E, S>,
        padding: E,
        how: Access<L>,
    ) -> Tile<E, S> {
        let token: Token = new_token_unordered();
        let loaded: (Tile<E, S>, Token) = gather_after(lanes, padding, how, token);
        loaded.0
    }

    /// `ct.gather`, once `after` is done. Also gives the token of this load.
    #[cuda_tile::variadic_op(N = 6)]
    pub unsafe fn gather_after<E: ElementType, const S: [i32; N], const L: i32>(
        lanes: Lanes<E, S>,
        padding: E,
        how: Access<L>,
        after: Token,
    ) -> (Tile<E, S>, Token) {
        let Lanes { pointers, mask, in_output } = lanes;
        if how.checked {
            let shape: Shape<S> = Shape::<S> { dims: &[] };
            let fill: Tile<E, S> = splat(padding, shape);
            let loaded: (Tile<E, S>, Token) =
                load_ptr_tko(pointers, ordering::Weak, None, Some(mask), Some(fill), Some(after), Latency::<L>);
            loaded
        } else {
            let loaded: (Tile<E, S>, Token) =
                load_ptr_tko(pointers, ordering::Weak, None, None, None, Some(after), Latency::<L>);
            loaded
        }
    }

    /// `ct.scatter`, where it has no earlier access to wait for.
    #[cuda_tile::variadic_op(N = 6)]
    pub unsafe fn scatter<E: ElementType, const S: [i32; N], const L: i32>(
        lanes: Lanes<E, S>,
        values: Tile<E, S>,
        how: Access<L>,
    ) -> Token {
        let token: Token = new_token_unordered();
        scatter_after(lanes, values, how, token)
    }

    /// `ct.scatter`, once `after` is done.
    #[cuda_tile::variadic_op(N = 6)]
    pub unsafe fn scatter_after<E: ElementType, const S: [i32; N], const L: i32>(
        lanes: Lanes<E, S>,
        values: Tile<E, S>,
        how: Access<L>,
        after: Token,
    ) -> Token {
        let Lanes { pointers, mask, in_output } = lanes;
        if how.checked {
            store_ptr_tko(pointers, values, ordering::Weak, None, Some(mask), Some(after), Latency::<L>)
        } else {
            store_ptr_tko(pointers, values, ordering::Weak, None, None, Some(after), Latency::<L>)
        }
    }

    /// Keeps the lanes of `mask`; with `check_bounds`, only those of them that are inside the array.
    #[cuda_tile::variadic_op(N = 6)]
    pub unsafe fn masked<E: ElementType, const S: [i32; N]>(
        lanes: Lanes<E, S>,
        mask: Tile<bool, S>,
        check_bounds: bool,
    ) -> Lanes<E, S> {
        let kept: Tile<bool, S> = if check_bounds { lanes.mask & mask } else { mask };
        let lanes: Lanes<E, S> = Lanes::<E, S> { pointers: lanes.pointers, mask: kept, in_output: lanes.in_output };
        lanes
    }

    #[cuda_tile::variadic_op(N = 6)]
    pub fn pointers_of<E: ElementType, const S: [i32; N]>(lanes: Lanes<E, S>) -> PointerTile<*mut E, S> {
        lanes.pointers
    }

    #[cuda_tile::variadic_op(N = 6)]
    pub fn mask_of<E: ElementType, const S: [i32; N]>(lanes: Lanes<E, S>) -> Tile<bool, S> {
        lanes.mask
    }

    /// The elements at these offsets from the array's first. Nothing keeps them inside it.
    #[cuda_tile::variadic_op(N = 6, M = 6)]
    pub unsafe fn at_offsets<E: ElementType, I: ElementType, const A: [i32; M], const S: [i32; N]>(
        array: &Tensor<E, A>,
        offsets: Tile<I, S>,
    ) -> Lanes<E, S> {
        let wide: Tile<u64, S> = offsets.widen();
        let all: Tile<bool, S> = constant(true, offsets.shape());
        lanes_at(array, wide, all)
    }

    /// The elements of an array of rank 1 at these indices, and which of them are inside it.
    #[cuda_tile::variadic_op(N = 6, M = 6)]
    pub fn at1<E: ElementType, I0: ElementType, const A: [i32; M], const S: [i32; N]>(
        array: &Tensor<E, A>,
        index0: Tile<I0, S>,
    ) -> Lanes<E, S> {
        require_rank(array, 1i32);
        let place: (Tile<u64, S>, Tile<bool, S>) = along(array, 0i32, index0);
        lanes_at(array, place.0, place.1)
    }

    /// The elements of an array of rank 2 at these indices, and which of them are inside it.
    #[cuda_tile::variadic_op(N = 6, M = 6)]
    pub fn at2<E: ElementType, I0: ElementType, I1: ElementType, const A: [i32; M], const S: [i32; N]>(
        array: &Tensor<E, A>,
        index0: Tile<I0, S>,
        index1: Tile<I1, S>,
    ) -> Lanes<E, S> {
        require_rank(array, 2i32);
        let place: (Tile<u64, S>, Tile<bool, S>) = along(array, 0i32, index0);
        let place: (Tile<u64, S>, Tile<bool, S>) = and_along(place, array, 1i32, index1);
        lanes_at(array, place.0, place.1)
    }

    /// The elements of an array of rank 3 at these indices, and which of them are inside it.
    #[cuda_tile::variadic_op(N = 6, M = 6)]
    pub fn at3<
        E: ElementType,
        I0: ElementType,
        I1: ElementType,
        I2: ElementType,
        const A: [i32; M],
        const S: [i32; N],
    >(
        array: &Tensor<E, A>,
        index0: Tile<I0, S>,
        index1: Tile<I1, S>,
        index2: Tile<I2, S>,
    ) -> Lanes<E, S> {
        require_rank(array, 3i32);
        let place: (Tile<u64, S>, Tile<bool, S>) = along(array, 0i32, index0);
        let place: (Tile<u64, S>, Tile<bool, S>) = and_along(place, array, 1i32, index1);
        let place: (Tile<u64, S>, Tile<bool, S>) = and_along(place, array, 2i32, index2);
        lanes_at(array, place.0, place.1)
    }

    /// The elements of an array of rank 4 at these indices, and which of them are inside it.
    #[cuda_tile::variadic_op(N = 6, M = 6)]
    pub fn at4<
        E: ElementType,
        I0: ElementType,
        I1: ElementType,
        I2: ElementType,
        I3: ElementType,
        const A: [i32; M],
        const S: [i32; N],
    >(
        array: &Tensor<E, A>,
        index0: Tile<I0, S>,
        index1: Tile<I1, S>,
        index2: Tile<I2, S>,
        index3: Tile<I3, S>,
    ) -> Lanes<E, S> {
        require_rank(array, 4i32);
        let place: (Tile<u64, S>, Tile<bool, S>) = along(array, 0i32, index0);
        let place: (Tile<u64, S>, Tile<bool, S>) = and_along(place, array, 1i32, index1);
        let place: (Tile<u64, S>, Tile<bool, S>) = and_along(place, array, 2i32, index2);
        let place: (Tile<u64, S>, Tile<bool, S>) = and_along(place, array, 3i32, index3);
        lanes_at(array, place.0, place.1)
    }

    /// The elements of an array of rank 5 at these indices, and which of them are inside it.
    #[cuda_tile::variadic_op(N = 6, M = 6)]
    pub fn at5<
        E: ElementType,
        I0: ElementType,
        I1: ElementType,
        I2: ElementType,
        I3: ElementType,
        I4: ElementType,
        const A: [i32; M],
        const S: [i32; N],
    >(
        array: &Tensor<E, A>,
        index0: Tile<I0, S>,
        index1: Tile<I1, S>,
        index2: Tile<I2, S>,
        index3: Tile<I3, S>,
        index4: Tile<I4, S>,
    ) -> Lanes<E, S> {
        require_rank(array, 5i32);
        let place: (Tile<u64, S>, Tile<bool, S>) = along(array, 0i32, index0);
        let place: (Tile<u64, S>, Tile<bool, S>) = and_along(place, array, 1i32, index1);
        let place: (Tile<u64, S>, Tile<bool, S>) = and_along(place, array, 2i32, index2);
        let place: (Tile<u64, S>, Tile<bool, S>) = and_along(place, array, 3i32, index3);
        let place: (Tile<u64, S>, Tile<bool, S>) = and_along(place, array, 4i32, index4);
        lanes_at(array, place.0, place.1)
    }

    /// The elements of an array of rank 6 at these indices, and which of them are inside it.
    #[cuda_tile::variadic_op(N = 6, M = 6)]
    pub fn at6<
        E: ElementType,
        I0: ElementType,
        I1: ElementType,
        I2: ElementType,
        I3: ElementType,
        I4: ElementType,
        I5: ElementType,
        const A: [i32; M],
        const S: [i32; N],
    >(
        array: &Tensor<E, A>,
        index0: Tile<I0, S>,
        index1: Tile<I1, S>,
        index2: Tile<I2, S>,
        index3: Tile<I3, S>,
        index4: Tile<I4, S>,
        index5: Tile<I5, S>,
    ) -> Lanes<E, S> {
        require_rank(array, 6i32);
        let place: (Tile<u64, S>, Tile<bool, S>) = along(array, 0i32, index0);
        let place: (Tile<u64, S>, Tile<bool, S>) = and_along(place, array, 1i32, index1);
        let place: (Tile<u64, S>, Tile<bool, S>) = and_along(place, array, 2i32, index2);
        let place: (Tile<u64, S>, Tile<bool, S>) = and_along(place, array, 3i32, index3);
        let place: (Tile<u64, S>, Tile<bool, S>) = and_along(place, array, 4i32, index4);
        let place: (Tile<u64, S>, Tile<bool, S>) = and_along(place, array, 5i32, index5);
        lanes_at(array, place.0, place.1)
    }

    /// Along an axis without an index, nothing would keep a lane inside the array or the block's piece.
    #[cuda_tile::variadic_op(N = 6)]
    fn require_rank<E: ElementType, const A: [i32; N]>(array: &Tensor<E, A>, indices: i32) {
        let extents: Shape<A> = get_tensor_shape_meta(array);
        if extents.rank() != indices {
            each_axis_takes_one_index()
        }
    }

    /// Indices are compared as unsigned, so a negative one is outside.
    #[cuda_tile::variadic_op(N = 6, M = 6)]
    fn along<E: ElementType, I: ElementType, const A: [i32; M], const S: [i32; N]>(
        array: &Tensor<E, A>,
        axis: i32,
        index: Tile<I, S>,
    ) -> (Tile<u64, S>, Tile<bool, S>) {
        let wide: Tile<u64, S> = index.widen();
        let shape: Shape<S> = Shape::<S> { dims: &[] };
        let extents: Shape<A> = get_tensor_shape_meta(array);
        let extent: i32 = extents[axis];
        let extent: Tile<u64, S> = splat(widen_scalar(extent), shape);
        let step: Tile<u64, S> = splat(widen_scalar(stride(array, axis)), shape);
        (wide * step, lt_tile(wide, extent))
    }

    #[cuda_tile::variadic_op(N = 6, M = 6)]
    fn and_along<E: ElementType, I: ElementType, const A: [i32; M], const S: [i32; N]>(
        earlier: (Tile<u64, S>, Tile<bool, S>),
        array: &Tensor<E, A>,
        axis: i32,
        index: Tile<I, S>,
    ) -> (Tile<u64, S>, Tile<bool, S>) {
        let next: (Tile<u64, S>, Tile<bool, S>) = along(array, axis, index);
        (earlier.0 + next.0, earlier.1 & next.1)
    }

    #[cuda_tile::variadic_op(N = 6, M = 6)]
    fn lanes_at<E: ElementType, const A: [i32; M], const S: [i32; N]>(
        array: &Tensor<E, A>,
        offsets: Tile<u64, S>,
        mask: Tile<bool, S>,
    ) -> Lanes<E, S> {
        let base: PointerTile<*mut E, { [] }> = get_tensor_base(array);
        let ones: Shape<{ [1; N] }> = Shape::<{ [1; N] }> { dims: &[] };
        let base: PointerTile<*mut E, { [1; N] }> = reshape_ptr(base, ones);
        let shape: Shape<S> = Shape::<S> { dims: &[] };
        let bases: PointerTile<*mut E, S> = broadcast_ptr(base, shape);
        let pointers: PointerTile<*mut E, S> = addptr_tile(bases, offsets);
        let lanes: Lanes<E, S> = Lanes::<E, S> { pointers: pointers, mask: mask, in_output: names_a_piece(array) };
        lanes
    }

    #[cuda_tile::op(name = "cuda_tile.exti", since = "V13_2", params = ["x"], named_attributes = ["signedness=inferred_signedness"])]
    fn widen_scalar(x: i32) -> u64 {
        unreachable!()
    }

    #[cuda_tile::unchecked]
    impl<const S: [i32; N]> Index for Tile<i32, S> {
        fn widen(self) -> Tile<u64, S> {
            let wide: Tile<u64, S> = exti(self);
            wide
        }
    }

    #[cuda_tile::unchecked]
    impl<const S: [i32; N]> Index for Tile<i64, S> {
        fn widen(self) -> Tile<u64, S> {
            let wide: Tile<u64, S> = bitcast(self);
            wide
        }
    }
}

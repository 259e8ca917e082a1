// Safe access to the pieces of an output that this block owns.
//
// The type `&mut Tensor<E, { [A0, ..] }>` cuts axis k into pieces of `Ak` elements. They are dealt out along
// axis k of the grid like cards: in turn t, a block gets piece `program_id(k) + t * num_programs(k)`.
// An extent of -1 leaves its axis whole. Every index here counts from the start of the block's piece.
//
// # Why no index leaves the block's pieces
// - The launcher has checked that the output's elements are distinct, and that the grid is 1 along each whole
//   axis and each axis that the tensor lacks. So two blocks differ in `program_id` along an axis that is dealt.
// - A piece's number is limited as unsigned before it can wrap, so any turn gives one of this block's
//   pieces or one past the end. `finish` refuses extents that reach the limit.
// - A lane is kept only if its index, compared as unsigned, is inside the piece, and its place inside the array.
// - Where tiles fill a piece exactly, an index picks one of them. Otherwise the access goes through a view that
//   ends where the piece does. Either is limited to its view as `checked.rs` describes.

#[cutile::module]
pub mod owned {
    use crate::access::*;
    use crate::checked::*;
    use crate::conversions::*;
    use crate::tiles::*;
    use crate::views::*;
    use cutile::core::*;

    /// `ct.store`. Like cutile's own `store`, it waits for the output's token and then takes its place. So it follows
    /// the earlier stores and each [`load_for_update`], except those in another round, or in an arm or loop that is over.
    ///
    /// Along a dealt axis the index counts the tiles of the block's first piece, then those of its second.
    #[cuda_tile::variadic_op(N = 3)]
    pub fn store_own<E: ElementType, const A: [i32; N], const S: [i32; N], const L: i32>(
        output: &mut Tensor<E, A>,
        index: [i32; N],
        tile: Tile<E, S>,
        how: Access<L>,
    ) -> Token {
        let token: Token = get_tensor_token(output);
        let done: Token = store_own_after(output, index, tile, how, token);
        note_access(output, done);
        done
    }

    /// [`store_own`], once `after` is done.
    #[cuda_tile::variadic_op(N = 3)]
    pub fn store_own_after<E: ElementType, const A: [i32; N], const S: [i32; N], const L: i32>(
        output: &mut Tensor<E, A>,
        index: [i32; N],
        tile: Tile<E, S>,
        how: Access<L>,
        after: Token,
    ) -> Token {
        let shape: Shape<S> = Shape::<S> { dims: &[] };
        let rank: i32 = shape.rank();
        if rank == 1 {
            store_own_permuted_after(output, index, tile, const_array![0], how, after)
        } else if rank == 2 {
            store_own_permuted_after(output, index, tile, const_array![0, 1], how, after)
        } else {
            store_own_permuted_after(output, index, tile, const_array![0, 1, 2], how, after)
        }
    }

    /// [`store_own`] with an `order`.
    #[cuda_tile::variadic_op(N = 3)]
    pub fn store_own_permuted<E: ElementType, const A: [i32; N], const S: [i32; N], const O: [i32; N], const L: i32>(
        output: &mut Tensor<E, A>,
        index: [i32; N],
        tile: Tile<E, S>,
        order: Array<O>,
        how: Access<L>,
    ) -> Token {
        let token: Token = get_tensor_token(output);
        let done: Token = store_own_permuted_after(output, index, tile, order, how, token);
        note_access(output, done);
        done
    }

    /// [`store_own`] with an `order`, once `after` is done.
    #[cuda_tile::variadic_op(N = 3)]
    pub fn store_own_permuted_after<
        E: ElementType,
        const A: [i32; N],
        const S: [i32; N],
        const O: [i32; N],
        const L: i32,
    >(
        output: &mut Tensor<E, A>,
        index: [i32; N],
        tile: Tile<E, S>,
        order: Array<O>,
        how: Access<L>,
        after: Token,
    ) -> Token {
        let shape: Shape<S> = Shape::<S> { dims: &[] };
        if tiles_fill_piece(output, shape, order) {
            let place: [i32; N] = index_in_array(output, index, shape, order);
            write_permuted_within(output, place, tile, order, how, after)
        } else {
            let piece: Tensor<E, A> = piece_with_tile(output, index, shape, order);
            let place: [i32; N] = index_in_piece(output, index, shape, order);
            let done: Token = write_permuted_within(&piece, place, tile, order, how, after);
            done
        }
    }

    /// `ct.load` from an output, where it has no earlier access to wait for. The index is as for [`store_own`].
    #[cuda_tile::variadic_op(N = 3)]
    pub fn load_own<E: ElementType, const A: [i32; N], const S: [i32; N], const L: i32>(
        output: &mut Tensor<E, A>,
        index: [i32; N],
        shape: Shape<S>,
        how: Access<L>,
    ) -> Tile<E, S> {
        let token: Token = get_tensor_token(output);
        let loaded: (Tile<E, S>, Token) = load_own_after(output, index, shape, how, token);
        loaded.0
    }

    /// [`load_own`] before the block's first store to the output. It waits for nothing, and [`store_own`] waits for it.
    #[cuda_tile::variadic_op(N = 3)]
    pub fn load_for_update<E: ElementType, const A: [i32; N], const S: [i32; N], const L: i32>(
        output: &mut Tensor<E, A>,
        index: [i32; N],
        shape: Shape<S>,
        how: Access<L>,
    ) -> Tile<E, S> {
        let earlier: Token = get_tensor_token(output);
        let nothing: Token = new_token_unordered();
        let loaded: (Tile<E, S>, Token) = load_own_after(output, index, shape, how, nothing);
        let read: Token = loaded.1;
        let both: Token = join_tokens(&[earlier, read]);
        note_access(output, both);
        loaded.0
    }

    /// [`load_own`] with an `order`.
    #[cuda_tile::variadic_op(N = 3)]
    pub fn load_own_permuted<E: ElementType, const A: [i32; N], const S: [i32; N], const O: [i32; N], const L: i32>(
        output: &mut Tensor<E, A>,
        index: [i32; N],
        shape: Shape<S>,
        order: Array<O>,
        how: Access<L>,
    ) -> Tile<E, S> {
        let token: Token = get_tensor_token(output);
        let loaded: (Tile<E, S>, Token) = load_own_permuted_after(output, index, shape, order, how, token);
        loaded.0
    }

    /// [`load_own`], once `after` is done. Also gives the token of this load.
    #[cuda_tile::variadic_op(N = 3)]
    pub fn load_own_after<E: ElementType, const A: [i32; N], const S: [i32; N], const L: i32>(
        output: &mut Tensor<E, A>,
        index: [i32; N],
        shape: Shape<S>,
        how: Access<L>,
        after: Token,
    ) -> (Tile<E, S>, Token) {
        let rank: i32 = shape.rank();
        if rank == 1 {
            load_own_permuted_after(output, index, shape, const_array![0], how, after)
        } else if rank == 2 {
            load_own_permuted_after(output, index, shape, const_array![0, 1], how, after)
        } else {
            load_own_permuted_after(output, index, shape, const_array![0, 1, 2], how, after)
        }
    }

    /// [`load_own_after`] with an `order`.
    #[cuda_tile::variadic_op(N = 3)]
    pub fn load_own_permuted_after<
        E: ElementType,
        const A: [i32; N],
        const S: [i32; N],
        const O: [i32; N],
        const L: i32,
    >(
        output: &mut Tensor<E, A>,
        index: [i32; N],
        shape: Shape<S>,
        order: Array<O>,
        how: Access<L>,
        after: Token,
    ) -> (Tile<E, S>, Token) {
        if tiles_fill_piece(output, shape, order) {
            let place: [i32; N] = index_in_array(output, index, shape, order);
            read_permuted_within(output, place, shape, order, how, after)
        } else {
            let piece: Tensor<E, A> = piece_with_tile(output, index, shape, order);
            let place: [i32; N] = index_in_piece(output, index, shape, order);
            let loaded: (Tile<E, S>, Token) = read_permuted_within(&piece, place, shape, order, how, after);
            loaded
        }
    }

    /// Replaces the output's token, as cutile's own accesses do.
    #[cuda_tile::variadic_op(N = 3)]
    #[cuda_tile::compiler_op(name = "set_access_token", type_meta_field = "token")]
    fn note_access<E: ElementType, const A: [i32; N]>(output: &Tensor<E, A>, done: Token) {
        unreachable!()
    }

    #[cuda_tile::variadic_op(N = 3)]
    fn tiles_fill_piece<E: ElementType, const A: [i32; N], const S: [i32; N], const O: [i32; N]>(
        output: &Tensor<E, A>,
        shape: Shape<S>,
        order: Array<O>,
    ) -> bool {
        let rank: i32 = shape.rank();
        fills(A[O[0]], S[0]) && fills(A[O[rank / 2]], S[rank / 2]) && fills(A[O[rank - 1]], S[rank - 1])
    }

    #[cuda_tile::variadic_op(N = 3)]
    fn index_in_array<E: ElementType, const A: [i32; N], const S: [i32; N], const O: [i32; N]>(
        output: &Tensor<E, A>,
        i: [i32; N],
        shape: Shape<S>,
        order: Array<O>,
    ) -> [i32; N] {
        let rank: i32 = shape.rank();
        let a: i32 = tile_in_array(output, O[0], S[0], i[0]);
        if rank == 1 {
            [a]
        } else if rank == 2 {
            [a, tile_in_array(output, O[1], S[1], i[1])]
        } else {
            [a, tile_in_array(output, O[1], S[1], i[1]), tile_in_array(output, O[2], S[2], i[2])]
        }
    }

    #[cuda_tile::variadic_op(N = 3)]
    fn index_in_piece<E: ElementType, const A: [i32; N], const S: [i32; N], const O: [i32; N]>(
        output: &Tensor<E, A>,
        i: [i32; N],
        shape: Shape<S>,
        order: Array<O>,
    ) -> [i32; N] {
        let rank: i32 = shape.rank();
        let a: i32 = tile_in_piece(output, O[0], S[0], i[0]);
        if rank == 1 {
            [a]
        } else if rank == 2 {
            [a, tile_in_piece(output, O[1], S[1], i[1])]
        } else {
            [a, tile_in_piece(output, O[1], S[1], i[1]), tile_in_piece(output, O[2], S[2], i[2])]
        }
    }

    fn fills(piece: i32, tile: i32) -> bool {
        piece == -1 || piece % tile == 0
    }

    #[cuda_tile::variadic_op(N = 3)]
    fn tile_in_array<E: ElementType, const A: [i32; N]>(
        output: &Tensor<E, A>,
        axis: i32,
        size: i32,
        index: i32,
    ) -> i32 {
        if A[axis] == -1 {
            index
        } else if A[axis] == size {
            piece_in_turn(output, axis, index)
        } else {
            let tiles: i32 = A[axis] / size;
            piece_in_turn(output, axis, index / tiles) * tiles + unsigned_rem(index, tiles)
        }
    }

    /// For a piece past the end, it is past the end of the view that `span` gives in its place.
    #[cuda_tile::variadic_op(N = 3)]
    fn tile_in_piece<E: ElementType, const A: [i32; N]>(
        output: &Tensor<E, A>,
        axis: i32,
        size: i32,
        index: i32,
    ) -> i32 {
        if A[axis] == -1 {
            index
        } else {
            let tiles: i32 = (A[axis] + size - 1) / size;
            let start: i32 = piece_in_turn(output, axis, index / tiles) * A[axis];
            unsigned_rem(index, tiles) + (1 - is_below(start, extent_of(output, axis))) * tiles
        }
    }

    /// 1 or 0, for numbers that are not negative.
    fn is_below(a: i32, b: i32) -> i32 {
        min(max(b - a, 0i32), 1i32)
    }

    /// The piece that holds the tile with this index, as a tensor of its own.
    #[cuda_tile::variadic_op(N = 3)]
    fn piece_with_tile<E: ElementType, const A: [i32; N], const S: [i32; N], const O: [i32; N]>(
        output: &Tensor<E, A>,
        index: [i32; N],
        shape: Shape<S>,
        order: Array<O>,
    ) -> Tensor<E, A> {
        let rank: i32 = shape.rank();
        let a: (i64, i32) = span(output, 0i32, index, shape, order);
        if rank == 1 {
            part_of(output, a.0, [a.1], bound_strides(output))
        } else {
            let b: (i64, i32) = span(output, 1i32, index, shape, order);
            if rank == 2 {
                part_of(output, a.0 + b.0, [a.1, b.1], bound_strides(output))
            } else {
                let c: (i64, i32) = span(output, 2i32, index, shape, order);
                part_of(output, a.0 + b.0 + c.0, [a.1, b.1, c.1], bound_strides(output))
            }
        }
    }

    /// Along one axis, that piece's offset in elements and its extent. TMA faults on an empty view, so the
    /// first piece stands for one that is past the end.
    #[cuda_tile::variadic_op(N = 3)]
    fn span<E: ElementType, const A: [i32; N], const S: [i32; N], const O: [i32; N]>(
        output: &Tensor<E, A>,
        axis: i32,
        index: [i32; N],
        shape: Shape<S>,
        order: Array<O>,
    ) -> (i64, i32) {
        let rank: i32 = shape.rank();
        let extent: i32 = extent_of(output, axis);
        if A[axis] == -1 {
            (0i64, extent)
        } else {
            let at: i32 = if O[0] == axis {
                0i32
            } else if O[rank - 1] == axis {
                rank - 1
            } else {
                1i32
            };
            let turn: i32 = index[at] / ((A[axis] + S[at] - 1) / S[at]);
            let wanted: i32 = piece_in_turn(output, axis, turn) * A[axis];
            let start: i32 = wanted * is_below(wanted, extent);
            (long(start) * long(stride(output, axis)), min(extent - start, A[axis]))
        }
    }

    #[cuda_tile::variadic_op(N = 3)]
    fn part_of<E: ElementType, const A: [i32; N], const C: [i32; N]>(
        output: &Tensor<E, A>,
        offset: i64,
        extents: [i32; N],
        strides: Array<C>,
    ) -> Tensor<E, A> {
        let elements: Tile<i64, { [] }> = to_tile(offset);
        let base: PointerTile<*mut E, { [] }> = get_tensor_base(output);
        let base: PointerTile<*mut E, { [] }> = addptr_tile(base, elements);
        let shape: Shape<{ [-1; N] }> = Shape::<{ [-1; N] }> { dims: &extents };
        let token: Token = get_tensor_token(output);
        let part: Tensor<E, A> = make_tensor_view(base, shape, strides, token);
        part
    }

    /// The number of the piece that this block gets in `turn`, or of one that lies past the end.
    #[cuda_tile::variadic_op(N = 3)]
    fn piece_in_turn<E: ElementType, const A: [i32; N]>(output: &Tensor<E, A>, axis: i32, turn: i32) -> i32 {
        dealt_in_turn(axis, turn, LARGEST / A[axis])
    }

    /// `program_id + turn * num_programs` where that is from 0 to `limit`, and otherwise `limit`.
    /// It keeps to 32 bits: with wider arithmetic in a loop, the assembler unrolls that far too often.
    fn dealt_in_turn(axis: i32, turn: i32, limit: i32) -> i32 {
        let first: i32 = program_id(axis);
        let blocks: i32 = num_programs(axis);
        // With this many turns the sum is past the limit, and still below 2^32.
        let enough: i32 = (limit - min(first, limit)) / blocks + 1;
        unsigned_min(first + unsigned_min(turn, enough) * blocks, limit)
    }

    #[cuda_tile::variadic_op(N = 3)]
    fn extent_of<E: ElementType, const A: [i32; N]>(output: &Tensor<E, A>, axis: i32) -> i32 {
        let extents: Shape<A> = get_tensor_shape_meta(output);
        extents[axis]
    }

    #[cuda_tile::op(name = "cuda_tile.exti", since = "V13_2", params = ["x"], named_attributes = ["signedness=signed"])]
    fn long(x: i32) -> i64 {
        unreachable!()
    }

    #[cuda_tile::op(name = "cuda_tile.remi", since = "V13_2", params = ["a", "b"], named_attributes = ["signedness=unsigned"])]
    fn unsigned_rem(a: i32, b: i32) -> i32 {
        unreachable!()
    }
}

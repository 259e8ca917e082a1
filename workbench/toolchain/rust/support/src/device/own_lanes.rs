// Safe gathers and scatters within a block's pieces. `owned.rs` says why no lane leaves them.

#[cutile::module]
pub mod own_lanes {
    use crate::access::*;
    use crate::checked::*;
    use crate::conversions::*;
    use crate::lanes::*;
    use crate::owned::*;
    use crate::views::*;
    use cutile::core::*;
    use std::marker::PhantomData;

    /// As [`Lanes`], but every lane that is on belongs to this block.
    #[cuda_tile::variadic_struct(N = 6)]
    #[derive(Clone, Copy)]
    pub struct OwnLanes<E: ElementType, const S: [i32; N]> {
        element: PhantomData<E>,
    }

    /// `ct.gather` from an output, where it has no earlier access to wait for.
    #[cuda_tile::variadic_op(N = 6)]
    pub fn gather_own<E: ElementType, const S: [i32; N], const L: i32>(
        lanes: OwnLanes<E, S>,
        padding: E,
        how: Access<L>,
    ) -> Tile<E, S> {
        let token: Token = new_token_unordered();
        let loaded: (Tile<E, S>, Token) = gather_own_after(lanes, padding, how, token);
        loaded.0
    }

    /// `ct.gather` from an output, once `after` is done. Also gives the token of this load.
    #[cuda_tile::variadic_op(N = 6)]
    pub fn gather_own_after<E: ElementType, const S: [i32; N], const L: i32>(
        lanes: OwnLanes<E, S>,
        padding: E,
        how: Access<L>,
        after: Token,
    ) -> (Tile<E, S>, Token) {
        let OwnLanes { pointers, mask } = lanes;
        read_lanes(pointers, mask, padding, how, after)
    }

    /// `ct.scatter`, where it has no earlier access to wait for.
    #[cuda_tile::variadic_op(N = 6)]
    pub fn scatter_own<E: ElementType, const S: [i32; N], const L: i32>(
        lanes: OwnLanes<E, S>,
        values: Tile<E, S>,
        how: Access<L>,
    ) -> Token {
        let token: Token = new_token_unordered();
        scatter_own_after(lanes, values, how, token)
    }

    /// `ct.scatter`, once `after` is done.
    #[cuda_tile::variadic_op(N = 6)]
    pub fn scatter_own_after<E: ElementType, const S: [i32; N], const L: i32>(
        lanes: OwnLanes<E, S>,
        values: Tile<E, S>,
        how: Access<L>,
        after: Token,
    ) -> Token {
        let OwnLanes { pointers, mask } = lanes;
        store_ptr_tko(pointers, values, ordering::Weak, None, Some(mask), Some(after), Latency::<L>)
    }

    /// Those of the lanes that are in `mask` too.
    #[cuda_tile::variadic_op(N = 6)]
    pub fn only_own<E: ElementType, const S: [i32; N]>(lanes: OwnLanes<E, S>, mask: Tile<bool, S>) -> OwnLanes<E, S> {
        let both: Tile<bool, S> = lanes.mask & mask;
        let kept: OwnLanes<E, S> = OwnLanes::<E, S> { pointers: lanes.pointers, mask: both };
        kept
    }

    /// These elements of the block's first piece of an output of rank 1.
    #[cuda_tile::variadic_op(N = 6, M = 3)]
    pub fn own1<E: ElementType, I0: ElementType, const A: [i32; M], const S: [i32; N]>(
        output: &mut Tensor<E, A>,
        index0: Tile<I0, S>,
    ) -> OwnLanes<E, S> {
        require_rank(output, 1i32);
        own_lanes_at(output, own_along(output, 0i32, 0i32, index0))
    }

    /// These elements of the block's first piece of an output of rank 2.
    #[cuda_tile::variadic_op(N = 6, M = 3)]
    pub fn own2<E: ElementType, I0: ElementType, I1: ElementType, const A: [i32; M], const S: [i32; N]>(
        output: &mut Tensor<E, A>,
        index0: Tile<I0, S>,
        index1: Tile<I1, S>,
    ) -> OwnLanes<E, S> {
        own2_in_turn(output, [0i32, 0i32], index0, index1)
    }

    /// These elements of the block's first piece of an output of rank 3.
    #[cuda_tile::variadic_op(N = 6, M = 3)]
    pub fn own3<
        E: ElementType,
        I0: ElementType,
        I1: ElementType,
        I2: ElementType,
        const A: [i32; M],
        const S: [i32; N],
    >(
        output: &mut Tensor<E, A>,
        index0: Tile<I0, S>,
        index1: Tile<I1, S>,
        index2: Tile<I2, S>,
    ) -> OwnLanes<E, S> {
        own3_in_turn(output, [0i32, 0i32, 0i32], index0, index1, index2)
    }

    /// These columns of the first row of the block's first piece.
    #[cuda_tile::variadic_op(N = 6, M = 3)]
    pub fn own_row<E: ElementType, I: ElementType, const A: [i32; M], const S: [i32; N]>(
        output: &mut Tensor<E, A>,
        columns: Tile<I, S>,
    ) -> OwnLanes<E, S> {
        let first: Tile<i32, S> = constant(0i32, columns.shape());
        own2_in_turn(output, [0i32, 0i32], first, columns)
    }

    /// As [`own1`], in the piece that the block gets in this turn.
    #[cuda_tile::variadic_op(N = 6, M = 3)]
    pub fn own1_in_turn<E: ElementType, I0: ElementType, const A: [i32; M], const S: [i32; N]>(
        output: &mut Tensor<E, A>,
        turns: [i32; 1],
        index0: Tile<I0, S>,
    ) -> OwnLanes<E, S> {
        require_rank(output, 1i32);
        own_lanes_at(output, own_along(output, 0i32, turns[0], index0))
    }

    /// As [`own2`], with a turn for each axis.
    #[cuda_tile::variadic_op(N = 6, M = 3)]
    pub fn own2_in_turn<E: ElementType, I0: ElementType, I1: ElementType, const A: [i32; M], const S: [i32; N]>(
        output: &mut Tensor<E, A>,
        turns: [i32; 2],
        index0: Tile<I0, S>,
        index1: Tile<I1, S>,
    ) -> OwnLanes<E, S> {
        require_rank(output, 2i32);
        let place: (Tile<u64, S>, Tile<bool, S>) = own_along(output, 0i32, turns[0], index0);
        let place: (Tile<u64, S>, Tile<bool, S>) = and_own_along(place, output, 1i32, turns[1], index1);
        own_lanes_at(output, place)
    }

    /// As [`own3`], with a turn for each axis.
    #[cuda_tile::variadic_op(N = 6, M = 3)]
    pub fn own3_in_turn<
        E: ElementType,
        I0: ElementType,
        I1: ElementType,
        I2: ElementType,
        const A: [i32; M],
        const S: [i32; N],
    >(
        output: &mut Tensor<E, A>,
        turns: [i32; 3],
        index0: Tile<I0, S>,
        index1: Tile<I1, S>,
        index2: Tile<I2, S>,
    ) -> OwnLanes<E, S> {
        require_rank(output, 3i32);
        let place: (Tile<u64, S>, Tile<bool, S>) = own_along(output, 0i32, turns[0], index0);
        let place: (Tile<u64, S>, Tile<bool, S>) = and_own_along(place, output, 1i32, turns[1], index1);
        let place: (Tile<u64, S>, Tile<bool, S>) = and_own_along(place, output, 2i32, turns[2], index2);
        own_lanes_at(output, place)
    }

    /// The first element of the piece that the block gets in this turn, of an output of rank 2.
    #[cuda_tile::variadic_op(N = 3)]
    pub fn own_element_in_turn<E: ElementType, const A: [i32; N]>(
        output: &mut Tensor<E, A>,
        turn: i32,
    ) -> OwnLanes<E, { [] }> {
        require_rank(output, 2i32);
        if A[0] == -1 || A[1] != -1 {
            own2_in_turn(output, [turn, 0i32], to_tile(0i32), to_tile(0i32))
        } else {
            // Rows without columns count as none. A second comparison would cost a loop more registers.
            let rows: i32 = extent_of(output, 0i32) * min(extent_of(output, 1i32), 1i32);
            let row: Tile<u64, { [] }> = to_tile(widen_scalar(piece_in_turn(output, 0i32, turn) * A[0]));
            let end: Tile<u64, { [] }> = to_tile(widen_scalar(rows));
            let step: Tile<u64, { [] }> = to_tile(widen_scalar(stride(output, 0i32)));
            let place: (Tile<u64, { [] }>, Tile<bool, { [] }>) = (row * step, lt_tile(row, end));
            own_lanes_at(output, place)
        }
    }

    #[cuda_tile::variadic_op(N = 6, M = 3)]
    fn own_along<E: ElementType, I: ElementType, const A: [i32; M], const S: [i32; N]>(
        output: &Tensor<E, A>,
        axis: i32,
        turn: i32,
        index: Tile<I, S>,
    ) -> (Tile<u64, S>, Tile<bool, S>) {
        if A[axis] == -1 {
            along(output, axis, index)
        } else {
            let shape: Shape<S> = Shape::<S> { dims: &[] };
            let inner: Tile<u64, S> = index.widen();
            let size: Tile<u64, S> = splat(widen_scalar(A[axis]), shape);
            let start: Tile<u64, S> = splat(widen_scalar(piece_in_turn(output, axis, turn) * A[axis]), shape);
            let extent: Tile<u64, S> = splat(widen_scalar(extent_of(output, axis)), shape);
            let step: Tile<u64, S> = splat(widen_scalar(stride(output, axis)), shape);
            let place: Tile<u64, S> = start + inner;
            (place * step, lt_tile(inner, size) & lt_tile(place, extent))
        }
    }

    #[cuda_tile::variadic_op(N = 6, M = 3)]
    fn and_own_along<E: ElementType, I: ElementType, const A: [i32; M], const S: [i32; N]>(
        earlier: (Tile<u64, S>, Tile<bool, S>),
        output: &Tensor<E, A>,
        axis: i32,
        turn: i32,
        index: Tile<I, S>,
    ) -> (Tile<u64, S>, Tile<bool, S>) {
        let next: (Tile<u64, S>, Tile<bool, S>) = own_along(output, axis, turn, index);
        let first: Tile<bool, S> = earlier.1;
        let second: Tile<bool, S> = next.1;
        (earlier.0 + next.0, andi(first, second))
    }

    #[cuda_tile::variadic_op(N = 6, M = 3)]
    fn own_lanes_at<E: ElementType, const A: [i32; M], const S: [i32; N]>(
        output: &Tensor<E, A>,
        place: (Tile<u64, S>, Tile<bool, S>),
    ) -> OwnLanes<E, S> {
        let lanes: Lanes<E, S> = lanes_at(output, place.0, place.1);
        let own: OwnLanes<E, S> = OwnLanes::<E, S> { pointers: lanes.pointers, mask: lanes.mask };
        own
    }
}

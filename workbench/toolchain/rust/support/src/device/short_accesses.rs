// The accesses with Python's default options, and the lanes of common patterns. Each is short for a longer call.
// `operands.rs` says how the methods are laid out.

#[cutile::module]
pub mod short_accesses {
    use crate::access::*;
    use crate::checked::*;
    use crate::conversions::*;
    use crate::lanes::*;
    use crate::operands::*;
    use crate::own_lanes::*;
    use crate::owned::*;
    use cutile::core::*;

    /// [`load_checked`] with no padding and no hints.
    #[cuda_tile::variadic_op(N = 6)]
    pub fn load_at<E: ElementType, const A: [i32; N], const S: [i32; N]>(
        array: &Tensor<E, A>,
        index: [i32; N],
        shape: Shape<S>,
    ) -> Tile<E, S> {
        load_checked(array, index, shape, PLAIN)
    }

    /// Writes the tile at the start of this block's piece of the output.
    #[cuda_tile::variadic_op(N = 3)]
    pub fn store_piece<E: ElementType, const A: [i32; N], const S: [i32; N]>(
        output: &mut Tensor<E, A>,
        tile: Tile<E, S>,
    ) -> Token {
        let first: [i32; N] = [0i32; N];
        let token: Token = get_tensor_token(output);
        let done: Token = store_own_after(output, first, tile, PLAIN, token);
        note_access(output, done);
        done
    }

    /// [`store_own`] with no hints.
    #[cuda_tile::variadic_op(N = 3)]
    pub fn store_in_piece<E: ElementType, const A: [i32; N], const S: [i32; N]>(
        output: &mut Tensor<E, A>,
        index: [i32; N],
        tile: Tile<E, S>,
    ) -> Token {
        let token: Token = get_tensor_token(output);
        let done: Token = store_own_after(output, index, tile, PLAIN, token);
        note_access(output, done);
        done
    }

    /// These columns of one row of a matrix.
    #[cuda_tile::variadic_op(N = 6, M = 6)]
    pub fn at_row<E: ElementType, I: ElementType, const A: [i32; M], const S: [i32; N]>(
        array: &Tensor<E, A>,
        row: i32,
        columns: Tile<I, S>,
    ) -> Lanes<E, S> {
        at2(array, like(columns, row), columns)
    }

    /// One element of an array of up to three axes.
    #[cuda_tile::variadic_op(N = 3)]
    pub fn at_element<E: ElementType, const A: [i32; N]>(array: &Tensor<E, A>, index: [i32; N]) -> Lanes<E, { [] }> {
        let extents: Shape<A> = get_tensor_shape_meta(array);
        let rank: i32 = extents.rank();
        if rank == 1 {
            at1(array, to_tile(index[0]))
        } else if rank == 2 {
            at2(array, to_tile(index[0]), to_tile(index[1]))
        } else {
            at3(array, to_tile(index[0]), to_tile(index[1]), to_tile(index[2]))
        }
    }

    /// The first element of the block's first piece.
    #[cuda_tile::variadic_op(N = 3)]
    pub fn own_element<E: ElementType, const A: [i32; N]>(output: &mut Tensor<E, A>) -> OwnLanes<E, { [] }> {
        let extents: Shape<A> = get_tensor_shape_meta(output);
        let rank: i32 = extents.rank();
        let first: Tile<i32, { [] }> = to_tile(0i32);
        if rank == 1 {
            own1(output, first)
        } else if rank == 2 {
            own2(output, first, first)
        } else {
            own3(output, first, first, first)
        }
    }

    /// These columns of one row of the block's first piece.
    #[cuda_tile::variadic_op(N = 6, M = 3)]
    pub fn own_in_row<E: ElementType, I: ElementType, const A: [i32; M], const S: [i32; N]>(
        output: &mut Tensor<E, A>,
        row: i32,
        columns: Tile<I, S>,
    ) -> OwnLanes<E, S> {
        own2_in_turn(output, [0i32, 0i32], like(columns, row), columns)
    }

    /// As [`own_row`], in the piece that the block gets in this turn.
    #[cuda_tile::variadic_op(N = 6, M = 3)]
    pub fn own_row_in_turn<E: ElementType, I: ElementType, const A: [i32; M], const S: [i32; N]>(
        output: &mut Tensor<E, A>,
        turn: i32,
        columns: Tile<I, S>,
    ) -> OwnLanes<E, S> {
        own2_in_turn(output, [turn, 0i32], like(columns, 0i32), columns)
    }

    /// These rows of the first column of the block's first piece.
    #[cuda_tile::variadic_op(N = 6, M = 3)]
    pub fn own_column<E: ElementType, I: ElementType, const A: [i32; M], const S: [i32; N]>(
        output: &mut Tensor<E, A>,
        rows: Tile<I, S>,
    ) -> OwnLanes<E, S> {
        own2_in_turn(output, [0i32, 0i32], rows, like(rows, 0i32))
    }

    /// As [`own_column`], in the piece that the block gets in this turn along the second axis.
    #[cuda_tile::variadic_op(N = 6, M = 3)]
    pub fn own_column_in_turn<E: ElementType, I: ElementType, const A: [i32; M], const S: [i32; N]>(
        output: &mut Tensor<E, A>,
        turn: i32,
        rows: Tile<I, S>,
    ) -> OwnLanes<E, S> {
        own2_in_turn(output, [0i32, turn], rows, like(rows, 0i32))
    }

    /// [`own3`] with scalars for the first two indices.
    #[cuda_tile::variadic_op(N = 6, M = 3)]
    pub fn own_row3<E: ElementType, I: ElementType, const A: [i32; M], const S: [i32; N]>(
        output: &mut Tensor<E, A>,
        plane: i32,
        row: i32,
        columns: Tile<I, S>,
    ) -> OwnLanes<E, S> {
        own3_in_turn(output, [0i32, 0i32, 0i32], like(columns, plane), like(columns, row), columns)
    }

    /// [`own3`] with scalars for the first and the last index.
    #[cuda_tile::variadic_op(N = 6, M = 3)]
    pub fn own_column3<E: ElementType, I: ElementType, const A: [i32; M], const S: [i32; N]>(
        output: &mut Tensor<E, A>,
        plane: i32,
        rows: Tile<I, S>,
        column: i32,
    ) -> OwnLanes<E, S> {
        own3_in_turn(output, [0i32, 0i32, 0i32], like(rows, plane), rows, like(rows, column))
    }

    /// `ct.atomic_add` of integers, once `after` is done. Gives what the lanes held, and its own token.
    /// As in Python, it acquires and releases, for the whole device.
    #[cuda_tile::variadic_op(N = 6)]
    pub unsafe fn atomic_add<E: ElementType, const S: [i32; N], const L: i32>(
        lanes: Lanes<E, S>,
        values: Tile<E, S>,
        how: Access<L>,
        after: Token,
    ) -> (Tile<E, S>, Token) {
        let Lanes { pointers, mask, in_output } = lanes;
        if how.checked {
            let old: (Tile<E, S>, Token) =
                atomic_rmw_tko(pointers, values, atomic::Add, ordering::AcqRel, scope::Device, Some(mask), Some(after));
            old
        } else {
            let old: (Tile<E, S>, Token) =
                atomic_rmw_tko(pointers, values, atomic::Add, ordering::AcqRel, scope::Device, None, Some(after));
            old
        }
    }

    /// [`atomic_add`] for floats.
    #[cuda_tile::variadic_op(N = 6)]
    pub unsafe fn atomic_addf<E: ElementType, const S: [i32; N], const L: i32>(
        lanes: Lanes<E, S>,
        values: Tile<E, S>,
        how: Access<L>,
        after: Token,
    ) -> (Tile<E, S>, Token) {
        let Lanes { pointers, mask, in_output } = lanes;
        if how.checked {
            let old: (Tile<E, S>, Token) = atomic_rmw_tko(
                pointers,
                values,
                atomic::AddF,
                ordering::AcqRel,
                scope::Device,
                Some(mask),
                Some(after),
            );
            old
        } else {
            let old: (Tile<E, S>, Token) =
                atomic_rmw_tko(pointers, values, atomic::AddF, ordering::AcqRel, scope::Device, None, Some(after));
            old
        }
    }

    #[cuda_tile::variadic_impl(N = 6)]
    impl<E: ElementType, const S: [i32; N]> Lanes<E, S> {
        /// `ct.gather` from an input. A lane that is off gives zero.
        pub fn gather(self) -> Tile<E, S> {
            gather_checked(self, int_literal::<E>(0i64), PLAIN)
        }

        pub fn gather_or(self, padding: E) -> Tile<E, S> {
            gather_checked(self, padding, PLAIN)
        }

        pub fn gather_with<const L: i32>(self, how: Access<L>) -> Tile<E, S> {
            gather_checked(self, int_literal::<E>(0i64), how)
        }
    }

    #[cuda_tile::variadic_impl(N = 6)]
    impl<E: ElementType, const S: [i32; N]> OwnLanes<E, S> {
        /// `ct.gather` from the block's pieces. A lane that is off gives zero.
        pub fn gather(self) -> Tile<E, S> {
            gather_own(self, int_literal::<E>(0i64), PLAIN)
        }

        pub fn gather_or(self, padding: E) -> Tile<E, S> {
            gather_own(self, padding, PLAIN)
        }

        pub fn gather_with<const L: i32>(self, how: Access<L>) -> Tile<E, S> {
            gather_own(self, int_literal::<E>(0i64), how)
        }
    }

    #[cuda_tile::variadic_impl(N = 6)]
    impl<E: ElementType, const S: [i32; N]> OwnLanes<E, S> {
        /// [`Self::gather`], once `after` is done. Also gives the token of this load.
        pub fn gather_after(self, after: Token) -> (Tile<E, S>, Token) {
            gather_own_after(self, int_literal::<E>(0i64), PLAIN, after)
        }
    }

    /// `ct.scatter` of a tile, or of one scalar to every lane.
    pub trait Write<E>: Sized {
        fn scatter(self, _values: impl Operand<E>) -> Token {
            unreachable!()
        }
        fn scatter_after(self, _values: impl Operand<E>, _after: Token) -> Token {
            unreachable!()
        }
    }

    #[cuda_tile::variadic_impl(N = 6)]
    impl<E: ElementType, const S: [i32; N]> Write<E> for OwnLanes<E, S> {}

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N], const B: [i32; M]> Write for OwnLanes<E, S> {
        fn scatter(self, values: Tile<E, B>) -> Token {
            scatter_own_after(self, values.like(mask_in(self)), PLAIN, new_token_unordered())
        }
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N]> Write for OwnLanes<E, S> {
        fn scatter(self, value: E) -> Token {
            scatter_own_after(self, like(mask_in(self), value), PLAIN, new_token_unordered())
        }
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N], const B: [i32; M]> Write for OwnLanes<E, S> {
        fn scatter_after(self, values: Tile<E, B>, after: Token) -> Token {
            scatter_own_after(self, values.like(mask_in(self)), PLAIN, after)
        }
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N]> Write for OwnLanes<E, S> {
        fn scatter_after(self, value: E, after: Token) -> Token {
            scatter_own_after(self, like(mask_in(self), value), PLAIN, after)
        }
    }

    #[cuda_tile::variadic_op(N = 6)]
    fn mask_in<E: ElementType, const S: [i32; N]>(lanes: OwnLanes<E, S>) -> Tile<bool, S> {
        lanes.mask
    }
}

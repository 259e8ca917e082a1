// Reshapes that need no shape. `operands.rs` says how they are laid out.

#[cutile::module]
pub mod shapes {
    use crate::conversions::*;
    use crate::operands::*;
    use cutile::core::*;

    pub trait Item: AnyTile {
        /// The element of a tile that has only one.
        fn item(self) -> Self::Element {
            unreachable!()
        }
    }

    impl<X: AnyTile> Item for X {}

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N]> Tile<E, S> {
        fn item(self) -> E {
            let element: E = with_rank(self);
            element
        }
    }

    pub trait Vector: Sized {
        type Row;
        type Column;
        /// `x[None, :]`
        fn as_row(self) -> Self::Row {
            unreachable!()
        }
        /// `x[:, None]`
        fn as_column(self) -> Self::Column {
            unreachable!()
        }
    }

    impl<E: ElementType, const L: i32> Vector for Tile<E, { [L] }> {
        type Row = Tile<E, { [1, L] }>;
        type Column = Tile<E, { [L, 1] }>;
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const L: i32> Tile<E, { [L] }> {
        fn as_row(self) -> Tile<E, { [1, L] }> {
            reshape(self, shape![1, L])
        }
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const L: i32> Tile<E, { [L] }> {
        fn as_column(self) -> Tile<E, { [L, 1] }> {
            reshape(self, shape![L, 1])
        }
    }
}

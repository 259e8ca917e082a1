// What the methods of tiles take beside their receiver, and how that gets the receiver's shape.
//
// The methods are written twice. rustc reads a trait without bodies. The tile compiler reads the `unchecked` impls, which
// rustc never sees, and picks one by the operands' types. It copies a whole impl for each call, so each has one method.

#[cutile::module]
pub mod operands {
    use crate::conversions::*;
    use cutile::core::*;

    /// A tile of any rank.
    pub trait AnyTile: Sized {
        type Element;
        type Mask;
    }

    #[cuda_tile::variadic_impl(N = 6)]
    impl<E: ElementType, const S: [i32; N]> AnyTile for Tile<E, S> {
        type Element = E;
        type Mask = Tile<bool, S>;
    }

    /// A scalar, or a tile that broadcasts to the other operand: one of its rank, or a row for a matrix.
    pub trait Operand<E> {}

    impl<E: ElementType> Operand<E> for E {}

    #[cuda_tile::variadic_impl(N = 6)]
    impl<E: ElementType, const S: [i32; N]> Operand<E> for Tile<E, S> {}

    /// A tile of the shape of `tile`, with `value` in every element.
    #[cuda_tile::variadic_op(N = 6)]
    fn like<E: ElementType, F: ElementType, const S: [i32; N]>(tile: Tile<E, S>, value: F) -> Tile<F, S> {
        let single: Tile<F, { [1; N] }> = with_rank(value);
        let full: Tile<F, S> = stretch(single);
        full
    }

    #[cuda_tile::op(name = "cuda_tile.broadcast", since = "V13_2", params = ["x"])]
    fn stretch<X, Y>(x: X) -> Y {
        unreachable!()
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const B: [i32; 0]> Tile<E, B> {
        fn like<F: ElementType, const S: [i32; N]>(self, tile: Tile<F, S>) -> Tile<E, S> {
            like(tile, to_scalar(self))
        }
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const B: [i32; 1]> Tile<E, B> {
        fn like<F: ElementType, const S: [i32; N]>(self, tile: Tile<F, S>) -> Tile<E, S> {
            let shape: Shape<S> = Shape::<S> { dims: &[] };
            if shape.rank() == 1 {
                let full: Tile<E, S> = stretch(self);
                full
            } else {
                let row: Tile<E, { [1, B[0]] }> = with_rank(self);
                let full: Tile<E, S> = stretch(row);
                full
            }
        }
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const B: [i32; M]> Tile<E, B> {
        fn like<F: ElementType, const S: [i32; N]>(self, tile: Tile<F, S>) -> Tile<E, S> {
            let full: Tile<E, S> = stretch(self);
            full
        }
    }
}

// Comparisons, and choices by their results. `operands.rs` says how they are laid out.

#[cutile::module]
pub mod masks {
    use crate::arithmetic::*;
    use crate::conversions::*;
    use crate::operands::*;
    use cutile::core::*;

    /// Each broadcasts its argument, as Python does.
    pub trait Comparisons: AnyTile {
        fn lt(self, _b: impl Operand<Self::Element>) -> Self::Mask {
            unreachable!()
        }
        fn le(self, _b: impl Operand<Self::Element>) -> Self::Mask {
            unreachable!()
        }
        fn gt(self, _b: impl Operand<Self::Element>) -> Self::Mask {
            unreachable!()
        }
        fn ge(self, _b: impl Operand<Self::Element>) -> Self::Mask {
            unreachable!()
        }
        fn eq(self, _b: impl Operand<Self::Element>) -> Self::Mask {
            unreachable!()
        }
        /// For integers.
        fn ne(self, _b: impl Operand<Self::Element>) -> Self::Mask {
            unreachable!()
        }
        /// Python's `!=` on floats, which is true for NaN.
        fn differs_from(self, _b: impl Operand<Self::Element>) -> Self::Mask {
            unreachable!()
        }
    }

    impl<X: AnyTile> Comparisons for X {}

    pub trait ScalarComparison {
        /// Python's `!=`, which is true for NaN.
        fn differs_from(self, b: f32) -> bool;
    }

    impl ScalarComparison for f32 {
        fn differs_from(self, b: f32) -> bool {
            to_scalar(differs(to_tile(self), to_tile(b)))
        }
    }

    pub trait Choose<A, B>: Sized {
        type Chosen;
        /// `ct.where`. The result has the shape of `a` if that is a tile, else of `b`, else of the mask.
        fn choose(self, _a: A, _b: B) -> Self::Chosen {
            unreachable!()
        }
    }

    impl<X: AnyTile<Element = bool>, A: AnyTile, B: Operand<A::Element>> Choose<A, B> for X {
        type Chosen = A;
    }

    impl<X: AnyTile<Element = bool>, B: AnyTile<Element = f32>> Choose<f32, B> for X {
        type Chosen = B;
    }

    #[cuda_tile::variadic_impl(N = 6)]
    impl<const S: [i32; N]> Choose<f32, f32> for Tile<bool, S> {
        type Chosen = Tile<f32, S>;
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N]> Comparisons for Tile<E, S> {
        fn lt(self, b: E) -> Tile<bool, S> {
            lt_tile(self, like(self, b))
        }
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N], const B: [i32; M]> Comparisons for Tile<E, S> {
        fn lt(self, b: Tile<E, B>) -> Tile<bool, S> {
            lt_tile(self, b.like(self))
        }
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N]> Comparisons for Tile<E, S> {
        fn le(self, b: E) -> Tile<bool, S> {
            le_tile(self, like(self, b))
        }
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N], const B: [i32; M]> Comparisons for Tile<E, S> {
        fn le(self, b: Tile<E, B>) -> Tile<bool, S> {
            le_tile(self, b.like(self))
        }
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N]> Comparisons for Tile<E, S> {
        fn gt(self, b: E) -> Tile<bool, S> {
            gt_tile(self, like(self, b))
        }
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N], const B: [i32; M]> Comparisons for Tile<E, S> {
        fn gt(self, b: Tile<E, B>) -> Tile<bool, S> {
            gt_tile(self, b.like(self))
        }
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N]> Comparisons for Tile<E, S> {
        fn ge(self, b: E) -> Tile<bool, S> {
            ge_tile(self, like(self, b))
        }
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N], const B: [i32; M]> Comparisons for Tile<E, S> {
        fn ge(self, b: Tile<E, B>) -> Tile<bool, S> {
            ge_tile(self, b.like(self))
        }
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N]> Comparisons for Tile<E, S> {
        fn eq(self, b: E) -> Tile<bool, S> {
            eq_tile(self, like(self, b))
        }
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N], const B: [i32; M]> Comparisons for Tile<E, S> {
        fn eq(self, b: Tile<E, B>) -> Tile<bool, S> {
            eq_tile(self, b.like(self))
        }
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N]> Comparisons for Tile<E, S> {
        fn ne(self, b: E) -> Tile<bool, S> {
            ne_tile(self, like(self, b))
        }
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N], const B: [i32; M]> Comparisons for Tile<E, S> {
        fn ne(self, b: Tile<E, B>) -> Tile<bool, S> {
            ne_tile(self, b.like(self))
        }
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N]> Comparisons for Tile<E, S> {
        fn differs_from(self, b: E) -> Tile<bool, S> {
            differs(self, like(self, b))
        }
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N], const B: [i32; M]> Comparisons for Tile<E, S> {
        fn differs_from(self, b: Tile<E, B>) -> Tile<bool, S> {
            differs(self, b.like(self))
        }
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N], const K: [i32; M], const B: [i32; L]> Choose for Tile<bool, K> {
        fn choose(self, a: Tile<E, S>, b: Tile<E, B>) -> Tile<E, S> {
            select(self.like(a), a, b.like(a))
        }
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N], const K: [i32; M]> Choose for Tile<bool, K> {
        fn choose(self, a: Tile<E, S>, b: E) -> Tile<E, S> {
            select(self.like(a), a, like(a, b))
        }
    }

    #[cuda_tile::unchecked]
    impl<const S: [i32; N], const K: [i32; M]> Choose for Tile<bool, K> {
        fn choose(self, a: f32, b: Tile<f32, S>) -> Tile<f32, S> {
            select(self.like(b), like(b, a), b)
        }
    }

    #[cuda_tile::unchecked]
    impl<const S: [i32; N]> Choose for Tile<bool, S> {
        fn choose(self, a: f32, b: f32) -> Tile<f32, S> {
            select(self, like(self, a), like(self, b))
        }
    }
}

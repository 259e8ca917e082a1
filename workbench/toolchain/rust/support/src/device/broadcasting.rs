// Arithmetic between a tile and a scalar or a smaller tile. `operands.rs` says how it is laid out.

#[cutile::module]
pub mod broadcasting {
    use crate::arithmetic::*;
    use crate::operands::*;
    use cutile::core::*;

    /// Rust's operators need two tiles of one shape. These broadcast their arguments, as Python does.
    pub trait Arithmetic: AnyTile {
        fn plus(self, _b: impl Operand<Self::Element>) -> Self {
            unreachable!()
        }
        fn minus(self, _b: impl Operand<Self::Element>) -> Self {
            unreachable!()
        }
        fn times(self, _b: impl Operand<Self::Element>) -> Self {
            unreachable!()
        }
        fn over(self, _b: impl Operand<Self::Element>) -> Self {
            unreachable!()
        }
        fn min(self, _b: impl Operand<Self::Element>) -> Self {
            unreachable!()
        }
        fn max(self, _b: impl Operand<Self::Element>) -> Self {
            unreachable!()
        }
        /// `self * b + c`, rounded once.
        fn mul_add(self, _b: impl Operand<Self::Element>, _c: impl Operand<Self::Element>) -> Self {
            unreachable!()
        }
        /// Python's `//` on signed integers.
        fn floor_div(self, _b: Self::Element) -> Self {
            unreachable!()
        }
        /// Python's `%` on signed integers.
        fn floor_mod(self, _b: Self::Element) -> Self {
            unreachable!()
        }
        fn and(self, _b: impl Operand<Self::Element>) -> Self {
            unreachable!()
        }
        fn or(self, _b: impl Operand<Self::Element>) -> Self {
            unreachable!()
        }
        /// Python's `~` on a mask.
        fn not(self) -> Self {
            unreachable!()
        }
        fn xor(self, _b: Self::Element) -> Self {
            unreachable!()
        }
        fn shl(self, _b: Self::Element) -> Self {
            unreachable!()
        }
        fn shr(self, _b: Self::Element) -> Self {
            unreachable!()
        }
    }

    impl<X: AnyTile> Arithmetic for X {}

    /// The same with the scalar on the left, where the order matters.
    pub trait ScalarFirst: Sized {
        fn minus<X: AnyTile<Element = Self>>(self, _b: X) -> X {
            unreachable!()
        }
        fn over<X: AnyTile<Element = Self>>(self, _b: X) -> X {
            unreachable!()
        }
    }

    impl ScalarFirst for f32 {}

    impl ScalarFirst for i32 {}

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N]> Arithmetic for Tile<E, S> {
        fn plus(self, b: E) -> Tile<E, S> {
            self + like(self, b)
        }
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N], const B: [i32; M]> Arithmetic for Tile<E, S> {
        fn plus(self, b: Tile<E, B>) -> Tile<E, S> {
            self + b.like(self)
        }
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N]> Arithmetic for Tile<E, S> {
        fn minus(self, b: E) -> Tile<E, S> {
            self - like(self, b)
        }
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N], const B: [i32; M]> Arithmetic for Tile<E, S> {
        fn minus(self, b: Tile<E, B>) -> Tile<E, S> {
            self - b.like(self)
        }
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N]> Arithmetic for Tile<E, S> {
        fn times(self, b: E) -> Tile<E, S> {
            self * like(self, b)
        }
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N], const B: [i32; M]> Arithmetic for Tile<E, S> {
        fn times(self, b: Tile<E, B>) -> Tile<E, S> {
            self * b.like(self)
        }
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N]> Arithmetic for Tile<E, S> {
        fn over(self, b: E) -> Tile<E, S> {
            self / like(self, b)
        }
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N], const B: [i32; M]> Arithmetic for Tile<E, S> {
        fn over(self, b: Tile<E, B>) -> Tile<E, S> {
            self / b.like(self)
        }
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N]> Arithmetic for Tile<E, S> {
        fn min(self, b: E) -> Tile<E, S> {
            min_tile(self, like(self, b))
        }
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N], const B: [i32; M]> Arithmetic for Tile<E, S> {
        fn min(self, b: Tile<E, B>) -> Tile<E, S> {
            min_tile(self, b.like(self))
        }
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N]> Arithmetic for Tile<E, S> {
        fn max(self, b: E) -> Tile<E, S> {
            max_tile(self, like(self, b))
        }
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N], const B: [i32; M]> Arithmetic for Tile<E, S> {
        fn max(self, b: Tile<E, B>) -> Tile<E, S> {
            max_tile(self, b.like(self))
        }
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N]> Arithmetic for Tile<E, S> {
        fn and(self, b: E) -> Tile<E, S> {
            self & like(self, b)
        }
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N], const B: [i32; M]> Arithmetic for Tile<E, S> {
        fn and(self, b: Tile<E, B>) -> Tile<E, S> {
            self & b.like(self)
        }
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N]> Arithmetic for Tile<E, S> {
        fn or(self, b: E) -> Tile<E, S> {
            self | like(self, b)
        }
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N], const B: [i32; M]> Arithmetic for Tile<E, S> {
        fn or(self, b: Tile<E, B>) -> Tile<E, S> {
            self | b.like(self)
        }
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N]> Tile<E, S> {
        fn xor(self, b: E) -> Tile<E, S> {
            self ^ like(self, b)
        }
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N]> Tile<E, S> {
        fn shl(self, b: E) -> Tile<E, S> {
            self << like(self, b)
        }
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N]> Tile<E, S> {
        fn shr(self, b: E) -> Tile<E, S> {
            self >> like(self, b)
        }
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N]> Tile<E, S> {
        fn floor_div(self, b: E) -> Tile<E, S> {
            floor_div_tile(self, like(self, b))
        }
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N]> Tile<E, S> {
        fn floor_mod(self, b: E) -> Tile<E, S> {
            floor_mod_tile(self, like(self, b))
        }
    }

    #[cuda_tile::unchecked]
    impl<const S: [i32; N]> Tile<bool, S> {
        fn not(self) -> Tile<bool, S> {
            self ^ like(self, true)
        }
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N]> Arithmetic for Tile<E, S> {
        fn mul_add(self, b: E, c: E) -> Tile<E, S> {
            mul_add(self, like(self, b), like(self, c))
        }
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N], const C: [i32; K]> Arithmetic for Tile<E, S> {
        fn mul_add(self, b: E, c: Tile<E, C>) -> Tile<E, S> {
            mul_add(self, like(self, b), c.like(self))
        }
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N], const B: [i32; M]> Arithmetic for Tile<E, S> {
        fn mul_add(self, b: Tile<E, B>, c: E) -> Tile<E, S> {
            mul_add(self, b.like(self), like(self, c))
        }
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N], const B: [i32; M], const C: [i32; K]> Arithmetic for Tile<E, S> {
        fn mul_add(self, b: Tile<E, B>, c: Tile<E, C>) -> Tile<E, S> {
            mul_add(self, b.like(self), c.like(self))
        }
    }

    #[cuda_tile::unchecked]
    impl ScalarFirst for f32 {
        fn minus<const S: [i32; N]>(self, b: Tile<f32, S>) -> Tile<f32, S> {
            like(b, self) - b
        }
    }

    #[cuda_tile::unchecked]
    impl ScalarFirst for f32 {
        fn over<const S: [i32; N]>(self, b: Tile<f32, S>) -> Tile<f32, S> {
            like(b, self) / b
        }
    }

    #[cuda_tile::unchecked]
    impl ScalarFirst for i32 {
        fn minus<const S: [i32; N]>(self, b: Tile<i32, S>) -> Tile<i32, S> {
            like(b, self) - b
        }
    }
}

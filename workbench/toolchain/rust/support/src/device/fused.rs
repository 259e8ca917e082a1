// Products that are fused into a sum or a difference, so that both round once, as in Python's compiled code.
// `operands.rs` says how the methods are laid out.

#[cutile::module]
pub mod fused {
    use crate::arithmetic::*;
    use crate::operands::*;
    use cutile::core::*;
    use std::marker::PhantomData;

    /// A tile on its way to a sum. If it is a product, the sum takes its factors and rounds once.
    ///
    /// It can leave a helper or an `if` on constants, but no loop or run-time `if`.
    /// Its fields `value`, `a`, `b` and `fuses` exist only for the tile compiler.
    #[cuda_tile::variadic_struct(N = 6)]
    #[derive(Clone, Copy)]
    pub struct Summand<E: ElementType, const S: [i32; N]> {
        element: PhantomData<E>,
    }

    /// A [`Summand`] for an `f32`.
    #[derive(Clone, Copy)]
    pub struct ScalarSummand {
        element: PhantomData<f32>,
    }

    pub trait IntoSummand: Sized {
        type Element;
        type Summand;
        /// `self * b`, which a sum can take before it is rounded.
        fn times_unrounded(self, _b: impl Operand<Self::Element>) -> Self::Summand {
            unreachable!()
        }
        /// Any other value, for a variable that is a product elsewhere.
        fn into_summand(self) -> Self::Summand {
            unreachable!()
        }
    }

    #[cuda_tile::variadic_impl(N = 6)]
    impl<E: ElementType, const S: [i32; N]> IntoSummand for Tile<E, S> {
        type Element = E;
        type Summand = Summand<E, S>;
    }

    impl IntoSummand for f32 {
        type Element = f32;
        type Summand = ScalarSummand;
    }

    /// What a summand is added to: a value that broadcasts to it, or another summand.
    pub trait Addend<E> {}

    impl<E: ElementType> Addend<E> for E {}

    #[cuda_tile::variadic_impl(N = 6)]
    impl<E: ElementType, const S: [i32; N]> Addend<E> for Tile<E, S> {}

    #[cuda_tile::variadic_impl(N = 6)]
    impl<E: ElementType, const S: [i32; N]> Addend<E> for Summand<E, S> {}

    impl Addend<f32> for ScalarSummand {}

    pub trait AnySummand: Sized {
        type Element;
        type Value;
        /// The plain value, for any use but a sum.
        fn value(self) -> Self::Value {
            unreachable!()
        }
        /// With a constant `false`, a sum takes the plain value. Python fuses no product that has another use.
        fn fused_if(self, _fuses: bool) -> Self {
            unreachable!()
        }
        /// Of two products, the left one is fused.
        fn plus(self, _c: impl Addend<Self::Element>) -> Self::Value {
            unreachable!()
        }
        fn minus(self, _c: impl Addend<Self::Element>) -> Self::Value {
            unreachable!()
        }
        /// `c - self`
        fn subtracted_from(self, _c: impl Operand<Self::Element>) -> Self::Value {
            unreachable!()
        }
    }

    #[cuda_tile::variadic_impl(N = 6)]
    impl<E: ElementType, const S: [i32; N]> AnySummand for Summand<E, S> {
        type Element = E;
        type Value = Tile<E, S>;
    }

    impl AnySummand for ScalarSummand {
        type Element = f32;
        type Value = f32;
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N]> IntoSummand for Tile<E, S> {
        fn times_unrounded(self, b: E) -> Summand<E, S> {
            let full: Tile<E, S> = like(self, b);
            let summand: Summand<E, S> = Summand::<E, S> { value: self * full, a: self, b: full, fuses: true };
            summand
        }
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N], const B: [i32; M]> IntoSummand for Tile<E, S> {
        fn times_unrounded(self, b: Tile<E, B>) -> Summand<E, S> {
            let full: Tile<E, S> = b.like(self);
            let summand: Summand<E, S> = Summand::<E, S> { value: self * full, a: self, b: full, fuses: true };
            summand
        }
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N]> IntoSummand for Tile<E, S> {
        fn into_summand(self) -> Summand<E, S> {
            let summand: Summand<E, S> = Summand::<E, S> { value: self, a: self, b: self, fuses: false };
            summand
        }
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N]> AnySummand for Summand<E, S> {
        fn value(self) -> Tile<E, S> {
            self.value
        }
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N]> AnySummand for Summand<E, S> {
        fn fused_if(self, wanted: bool) -> Summand<E, S> {
            let Summand { value, a, b, fuses } = self;
            let summand: Summand<E, S> = Summand::<E, S> { value: value, a: a, b: b, fuses: fuses && wanted };
            summand
        }
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N]> AnySummand for Summand<E, S> {
        fn plus(self, c: E) -> Tile<E, S> {
            let Summand { value, a, b, fuses } = self;
            let full: Tile<E, S> = like(a, c);
            if fuses {
                mul_add(a, b, full)
            } else {
                value + full
            }
        }
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N], const B: [i32; M]> AnySummand for Summand<E, S> {
        fn plus(self, c: Tile<E, B>) -> Tile<E, S> {
            let Summand { value, a, b, fuses } = self;
            let full: Tile<E, S> = c.like(a);
            if fuses {
                mul_add(a, b, full)
            } else {
                value + full
            }
        }
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N]> AnySummand for Summand<E, S> {
        fn plus(self, c: Summand<E, S>) -> Tile<E, S> {
            let Summand { value, a, b, fuses } = self;
            if fuses {
                mul_add(a, b, c.value)
            } else if c.fuses {
                mul_add(c.a, c.b, value)
            } else {
                value + c.value
            }
        }
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N]> AnySummand for Summand<E, S> {
        fn minus(self, c: E) -> Tile<E, S> {
            let Summand { value, a, b, fuses } = self;
            let full: Tile<E, S> = like(a, c);
            let minus_c: Tile<E, S> = neg(full);
            if fuses {
                mul_add(a, b, minus_c)
            } else {
                value - full
            }
        }
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N], const B: [i32; M]> AnySummand for Summand<E, S> {
        fn minus(self, c: Tile<E, B>) -> Tile<E, S> {
            let Summand { value, a, b, fuses } = self;
            let full: Tile<E, S> = c.like(a);
            let minus_c: Tile<E, S> = neg(full);
            if fuses {
                mul_add(a, b, minus_c)
            } else {
                value - full
            }
        }
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N]> AnySummand for Summand<E, S> {
        fn minus(self, c: Summand<E, S>) -> Tile<E, S> {
            let Summand { value, a, b, fuses } = self;
            let minus_c: Tile<E, S> = neg(c.value);
            let minus_c_a: Tile<E, S> = neg(c.a);
            if fuses {
                mul_add(a, b, minus_c)
            } else if c.fuses {
                mul_add(minus_c_a, c.b, value)
            } else {
                value - c.value
            }
        }
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N]> AnySummand for Summand<E, S> {
        fn subtracted_from(self, c: E) -> Tile<E, S> {
            let Summand { value, a, b, fuses } = self;
            let full: Tile<E, S> = like(a, c);
            let minus_a: Tile<E, S> = neg(a);
            if fuses {
                mul_add(minus_a, b, full)
            } else {
                full - value
            }
        }
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N], const B: [i32; M]> AnySummand for Summand<E, S> {
        fn subtracted_from(self, c: Tile<E, B>) -> Tile<E, S> {
            let Summand { value, a, b, fuses } = self;
            let full: Tile<E, S> = c.like(a);
            let minus_a: Tile<E, S> = neg(a);
            if fuses {
                mul_add(minus_a, b, full)
            } else {
                full - value
            }
        }
    }

    #[cuda_tile::unchecked]
    impl IntoSummand for f32 {
        fn times_unrounded(self, b: f32) -> ScalarSummand {
            let summand: ScalarSummand = ScalarSummand { value: self * b, a: self, b: b, fuses: true };
            summand
        }
    }

    #[cuda_tile::unchecked]
    impl IntoSummand for f32 {
        fn into_summand(self) -> ScalarSummand {
            let summand: ScalarSummand = ScalarSummand { value: self, a: self, b: self, fuses: false };
            summand
        }
    }

    #[cuda_tile::unchecked]
    impl AnySummand for ScalarSummand {
        fn value(self) -> f32 {
            self.value
        }
    }

    #[cuda_tile::unchecked]
    impl AnySummand for ScalarSummand {
        fn fused_if(self, wanted: bool) -> ScalarSummand {
            let ScalarSummand { value, a, b, fuses } = self;
            let summand: ScalarSummand = ScalarSummand { value: value, a: a, b: b, fuses: fuses && wanted };
            summand
        }
    }

    #[cuda_tile::unchecked]
    impl AnySummand for ScalarSummand {
        fn plus(self, c: f32) -> f32 {
            let ScalarSummand { value, a, b, fuses } = self;
            if fuses {
                mul_add(a, b, c)
            } else {
                value + c
            }
        }
    }

    #[cuda_tile::unchecked]
    impl AnySummand for ScalarSummand {
        fn plus(self, c: ScalarSummand) -> f32 {
            let ScalarSummand { value, a, b, fuses } = self;
            if fuses {
                mul_add(a, b, c.value)
            } else if c.fuses {
                mul_add(c.a, c.b, value)
            } else {
                value + c.value
            }
        }
    }

    #[cuda_tile::unchecked]
    impl AnySummand for ScalarSummand {
        fn minus(self, c: f32) -> f32 {
            let ScalarSummand { value, a, b, fuses } = self;
            let minus_c: f32 = neg(c);
            if fuses {
                mul_add(a, b, minus_c)
            } else {
                value - c
            }
        }
    }

    #[cuda_tile::unchecked]
    impl AnySummand for ScalarSummand {
        fn minus(self, c: ScalarSummand) -> f32 {
            let ScalarSummand { value, a, b, fuses } = self;
            let minus_c: f32 = neg(c.value);
            let minus_c_a: f32 = neg(c.a);
            if fuses {
                mul_add(a, b, minus_c)
            } else if c.fuses {
                mul_add(minus_c_a, c.b, value)
            } else {
                value - c.value
            }
        }
    }

    #[cuda_tile::unchecked]
    impl AnySummand for ScalarSummand {
        fn subtracted_from(self, c: f32) -> f32 {
            let ScalarSummand { value, a, b, fuses } = self;
            let minus_a: f32 = neg(a);
            if fuses {
                mul_add(minus_a, b, c)
            } else {
                c - value
            }
        }
    }

    /// `mul_add` for differences. The arguments broadcast.
    pub trait FusedDifference: AnyTile {
        /// `self * b - c`, rounded once.
        fn mul_sub(self, _b: impl Operand<Self::Element>, _c: impl Operand<Self::Element>) -> Self {
            unreachable!()
        }
        /// `self - a * b`, rounded once.
        fn minus_product(self, _a: Self, _b: impl Operand<Self::Element>) -> Self {
            unreachable!()
        }
    }

    impl<X: AnyTile> FusedDifference for X {}

    /// The same for scalars. In `minus_product`, the factors may also be two tiles of one shape.
    pub trait ScalarFusedDifference: Sized {
        fn mul_sub(self, _b: Self, _c: Self) -> Self {
            unreachable!()
        }
        fn minus_product<X>(self, _a: X, _b: X) -> X {
            unreachable!()
        }
    }

    impl ScalarFusedDifference for f32 {}

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N]> FusedDifference for Tile<E, S> {
        fn mul_sub(self, b: E, c: E) -> Tile<E, S> {
            let minus_c: Tile<E, S> = neg(like(self, c));
            mul_add(self, like(self, b), minus_c)
        }
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N], const C: [i32; K]> FusedDifference for Tile<E, S> {
        fn mul_sub(self, b: E, c: Tile<E, C>) -> Tile<E, S> {
            let minus_c: Tile<E, S> = neg(c.like(self));
            mul_add(self, like(self, b), minus_c)
        }
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N], const B: [i32; M]> FusedDifference for Tile<E, S> {
        fn mul_sub(self, b: Tile<E, B>, c: E) -> Tile<E, S> {
            let minus_c: Tile<E, S> = neg(like(self, c));
            mul_add(self, b.like(self), minus_c)
        }
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N], const B: [i32; M], const C: [i32; K]> FusedDifference for Tile<E, S> {
        fn mul_sub(self, b: Tile<E, B>, c: Tile<E, C>) -> Tile<E, S> {
            let minus_c: Tile<E, S> = neg(c.like(self));
            mul_add(self, b.like(self), minus_c)
        }
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N]> FusedDifference for Tile<E, S> {
        fn minus_product(self, a: Tile<E, S>, b: E) -> Tile<E, S> {
            let minus_a: Tile<E, S> = neg(a);
            mul_add(minus_a, like(self, b), self)
        }
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N], const B: [i32; M]> FusedDifference for Tile<E, S> {
        fn minus_product(self, a: Tile<E, S>, b: Tile<E, B>) -> Tile<E, S> {
            let minus_a: Tile<E, S> = neg(a);
            mul_add(minus_a, b.like(self), self)
        }
    }

    #[cuda_tile::unchecked]
    impl ScalarFusedDifference for f32 {
        fn mul_sub(self, b: f32, c: f32) -> f32 {
            let minus_c: f32 = neg(c);
            mul_add(self, b, minus_c)
        }
    }

    #[cuda_tile::unchecked]
    impl ScalarFusedDifference for f32 {
        fn minus_product(self, a: f32, b: f32) -> f32 {
            let minus_a: f32 = neg(a);
            mul_add(minus_a, b, self)
        }
    }

    #[cuda_tile::unchecked]
    impl ScalarFusedDifference for f32 {
        fn minus_product<const S: [i32; N]>(self, a: Tile<f32, S>, b: Tile<f32, S>) -> Tile<f32, S> {
            let minus_a: Tile<f32, S> = neg(a);
            mul_add(minus_a, b, like(a, self))
        }
    }
}

// Arithmetic whose Python meaning no Rust operator has. `X` is a scalar or a tile.

#[cutile::module]
pub mod arithmetic {
    use crate::conversions::*;
    use cutile::core::*;

    // The tile compiler cannot read `std::f32::consts`.
    #[allow(clippy::approx_constant)]
    pub const LOG2_E: f32 = 1.442695;
    #[allow(clippy::approx_constant)]
    pub const LN_2: f32 = 0.6931472;

    /// `a * b + c`, rounded once.
    #[cuda_tile::op(name = "cuda_tile.fma", since = "V13_2", params = ["a", "b", "c"], named_attributes = ["rounding_mode=nearest_even"])]
    pub fn mul_add<X>(a: X, b: X, c: X) -> X {
        unreachable!()
    }

    /// `-x` for floats.
    #[cuda_tile::op(name = "cuda_tile.negf", since = "V13_2", params = ["x"])]
    pub fn neg<X>(x: X) -> X {
        unreachable!()
    }

    /// `ct.sqrt`, with Python's default modes.
    #[cuda_tile::op(name = "cuda_tile.sqrt", since = "V13_2", params = ["x"], named_attributes = ["rounding_mode=nearest_even"])]
    pub fn sqrtf<X>(x: X) -> X {
        unreachable!()
    }

    /// `ct.rsqrt`, with Python's default modes.
    #[cuda_tile::op(name = "cuda_tile.rsqrt", since = "V13_2", params = ["x"])]
    pub fn rsqrtf<X>(x: X) -> X {
        unreachable!()
    }

    /// `ct.exp2`, with Python's default modes.
    #[cuda_tile::op(name = "cuda_tile.exp2", since = "V13_2", params = ["x"])]
    pub fn exp2f<X>(x: X) -> X {
        unreachable!()
    }

    /// Python's `//` on signed integers: rounds towards minus infinity.
    #[cuda_tile::variadic_op(N = 6)]
    pub fn floor_div_tile<E: ElementType, const S: [i32; N]>(a: Tile<E, S>, b: Tile<E, S>) -> Tile<E, S> {
        let quotient: Tile<E, S> = divi(a, b, rounding::NegativeInf);
        quotient
    }

    /// [`floor_div_tile`] for scalars.
    pub fn floor_div<E: ElementType>(a: E, b: E) -> E {
        to_scalar(floor_div_tile(to_tile(a), to_tile(b)))
    }

    /// Float division with `RoundingMode.FULL`.
    #[cuda_tile::op(name = "cuda_tile.divf", since = "V13_2", params = ["a", "b"], named_attributes = ["rounding_mode=full"], static_params = ["ftz={Enabled: flush_to_zero=unit}"])]
    pub fn div_full<X, F: ftz::Mode>(a: X, b: X, ftz: F) -> X {
        unreachable!()
    }

    /// Python's `%` on signed integers: the result has the sign of `b`.
    #[cuda_tile::variadic_op(N = 6)]
    pub fn floor_mod_tile<E: ElementType, const S: [i32; N]>(a: Tile<E, S>, b: Tile<E, S>) -> Tile<E, S> {
        let zero: Tile<E, S> = constant(0, a.shape());
        let remainder: Tile<E, S> = a % b;
        let signs_differ: Tile<bool, S> = lt_tile(remainder, zero) ^ lt_tile(b, zero);
        let wraps: Tile<bool, S> = signs_differ & ne_tile(remainder, zero);
        select(wraps, remainder + b, remainder)
    }

    /// [`floor_mod_tile`] for scalars.
    pub fn floor_mod<E: ElementType>(a: E, b: E) -> E {
        to_scalar(floor_mod_tile(to_tile(a), to_tile(b)))
    }

    /// Python's `%` on floats: the result, a zero included, has the sign of `b`.
    #[cuda_tile::variadic_op(N = 6)]
    pub fn float_mod<E: ElementType, const S: [i32; N]>(a: Tile<E, S>, b: Tile<E, S>) -> Tile<E, S> {
        let zero: Tile<E, S> = constant(0.0, a.shape());
        let negative_zero: Tile<E, S> = constant(-0.0, a.shape());
        let remainder: Tile<E, S> = a % b;
        let b_is_negative: Tile<bool, S> = lt_tile(b, zero);
        let signs_differ: Tile<bool, S> = lt_tile(remainder, zero) ^ b_is_negative;
        let wrapped: Tile<E, S> = select(signs_differ, remainder + b, remainder);
        let signed_zero: Tile<E, S> = select(b_is_negative, negative_zero, zero);
        select(eq_tile(remainder, zero), signed_zero, wrapped)
    }

    /// [`floor_div`] in a form that the tile compiler folds, so that an `if` on the result is folded too.
    pub fn const_floor_div(a: i32, b: i32) -> i32 {
        if a % b != 0 && (a < 0) != (b < 0) {
            a / b - 1
        } else {
            a / b
        }
    }

    /// [`floor_mod`] in a form that the tile compiler folds.
    pub fn const_floor_mod(a: i32, b: i32) -> i32 {
        if a % b != 0 && (a < 0) != (b < 0) {
            a % b + b
        } else {
            a % b
        }
    }

    /// `ct.cdiv` in a form that the tile compiler folds.
    pub fn const_ceil_div(a: i32, b: i32) -> i32 {
        if a % b != 0 && (a < 0) == (b < 0) {
            a / b + 1
        } else {
            a / b
        }
    }

    /// Python's `!=` on floats, which is true for NaN.
    #[cuda_tile::variadic_op(N = 6)]
    pub fn differs<E: ElementType, const S: [i32; N]>(a: Tile<E, S>, b: Tile<E, S>) -> Tile<bool, S> {
        let result: Tile<bool, S> = cmpf(a, b, predicate::NotEqual, cmp_ordering::Unordered);
        result
    }

    #[cuda_tile::variadic_op(N = 6)]
    pub fn is_nan<E: ElementType, const S: [i32; N]>(x: Tile<E, S>) -> Tile<bool, S> {
        let result: Tile<bool, S> = cmpf(x, x, predicate::NotEqual, cmp_ordering::Unordered);
        result
    }

    /// `~x` on integers.
    #[cuda_tile::variadic_op(N = 6)]
    pub fn invert<E: ElementType, const S: [i32; N]>(x: Tile<E, S>) -> Tile<E, S> {
        let ones: Tile<E, S> = constant(-1, x.shape());
        xori(x, ones)
    }

    /// The constant end of a `for` loop, hidden from folding: cutile 0.5.0 cannot compile an empty constant range.
    #[cuda_tile::op(name = "cuda_tile.reshape", since = "V13_2", params = ["x"])]
    pub fn loop_end(x: i32) -> i32 {
        unreachable!()
    }

    /// How many chunks of `size` cover `count` items. As with [`loop_end`], a loop over them may be empty.
    pub fn chunks_in(count: i32, size: i32) -> i32 {
        loop_end(const_ceil_div(count, size))
    }

    /// The tile compiler's definitions of `f32`'s own methods; rustc sees those of the standard library.
    #[cuda_tile::unchecked]
    impl ScalarMath for f32 {
        fn abs(self) -> f32 {
            to_scalar(absf(to_tile(self)))
        }
        fn exp(self) -> f32 {
            to_scalar(exp(to_tile(self)))
        }
        fn exp2(self) -> f32 {
            to_scalar(exp2(to_tile(self), ftz::Disabled))
        }
        fn ln(self) -> f32 {
            to_scalar(log(to_tile(self)))
        }
        fn log2(self) -> f32 {
            to_scalar(log2(to_tile(self)))
        }
        fn mul_add(self, b: f32, c: f32) -> f32 {
            mul_add(self, b, c)
        }
        fn sqrt(self) -> f32 {
            to_scalar(sqrt(to_tile(self), rounding::NearestEven, ftz::Disabled))
        }
        fn tanh(self) -> f32 {
            to_scalar(tanh(to_tile(self)))
        }
    }
}

// Constants of any element type, and conversions that name their result.

#[cutile::module]
pub mod conversions {
    use cutile::core::*;

    /// A float literal, rounded once to `E`.
    #[cuda_tile::op(name = "cuda_tile.constant", since = "V13_2", params = [], attribute_params = ["value:dense"])]
    pub fn literal<E: ElementType>(value: f64) -> E {
        unreachable!()
    }

    /// An integer literal with the bits of `value`; cutile 0.5.0 reads plain literals only within `i32`.
    #[cuda_tile::op(name = "cuda_tile.constant", since = "V13_2", params = [], attribute_params = ["value:dense"])]
    pub fn int_literal<E: ElementType>(value: i64) -> E {
        unreachable!()
    }

    pub fn infinity<E: ElementType>() -> E {
        literal::<E>(f64::INFINITY)
    }

    pub fn neg_infinity<E: ElementType>() -> E {
        literal::<E>(f64::NEG_INFINITY)
    }

    pub fn not_a_number<E: ElementType>() -> E {
        from_bits(0x7fc0_0000i32).cast::<E>()
    }

    /// A `Constant[float]`, which travels as the bits of an `f32` because no const generic can be a float.
    #[cuda_tile::op(name = "cuda_tile.bitcast", since = "V13_2", params = ["bits"])]
    pub fn from_bits(bits: i32) -> f32 {
        unreachable!()
    }

    /// `0, 1, 2, ..`
    pub fn arange<const LENGTH: i32>() -> Tile<i32, { [LENGTH] }> {
        let indices: Tile<i32, { [LENGTH] }> = iota(shape![LENGTH]);
        indices
    }

    #[cuda_tile::variadic_op(N = 6)]
    #[cuda_tile::op(name = "cuda_tile.trunci", since = "V13_2", params = ["from"], named_attributes = ["overflow=none"])]
    pub fn drop_high_bits<From: ElementType, To: ElementType, const S: [i32; N]>(from: Tile<From, S>) -> Tile<To, S> {
        unreachable!()
    }

    /// A scalar as a tile of rank 0.
    #[cuda_tile::op(name = "cuda_tile.reshape", since = "V13_2", params = ["x"])]
    pub fn to_tile<E: ElementType>(x: E) -> Tile<E, { [] }> {
        unreachable!()
    }

    /// The element of a tile of rank 0. cutile's own `tile_to_scalar` refuses a generic element type.
    #[cuda_tile::op(name = "cuda_tile.reshape", since = "V13_2", params = ["x"])]
    pub fn to_scalar<E: ElementType>(x: Tile<E, { [] }>) -> E {
        unreachable!()
    }

    /// A tile with `value` in every element.
    #[cuda_tile::variadic_op(N = 6)]
    pub fn splat<E: ElementType, const S: [i32; N]>(value: E, shape: Shape<S>) -> Tile<E, S> {
        let single: Tile<E, { [1; N] }> = with_rank(value);
        let full: Tile<E, S> = broadcast(single, shape);
        full
    }

    #[cuda_tile::op(name = "cuda_tile.reshape", since = "V13_2", params = ["x"])]
    fn with_rank<X, Y>(x: X) -> Y {
        unreachable!()
    }

    pub trait Cast: Sized {
        type Of<To: ElementType>;
        /// Converts to or from a float type.
        fn cast<To: ElementType>(self) -> Self::Of<To> {
            unreachable!()
        }
    }

    #[cuda_tile::variadic_impl(N = 6)]
    impl<E: ElementType, const S: [i32; N]> Cast for Tile<E, S> {
        type Of<To: ElementType> = Tile<To, S>;
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N]> Tile<E, S> {
        fn cast<To: ElementType>(self) -> Tile<To, S> {
            let converted: Tile<To, S> = convert_tile(self);
            converted
        }
    }

    pub trait Widen: Sized {
        type Of<To: ElementType>;
        /// Widens an integer or a boolean, by its own signedness.
        fn extend<To: ElementType>(self) -> Self::Of<To> {
            unreachable!()
        }
    }

    #[cuda_tile::variadic_impl(N = 6)]
    impl<E: ElementType, const S: [i32; N]> Widen for Tile<E, S> {
        type Of<To: ElementType> = Tile<To, S>;
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N]> Tile<E, S> {
        fn extend<To: ElementType>(self) -> Tile<To, S> {
            let converted: Tile<To, S> = exti(self);
            converted
        }
    }

    pub trait Truncate: Sized {
        type Of<To: ElementType>;
        /// Keeps an integer's low bits.
        fn truncate<To: ElementType>(self) -> Self::Of<To> {
            unreachable!()
        }
    }

    #[cuda_tile::variadic_impl(N = 6)]
    impl<E: ElementType, const S: [i32; N]> Truncate for Tile<E, S> {
        type Of<To: ElementType> = Tile<To, S>;
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N]> Tile<E, S> {
        fn truncate<To: ElementType>(self) -> Tile<To, S> {
            let converted: Tile<To, S> = drop_high_bits(self);
            converted
        }
    }

    pub trait Reinterpret: Sized {
        type Of<To: ElementType>;
        /// Reads the same bits as another type.
        fn reinterpret<To: ElementType>(self) -> Self::Of<To> {
            unreachable!()
        }
    }

    #[cuda_tile::variadic_impl(N = 6)]
    impl<E: ElementType, const S: [i32; N]> Reinterpret for Tile<E, S> {
        type Of<To: ElementType> = Tile<To, S>;
    }

    #[cuda_tile::unchecked]
    impl<E: ElementType, const S: [i32; N]> Tile<E, S> {
        fn reinterpret<To: ElementType>(self) -> Tile<To, S> {
            let converted: Tile<To, S> = bitcast(self);
            converted
        }
    }

    /// The tile compiler finds a scalar's methods by the name of its type, so each type has its own `impl`.
    pub trait CastScalar {
        /// Converts to or from a float type.
        fn cast<To: ElementType>(self) -> To;
    }

    impl CastScalar for i32 {
        fn cast<To: ElementType>(self) -> To {
            let converted: To = convert_scalar(self);
            converted
        }
    }

    impl CastScalar for i64 {
        fn cast<To: ElementType>(self) -> To {
            let converted: To = convert_scalar(self);
            converted
        }
    }

    impl CastScalar for f32 {
        fn cast<To: ElementType>(self) -> To {
            let converted: To = convert_scalar(self);
            converted
        }
    }

    impl CastScalar for bool {
        fn cast<To: ElementType>(self) -> To {
            let converted: To = convert_scalar(self);
            converted
        }
    }

    impl Widen for i32 {
        type Of<To: ElementType> = To;
        fn extend<To: ElementType>(self) -> To {
            to_scalar(to_tile(self).extend::<To>())
        }
    }

    impl Widen for bool {
        type Of<To: ElementType> = To;
        fn extend<To: ElementType>(self) -> To {
            to_scalar(to_tile(self).extend::<To>())
        }
    }

    impl Truncate for i64 {
        type Of<To: ElementType> = To;
        fn truncate<To: ElementType>(self) -> To {
            to_scalar(to_tile(self).truncate::<To>())
        }
    }
}

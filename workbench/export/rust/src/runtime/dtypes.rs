//! Element types. With `jit` they are cutile's, which have the same names.

#![allow(non_camel_case_types)]

use half::{bf16, f16};

/// A type that an array can hold.
///
/// # Safety
/// It is plain bytes without padding, at most 8 of them, laid out as the device's type of its name.
pub unsafe trait DType: Send + Sync + Copy + std::fmt::Debug + 'static {
    const DTYPE: DTypeId;
}

/// Which element type it is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct DTypeId(&'static str);

impl DTypeId {
    /// The type's Rust name.
    #[inline]
    pub fn as_str(&self) -> &'static str {
        self.0
    }
}

macro_rules! dtypes {
    ($($name:ident)*) => {$(
        // SAFETY: each is a primitive, or a transparent wrapper of one.
        unsafe impl DType for $name {
            const DTYPE: DTypeId = DTypeId(stringify!($name));
        }
    )*};
}

macro_rules! bits {
    ($($name:ident($visibility:vis $bits:ty))*) => {$(
        /// The bits of a float that only the device computes with.
        #[derive(Debug, Clone, Copy, Default, PartialEq)]
        #[repr(transparent)]
        pub struct $name($visibility $bits);
    )*};
}

bits!(tf32(pub u32) f8e4m3fn(pub u8) f8e5m2(pub u8) f8e8m0fnu(pub u8) f4e2m1fnx2(u8));
dtypes!(bool i8 i16 i32 i64 u8 u16 u32 u64 f16 bf16 f32 f64 tf32 f8e4m3fn f8e5m2 f8e8m0fnu f4e2m1fnx2);

impl f4e2m1fnx2 {
    /// The low half of the byte is the first number.
    pub const fn from_bits(bits: u8) -> Self {
        Self(bits)
    }

    pub const fn to_bits(self) -> u8 {
        self.0
    }
}

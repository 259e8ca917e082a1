//! What `finfo` and `iinfo` say of an element type.

use super::dtype::Dtype;
use super::error::{invalid, not_ported, Result};

/// `torch.finfo`
#[derive(Debug, Clone, Copy)]
pub struct FloatLimits {
    pub min: f64,
    pub max: f64,
    pub eps: f64,
    pub tiny: f64,
}

/// `torch.iinfo`
#[derive(Debug, Clone, Copy)]
pub struct IntegerLimits {
    pub min: i64,
    pub max: i64,
}

impl Dtype {
    pub fn finfo(self) -> Result<FloatLimits> {
        let (max, mantissa_bits, least_exponent) = match self {
            Self::F8E4M3Fn => (448.0, 3, -6),
            Self::F8E5M2 => (57_344.0, 2, -14),
            Self::F16 => (65_504.0, 10, -14),
            Self::Bf16 => (f32::from_bits(0x7F7F_0000).into(), 7, -126),
            Self::F32 => (f32::MAX.into(), 23, -126),
            Self::F64 => (f64::MAX, 52, -1022),
            Self::F8E8M0Fnu => return Err(not_ported("the limits of float8_e8m0fnu")),
            _ => return Err(invalid(format!("{} is no float type", self.name()))),
        };
        let power = |exponent: i64| f64::from_bits(((1023 + exponent) as u64) << 52);
        Ok(FloatLimits { min: -max, max, eps: power(-mantissa_bits), tiny: power(least_exponent) })
    }

    pub fn iinfo(self) -> Result<IntegerLimits> {
        let bits = 8 * self.size();
        match self {
            Self::I8 | Self::I16 | Self::I32 | Self::I64 => {
                Ok(IntegerLimits { min: i64::MIN >> (64 - bits), max: i64::MAX >> (64 - bits) })
            }
            Self::U8 | Self::U16 | Self::U32 => Ok(IntegerLimits { min: 0, max: (1 << bits) - 1 }),
            Self::U64 => Err(not_ported("the limits of uint64")),
            _ => Err(invalid(format!("{} is no integer type", self.name()))),
        }
    }
}

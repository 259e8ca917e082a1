//! Element types as bits, by their names in launch records. The twin of tileport's `verify/formats.py`.

use serde::Deserialize;
use tileport_support::launcher::{bf16, f16};

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Bool,
    Int8,
    Int16,
    Int32,
    Int64,
    #[serde(alias = "float4_e2m1fn_x2")]
    Uint8,
    Uint16,
    Uint32,
    Uint64,
    Float16,
    Bfloat16,
    Tfloat32,
    Float32,
    Float64,
    #[serde(rename = "float8_e4m3fn")]
    E4m3,
    #[serde(rename = "float8_e5m2")]
    E5m2,
    #[serde(rename = "float8_e8m0fnu")]
    E8m0,
}

use Format::*;

impl Format {
    pub fn size(self) -> usize {
        match self {
            Int64 | Uint64 | Float64 => 8,
            Int32 | Uint32 | Float32 | Tfloat32 => 4,
            Int16 | Uint16 | Float16 | Bfloat16 => 2,
            Bool | Int8 | Uint8 | E4m3 | E5m2 | E8m0 => 1,
        }
    }

    /// The least and the greatest value; `None` for a float.
    pub fn limits(self) -> Option<(i128, i128)> {
        let width = 8 * self.size();
        match self {
            Bool => Some((0, 1)),
            Int8 | Int16 | Int32 | Int64 => Some((-(1 << (width - 1)), (1 << (width - 1)) - 1)),
            Uint8 | Uint16 | Uint32 | Uint64 => Some((0, (1 << width) - 1)),
            _ => None,
        }
    }

    /// A float's bias and mantissa bits.
    fn parts(self) -> (i32, u32) {
        match self {
            Float64 => (1023, 52),
            Float32 => (127, 23),
            Tfloat32 => (127, 10),
            Float16 => (15, 10),
            Bfloat16 => (127, 7),
            E4m3 => (7, 3),
            E5m2 => (15, 2),
            _ => (127, 0),
        }
    }

    /// A float's step among its subnormal numbers.
    pub fn smallest(self) -> f64 {
        let (bias, mantissa) = self.parts();
        2f64.powi(1 - bias) / 2f64.powi(mantissa as i32)
    }

    fn largest_float8(self) -> f32 {
        if self == E4m3 {
            448.0
        } else {
            57344.0
        }
    }

    /// For floats of up to 32 bits, and finite values. The 8-bit types saturate.
    pub fn encode(self, value: f32) -> u64 {
        let bits = value.to_bits();
        let rounded = |bits: u32, count: u32| (bits + (1 << (count - 1)) - 1 + (bits >> count & 1)) >> count;
        u64::from(match self {
            Float16 => f16::from_f32(value).to_bits().into(),
            Bfloat16 => rounded(bits, 16),
            Tfloat32 => rounded(bits, 13) << 13,
            E8m0 => bits >> 23 & 0xFF,
            E4m3 | E5m2 => {
                let (bias, mantissa) = self.parts();
                let size = value.abs().min(self.largest_float8());
                let magnitude = if size < 2f32.powi(1 - bias) {
                    (size / self.smallest() as f32).round_ties_even() as u32
                } else {
                    rounded(size.to_bits(), 23 - mantissa) - (((127 - bias) as u32) << mantissa)
                };
                magnitude | bits >> 24 & 0x80
            }
            _ => bits,
        })
    }

    /// Large 64-bit integers come out rounded.
    pub fn decode(self, bits: u64) -> f64 {
        match self {
            Float64 => f64::from_bits(bits),
            Float32 | Tfloat32 => f32::from_bits(bits as u32).into(),
            Float16 => f16::from_bits(bits as u16).to_f64(),
            Bfloat16 => bf16::from_bits(bits as u16).to_f64(),
            E8m0 if bits == 255 => f64::NAN,
            E8m0 => 2f64.powi(bits as i32 - 127),
            E4m3 | E5m2 => self.decode_float8(bits),
            Int8 | Int16 | Int32 | Int64 => {
                let spare = 64 - 8 * self.size();
                ((bits << spare) as i64 >> spare) as f64
            }
            Bool | Uint8 | Uint16 | Uint32 | Uint64 => bits as f64,
        }
    }

    fn decode_float8(self, bits: u64) -> f64 {
        let (_, width) = self.parts();
        let (exponent, mantissa) = ((bits & 0x7F) >> width, bits & ((1 << width) - 1));
        let steps = if exponent > 0 { (mantissa + (1 << width)) << (exponent - 1) } else { mantissa };
        let mut size = steps as f64 * self.smallest();
        if size > self.largest_float8().into() {
            size = if mantissa == 0 { f64::INFINITY } else { f64::NAN };
        }
        if bits & 0x80 == 0 {
            size
        } else {
            -size
        }
    }
}

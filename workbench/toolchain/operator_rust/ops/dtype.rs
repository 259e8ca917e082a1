//! Element types as values, and how they mix.

/// An array's element type.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Dtype {
    Bool,
    U8,
    U16,
    U32,
    U64,
    I8,
    I16,
    I32,
    I64,
    F8E4M3Fn,
    F8E5M2,
    F8E8M0Fnu,
    F16,
    Bf16,
    F32,
    F64,
}

/// A Python number.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Number {
    Bool(bool),
    Int(i64),
    Float(f64),
}

const TYPES: [(Dtype, &str, i64); 16] = [
    (Dtype::Bool, "bool", 1),
    (Dtype::U8, "uint8", 1),
    (Dtype::U16, "uint16", 2),
    (Dtype::U32, "uint32", 4),
    (Dtype::U64, "uint64", 8),
    (Dtype::I8, "int8", 1),
    (Dtype::I16, "int16", 2),
    (Dtype::I32, "int32", 4),
    (Dtype::I64, "int64", 8),
    (Dtype::F8E4M3Fn, "float8_e4m3fn", 1),
    (Dtype::F8E5M2, "float8_e5m2", 1),
    (Dtype::F8E8M0Fnu, "float8_e8m0fnu", 1),
    (Dtype::F16, "float16", 2),
    (Dtype::Bf16, "bfloat16", 2),
    (Dtype::F32, "float32", 4),
    (Dtype::F64, "float64", 8),
];

impl Dtype {
    /// torch's name, such as `"float16"`.
    pub fn name(self) -> &'static str {
        TYPES[self as usize].1
    }

    pub fn named(name: &str) -> Option<Self> {
        TYPES.iter().find(|row| row.1 == name).map(|row| row.0)
    }

    /// Bytes in one element.
    #[inline]
    pub fn size(self) -> i64 {
        TYPES[self as usize].2
    }

    pub fn is_float(self) -> bool {
        self as u8 >= Self::F8E4M3Fn as u8
    }

    /// Booleans come below integers, and those below floats.
    pub(super) fn category(self) -> u8 {
        u8::from(self != Self::Bool) + u8::from(self.is_float())
    }

    /// The type of a result that mixes two arrays.
    pub fn promoted(self, other: Self) -> Self {
        let key = |dtype: Self| (dtype.category(), dtype.size());
        match (self, other) {
            (Self::F16, Self::Bf16) | (Self::Bf16, Self::F16) => Self::F32,
            (Self::U8, Self::I8) | (Self::I8, Self::U8) => Self::I16,
            _ if key(other) > key(self) => other,
            _ => self,
        }
    }
}

impl Number {
    /// The type that torch gives an array made of it.
    pub fn dtype(self) -> Dtype {
        match self {
            Self::Bool(_) => Dtype::Bool,
            Self::Int(_) => Dtype::I64,
            Self::Float(_) => Dtype::F32,
        }
    }

    pub fn as_float(self) -> f64 {
        match self {
            Self::Bool(value) => f64::from(value),
            Self::Int(value) => value as f64,
            Self::Float(value) => value,
        }
    }
}

//! One recorded launch, as arguments for a launcher.

use serde::Deserialize;
use tileport_support::launcher::internals::Hints;
use tileport_support::launcher::{ArrayMut, DType, Grid, Launch};

#[derive(Debug, Deserialize)]
pub struct Case {
    /// Which of the generated calls takes these arguments.
    pub call: usize,
    pub grid: Grid,
    #[serde(with = "HintsInJson")]
    pub hints: Hints,
    pub arguments: Vec<Value>,
}

/// An exported crate's launcher has no serde.
#[derive(Deserialize)]
#[serde(remote = "Hints")]
struct HintsInJson {
    occupancy: Option<i32>,
    num_ctas: Option<i32>,
    num_worker_warps: Option<i32>,
    opt_level: Option<u8>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Value {
    Array(ArraySpec),
    List(Vec<ArraySpec>),
    /// The value's bytes in little-endian order.
    Scalar(u64),
    Absent,
}

#[derive(Debug, Deserialize)]
pub struct ArraySpec {
    pub name: String,
    pub shape: Vec<i32>,
    pub strides: Vec<i32>,
    pub buffer: u32,
    pub offset: u64,
}

/// Makes the arrays of a case, and does something with the launch that comes of them.
pub trait Harness {
    type Array<T: DType>: ArrayMut<T>;
    type Outcome;

    fn case(&self) -> &Case;

    fn make<T: DType>(&self, spec: &ArraySpec) -> Self::Array<T>;

    fn run(&self, launch: Launch) -> Self::Outcome;

    fn array<T: DType>(&self, position: usize) -> Self::Array<T> {
        self.optional(position).expect("an array")
    }

    fn optional<T: DType>(&self, position: usize) -> Option<Self::Array<T>> {
        match &self.case().arguments[position] {
            Value::Array(spec) => Some(self.make(spec)),
            _ => None,
        }
    }

    fn list<T: DType>(&self, position: usize) -> Vec<Self::Array<T>> {
        let Value::List(specs) = &self.case().arguments[position] else {
            panic!("argument {position} is not a list");
        };
        specs.iter().map(|spec| self.make(spec)).collect()
    }

    fn scalar<T: DType>(&self, position: usize) -> T {
        let Value::Scalar(bits) = self.case().arguments[position] else {
            panic!("argument {position} is not a scalar");
        };
        assert!(size_of::<T>() <= 8 && (T::DTYPE.as_str() != "bool" || bits <= 1));
        // SAFETY: there are bytes enough, and but for `bool` any of them make a valid `DType`.
        unsafe { std::mem::transmute_copy(&bits.to_le_bytes()) }
    }

    /// Applies the record's hints where the launcher set none, and runs the launch.
    fn finish(&self, launch: Launch) -> Self::Outcome {
        self.run(launch.or_hints(self.case().hints))
    }
}

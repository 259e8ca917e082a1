//! What operators are written with: arrays whose type and rank are known at run time, and a [`Device`].
//!
//! Shapes, strides, element types and refusals follow torch. Integers have 64 bits.

// The checks and exported crates build these same files, so they use nothing but `std`.

mod copies;
mod cupy;
mod device;
mod dtype;
mod error;
mod expr;
mod indexing;
mod kernel;
mod layout;
mod limits;
mod parts;
mod python;
mod reductions;
mod shape;
mod tensor;
mod text;
mod views;

pub use std::cmp::{max, min};

pub use device::{Device, Tuned};
pub use dtype::{Dtype, Number};
pub use error::{ensure, not_ported, raise, OpError, Result};
pub use expr::{Expr, Node, Op};
pub use kernel::{Argument, AsArgument, Kernel, KernelPort};
pub use limits::{FloatLimits, IntegerLimits};
pub use python::{
    bit_length, ceil_div, div, float_max, float_min, floor_div, floor_mod, gcd, log, log2, mul, pow, range,
    same_lengths, shl, shr, sqrt, to_int, value_at, Given, Sequence, Span,
};
pub use reductions::{Reduction, ALL};
pub use shape::Shape;
pub use tensor::{DynTensor, Storage};
pub use text::{list_text, py, repr, tuple_text, Printed};

//! What a port's `launch` function is made of.
//!
//! `launch` is pure: it checks its arguments and returns a [`Launch`], which holds the plan as a value.
//! Nothing touches the GPU until that is run.

// The checks and exported crates build these same files. Only the modules marked `jit` may name cutile, and all
// that differs between the two is in `crate::backend`.

pub(crate) mod array;
mod borrowed;
mod builder;
mod dims;
mod entry;
mod instance;
pub(crate) mod launch;
pub(crate) mod layout;
pub(crate) mod memo;
mod pieces;
mod plan;
mod python;
pub(crate) mod require;
mod target;

#[cfg(feature = "jit")]
pub(crate) mod assembler;
#[cfg(feature = "jit")]
mod execute;
#[cfg(feature = "jit")]
mod padding;
#[cfg(feature = "jit")]
mod reading;
#[cfg(feature = "jit")]
mod specialization;
#[cfg(feature = "jit")]
mod table;
#[cfg(feature = "jit")]
mod tensors;

pub use crate::backend::{bf16, f16, f4e2m1fnx2, f8e4m3fn, f8e5m2, f8e8m0fnu, DType};
pub use array::{Array, ArrayMut, Described};
pub use borrowed::Borrowed;
pub use builder::{Constant, LaunchBuilder};
#[cfg(feature = "jit")]
pub use cutile::cuda_async::device_operation::DeviceOp;
pub use launch::Launch;
pub use pieces::{blocks_of, regrid, require_given, shape_of, strides_of, WHOLE};
pub use python::{
    bit_length, can_divide, ceil_div, element_count, float_bits, float_floor_div, float_max, float_min, float_mod,
    floor_div, floor_mod, grid_of, int_abs, int_add, int_mul, int_neg, int_sub, is_defined, is_power_of_2,
    next_power_of_2, promote, require_array, rows_are_aligned, wide_mul, COMMON_FLOATS,
};
pub use require::{
    require, require_aligned, require_contiguous, require_dtype, require_list, require_rank, require_unit_stride,
    LaunchError,
};
pub use target::runs_on;

/// Blocks along each axis.
pub type Grid = (u32, u32, u32);

/// In a map shape: every block owns the whole of this axis.
pub const OWNED: i32 = 0;

/// Shared with the lowerer and the test harness, so that they judge what a launch really does.
/// Ports have no use for it, and it may change.
#[doc(hidden)]
pub mod internals {
    pub use super::dims::{Dims, MOST_AXES};
    pub use super::entry::{Entry, Extent, Kind, Parameter, Precondition};
    pub use super::instance::{Atom, Check, Declared, Instance, Rule, Signature};
    pub use super::plan::{Argument, Generic, Hints, Layout, Plan};
    #[cfg(feature = "jit")]
    pub use super::specialization::{Promises, Specialization, BYTECODE_VERSION};
    pub use super::target::assuming;
}

//! The checks with which a launcher states its domain.

use std::fmt;

use super::layout::contiguous_strides;
use super::{Array, DType, Grid};

/// Why a launch was refused. Nothing has run.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum LaunchError {
    /// The arguments are outside the port's domain.
    Unsupported(String),
    /// The launcher's arguments do not fit the entry that it names.
    Mismatch(String),
    /// This grid does not fit the partition of an output.
    Grid(Grid, String),
    /// An exported crate has no cubin for this call or this GPU. The text says what to add.
    NoCubin(String),
}

impl fmt::Display for LaunchError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Unsupported(reason) | Self::Mismatch(reason) | Self::Grid(_, reason) | Self::NoCubin(reason)) = self;
        f.write_str(reason)
    }
}

impl std::error::Error for LaunchError {}

#[inline]
pub(crate) fn ensure(holds: bool, reason: impl FnOnce() -> String) -> Result<(), LaunchError> {
    if holds {
        Ok(())
    } else {
        Err(unsupported(reason))
    }
}

/// Keeps the wording of a refusal out of the code that each launch runs.
#[cold]
#[inline(never)]
fn unsupported(reason: impl FnOnce() -> String) -> LaunchError {
    LaunchError::Unsupported(reason())
}

/// Refuses the launch with `reason` unless `holds`.
#[inline]
pub fn require(holds: bool, reason: &str) -> Result<(), LaunchError> {
    ensure(holds, move || reason.to_string())
}

/// Refuses an array of another rank.
#[inline(always)]
pub fn require_rank<T: DType>(name: &str, array: &impl Array<T>, rank: usize) -> Result<(), LaunchError> {
    if array.shape().len() == rank {
        return Ok(());
    }
    Err(other_rank(name, array.shape(), rank))
}

#[cold]
#[inline(never)]
fn other_rank(name: &str, shape: &[i32], rank: usize) -> LaunchError {
    LaunchError::Unsupported(format!("{name} must have rank {rank}, but its shape is {shape:?}"))
}

/// Refuses an array whose element type, by its Rust name, is not among `dtypes`.
#[inline(always)]
pub fn require_dtype<T: DType>(name: &str, array: &impl Array<T>, dtypes: &[&str]) -> Result<(), LaunchError> {
    // The compiler works this loop out, which it does not for `contains`.
    for &dtype in dtypes {
        if dtype == array.dtype() {
            return Ok(());
        }
    }
    Err(other_dtype(name, array.dtype(), dtypes))
}

#[cold]
#[inline(never)]
fn other_dtype(name: &str, dtype: &str, dtypes: &[&str]) -> LaunchError {
    LaunchError::Unsupported(format!("{name} must hold {}, not {dtype}", dtypes.join(" or ")))
}

/// Refuses an empty list, and one with an item of another rank or element type.
pub fn require_list<T: DType>(
    name: &str,
    items: &[&impl Array<T>],
    rank: usize,
    dtypes: &[&str],
) -> Result<(), LaunchError> {
    ensure(!items.is_empty(), || format!("{name} must not be empty"))?;
    items.iter().try_for_each(|&item| {
        require_rank(name, item, rank)?;
        require_dtype(name, item, dtypes)
    })
}

/// Refuses an array whose neighbours along `axis` are not adjacent in memory.
pub fn require_unit_stride<T: DType>(name: &str, array: &impl Array<T>, axis: usize) -> Result<(), LaunchError> {
    let strides = array.strides();
    ensure(strides.get(axis) == Some(&1), || {
        format!("{name} must have stride 1 on axis {axis}, but its strides are {strides:?}")
    })
}

/// Refuses an array that is not laid out row by row without gaps.
pub fn require_contiguous<T: DType>(name: &str, array: &impl Array<T>) -> Result<(), LaunchError> {
    let (shape, strides) = (array.shape(), array.strides());
    let dense = contiguous_strides(shape);
    let holds = (0..shape.len()).all(|axis| shape[axis] <= 1 || strides[axis] == dense[axis]);
    ensure(holds, || format!("{name} must be contiguous, but has shape {shape:?} and strides {strides:?}"))
}

/// Refuses an array whose address is not a multiple of `bytes`, a power of two up to 16.
pub fn require_aligned<T: DType>(name: &str, array: &impl Array<T>, bytes: i32) -> Result<(), LaunchError> {
    ensure(array.alignment() >= bytes, || format!("{name} must start at a multiple of {bytes} bytes"))
}

//! Sums and their kin, and the reading of single numbers.

use super::device::Device;
use super::dtype::{Dtype, Number};
use super::error::{invalid, not_ported, Result};
use super::python::position;
use super::shape::Shape;
use super::tensor::DynTensor;

/// Stands for every axis.
pub const ALL: [i64; 0] = [];

/// How elements are combined. Narrow floats are summed in `f32`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reduction {
    Sum,
    Mean,
    Max,
    Min,
}

impl DynTensor {
    /// Integers and booleans give `i64`.
    #[track_caller]
    pub fn sum(&self, gpu: &dyn Device, axes: impl AsRef<[i64]>) -> Result<Self> {
        self.reduce(gpu, Reduction::Sum, axes, false)
    }

    /// With `keepdim`, the axes stay with an extent of 1.
    #[track_caller]
    pub fn reduce(&self, gpu: &dyn Device, kind: Reduction, axes: impl AsRef<[i64]>, keepdim: bool) -> Result<Self> {
        let (bits, shape) = self.without_axes(axes.as_ref(), keepdim)?;
        let meets_nothing = self.shape.iter().enumerate().any(|(axis, &extent)| extent == 0 && bits >> axis & 1 == 1);
        if meets_nothing && matches!(kind, Reduction::Max | Reduction::Min) {
            return Err(invalid("an empty axis has no largest or smallest element"));
        }
        let dtype = match kind {
            Reduction::Sum if !self.dtype.is_float() => Dtype::I64,
            Reduction::Mean if !self.dtype.is_float() => return Err(invalid("a mean needs floats")),
            _ => self.dtype,
        };
        let out = gpu.empty(shape, dtype)?;
        if out.numel() > 0 {
            gpu.enqueue_reduction(kind, &out, self, bits)?;
        }
        Ok(out)
    }

    /// For an array of booleans. It is false of no elements.
    #[track_caller]
    pub fn any(&self, gpu: &dyn Device, axes: impl AsRef<[i64]>, keepdim: bool) -> Result<Self> {
        match self.numel() {
            0 => gpu.full(self.without_axes(axes.as_ref(), keepdim)?.1, false, Dtype::Bool),
            _ => self.reduce(gpu, Reduction::Max, axes, keepdim),
        }
    }

    /// For an array of booleans. It is true of no elements.
    #[track_caller]
    pub fn all(&self, gpu: &dyn Device, axes: impl AsRef<[i64]>, keepdim: bool) -> Result<Self> {
        match self.numel() {
            0 => gpu.full(self.without_axes(axes.as_ref(), keepdim)?.1, true, Dtype::Bool),
            _ => self.reduce(gpu, Reduction::Min, axes, keepdim),
        }
    }

    /// A bit for each reduced axis, and the result's shape.
    #[track_caller]
    fn without_axes(&self, axes: &[i64], keepdim: bool) -> Result<(u32, Shape)> {
        let rank = self.shape.len();
        let mut bits = if axes.is_empty() { u32::MAX } else { 0 };
        for &axis in axes {
            let bit = 1 << position(axis, rank.max(1))?;
            if bits & bit != 0 {
                return Err(invalid(format!("axis {axis} is named twice")));
            }
            bits |= bit;
        }
        bits &= (1 << rank) - 1;
        let mut shape = Shape::default();
        for (axis, &extent) in self.shape.iter().enumerate() {
            shape = match bits >> axis & 1 {
                0 => shape.then([extent])?,
                _ if keepdim => shape.then([1])?,
                _ => shape,
            };
        }
        Ok((bits, shape))
    }

    /// The only element. Like all that follow, it waits for the device.
    #[track_caller]
    pub fn item(&self, gpu: &dyn Device) -> Result<Number> {
        if self.numel() != 1 {
            return Err(invalid(format!("{self:?} is not a single number")));
        }
        gpu.fetch(self)
    }

    /// `float(self)`
    #[track_caller]
    pub fn item_float(&self, gpu: &dyn Device) -> Result<f64> {
        Ok(self.item(gpu)?.as_float())
    }

    /// `self.item()`, for an array of integers or booleans.
    #[track_caller]
    pub fn item_int(&self, gpu: &dyn Device) -> Result<i64> {
        match self.item(gpu)? {
            Number::Bool(value) => Ok(value.into()),
            Number::Int(value) => Ok(value),
            Number::Float(_) => Err(not_ported("a float in an array from which an integer is read")),
        }
    }

    /// `bool(self)`
    #[track_caller]
    pub fn item_bool(&self, gpu: &dyn Device) -> Result<bool> {
        Ok(self.item_float(gpu)? != 0.0)
    }

    /// `torch.equal(self, other)`
    #[track_caller]
    pub fn equal(&self, gpu: &dyn Device, other: &Self) -> Result<bool> {
        if self.shape != other.shape || self.numel() == 0 {
            return Ok(self.shape == other.shape);
        }
        gpu.compute(self.expr().eq(other))?.reduce(gpu, Reduction::Min, ALL, false)?.item_bool(gpu)
    }
}

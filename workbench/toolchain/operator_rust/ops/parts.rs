//! Views that are made of the simpler ones.

use super::error::{invalid, Result};
use super::python::{position, range};
use super::shape::Shape;
use super::tensor::DynTensor;

impl DynTensor {
    /// Parts of `length` indices along `axis`. The last may be shorter.
    pub fn split(&self, length: i64, axis: i64) -> Result<Vec<Self>> {
        let extent = self.size(axis)?;
        if length < 0 || (length == 0 && extent > 0) {
            return Err(invalid(format!("{self:?} has no parts of the length {length}")));
        }
        range(0, extent.max(1), length.max(1))?.map(|start| self.slice(axis, start..start + length)).collect()
    }

    /// Parts of these lengths, which must make up all of `axis`.
    pub fn split_with_sizes(&self, lengths: impl AsRef<[i64]>, axis: i64) -> Result<Vec<Self>> {
        let (lengths, mut end) = (lengths.as_ref(), 0);
        if lengths.iter().sum::<i64>() != self.size(axis)? {
            return Err(invalid(format!("the lengths {lengths:?} do not make up axis {axis} of {self:?}")));
        }
        let part = |&length: &i64| {
            end += length;
            self.narrow(axis, end - length, length)
        };
        lengths.iter().map(part).collect()
    }

    /// `split` in CuPy: `count` parts of one length.
    pub fn split_evenly(&self, count: i64, axis: i64) -> Result<Vec<Self>> {
        if count < 1 || self.size(axis)? % count != 0 {
            return Err(invalid(format!("axis {axis} of {self:?} has no {count} equal parts")));
        }
        self.chunk(count, axis)
    }

    /// One view for each index of `axis`.
    pub fn unbind(&self, axis: i64) -> Result<Vec<Self>> {
        (0..self.size(axis)?).map(|index| self.select(axis, index)).collect()
    }

    /// The other axes keep their order.
    pub fn movedim(&self, source: i64, destination: i64) -> Result<Self> {
        let rank = self.shape().len().max(1);
        let (from, to) = (position(source, rank)? as i64, position(destination, rank)? as i64);
        let step = if from < to { 1 } else { -1 };
        range(from, to, step)?.try_fold(self.clone(), |moved, axis| moved.transpose(axis, axis + step))
    }

    /// Without any axis of extent 1.
    pub fn squeezed(&self) -> Result<Self> {
        (0..self.ndim()).rev().try_fold(self.clone(), |rest, axis| rest.squeeze(axis))
    }

    /// `axis` as several. One of their extents may be -1.
    pub fn unflatten(&self, axis: i64, extents: impl AsRef<[i64]>) -> Result<Self> {
        let (shape, mut extents) = (self.shape(), Shape::of(extents)?);
        let (axis, whole) = (position(axis, shape.len())? as i64, self.size(axis)?);
        if let Some(open) = extents.iter().position(|&extent| extent == -1) {
            extents[open] = whole.checked_div(-extents.product()).unwrap_or(-1);
        }
        if extents.is_empty() || extents.iter().any(|&extent| extent < 0) || extents.product() != whole {
            return Err(invalid(format!("axis {axis} of {self:?} cannot be seen as {extents:?}")));
        }
        self.view(shape.part(..axis).then(extents)?.then(shape.part(axis + 1..))?)
    }
}

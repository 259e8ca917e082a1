//! Other ways to see an array's memory. None copies, and a negative axis counts from the end.

use super::error::{invalid, Result};
use super::layout;
use super::python::{ceil_div, position, range, Span};
use super::shape::Shape;
use super::tensor::DynTensor;

impl DynTensor {
    #[inline]
    fn seen_as(&self, shape: Shape, strides: Shape) -> Self {
        Self { storage: self.storage.clone(), shape, strides, ..*self }
    }

    /// One extent may be -1, which stands for the rest.
    #[inline]
    pub fn view(&self, shape: impl AsRef<[i64]>) -> Result<Self> {
        let shape = self.completed(shape.as_ref())?;
        self.viewed(shape).ok_or_else(|| {
            invalid(format!("{self:?} with the strides {:?} cannot be viewed as {shape:?}", self.strides))
        })
    }

    #[inline]
    pub(super) fn viewed(&self, shape: Shape) -> Option<Self> {
        Some(self.seen_as(shape, layout::viewed(&self.shape, &self.strides, &shape)?))
    }

    #[inline]
    pub(super) fn completed(&self, wanted: &[i64]) -> Result<Shape> {
        let (mut shape, count) = (Shape::of(wanted)?, self.numel());
        if let Some(open) = shape.iter().position(|&extent| extent == -1) {
            shape[open] = 1;
            shape[open] = count.checked_div(shape.product()).unwrap_or(-1);
        }
        if shape.iter().any(|&extent| extent < 0) || shape.product() != count {
            return Err(invalid(format!("the shape {wanted:?} does not fit {count} elements")));
        }
        Ok(shape)
    }

    /// Axis `k` of the result is axis `order[k]` of this.
    pub fn permute(&self, order: impl AsRef<[i64]>) -> Result<Self> {
        let (order, mut result, mut seen) = (order.as_ref(), self.clone(), 0u32);
        for (new, &old) in order.iter().enumerate().take(self.shape.len()) {
            let old = position(old, self.shape.len())?;
            (result.shape[new], result.strides[new]) = (self.shape[old], self.strides[old]);
            seen |= 1 << old;
        }
        if order.len() != self.shape.len() || seen.count_ones() as usize != order.len() {
            return Err(invalid(format!("{order:?} is no order of the axes of {self:?}")));
        }
        Ok(result)
    }

    pub fn transpose(&self, a: i64, b: i64) -> Result<Self> {
        let (rank, mut result) = (self.shape.len(), self.clone());
        let (a, b) = (position(a, rank.max(1))?, position(b, rank.max(1))?);
        if rank > 0 {
            result.shape.swap(a, b);
            result.strides.swap(a, b);
        }
        Ok(result)
    }

    /// `self.T`: the axes in reverse.
    pub fn reversed(&self) -> Self {
        let mut result = self.clone();
        result.shape.reverse();
        result.strides.reverse();
        result
    }

    /// `self.t()`
    pub fn t(&self) -> Result<Self> {
        if self.ndim() > 2 {
            return Err(invalid(format!("t() expects at most 2 axes, and got {self:?}")));
        }
        Ok(self.reversed())
    }

    pub fn unsqueeze(&self, axis: i64) -> Result<Self> {
        let axis = position(axis, self.shape.len() + 1)?;
        let stride = self.shape.get(axis).map_or(1, |extent| extent * self.strides[axis]);
        Ok(self.seen_as(self.shape.inserted(axis, 1)?, self.strides.inserted(axis, stride)?))
    }

    /// Without `axis`, if its extent is 1.
    pub fn squeeze(&self, axis: i64) -> Result<Self> {
        match self.shape.get(position(axis, self.shape.len().max(1))?) {
            Some(1) => self.select(axis, 0),
            _ => Ok(self.clone()),
        }
    }

    /// One index of `axis`, which the result lacks.
    pub fn select(&self, axis: i64, index: i64) -> Result<Self> {
        let axis = position(axis, self.shape.len())?;
        let offset = self.offset + position(index, self.shape[axis] as usize)? as i64 * self.strides[axis];
        Ok(Self { offset, ..self.seen_as(self.shape.without(axis), self.strides.without(axis)) })
    }

    /// A Python slice of `axis`.
    pub fn slice(&self, axis: i64, span: impl Span) -> Result<Self> {
        let (axis, mut result) = (position(axis, self.shape.len())?, self.clone());
        let (start, end) = span.within(self.shape[axis]);
        result.offset += start * self.strides[axis];
        result.shape[axis] = end - start;
        Ok(result)
    }

    /// Every `step`th index of `axis`.
    pub fn step(&self, axis: i64, step: i64) -> Result<Self> {
        let (axis, mut result) = (position(axis, self.shape.len())?, self.clone());
        let stride = self.strides[axis].checked_mul(step).filter(|_| step > 0);
        result.strides[axis] = stride.ok_or_else(|| invalid(format!("a slice cannot have the step {step}")))?;
        result.shape[axis] = (self.shape[axis] as u64).div_ceil(step as u64) as i64;
        Ok(result)
    }

    /// `length` indices of `axis`, all of which must exist.
    pub fn narrow(&self, axis: i64, start: i64, length: i64) -> Result<Self> {
        let extent = self.size(axis)?;
        let first = if start < 0 { start + extent } else { start };
        if first < 0 || length < 0 || length > extent - first {
            return Err(invalid(format!("axis {axis} of {self:?} has no {length} indices from {start}")));
        }
        self.slice(axis, first..first + length)
    }

    /// At most `count` parts along `axis`, all of one length but for the last.
    pub fn chunk(&self, count: i64, axis: i64) -> Result<Vec<Self>> {
        let extent = self.size(axis)?;
        if count < 1 || extent == 0 {
            return if count < 1 {
                Err(invalid("there must be a chunk"))
            } else {
                Ok(vec![self.clone(); count as usize])
            };
        }
        let length = ceil_div(extent, count)?;
        range(0, extent, length)?.map(|start| self.slice(axis, start..start + length)).collect()
    }

    /// Repeats axes of extent 1, and adds axes in front. An extent of -1 stays as it is.
    pub fn expand(&self, shape: impl AsRef<[i64]>) -> Result<Self> {
        let mut shape = Shape::of(shape)?;
        let misfit = |shape: Shape| invalid(format!("{self:?} cannot be expanded to {shape:?}"));
        let (added, mut strides) = (shape.len().checked_sub(self.shape.len()).ok_or_else(|| misfit(shape))?, shape);
        for axis in 0..shape.len() {
            let (extent, stride) = axis.checked_sub(added).map_or((1, 0), |own| (self.shape[own], self.strides[own]));
            (shape[axis], strides[axis]) = match shape[axis] {
                -1 if axis >= added => (extent, stride),
                wanted if wanted == extent => (extent, stride),
                wanted @ 0.. if extent == 1 => (wanted, 0),
                _ => return Err(misfit(shape)),
            };
        }
        // Views compare counts of elements, so each count must be exact.
        if shape.product() == i64::MAX {
            return Err(invalid(format!("the shape {shape:?} has too many elements")));
        }
        Ok(self.seen_as(shape, strides))
    }
}

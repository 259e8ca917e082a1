//! What moves elements without computing with them.

use super::device::Device;
use super::dtype::Dtype;
use super::error::{invalid, not_ported, Result};
use super::expr::Expr;
use super::python::position;
use super::shape::Shape;
use super::tensor::DynTensor;

impl DynTensor {
    /// `self[...] = value`, which may be an array, a number or an expression.
    #[track_caller]
    pub fn assign(&self, gpu: &dyn Device, value: impl Into<Expr>) -> Result<()> {
        let value = value.into();
        let mut shape = self.shape;
        value.widen(&mut shape)?;
        if shape != self.shape {
            return Err(invalid(format!("values of the shape {:?} do not fit {self:?}", value.shape()?)));
        }
        if self.numel() == 0 {
            return Ok(());
        }
        if self.shape.iter().zip(&*self.strides).any(|(&extent, &stride)| extent > 1 && stride == 0) {
            return Err(invalid("several elements of the array that is written share one place in memory"));
        }
        gpu.enqueue_write(self, &value)
    }

    /// `self += other` and its kin, where `value` is the whole right side. It never casts to a lower category.
    #[track_caller]
    pub fn update(&self, gpu: &dyn Device, value: Expr) -> Result<()> {
        if value.dtype().category() > self.dtype.category() {
            return Err(invalid(format!("a result of {} cannot be written to {self:?}", value.dtype().name())));
        }
        self.assign(gpu, value)
    }

    /// As [`assign`](Self::assign), for an array that has just been made.
    #[track_caller]
    pub fn filled(self, gpu: &dyn Device, value: impl Into<Expr>) -> Result<Self> {
        self.assign(gpu, value)?;
        Ok(self)
    }

    /// `self.clone()` in torch.
    #[track_caller]
    pub fn copy(&self, gpu: &dyn Device) -> Result<Self> {
        gpu.empty_like(self)?.filled(gpu, self)
    }

    /// A copy in row-major order.
    #[track_caller]
    pub fn packed(&self, gpu: &dyn Device) -> Result<Self> {
        gpu.empty(self.shape, self.dtype)?.filled(gpu, self)
    }

    /// This array if it is contiguous, and else a copy that is.
    #[track_caller]
    #[inline]
    pub fn contiguous(&self, gpu: &dyn Device) -> Result<Self> {
        if self.is_contiguous() {
            return Ok(self.clone());
        }
        self.packed(gpu)
    }

    /// This array if it has that type, and else a copy that has.
    #[track_caller]
    #[inline]
    pub fn to(&self, gpu: &dyn Device, dtype: Dtype) -> Result<Self> {
        if self.dtype == dtype {
            return Ok(self.clone());
        }
        self.cast(gpu, dtype)
    }

    /// A copy with that type.
    #[track_caller]
    pub fn cast(&self, gpu: &dyn Device, dtype: Dtype) -> Result<Self> {
        gpu.empty_like_as(self, dtype)?.filled(gpu, self)
    }

    /// A [`view`](Self::view) if the strides allow one, and else a copy.
    #[track_caller]
    #[inline]
    pub fn reshape(&self, gpu: &dyn Device, shape: impl AsRef<[i64]>) -> Result<Self> {
        let shape = self.completed(shape.as_ref())?;
        match self.viewed(shape) {
            Some(view) => Ok(view),
            None => self.packed(gpu)?.view(shape),
        }
    }

    /// The axes from `first` to `last` as one.
    #[track_caller]
    pub fn flatten(&self, gpu: &dyn Device, first: i64, last: i64) -> Result<Self> {
        let rank = self.shape.len().max(1);
        let (first, end) = (position(first, rank)? as i64, position(last, rank)? as i64 + 1);
        if first >= end {
            return Err(invalid("flatten's first axis comes after its last"));
        }
        let shape = self.shape.part(..first).then([self.shape.part(first..end).product()])?;
        self.reshape(gpu, shape.then(self.shape.part(end..))?)
    }

    /// Each index of `axis` so many times in a row.
    #[track_caller]
    pub fn repeat_interleave(&self, gpu: &dyn Device, times: i64, axis: i64) -> Result<Self> {
        let axis = position(axis, self.shape.len())? as i64;
        let spread = self.unsqueeze(axis + 1)?;
        spread.expand(spread.shape.with(axis + 1, times)?)?.packed(gpu)?.flatten(gpu, axis, axis + 1)
    }

    /// `widths` has what goes before and after the last axis, then the one before it, and so on.
    #[track_caller]
    pub fn pad(&self, gpu: &dyn Device, widths: impl AsRef<[i64]>, value: impl Into<Expr>) -> Result<Self> {
        let (widths, mut shape) = (widths.as_ref(), self.shape);
        if widths.len() % 2 != 0 || widths.len() > 2 * shape.len() {
            return Err(invalid(format!("{self:?} cannot be padded by {widths:?}")));
        }
        if widths.iter().any(|&width| width < 0) {
            return Err(not_ported("padding by a negative width"));
        }
        shape.iter_mut().rev().zip(widths.chunks(2)).for_each(|(extent, pair)| *extent += pair[0] + pair[1]);
        let padded = gpu.full(shape, value, self.dtype)?;
        let mut inside = padded.clone();
        for (axis, pair) in (0..self.ndim()).rev().zip(widths.chunks(2)) {
            inside = inside.narrow(axis, pair[0], self.size(axis)?)?;
        }
        inside.assign(gpu, self)?;
        Ok(padded)
    }
}

impl dyn Device + '_ {
    /// The arrays one after another along `axis`.
    #[track_caller]
    pub fn cat(&self, parts: &[DynTensor], axis: i64) -> Result<DynTensor> {
        let first = parts.first().ok_or_else(|| invalid("there is nothing to concatenate"))?;
        let (mut dtype, mut total) = (first.dtype, 0);
        for part in parts {
            if part.shape.with(axis, 0)? != first.shape.with(axis, 0)? {
                return Err(invalid(format!("{first:?} and {part:?} differ beside axis {axis}")));
            }
            (dtype, total) = (dtype.promoted(part.dtype), total + part.size(axis)?);
        }
        let (whole, mut start) = (self.empty(first.shape.with(axis, total)?, dtype)?, 0);
        for part in parts {
            whole.narrow(axis, start, part.size(axis)?)?.assign(self, part)?;
            start += part.size(axis)?;
        }
        Ok(whole)
    }

    /// The arrays one after another along a new `axis`.
    #[track_caller]
    pub fn stack(&self, parts: &[DynTensor], axis: i64) -> Result<DynTensor> {
        self.cat(&parts.iter().map(|part| part.unsqueeze(axis)).collect::<Result<Vec<_>>>()?, axis)
    }

    /// An array of one axis with these few numbers. It waits for nothing, so a graph can hold it.
    #[track_caller]
    pub fn tensor<T: Into<Expr> + Copy>(&self, numbers: &[T], dtype: Dtype) -> Result<DynTensor> {
        let tensor = self.empty(Shape::of([numbers.len() as i64])?, dtype)?;
        for (index, &number) in (0..).zip(numbers) {
            tensor.narrow(0, index, 1)?.assign(self, number)?;
        }
        Ok(tensor)
    }
}

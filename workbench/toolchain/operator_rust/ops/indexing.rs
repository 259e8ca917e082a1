//! Masks, arrays of indices, and ranges of numbers.

use super::device::Device;
use super::dtype::Dtype;
use super::error::{invalid, not_ported, Result};
use super::expr::Expr;
use super::python::ceil_div;
use super::tensor::DynTensor;

impl DynTensor {
    /// This array, for the supplied functions `index` and `index_put`.
    pub fn as_index(&self) -> Result<Self> {
        if self.ndim() == 0 {
            return Err(not_ported("an array without axes as an index, which torch takes for a number"));
        }
        Ok(self.clone())
    }

    /// As `as_index`, where a mask would need other code.
    pub fn as_positions(&self) -> Result<Self> {
        if self.dtype() == Dtype::Bool {
            return Err(not_ported("a mask as an index, where the calls had integers"));
        }
        self.as_index()
    }

    /// `self[mask] = value`, where the mask has the first axes of this array.
    #[track_caller]
    pub fn fill_where(&self, gpu: &dyn Device, mask: &Self, value: impl Into<Expr>) -> Result<()> {
        if mask.dtype() != Dtype::Bool {
            return Err(not_ported("an index that is no mask, where the calls had one"));
        }
        if !self.shape().starts_with(&mask.shape()) {
            return Err(invalid(format!("the mask {mask:?} does not fit {self:?}")));
        }
        let spread = (mask.ndim()..self.ndim()).try_fold(mask.as_index()?, |mask, _| mask.unsqueeze(-1))?;
        self.assign(gpu, self.masked(&spread, value)?)
    }

    /// `self.masked_fill(mask, value)`, in row-major order.
    #[track_caller]
    pub fn masked_fill(&self, gpu: &dyn Device, mask: &Self, value: impl Into<Expr>) -> Result<Self> {
        let values = self.masked(mask, value)?;
        gpu.full(values.layout()?.0, values, self.dtype())
    }

    /// The elements of this array, with `value` where the mask is true.
    pub fn masked(&self, mask: &Self, value: impl Into<Expr>) -> Result<Expr> {
        let values = mask.expr().choose(value, self);
        if values.dtype() != self.dtype() {
            return Err(not_ported("a mask's value of another kind than the array's elements"));
        }
        Ok(values)
    }
}

impl dyn Device + '_ {
    /// The integers from `start` up to `stop`. It takes one launch for each doubling of their count.
    #[track_caller]
    pub fn arange(&self, start: i64, stop: i64, step: i64, dtype: Dtype) -> Result<DynTensor> {
        let count = ceil_div(stop - start, step)?;
        if (stop - start).signum() == -step.signum() {
            return Err(invalid(format!("steps of {step} do not lead from {start} to {stop}")));
        }
        let numbers = self.empty([count], Dtype::I64)?;
        numbers.slice(0, ..1)?.assign(self, start)?;
        let mut done = 1;
        while done < count {
            let more = done.min(count - done);
            numbers.narrow(0, done, more)?.assign(self, &numbers.narrow(0, 0, more)? + done * step)?;
            done += more;
        }
        numbers.to(self, dtype)
    }
}

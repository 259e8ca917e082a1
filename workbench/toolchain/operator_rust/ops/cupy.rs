//! New arrays that follow another in CuPy's order. That differs from torch's where an axis is broadcast.

use std::cmp::Reverse;

use super::device::Device;
use super::dtype::Dtype;
use super::error::Result;
use super::layout;
use super::tensor::DynTensor;

impl dyn Device + '_ {
    /// `cupy.empty_like(model, dtype)`
    pub fn empty_like_in_cupy(&self, model: &DynTensor, dtype: Dtype) -> Result<DynTensor> {
        if model.is_dense() {
            return self.empty_like_as(model, dtype);
        }
        let (shape, strides) = (model.shape(), model.strides());
        let mut axes: Vec<usize> = (0..shape.len()).collect();
        axes.sort_by_key(|&axis| Reverse(strides[axis]));
        self.empty_strided(shape, layout::packed(&shape, axes.into_iter().rev()), dtype)
    }
}

impl DynTensor {
    /// A copy with that type, as in CuPy.
    #[track_caller]
    pub fn astype(&self, gpu: &dyn Device, dtype: Dtype) -> Result<Self> {
        gpu.empty_like_in_cupy(self, dtype)?.filled(gpu, self)
    }

    /// This array if it has that type, and else [`astype`](Self::astype).
    #[track_caller]
    pub fn asarray(&self, gpu: &dyn Device, dtype: Dtype) -> Result<Self> {
        if self.dtype() == dtype {
            return Ok(self.clone());
        }
        self.astype(gpu, dtype)
    }
}

//! The array that operators take and return.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use super::dtype::Dtype;
use super::error::{invalid, Result};
use super::layout;
use super::python::Sequence;
use super::shape::Shape;

/// Memory of a [`Device`](super::Device), which alone knows what is behind it.
pub type Storage = Arc<dyn Any + Send + Sync>;

/// A handle on an array, as a torch tensor is. Clones and views share its memory, and keep that alive.
///
/// An operator may write through any handle. That cannot race, since all work on the memory is on one stream.
#[derive(Clone)]
pub struct DynTensor {
    pub(super) storage: Storage,
    pub(super) offset: i64,
    pub(super) shape: Shape,
    pub(super) strides: Shape,
    pub(super) dtype: Dtype,
    pub(super) requires_grad: bool,
}

impl DynTensor {
    /// For a device's own code. The offset and the strides count elements.
    ///
    /// # Safety
    /// Every element must lie inside `storage`, at an address that suits its type.
    pub unsafe fn from_storage(
        storage: Storage,
        offset: i64,
        shape: Shape,
        strides: Shape,
        dtype: Dtype,
    ) -> Result<Self> {
        if shape.len() != strides.len() || shape.iter().chain(&*strides).any(|&number| number < 0) {
            return Err(invalid(format!("the shape {shape:?} and the strides {strides:?} describe no array")));
        }
        Ok(Self { storage, offset, shape, strides, dtype, requires_grad: false })
    }

    #[inline]
    pub fn storage(&self) -> &Storage {
        &self.storage
    }

    /// Of the first element, in elements from the start of the storage.
    #[inline]
    pub fn offset(&self) -> i64 {
        self.offset
    }

    #[inline]
    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// In elements.
    #[inline]
    pub fn strides(&self) -> Shape {
        self.strides
    }

    /// The shape and the strides, without a copy.
    #[allow(dead_code)]
    #[inline]
    pub(crate) fn axes(&self) -> (&[i64], &[i64]) {
        (&self.shape, &self.strides)
    }

    /// `strides` in CuPy.
    pub fn byte_strides(&self) -> Shape {
        let mut strides = self.strides;
        strides.iter_mut().for_each(|stride| *stride *= self.dtype.size());
        strides
    }

    #[inline]
    pub fn dtype(&self) -> Dtype {
        self.dtype
    }

    /// `a, b, c = self.shape`
    #[inline]
    pub fn dims<const RANK: usize>(&self) -> Result<[i64; RANK]> {
        self.shape.unpack()
    }

    /// `self.shape[axis]`
    #[inline]
    pub fn size(&self, axis: i64) -> Result<i64> {
        self.shape.at(axis)
    }

    #[inline]
    pub fn stride(&self, axis: i64) -> Result<i64> {
        self.strides.at(axis)
    }

    #[inline]
    pub fn ndim(&self) -> i64 {
        self.shape.length()
    }

    #[inline]
    pub fn numel(&self) -> i64 {
        self.shape.product()
    }

    #[inline]
    pub fn is_contiguous(&self) -> bool {
        layout::is_row_major(&self.shape, &self.strides)
    }

    /// Whether the elements fill one stretch of memory, each once, in whatever order.
    pub fn is_dense(&self) -> bool {
        layout::is_dense(&self.shape, &self.strides)
    }

    /// Some operators prepare their backward pass only for inputs that are marked so. Views keep the mark.
    pub fn requires_grad(&self) -> bool {
        self.requires_grad
    }

    pub fn with_grad(&self, requires_grad: bool) -> Self {
        Self { requires_grad, ..self.clone() }
    }

    pub fn detach(&self) -> Self {
        self.with_grad(false)
    }
}

impl fmt::Debug for DynTensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:?}", self.dtype.name(), self.shape)
    }
}

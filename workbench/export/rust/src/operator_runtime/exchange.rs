//! Between operators' arrays, typed arrays and the host.

use std::sync::Arc;

use super::memory::{address_of, admit, admit_output, dtype_named, require_type, Foreign};
use super::ops::{Dtype, DynTensor, Shape, Storage};
use crate::launcher::{Array, DType, Described};
use crate::runtime::dispatch::narrowed;
use crate::runtime::gpu::error::{refusal, Error};
use crate::runtime::gpu::memory::Allocation;
use crate::runtime::gpu::tensor::{count_of, Stored};
use crate::runtime::gpu::Owner;
use crate::{Gpu, Shared, Tensor};

/// # Safety
/// `storage` keeps the memory of `array`, and starts at its first element.
pub(super) unsafe fn like<T: DType>(array: &impl Array<T>, storage: Storage) -> Result<DynTensor, Error> {
    let widened = |numbers: &[i32]| numbers.iter().try_fold(Shape::default(), |all, &one| all.then([one.into()]));
    let (shape, strides, dtype) = (widened(array.shape())?, widened(array.strides())?, dtype_named(array.dtype())?);
    Ok(unsafe { DynTensor::from_storage(storage, 0, shape, strides, dtype) }?)
}

fn of_stored<T: DType>(stored: &Stored<T>) -> Result<DynTensor, Error> {
    match &stored.owner {
        // SAFETY: an owned array starts where its allocation does.
        Owner::Allocation(allocation) => unsafe { like(&stored.layout, allocation.clone()) },
        #[cfg(feature = "cudarc")]
        Owner::Lender(_) => unreachable!("it owns its memory"),
    }
}

impl<T: DType> Tensor<T> {
    /// The same memory, as operators take it.
    pub fn into_dyn(self) -> Result<DynTensor, Error> {
        of_stored(&self.0)
    }
}

impl<T: DType> Shared<T> {
    /// The same memory, as operators take it. One that would write it gets an `Err`.
    pub fn to_dyn(&self) -> Result<DynTensor, Error> {
        of_stored(&self.0)
    }
}

impl DynTensor {
    /// An array at a device address of the caller's, which is never freed. Strides count elements.
    ///
    /// # Safety
    /// Every element must be memory of the GPU that it is used on, until all work on it has ended. Nothing tracks
    /// that work: the caller orders all other uses of the memory.
    pub unsafe fn from_raw(address: u64, shape: &[i64], strides: &[i64], dtype: Dtype) -> Result<Self, Error> {
        if !address.is_multiple_of(dtype.size() as u64) {
            return Err(refusal("the address is not aligned to its element type"));
        }
        let storage = Arc::new(Foreign { address, lender: None });
        Ok(unsafe { Self::from_storage(storage, 0, Shape::of(shape)?, Shape::of(strides)?, dtype) }?)
    }

    /// The first element's device address, for other libraries' work on the same stream.
    pub fn address(&self) -> u64 {
        address_of(self)
    }

    /// The same memory, as kernels take it. It must be contiguous, and have no other handle, view or graph.
    pub fn into_tensor<T: DType>(self) -> Result<Tensor<T>, Error> {
        require_type::<T>(&self)?;
        let shape = narrowed("the array", &self.shape())?;
        count_of(&shape)?;
        let allocation = self.into_allocation().map_err(|tensor| {
            refusal(format!("{tensor:?} is a view, or something else has its memory; `packed` makes a copy"))
        })?;
        let (address, owner) = (allocation.address, Owner::Allocation(allocation));
        Ok(Tensor(Stored { address, layout: Described::new(&shape), owner }))
    }

    /// If it is contiguous from the start of an allocation that nothing else has.
    #[allow(clippy::result_large_err)]
    pub(super) fn into_allocation(self) -> Result<Arc<Allocation>, Self> {
        let is_alone = Arc::strong_count(self.storage()) == 1 && self.offset() == 0 && self.is_contiguous();
        let allocation = self.storage().clone().downcast::<Allocation>().ok();
        allocation.filter(|allocation| is_alone && !allocation.is_shared).ok_or(self)
    }

    /// The elements, in row-major order, once all that was enqueued has ended.
    pub fn to_vec<T: DType>(&self, gpu: &Gpu) -> Result<Vec<T>, Error> {
        require_type::<T>(self)?;
        let (shape, strides, mut loans) = (self.shape(), self.strides(), Vec::new());
        admit(gpu, self, &mut loans)?;
        if self.numel() == 0 {
            return Ok(Vec::new());
        }
        let axes = || shape.iter().zip(&*strides).rev();
        let last: i64 = axes().map(|(extent, stride)| (extent - 1) * stride).sum();
        // SAFETY: all from the first element to the last is in one storage, which this stream may read.
        let all = unsafe { gpu.copy_out::<T>(address_of(self), last as usize + 1) }?;
        if self.is_contiguous() {
            return Ok(all);
        }
        let step = |(rest, at), (extent, stride): (&i64, &i64)| (rest / extent, at + rest % extent * stride);
        Ok((0..self.numel()).map(|index| all[axes().fold((index, 0), step).1 as usize]).collect())
    }

    /// Replaces a contiguous array's elements, for instance before a graph is replayed. It waits for the stream.
    pub fn set<T: DType>(&self, gpu: &Gpu, elements: &[T]) -> Result<(), Error> {
        require_type::<T>(self)?;
        if !self.is_contiguous() || elements.len() as i64 != self.numel() {
            return Err(refusal(format!("{self:?} is not contiguous, or has not {} elements", elements.len())));
        }
        admit_output(gpu, self)?;
        // SAFETY: the array has as many elements, and this stream may write it.
        unsafe { gpu.copy_in(address_of(self), elements) }
    }
}

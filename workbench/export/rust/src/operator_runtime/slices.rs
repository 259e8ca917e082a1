//! cudarc's slices as operators' arrays.

use std::sync::Arc;

use cudarc::driver::{result, CudaSlice, DevicePtrMut};

use super::exchange::like;
use super::memory::{address_of, admit, require_type, Foreign, Lender};
use super::ops::DynTensor;
use crate::launcher::array::Memory;
use crate::launcher::{Array, DType};
use crate::runtime::gpu::error::{refusal, Error};
use crate::runtime::gpu::memory::Allocation;
use crate::Gpu;

struct Slice<T> {
    slice: Arc<CudaSlice<T>>,
    shape: Vec<i32>,
}

impl<T: DType> Lender for Slice<T> {
    fn lend<'a>(&'a self, gpu: &'a Gpu) -> Result<Box<dyn Memory + 'a>, Error> {
        Ok(Box::new(gpu.lend(&*self.slice, &self.shape)?))
    }
}

/// # Safety
/// Each loan of `lender` has the layout of `first`.
pub(super) unsafe fn lent<T: DType>(first: &impl Array<T>, lender: impl Lender + 'static) -> Result<DynTensor, Error> {
    let address = first.place().map_or(0, |place| place.address);
    unsafe { like(first, Arc::new(Foreign { address, lender: Some(Box::new(lender)) })) }
}

impl DynTensor {
    /// The start of `slice` as a contiguous array, which operators can read but not write. Nothing is copied.
    pub fn from_slice<T: DType>(gpu: &Gpu, slice: Arc<CudaSlice<T>>, shape: &[i32]) -> Result<Self, Error> {
        // SAFETY: it lends the same slice under the same shape.
        unsafe { lent(&gpu.lend(&*slice, shape)?, Slice { slice: slice.clone(), shape: shape.to_vec() }) }
    }

    /// The elements, in row-major order, on the stream that `gpu` was made from.
    ///
    /// An array that nothing else has gives up its memory. Any other is copied.
    pub fn into_slice<T: DType>(self, gpu: &Gpu) -> Result<CudaSlice<T>, Error> {
        require_type::<T>(&self)?;
        let stream = gpu.cudarc_stream().ok_or_else(|| refusal("the `Gpu` must be made with `from_cudarc`"))?;
        gpu.at_once("handing an array to cudarc")?;
        let (dense, count) = (self.contiguous(gpu)?, self.numel() as usize);
        drop(self);
        admit(gpu, &dense, &mut Vec::new())?;
        let allocation = match dense.into_allocation() {
            Ok(own) => Arc::into_inner(own).expect("nothing else has it"),
            Err(shared) => copied(gpu, &shared)?,
        };
        // SAFETY: it came from the driver's pool, as cudarc's own memory does, and all its uses are on this stream.
        let mut slice = unsafe { stream.upgrade_device_ptr(allocation.give_up(), count) };
        // Tells cudarc of the writes, for readers on other streams.
        drop(slice.device_ptr_mut(stream));
        Ok(slice)
    }
}

fn copied(gpu: &Gpu, contiguous: &DynTensor) -> Result<Allocation, Error> {
    let (queue, bytes) = (gpu.queue()?, (contiguous.numel() * contiguous.dtype().size()) as usize);
    let (copy, mut loans, _entered) = (Allocation::new(&gpu.home, bytes)?, Vec::new(), queue.context.enter()?);
    admit(gpu, contiguous, &mut loans)?;
    // SAFETY: both have these bytes, and this stream may use them.
    unsafe { result::memcpy_dtod_async(copy.address, address_of(contiguous), bytes, queue.stream) }?;
    Ok(copy)
}

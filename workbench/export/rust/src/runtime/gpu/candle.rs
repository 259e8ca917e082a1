//! candle's devices and tensors.

use std::fmt;

use candle_core::cuda_backend::CudaDType;
use candle_core::op::BackpropOp;
use candle_core::{CudaDevice, CudaStorage, Device, Layout, Storage, StorageRef, Tensor};
use cudarc::driver::{CudaSlice, DevicePtrMut, DeviceRepr, ValidAsZeroBits};

use super::error::{refusal, Error};
use super::slices::{Lent, LentMut, Window};
use super::tensor::{array_of, count_of, Stored};
use super::Gpu;
use crate::launcher::array::{Memory, MemoryMut, Place};
use crate::launcher::internals::{Dims, MOST_AXES};
use crate::launcher::{Array, ArrayMut, DType, Described, LaunchError};

/// A candle tensor as an input, with its offset and strides. candle cannot write to it meanwhile.
pub struct CandleInput<'a, T> {
    // It borrows from the storage, so it is dropped first.
    lent: Lent<'a, T>,
    _storage: StorageRef<'a>,
}

/// A new array of zeros, which becomes a candle tensor once its launches are enqueued.
pub struct CandleOutput<T> {
    stored: Stored<T>,
    slice: CudaSlice<T>,
    device: CudaDevice,
}

array_of!(CandleInput<'_, T>, lent.stored, lent.loan);
array_of!(CandleOutput<T>, stored);
impl<T: DType> ArrayMut<T> for CandleOutput<T> {}
impl<T: DType> MemoryMut for CandleOutput<T> {}

impl From<Error> for candle_core::Error {
    fn from(error: Error) -> Self {
        Self::wrap(error)
    }
}

impl From<LaunchError> for candle_core::Error {
    fn from(error: LaunchError) -> Self {
        Self::wrap(error)
    }
}

fn refused(error: candle_core::Error) -> Error {
    refusal(error.to_string())
}

fn window_of<T: DType>(layout: &Layout) -> Result<Window<T>, Error> {
    let narrowed = |numbers: &[usize]| numbers.iter().map(|&number| number.try_into().ok()).collect::<Option<Dims>>();
    let both = (layout.dims().len() <= MOST_AXES).then(|| narrowed(layout.dims()).zip(narrowed(layout.stride())));
    match both.flatten() {
        Some((shape, strides)) if shape.len() == strides.len() => {
            Ok(Window { offset: layout.start_offset(), layout: Described::strided(&shape, &strides, 0) })
        }
        _ => Err(refusal(format!("{layout:?} has too many axes, or an extent or stride beyond 32 bits"))),
    }
}

impl Gpu {
    /// The stream of a candle device. By default that is the per-thread one, so each thread needs its own `Gpu`.
    pub fn from_candle(device: &Device) -> Result<Self, Error> {
        Self::from_cudarc(device.as_cuda_device().map_err(refused)?.cuda_stream())
    }

    /// A tensor that holds `T`, as an input.
    pub fn candle_input<'a, T: DType + CudaDType>(&'a self, tensor: &'a Tensor) -> Result<CandleInput<'a, T>, Error> {
        let (storage, layout) = tensor.storage_and_layout();
        let locked: *const Storage = &*storage;
        // SAFETY: the storage lies behind the tensor's `Arc`, and the result keeps its lock.
        let Storage::Cuda(on_gpu) = (unsafe { &*locked }) else {
            return Err(refusal("the tensor is not on a GPU"));
        };
        Ok(CandleInput { lent: self.lend_storage(on_gpu, layout)?, _storage: storage })
    }

    /// An output on `device`.
    pub fn candle_output<T>(&self, device: &Device, shape: &[i32]) -> Result<CandleOutput<T>, Error>
    where
        T: DType + CudaDType + DeviceRepr + ValidAsZeroBits,
    {
        let device = device.as_cuda_device().map_err(refused)?.clone();
        let stream = self.stream_for(&device.cuda_stream())?;
        if **stream != *device.cuda_stream() {
            return Err(refusal("the `Gpu` must be made from this candle device"));
        }
        let mut slice = stream.alloc_zeros::<T>(count_of(shape)?)?;
        let start = slice.device_ptr_mut(stream).0;
        let stored = self.stored(start, Window { offset: 0, layout: Described::new(shape) })?;
        Ok(CandleOutput { stored, slice, device })
    }

    /// An input of a `CustomOp`.
    pub fn lend_storage<'a, T: DType + CudaDType>(
        &'a self,
        storage: &'a CudaStorage,
        layout: &Layout,
    ) -> Result<Lent<'a, T>, Error> {
        self.lend_window(storage.as_cuda_slice::<T>().map_err(refused)?, window_of(layout)?)
    }

    /// What an `InplaceOp` writes, such as part of a cache.
    pub fn lend_storage_mut<'a, T: DType + CudaDType>(
        &'a self,
        storage: &'a mut CudaStorage,
        layout: &Layout,
    ) -> Result<LentMut<'a, T>, Error> {
        self.lend_window_mut(storage.as_cuda_slice_mut::<T>().map_err(refused)?, window_of(layout)?)
    }
}

impl<T: DType + CudaDType> CandleOutput<T> {
    /// candle's later work on it comes behind the launches.
    pub fn into_tensor(mut self) -> Tensor {
        let shape: Vec<usize> = self.shape().iter().map(|&extent| extent as usize).collect();
        // Tells cudarc of the writes, for readers on other streams.
        drop(self.slice.device_ptr_mut(&self.device.cuda_stream()));
        let storage = Storage::Cuda(CudaStorage::wrap_cuda_slice(self.slice, self.device));
        Tensor::from_storage(storage, shape, BackpropOp::none(), false)
    }
}

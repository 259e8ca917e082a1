//! candle's tensors as operators' arrays.

use std::marker::PhantomData;

use candle_core::cuda_backend::CudaDType;
use candle_core::op::BackpropOp;
use candle_core::{CudaStorage, DType as CandleType, Device, Storage, Tensor};
use half::{bf16, f16};

use super::memory::Lender;
use super::ops::{Dtype, DynTensor, OpError};
use super::slices::lent;
use crate::launcher::array::Memory;
use crate::launcher::DType;
use crate::runtime::gpu::error::{refusal, Error};
use crate::Gpu;

struct Kept<T>(Tensor, PhantomData<T>);

impl<T: DType + CudaDType> Lender for Kept<T> {
    fn lend<'a>(&'a self, gpu: &'a Gpu) -> Result<Box<dyn Memory + 'a>, Error> {
        Ok(Box::new(gpu.candle_input::<T>(&self.0)?))
    }
}

impl From<OpError> for candle_core::Error {
    fn from(error: OpError) -> Self {
        Self::wrap(error)
    }
}

fn taken<T: DType + CudaDType>(gpu: &Gpu, tensor: &Tensor) -> Result<DynTensor, Error> {
    // SAFETY: a tensor's layout never changes.
    unsafe { lent(&gpu.candle_input::<T>(tensor)?, Kept::<T>(tensor.clone(), PhantomData)) }
}

fn given<T: DType + CudaDType>(tensor: DynTensor, gpu: &Gpu, device: &Device) -> Result<Tensor, Error> {
    let is_own =
        |device: &&candle_core::CudaDevice| gpu.cudarc_stream().is_some_and(|own| *own == device.cuda_stream());
    let device = device.as_cuda_device().ok().filter(is_own);
    let device = device.ok_or_else(|| refusal("the `Gpu` must be made from this candle device"))?;
    let shape: Vec<usize> = tensor.shape().iter().map(|&extent| extent as usize).collect();
    let storage = CudaStorage::wrap_cuda_slice(tensor.into_slice::<T>(gpu)?, device.clone());
    Ok(Tensor::from_storage(Storage::Cuda(storage), shape, BackpropOp::none(), false))
}

macro_rules! conversions {
    ($($theirs:ident $ours:ident $type:ty),*) => {
        impl DynTensor {
            /// A tensor with its offset and strides, which operators can read but not write. Nothing is copied.
            pub fn from_candle(gpu: &Gpu, tensor: &Tensor) -> Result<Self, Error> {
                match tensor.dtype() {
                    $(CandleType::$theirs => taken::<$type>(gpu, tensor),)*
                    other => Err(refusal(format!("operators take no tensor of {other:?} from candle"))),
                }
            }

            /// A contiguous tensor on `device`, made as by [`into_slice`](Self::into_slice).
            pub fn into_candle(self, gpu: &Gpu, device: &Device) -> Result<Tensor, Error> {
                match self.dtype() {
                    $(Dtype::$ours => given::<$type>(self, gpu, device),)*
                    _ => Err(refusal(format!("candle takes no {self:?}"))),
                }
            }
        }
    };
}

conversions!(U8 U8 u8, U32 U32 u32, I16 I16 i16, I32 I32 i32, I64 I64 i64, F16 F16 f16, BF16 Bf16 bf16, F32 F32 f32, F64 F64 f64);

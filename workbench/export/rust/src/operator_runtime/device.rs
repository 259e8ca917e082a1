//! A [`Gpu`] as what operators run on. A repeated launch allocates nothing and takes no lock.

use std::sync::Arc;

use cudarc::driver::result;
use half::{bf16, f16};

use super::kernels::GLUE;
use super::memory::{address_of, admit_output};
use super::ops::{not_ported, AsArgument, Device, Dtype, DynTensor, Expr, Kernel, Node, Number};
use super::ops::{OpError, Reduction, Result, Storage};
use super::{glue, routines};
use crate::launcher::DType;
use crate::runtime::gpu::error::{refusal, Error};
use crate::runtime::gpu::memory::Allocation;
use crate::Gpu;

/// [`Device::enqueue_write`] on `gpu`, with temporaries from `device`.
pub(super) fn write(gpu: &Gpu, device: &dyn Device, out: &DynTensor, value: &Expr) -> Result<()> {
    match value.node() {
        &Node::Number(number) if glue::is_all_zeros(number, out.dtype()) && out.is_dense() => Ok(clear(gpu, out)?),
        // SAFETY: the glue sees nothing but these two.
        _ => unsafe {
            routines::enqueue(gpu, device, &|key| key.array(out).and_then(|()| key.expression(value)), &|recorder| {
                glue::write(recorder, &GLUE, out, value)
            })
        },
    }
}

fn clear(gpu: &Gpu, dense: &DynTensor) -> Result<(), Error> {
    admit_output(gpu, dense)?;
    let (queue, bytes) = (gpu.queue()?, dense.numel() * dense.dtype().size());
    let _entered = queue.context.enter()?;
    // SAFETY: the array has these bytes, and this stream may write it.
    Ok(unsafe { result::memset_d8_async(address_of(dense), 0, bytes as usize, queue.stream) }?)
}

fn first<T: DType>(gpu: &Gpu, tensor: &DynTensor) -> Result<T, Error> {
    tensor.to_vec(gpu)?.first().copied().ok_or_else(|| refusal("the array is empty"))
}

// SAFETY: the driver aligns allocations to 256 bytes.
unsafe impl Device for Gpu {
    fn capability(&self) -> (i64, i64) {
        let number: i64 = self.arch()["sm_".len()..].parse().expect("it is made of two numbers");
        (number / 10, number % 10)
    }

    fn sm_count(&self) -> i64 {
        Gpu::sm_count(self).into()
    }

    fn allocate(&self, bytes: usize) -> Result<Storage> {
        Ok(Arc::new(Allocation::new(&self.home, bytes)?))
    }

    fn address(&self, tensor: &DynTensor) -> u128 {
        address_of(tensor).into()
    }

    unsafe fn enqueue(&self, kernel: Kernel, grid: [i64; 3], arguments: &[&dyn AsArgument]) -> Result<()> {
        // SAFETY: the caller upholds the same contract.
        let plan = |recorder: &dyn Device| unsafe { recorder.enqueue(kernel, grid, arguments) };
        // SAFETY: the launcher sees nothing but these.
        unsafe { routines::enqueue(self, self, &|key| key.launch(kernel, grid, arguments), &plan) }
    }

    fn enqueue_write(&self, out: &DynTensor, value: &Expr) -> Result<()> {
        write(self, self, out, value)
    }

    fn enqueue_reduction(&self, kind: Reduction, out: &DynTensor, input: &DynTensor, axes: u32) -> Result<()> {
        glue::reduce(self, &GLUE, kind, out, input, axes)
    }

    fn fetch(&self, tensor: &DynTensor) -> Result<Number> {
        Ok(match tensor.dtype() {
            Dtype::Bool => Number::Bool(first(self, tensor)?),
            Dtype::U8 => Number::Int(first::<u8>(self, tensor)?.into()),
            Dtype::U16 => Number::Int(first::<u16>(self, tensor)?.into()),
            Dtype::U32 => Number::Int(first::<u32>(self, tensor)?.into()),
            Dtype::U64 => {
                let value = first::<u64>(self, tensor)?.try_into();
                Number::Int(value.map_err(|_| not_ported("an integer beyond 64 bits"))?)
            }
            Dtype::I8 => Number::Int(first::<i8>(self, tensor)?.into()),
            Dtype::I16 => Number::Int(first::<i16>(self, tensor)?.into()),
            Dtype::I32 => Number::Int(first::<i32>(self, tensor)?.into()),
            Dtype::I64 => Number::Int(first(self, tensor)?),
            Dtype::F16 => Number::Float(first::<f16>(self, tensor)?.into()),
            Dtype::Bf16 => Number::Float(first::<bf16>(self, tensor)?.into()),
            Dtype::F32 => Number::Float(first::<f32>(self, tensor)?.into()),
            Dtype::F64 => Number::Float(first(self, tensor)?),
            _ => return Err(not_ported("reading an 8-bit float as a number")),
        })
    }
}

impl From<Error> for OpError {
    fn from(error: Error) -> Self {
        Self::Device(Box::new(error))
    }
}

impl From<OpError> for Error {
    fn from(error: OpError) -> Self {
        match error {
            OpError::Device(inner) => {
                inner.downcast().map_or_else(|other| Self::Operator(other.to_string()), |own| *own)
            }
            error => Self::Operator(error.to_string()),
        }
    }
}

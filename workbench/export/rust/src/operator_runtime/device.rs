//! A [`Gpu`] as what operators run on. A warm launch allocates nothing and takes no lock.

use std::sync::Arc;

use cudarc::driver::result;
use half::{bf16, f16};

use super::glue;
use super::kernels::{GLUE, LAUNCHERS};
use super::memory::{address_of, admit_output, placed, Loans};
use super::ops::{not_ported, Argument, AsArgument, Device, Dtype, DynTensor, Expr, Kernel, Node, Number};
use super::ops::{OpError, Reduction, Result, Storage};
use crate::launcher::internals::Hints;
use crate::launcher::{DType, LaunchError};
use crate::runtime::dispatch::{Given, Launcher, Order};
use crate::runtime::gpu::error::{refusal, Error};
use crate::runtime::gpu::memory::Allocation;
use crate::Gpu;

/// A launcher with any number of parameters.
pub(super) trait Launches: Sync {
    /// # Safety
    /// If the port is unsafe, the contract of its `launch` holds.
    unsafe fn enqueue(&self, gpu: &Gpu, order: Order, arguments: &[&dyn AsArgument]) -> Result<(), Error>;
}

impl<const N: usize> Launches for Launcher<N> {
    unsafe fn enqueue(&self, gpu: &Gpu, order: Order, arguments: &[&dyn AsArgument]) -> Result<(), Error> {
        if arguments.len() != N {
            return Err(refusal(format!("it takes {N} arguments, not {}", arguments.len())));
        }
        // A launcher may ask which GPU it runs on.
        let (queue, mut loans) = (gpu.queue()?, Loans::new());
        let _entered = queue.context.enter()?;
        // SAFETY: `placed` admits only what this stream may use, and releases are ordered behind the launch.
        unsafe { self.run(order, &|| Ok(queue), |at, name| given(gpu, name, arguments[at].argument(), &mut loans)) }
    }
}

fn given<'a>(gpu: &'a Gpu, name: &str, argument: Argument<'a>, loans: &mut Loans<'a>) -> Result<Given<'static>, Error> {
    Ok(match argument {
        Argument::Tensor(tensor) => Given::Array(placed(gpu, name, tensor, loans)?),
        Argument::List(items) => {
            Given::List(items.iter().map(|item| placed(gpu, name, item, loans)).collect::<Result<_, Error>>()?)
        }
        Argument::Number(Number::Bool(value)) => Given::Integer(value.into()),
        Argument::Number(Number::Int(value)) => Given::Integer(value.into()),
        Argument::Number(Number::Float(value)) => Given::Float(value),
    })
}

fn fitted<T: TryFrom<i64>>(number: i64) -> Result<T> {
    number.try_into().map_err(|_| OpError::Invalid(format!("{number} is no count of blocks, and no hint")))
}

fn order_of(kernel: Kernel, [x, y, z]: [i64; 3]) -> Result<Order> {
    let hints = Hints {
        occupancy: kernel.occupancy.map(fitted).transpose()?,
        num_ctas: kernel.num_ctas.map(fitted).transpose()?,
        num_worker_warps: kernel.num_worker_warps.map(fitted).transpose()?,
        opt_level: kernel.opt_level.map(fitted).transpose()?,
    };
    Ok(Order { grid: (fitted(x)?, fitted(y)?, fitted(z)?), hints, warm_up: false })
}

/// An operator has many launches, so a refusal says which it is about.
#[cold]
fn naming(kernel: Kernel, error: Error) -> OpError {
    match error {
        Error::Launch(LaunchError::Unsupported(reason)) => refusal(format!("{}: {reason}", kernel.port.name)).into(),
        error => error.into(),
    }
}

/// [`Device::enqueue_write`] on `gpu`, with temporaries from `device`.
pub(super) fn write(gpu: &Gpu, device: &dyn Device, out: &DynTensor, value: &Expr) -> Result<()> {
    match value.node() {
        &Node::Number(number) if glue::is_all_zeros(number, out.dtype()) && out.is_dense() => Ok(clear(gpu, out)?),
        _ => glue::write(device, &GLUE, out, value),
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
        let Some(launcher) = LAUNCHERS.get(kernel.port.id).copied().flatten() else {
            return Err(not_ported(&format!("this call launches {}, which the crate lacks", kernel.port.name)));
        };
        // SAFETY: the caller upholds the same contract.
        unsafe { launcher.enqueue(self, order_of(kernel, grid)?, arguments) }.map_err(|error| naming(kernel, error))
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

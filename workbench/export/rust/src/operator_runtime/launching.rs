//! An operator's launch, through its kernel's launcher and all of the checks.

use cudarc::driver::sys;

use super::kernels::LAUNCHERS;
use super::memory::{placed, Loans};
use super::ops::{not_ported, Argument, AsArgument, Kernel, Number, OpError, Result};
use crate::launcher::internals::Hints;
use crate::launcher::{Launch, LaunchError};
use crate::runtime::dispatch::{Given, Launcher, Order, RECORD};
use crate::runtime::gpu::error::{refusal, Error};
use crate::runtime::gpu::queue::vouched;
use crate::Gpu;

/// Is told of a launch that the driver has taken.
type Note<'a> = &'a dyn Fn(sys::CUfunction, &Launch);

/// # Safety
/// If the port is unsafe, the contract of its `launch` holds.
pub(super) unsafe fn launch(
    gpu: &Gpu,
    kernel: Kernel,
    grid: [i64; 3],
    arguments: &[&dyn AsArgument],
    note: Note,
) -> Result<()> {
    let Some(launcher) = LAUNCHERS.get(kernel.port.id).copied().flatten() else {
        return Err(not_ported(&format!("this call launches {}, which the crate lacks. {RECORD}", kernel.port.name)));
    };
    // SAFETY: the caller upholds the same contract.
    unsafe { launcher.enqueue(gpu, order_of(kernel, grid)?, arguments, note) }.map_err(|error| naming(kernel, error))
}

/// A launcher with any number of parameters.
pub(super) trait Launches: Sync {
    /// # Safety
    /// If the port is unsafe, the contract of its `launch` holds.
    unsafe fn enqueue(&self, gpu: &Gpu, order: Order, arguments: &[&dyn AsArgument], note: Note) -> Result<(), Error>;
}

impl<const N: usize> Launches for Launcher<N> {
    unsafe fn enqueue(&self, gpu: &Gpu, order: Order, arguments: &[&dyn AsArgument], note: Note) -> Result<(), Error> {
        if arguments.len() != N {
            return Err(refusal(format!("it takes {N} arguments, not {}", arguments.len())));
        }
        // A launcher may ask which GPU it runs on.
        let (queue, mut loans) = (gpu.queue()?, Loans::new());
        let _entered = queue.context.enter()?;
        let enqueue = |launch: &Launch| {
            let function = queue.enqueue(launch, &vouched)?;
            function.into_iter().for_each(|function| note(function, launch));
            Ok(())
        };
        // SAFETY: `placed` admits only what this stream may use, and releases are ordered behind the launch.
        unsafe { self.run(order, &enqueue, |at, name| given(gpu, name, arguments[at].argument(), &mut loans)) }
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

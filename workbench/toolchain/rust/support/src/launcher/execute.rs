//! A launch as one of cutile's device operations, through its JIT compiler and its caches.

use std::collections::HashMap;
use std::future::IntoFuture;
use std::sync::{Arc, LazyLock, PoisonError, RwLock};

use cutile::cuda_async::error::DeviceError;
use cutile::cuda_core::{Function, LaunchConfig};
use cutile::tile_kernel::{
    compile_from_context, with_default_device_policy, AsyncKernelLaunchBuilder, DeviceFuture, DeviceOp,
    ExecutionContext, GraphNode,
};

use super::assembler::require_known_assembler;
use super::entry::Entry;
use super::instance::Signature;
use super::launch::{Launch, Parts, Source};
use super::plan::Argument;
use super::specialization::Specialization;
use super::table::Table;
use super::tensors::push_array;
use super::LaunchError;

type Compiled = (Arc<Function>, Signature);
/// An entry, a device and a specialisation. cutile's own key asks the driver and the file system each time.
type Key = (usize, usize, Specialization);

static KERNELS: LazyLock<RwLock<HashMap<Key, Compiled>>> = LazyLock::new(RwLock::default);

impl From<LaunchError> for DeviceError {
    fn from(error: LaunchError) -> Self {
        DeviceError::Launch(error.to_string())
    }
}

impl From<LaunchError> for cutile::error::Error {
    fn from(error: LaunchError) -> Self {
        DeviceError::from(error).into()
    }
}

fn compile(parts: &Parts, entry: &Entry, context: &ExecutionContext) -> Result<Compiled, DeviceError> {
    let key = (std::ptr::from_ref(entry) as usize, context.get_device_id(), Specialization::of(entry, &parts.plan));
    if let Some(known) = KERNELS.read().unwrap_or_else(PoisonError::into_inner).get(&key) {
        return Ok(known.clone());
    }
    if !entry.is_unsafe {
        require_known_assembler()?;
    }
    let specialization = &key.2;
    let compiled = compile_from_context(
        context,
        parts.module,
        entry.module,
        entry.name,
        &format!("{}_entry", entry.name),
        specialization.generics(),
        specialization.strides(entry),
        specialization.tensors(entry),
        specialization.integers(entry),
        None,
        specialization.options(),
        // Tells modules of one name apart in this process. The disk cache goes by bytecode.
        &format!("{:p}", parts.module),
    );
    let (function, validator) = compiled.map_err(|error| DeviceError::Launch(error.to_string()))?;
    let mut known = KERNELS.write().unwrap_or_else(PoisonError::into_inner);
    Ok(known.entry(key).or_insert((function, Signature::of(&validator))).clone())
}

impl DeviceOp for Launch<'_> {
    type Output = ();

    unsafe fn execute(mut self, context: &ExecutionContext) -> Result<(), DeviceError> {
        let entry = self.checked_entry()?;
        let (function, signature) = compile(&self.parts, entry, context)?;
        let Parts { plan, sources, compile_only, .. } = &mut *self.parts;
        signature.validate(entry, plan)?;
        let grid = plan.grid;
        if *compile_only || grid.0 == 0 || grid.1 == 0 || grid.2 == 0 {
            return Ok(());
        }
        let mut launch = AsyncKernelLaunchBuilder::new(function);
        let mut tables = Vec::new();
        for (argument, source) in plan.arguments.iter().zip(sources.drain(..)) {
            push_argument(argument, source, context, &mut launch, &mut tables)?;
        }
        launch.set_launch_config(LaunchConfig { grid_dim: grid, block_dim: (1, 1, 1), shared_mem_bytes: 0 });
        // SAFETY: the arguments fit the compiled entry and are kept by `context` and `tables`. The entry is a
        // safe one with checked partitions, or its launcher has vouched for it with `assume_safe`.
        unsafe { launch.execute(context) }
    }
}

fn push_argument<'a>(
    argument: &Argument,
    source: Source,
    context: &'a ExecutionContext,
    launch: &mut AsyncKernelLaunchBuilder,
    tables: &mut Vec<Table<'a>>,
) -> Result<(), DeviceError> {
    match (argument, source) {
        (Argument::Array(layout), Source::Array(memory)) => memory.push(layout, context, launch)?,
        (Argument::Output(layout, partition), Source::Output(memory)) => {
            push_array(launch, memory.borrow_address_mut(context)?, layout);
            for &number in partition.tile.iter().chain(&*layout.strides) {
                launch.push_scalar_arg(number);
            }
        }
        (Argument::List(layout, rows), Source::List(items)) => {
            let table = Table::upload(rows, &items, context)?;
            push_array(launch, table.address, layout);
            tables.push(table);
        }
        (&Argument::Scalar(_, bits), Source::Scalar(size)) => {
            match size {
                1 => launch.push_scalar_arg(bits as u8),
                2 => launch.push_scalar_arg(bits as u16),
                4 => launch.push_scalar_arg(bits as u32),
                _ => launch.push_scalar_arg(bits),
            };
        }
        _ => unreachable!("the builder adds each argument together with its source"),
    }
    Ok(())
}

impl GraphNode for Launch<'_> {}

impl IntoFuture for Launch<'_> {
    type Output = Result<(), DeviceError>;
    type IntoFuture = DeviceFuture<(), Self>;

    fn into_future(self) -> Self::IntoFuture {
        match with_default_device_policy(|policy| self.schedule(policy)) {
            Ok(Ok(future)) => future,
            Ok(Err(error)) | Err(error) => DeviceFuture::failed(error),
        }
    }
}

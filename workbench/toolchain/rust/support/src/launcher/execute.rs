//! Carrying a plan out, through cutile's JIT compiler and its caches.

use std::collections::HashMap;
use std::future::IntoFuture;
use std::sync::{Arc, LazyLock, PoisonError, RwLock};

use cutile::cuda_async::error::DeviceError;
use cutile::cuda_core::{Function, LaunchConfig};
use cutile::tile_kernel::{
    compile_from_context, with_default_device_policy, AsyncKernelLaunchBuilder, DeviceFuture, DeviceOp,
    ExecutionContext, GraphNode, ModuleAstFn, Validator,
};

use super::array::{push_array, Memory, MemoryMut};
use super::assembler::require_known_assembler;
use super::entry::Entry;
use super::plan::{Argument, Hints, Plan};
use super::specialization::Specialization;
use super::table::Table;
use super::LaunchError;

/// A planned launch, which borrows its arrays. Run it as any other [`DeviceOp`]: with `sync()`,
/// `sync_on(&stream)` or `.await`, or inside a CUDA graph.
#[must_use = "a launch does nothing until it is run"]
pub struct Launch<'a> {
    pub(super) plan: Plan,
    pub(super) sources: Vec<Source<'a>>,
    pub(super) error: Option<LaunchError>,
    module: ModuleAstFn,
    compile_only: bool,
}

/// The memory behind each of the plan's arguments; for a scalar, its size.
pub(super) enum Source<'a> {
    Array(&'a dyn Memory),
    Output(&'a mut dyn MemoryMut),
    List(Vec<&'a dyn Memory>),
    Scalar(usize),
}

type Compiled = (Arc<Function>, Arc<Validator>);
type Memo<K, V> = LazyLock<RwLock<HashMap<K, V>>>;

/// By module and name. Reading an entry parses its module, which is too slow for every launch.
static ENTRIES: Memo<(usize, std::borrow::Cow<str>), &Entry> = LazyLock::new(RwLock::default);
/// By entry, device and specialisation. cutile's own key asks the driver and the file system each time.
static KERNELS: Memo<(usize, usize, Specialization), Compiled> = LazyLock::new(RwLock::default);

fn remember<K: std::hash::Hash + Eq, V: Clone, E>(
    memo: &Memo<K, V>,
    key: K,
    make: impl FnOnce(&K) -> Result<V, E>,
) -> Result<V, E> {
    let known = memo.read().unwrap_or_else(PoisonError::into_inner);
    if let Some(value) = known.get(&key) {
        return Ok(value.clone());
    }
    drop(known);
    let value = make(&key)?;
    let mut known = memo.write().unwrap_or_else(PoisonError::into_inner);
    Ok(known.entry(key).or_insert(value).clone())
}

impl<'a> Launch<'a> {
    pub(super) fn empty(module: ModuleAstFn, plan: Plan) -> Self {
        Self { plan, sources: Vec::new(), error: None, module, compile_only: false }
    }

    /// Blocks to keep resident on each multiprocessor. Like the other hints, it overrides the entry's own.
    pub fn occupancy(mut self, blocks: i32) -> Self {
        self.plan.hints.occupancy = Some(blocks);
        self
    }

    /// CTAs in each cluster.
    pub fn num_ctas(mut self, ctas: i32) -> Self {
        self.plan.hints.num_ctas = Some(ctas);
        self
    }

    /// Worker warps in each CTA.
    pub fn num_worker_warps(mut self, warps: i32) -> Self {
        self.plan.hints.num_worker_warps = Some(warps);
        self
    }

    /// How much the assembler optimises, from 0 to 3. Without this it is 3.
    pub fn opt_level(mut self, level: u8) -> Self {
        self.plan.hints.opt_level = Some(level);
        self
    }

    /// Takes those of a caller's `hints` that the launcher has not set itself.
    #[doc(hidden)]
    pub fn or_hints(mut self, hints: Hints) -> Self {
        let own = &mut self.plan.hints;
        own.occupancy = own.occupancy.or(hints.occupancy);
        own.num_ctas = own.num_ctas.or(hints.num_ctas);
        own.num_worker_warps = own.num_worker_warps.or(hints.num_worker_warps);
        // The launcher's level stands for the decorator's, which a caller overrides.
        own.opt_level = hints.opt_level.or(own.opt_level);
        self
    }

    /// Running the result compiles and loads the kernel but does not launch it, so its arrays may be
    /// [`Described`](super::Described).
    pub fn warm_up(mut self) -> Self {
        self.compile_only = true;
        self
    }

    /// The entry and the plan, once they have passed the checks that need no compiler.
    #[doc(hidden)]
    pub fn inspect_plan(&self) -> Result<(&'static Entry, &Plan), LaunchError> {
        Ok((self.checked_entry()?, &self.plan))
    }

    pub(super) fn checked_entry(&self) -> Result<&'static Entry, LaunchError> {
        if let Some(error) = &self.error {
            return Err(error.clone());
        }
        let key = (self.module as usize, self.plan.entry.clone());
        let entry = remember(&ENTRIES, key, |(_, name)| {
            Entry::read(&(self.module)(), name).map(|entry| &*Box::leak(Box::new(entry)))
        })?;
        entry.check(&self.plan)?;
        Ok(entry)
    }

    fn compile(&self, entry: &Entry, context: &ExecutionContext) -> Result<Compiled, DeviceError> {
        let key = (std::ptr::from_ref(entry) as usize, context.get_device_id(), Specialization::of(entry, &self.plan));
        remember(&KERNELS, key, |(_, _, specialization)| {
            if !entry.is_unsafe {
                require_known_assembler()?;
            }
            let name = &self.plan.entry;
            let compiled = compile_from_context(
                context,
                self.module,
                &entry.module,
                name,
                &format!("{name}_entry"),
                specialization.generics(),
                specialization.strides(entry),
                specialization.tensors(entry),
                specialization.integers(entry),
                None,
                specialization.options(),
                // Tells modules of one name apart in this process. The disk cache goes by bytecode.
                &format!("{:p}", self.module),
            );
            compiled.map_err(|error| DeviceError::Launch(error.to_string()))
        })
    }
}

impl DeviceOp for Launch<'_> {
    type Output = ();

    unsafe fn execute(self, context: &ExecutionContext) -> Result<(), DeviceError> {
        let entry = self.checked_entry()?;
        let (function, validator) = self.compile(entry, context)?;
        entry.validate(&self.plan, &validator)?;
        let grid = self.plan.grid;
        if self.compile_only || grid.0 == 0 || grid.1 == 0 || grid.2 == 0 {
            return Ok(());
        }
        let mut launch = AsyncKernelLaunchBuilder::new(function);
        let mut tables = Vec::new();
        for (argument, source) in self.plan.arguments.iter().zip(self.sources) {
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
            for &number in partition.tile.iter().chain(&layout.strides) {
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

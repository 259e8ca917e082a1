//! A planned launch, in storage that its thread uses again.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::mem::{self, ManuallyDrop};
use std::ops::{Deref, DerefMut};

use super::array::{Memory, MemoryMut};
use super::entry::Entry;
use super::memo::Memo;
use super::plan::{Argument, Hints, Plan};
use super::{Grid, LaunchError};
use crate::backend::ModuleFn;

const MOST_SPARE: usize = 64;

/// A planned launch, which borrows its arrays.
///
/// An exported crate runs it with `Gpu::launch`. Where cutile is built in, it is also a device operation: it has
/// `sync()`, `sync_on(&stream)` and `.await`, and can be part of cutile's graphs.
#[must_use = "a launch does nothing until it is run"]
pub struct Launch<'a> {
    pub(crate) parts: Pooled,
    borrows: PhantomData<Source<'a>>,
}

/// The memory behind each of the plan's arguments; for a scalar, its size.
#[cfg_attr(not(feature = "jit"), allow(dead_code))]
pub(crate) enum Source<'a> {
    Array(&'a dyn Memory),
    Output(&'a mut dyn MemoryMut),
    List(Box<[&'a dyn Memory]>),
    Scalar(usize),
}

pub(crate) struct Parts {
    pub plan: Plan,
    /// They live only as long as the launch's `'a`, so no reference to them may outlast it.
    pub sources: Vec<Source<'static>>,
    pub module: ModuleFn,
    pub compile_only: bool,
    pub(super) error: Option<LaunchError>,
    /// Set once the plan is complete and has passed its checks.
    pub(super) checked: Option<&'static Entry>,
    /// Whether an argument has a label or is a list. The others own no memory.
    pub(super) owns_memory: bool,
}

/// It has no lifetime, so a launch that is never run does not hold its borrows to the end of the scope.
pub(crate) struct Pooled(ManuallyDrop<Box<Parts>>);

thread_local! {
    // Boxed, so that each step of a builder moves one pointer.
    #[allow(clippy::vec_box)]
    static SPARE: RefCell<Vec<Box<Parts>>> = const { RefCell::new(Vec::new()) };
}

impl Deref for Pooled {
    type Target = Parts;

    #[inline]
    fn deref(&self) -> &Parts {
        &self.0
    }
}

impl DerefMut for Pooled {
    #[inline]
    fn deref_mut(&mut self) -> &mut Parts {
        &mut self.0
    }
}

impl Drop for Pooled {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        let mut parts = unsafe { ManuallyDrop::take(&mut self.0) };
        if parts.owns_memory {
            parts.sources.clear();
            parts.plan.arguments.clear();
        }
        // SAFETY: forgetting items is safe, and what is left has nothing to drop.
        unsafe {
            parts.sources.set_len(0);
            parts.plan.arguments.set_len(0);
            parts.plan.generics.set_len(0);
        }
        let _ = SPARE.try_with(|spare| {
            let mut spare = spare.borrow_mut();
            if spare.len() < MOST_SPARE {
                spare.push(parts);
            }
        });
    }
}

/// `push` would make the item elsewhere and copy it.
#[inline(always)]
pub(super) fn append<T>(items: &mut Vec<T>, make: impl FnOnce() -> T) {
    items.reserve(1);
    let count = items.len();
    // SAFETY: there is room, and the item is written before it counts.
    unsafe {
        items.as_mut_ptr().add(count).write(make());
        items.set_len(count + 1);
    }
}

impl<'a> Launch<'a> {
    pub(super) fn empty(module: ModuleFn, entry: &'static str, grid: Grid) -> Self {
        let with_lists = |generics, arguments, sources| {
            let plan = Plan { entry: entry.into(), grid, generics, arguments, hints: Hints::default() };
            Parts { plan, sources, module, compile_only: false, error: None, checked: None, owns_memory: false }
        };
        let parts = match SPARE.try_with(|spare| spare.borrow_mut().pop()) {
            Ok(Some(mut old)) => {
                let Parts { plan: Plan { generics, arguments, .. }, sources, .. } = *old;
                *old = with_lists(generics, arguments, sources);
                old
            }
            _ => Box::new(with_lists(Vec::new(), Vec::new(), Vec::new())),
        };
        Self { parts: Pooled(ManuallyDrop::new(parts)), borrows: PhantomData }
    }

    #[inline(always)]
    pub(super) fn add_argument(&mut self, make: impl FnOnce() -> Argument) {
        append(&mut self.parts.plan.arguments, make);
    }

    /// Each argument is followed by its source.
    #[inline(always)]
    pub(super) fn add_source(&mut self, source: Source<'a>) {
        // SAFETY: sources are reached only through this launch, which cannot be used after `'a`.
        self.parts.sources.push(unsafe { mem::transmute::<Source<'a>, Source<'static>>(source) });
    }

    /// Blocks to keep resident on each multiprocessor. Like the other hints, it overrides the entry's own.
    pub fn occupancy(mut self, blocks: i32) -> Self {
        self.parts.plan.hints.occupancy = Some(blocks);
        self
    }

    /// CTAs in each cluster.
    pub fn num_ctas(mut self, ctas: i32) -> Self {
        self.parts.plan.hints.num_ctas = Some(ctas);
        self
    }

    /// Worker warps in each CTA.
    pub fn num_worker_warps(mut self, warps: i32) -> Self {
        self.parts.plan.hints.num_worker_warps = Some(warps);
        self
    }

    /// How much the assembler optimises, from 0 to 3. Without this it is 3.
    pub fn opt_level(mut self, level: u8) -> Self {
        self.parts.plan.hints.opt_level = Some(level);
        self
    }

    /// Takes those of a caller's `hints` that the launcher has not set itself.
    #[doc(hidden)]
    #[inline]
    pub fn or_hints(mut self, hints: Hints) -> Self {
        let own = &mut self.parts.plan.hints;
        own.occupancy = own.occupancy.or(hints.occupancy);
        own.num_ctas = own.num_ctas.or(hints.num_ctas);
        own.num_worker_warps = own.num_worker_warps.or(hints.num_worker_warps);
        // The launcher's level stands for the decorator's, which a caller overrides.
        own.opt_level = hints.opt_level.or(own.opt_level);
        self
    }

    /// Running the result makes the kernel ready but does not launch it, so its arrays may be
    /// [`Described`](super::Described).
    pub fn warm_up(mut self) -> Self {
        self.parts.compile_only = true;
        self
    }

    /// The entry and the plan, once they have passed the checks that need no compiler.
    #[doc(hidden)]
    pub fn inspect_plan(&self) -> Result<(&'static Entry, &Plan), LaunchError> {
        Ok((self.checked_entry()?, &self.parts.plan))
    }

    #[inline]
    pub(crate) fn checked_entry(&self) -> Result<&'static Entry, LaunchError> {
        self.parts.checked.map_or_else(|| self.check(), Ok)
    }

    fn check(&self) -> Result<&'static Entry, LaunchError> {
        static ENTRIES: Memo<Entry> = Memo::new();

        let Parts { plan, module, error, .. } = &*self.parts;
        if let Some(error) = error {
            return Err(error.clone());
        }
        // The name is a `&'static str`, so its address stands for it.
        let key = [*module as usize as u64, plan.entry.as_ptr() as u64, plan.entry.len() as u64];
        let entry = ENTRIES.get_or_make(&key, || Entry::read(&module(), &plan.entry))?;
        entry.check(plan)?;
        Ok(entry)
    }
}

//! Putting a launch together, in the order of the entry's generics and parameters.

use std::borrow::Cow;

use super::array::{Memory, NoMemory};
use super::dims::Dims;
use super::launch::{append, Launch, Parts, Source};
use super::layout::reshaped_strides;
use super::plan::{Argument, Generic, Layout, Partition};
use super::{Array, ArrayMut, DType, Grid, LaunchError};
use crate::backend::ModuleFn;

/// A value for a const generic: an `i32` or a `bool`.
pub trait Constant: Into<Generic> {}

impl Constant for i32 {}
impl Constant for bool {}

/// A launch that is not complete yet; see [`Launch::new`].
///
/// The first mistake is kept, and comes out of [`finish`](Self::finish) or out of running the launch.
#[must_use]
pub struct LaunchBuilder<'a>(Launch<'a>);

impl<'a> Launch<'a> {
    /// Starts a launch of the function `entry` of a module, which is given as `MODULE::__module_ast_self`.
    #[allow(clippy::new_ret_no_self)]
    pub fn new(module: ModuleFn, entry: &'static str, grid: Grid) -> LaunchBuilder<'a> {
        LaunchBuilder(Launch::empty(module, entry, grid))
    }
}

impl<'a> LaunchBuilder<'a> {
    /// The next generic is the element type of this array.
    pub fn dtype<T: DType>(self, _array: &impl Array<T>) -> Self {
        self.dtype_of::<T>()
    }

    /// The next generic is `T`.
    pub fn dtype_of<T: DType>(self) -> Self {
        self.dtype_named(T::DTYPE.as_str())
    }

    /// The next generic is the element type with this Rust name, such as `"tf32"`.
    #[inline]
    pub fn dtype_named(mut self, name: &'static str) -> Self {
        append(&mut self.0.parts.plan.generics, || Generic::Type(name.into()));
        self
    }

    /// The next generic is this value.
    pub fn constant(mut self, value: impl Constant) -> Self {
        append(&mut self.0.parts.plan.generics, || value.into());
        self
    }

    /// The next parameter, a `&Tensor`, is this array.
    #[inline(never)]
    pub fn array<T: DType>(mut self, array: &'a impl Array<T>) -> Self {
        self.0.add_argument(|| Argument::Array(Layout::of(array)));
        self.0.add_source(Source::Array(array));
        self.labelled(array.label().map(str::to_string))
    }

    /// As [`array`](Self::array) if `used`. Otherwise the array is a placeholder of any rank and element
    /// type, and the entry gets an empty tensor with this `rank` and `dtype` in its place.
    pub fn array_if<T: DType>(self, used: bool, array: &'a impl Array<T>, rank: usize, dtype: &'static str) -> Self {
        if used {
            return self.array(array);
        }
        if rank == 0 {
            return self.misuse("a tensor of rank 0 cannot be empty");
        }
        self.placeholder(rank, dtype).labelled(array.label().map(str::to_string))
    }

    /// The next parameter, a `&mut Tensor`, is this array cut into tiles, one for each block.
    #[inline(never)]
    pub fn output<T: DType, const RANK: usize>(mut self, array: &'a mut impl ArrayMut<T>, tile: [i32; RANK]) -> Self {
        if !array.is_exclusive() {
            self = self.refuse("an output must not share its storage with another tensor".into());
        }
        let partition = || Partition { tile: Dims::of(&tile), map: None, prefix: false, dealt: false };
        self.0.add_argument(|| Argument::Output(Layout::of(array), partition()));
        let label = array.label().map(str::to_string);
        self.0.add_source(Source::Output(array));
        self.labelled(label)
    }

    /// The next parameter, a `&Tensor<i64, {[-1, -1]}>`, has a row for each item: address, shape, strides.
    pub fn list<T: DType>(mut self, items: &'a [&'a impl Array<T>]) -> Self {
        let rank = items.first().map_or(0, |item| item.shape().len());
        if items.iter().any(|item| item.shape().len() != rank) {
            self = self.refuse("the arrays of a list must have one rank".into());
        }
        let width = 1 + 2 * rank as i32;
        let table = Layout {
            label: None,
            dtype: "i64".into(),
            shape: Dims::of(&[items.len() as i32, width]),
            strides: Dims::of(&[width, 1]),
            alignment: 16,
        };
        let layouts = items.iter().map(|&item| Layout { label: item.label().map(str::to_string), ..Layout::of(item) });
        let memory = items.iter().map(|&item| item as &dyn Memory).collect();
        self.0.parts.owns_memory = true;
        self.argument(|| Argument::List(table, layouts.collect()), Source::List(memory))
    }

    /// The next parameter is this number or `bool`.
    pub fn scalar<T: DType>(self, value: T) -> Self {
        let mut bytes = [0u8; 8];
        // SAFETY: a `DType` is plain bytes without padding.
        let source = unsafe { std::slice::from_raw_parts((&raw const value).cast::<u8>(), size_of::<T>()) };
        bytes[..source.len()].copy_from_slice(source);
        let argument = || Argument::Scalar(Cow::from(T::DTYPE.as_str()), u64::from_le_bytes(bytes));
        self.argument(argument, Source::Scalar(size_of::<T>()))
    }

    /// The entry sees the last array or output with this shape. Its strides must allow that without a copy.
    pub fn reshaped<const RANK: usize>(mut self, shape: [i32; RANK]) -> Self {
        let Some(Argument::Array(layout) | Argument::Output(layout, _)) = self.0.parts.plan.arguments.last_mut() else {
            return self.misuse("`.reshaped(..)` must follow `.array(..)` or `.output(..)`");
        };
        let Some(strides) = reshaped_strides(&layout.shape, &layout.strides, &shape) else {
            let reason = format!(
                "an array of shape {:?} and strides {:?} cannot be seen as {shape:?}",
                layout.shape, layout.strides
            );
            return self.refuse(reason);
        };
        (layout.shape, layout.strides) = (Dims::of(&shape), strides);
        self
    }

    /// The last output may have more tiles than there are blocks. Those beyond the grid are left alone.
    pub fn prefix(self) -> Self {
        self.partition(|partition| partition.prefix = true)
    }

    /// The last output is a `MappedPartitionMut` with this map shape, and the grid is `(blocks, 1, 1)`.
    pub fn mapped<const RANK: usize>(self, map: [i32; RANK]) -> Self {
        self.partition(|partition| (partition.map, partition.dealt) = (Some(Dims::of(&map)), false))
    }

    /// Gives each axis of extent 1 an aligned stride, as Python does, so that it hinders neither vectors nor TMA.
    /// No address changes, but `stride` in the entry does.
    pub fn align_unit_axes(mut self) -> Self {
        let Parts { plan, sources, .. } = &mut *self.0.parts;
        for (argument, source) in plan.arguments.iter_mut().zip(sources) {
            let layout = match (argument, source) {
                (Argument::Array(layout), Source::Array(memory)) if !memory.pushes_own_strides() => layout,
                (Argument::Output(layout, _), _) => layout,
                _ => continue,
            };
            layout.strides.replace_where(&layout.shape, 1, 16);
        }
        self
    }

    /// As [`Launch::occupancy`].
    pub fn occupancy(self, blocks: i32) -> Self {
        Self(self.0.occupancy(blocks))
    }

    /// As [`Launch::num_ctas`].
    pub fn num_ctas(self, ctas: i32) -> Self {
        Self(self.0.num_ctas(ctas))
    }

    /// As [`Launch::num_worker_warps`].
    pub fn num_worker_warps(self, warps: i32) -> Self {
        Self(self.0.num_worker_warps(warps))
    }

    /// As [`Launch::opt_level`].
    pub fn opt_level(self, level: u8) -> Self {
        Self(self.0.opt_level(level))
    }

    /// Completes the launch of a safe entry.
    ///
    /// Checks that need the compiled kernel, such as its element types, are made before it runs.
    pub fn finish(mut self) -> Result<Launch<'a>, LaunchError> {
        let entry = self.0.checked_entry()?;
        if entry.is_unsafe {
            return Err(LaunchError::Mismatch(format!(
                "entry `{}` is an `unsafe fn`, so its launch needs `assume_safe()`",
                self.0.parts.plan.entry
            )));
        }
        self.0.parts.plan.arguments.iter().try_for_each(Argument::check_headroom)?;
        self.0.parts.checked = Some(entry);
        Ok(self.0)
    }

    /// Completes the launch of an `unsafe` entry.
    ///
    /// # Safety
    /// With these arguments and this grid the entry must stay inside its arrays and be free of data races.
    /// Until the launch ends, nothing else may use an array that it writes through a shared reference.
    pub unsafe fn assume_safe(self) -> Launch<'a> {
        self.0
    }

    #[inline]
    pub(super) fn argument(mut self, argument: impl FnOnce() -> Argument, source: Source<'a>) -> Self {
        self.0.add_argument(argument);
        self.0.add_source(source);
        self
    }

    /// The next parameter is an empty tensor. `rank` is at least 1.
    pub(super) fn placeholder(self, rank: usize, dtype: &'static str) -> Self {
        self.argument(|| Argument::Array(Layout::empty(rank, dtype)), Source::Array(&NoMemory))
    }

    /// Names the last array or output. Only the checks' arrays have a label.
    #[inline(always)]
    fn labelled(mut self, label: Option<String>) -> Self {
        let Parts { plan, owns_memory, .. } = &mut *self.0.parts;
        if let (Some(_), Some(Argument::Array(last) | Argument::Output(last, _))) = (&label, plan.arguments.last_mut())
        {
            (last.label, *owns_memory) = (label, true);
        }
        self
    }

    #[inline]
    pub(super) fn last_argument(&mut self) -> Option<(&mut Argument, &Source<'static>)> {
        let Parts { plan, sources, .. } = &mut *self.0.parts;
        plan.arguments.last_mut().zip(sources.last())
    }

    pub(super) fn partition(mut self, change: impl FnOnce(&mut Partition)) -> Self {
        let Some(Argument::Output(_, partition)) = self.0.parts.plan.arguments.last_mut() else {
            return self.misuse("`.prefix()` and `.mapped(..)` must follow `.output(..)`");
        };
        change(partition);
        self
    }

    pub(super) fn refuse(mut self, reason: String) -> Self {
        self.0.parts.error.get_or_insert(LaunchError::Unsupported(reason));
        self
    }

    pub(super) fn misuse(mut self, reason: &str) -> Self {
        let error = LaunchError::Mismatch(reason.to_string());
        self.0.parts.error.get_or_insert(error);
        self
    }
}

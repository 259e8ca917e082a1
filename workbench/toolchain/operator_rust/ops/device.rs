//! What an operator runs on: a GPU's stream, or in tileport's checks a recorder.

use super::dtype::{Dtype, Number};
use super::error::{invalid, not_ported, Result};
use super::expr::Expr;
use super::kernel::{AsArgument, Kernel};
use super::layout;
use super::reductions::Reduction;
use super::shape::Shape;
use super::tensor::{DynTensor, Storage};

/// What a device provides. Operators call the methods of `dyn Device` and of [`DynTensor`], which check first.
///
/// # Safety
/// [`allocate`](Self::allocate) gives at least the bytes that are asked for, aligned to 16.
pub unsafe trait Device {
    /// Such as `(9, 0)`.
    fn capability(&self) -> (i64, i64);

    /// The number of multiprocessors.
    fn sm_count(&self) -> i64;

    fn allocate(&self, bytes: usize) -> Result<Storage>;

    /// Where the array starts, in bytes, among all of the device's memory. By default no two storages overlap.
    fn address(&self, tensor: &DynTensor) -> u128 {
        let storage = std::sync::Arc::as_ptr(tensor.storage()).cast::<u8>() as u128;
        (storage << 64) + (tensor.offset() * tensor.dtype().size()) as u128
    }

    /// No count of the grid is below 1.
    ///
    /// # Safety
    /// If the kernel's port is unsafe, the contract of its `launch` must hold.
    #[track_caller]
    unsafe fn enqueue(&self, kernel: Kernel, grid: [i64; 3], arguments: &[&dyn AsArgument]) -> Result<()>;

    /// Sets `out` to `value`, broadcast and cast. The two may share memory.
    #[track_caller]
    fn enqueue_write(&self, out: &DynTensor, value: &Expr) -> Result<()>;

    /// `out` is new and contiguous, and has an element for each index of the axes that `axes` has no bit for.
    #[track_caller]
    fn enqueue_reduction(&self, kind: Reduction, out: &DynTensor, input: &DynTensor, axes: u32) -> Result<()>;

    /// Waits for the array's only element.
    #[track_caller]
    fn fetch(&self, tensor: &DynTensor) -> Result<Number>;

    /// Which of `count` configurations to take, where `best` is what has been measured.
    #[track_caller]
    fn choose(&self, best: usize, _count: usize) -> usize {
        best
    }
}

/// What a search on a real GPU found: configuration `choice` of `count`, for a first array of this shape.
#[derive(Debug, Clone, Copy)]
pub struct Tuned {
    pub capability: (i64, i64),
    pub shape: &'static [i64],
    pub choice: usize,
    pub count: usize,
}

impl dyn Device + '_ {
    /// `ct.launch`, for a kernel whose port is safe.
    #[track_caller]
    #[inline]
    pub fn launch(&self, grid: impl AsRef<[i64]>, kernel: Kernel, arguments: &[&dyn AsArgument]) -> Result<()> {
        if !kernel.port.is_safe {
            return Err(not_ported(&format!(
                "the port of {} is unsafe, so it needs `launch_unsafe`",
                kernel.port.name
            )));
        }
        // SAFETY: a safe port has no contract.
        unsafe { self.launch_unsafe(grid, kernel, arguments) }
    }

    /// `ct.launch`, for any kernel.
    ///
    /// # Safety
    /// If the kernel's port is unsafe, the contract of its `launch` must hold.
    #[track_caller]
    #[inline]
    pub unsafe fn launch_unsafe(
        &self,
        grid: impl AsRef<[i64]>,
        kernel: Kernel,
        arguments: &[&dyn AsArgument],
    ) -> Result<()> {
        let (given, mut grid) = (grid.as_ref(), [1; 3]);
        let fits = |(&count, most): (&i64, i64)| (1..=most).contains(&count);
        if given.len() > 3 || !given.iter().zip([i32::MAX.into(), 65_535, 65_535]).all(fits) {
            return Err(invalid(format!("{given:?} is no grid that a GPU can launch")));
        }
        grid[..given.len()].copy_from_slice(given);
        // SAFETY: the caller upholds the same contract.
        unsafe { self.enqueue(kernel, grid, arguments) }
    }

    /// In place of Python's search: the winner in `table` for this GPU and the nearest size, or else the first.
    #[track_caller]
    pub fn tuned<C: Clone>(&self, table: &[Tuned], shape: impl AsRef<[i64]>, space: &[C]) -> Result<C> {
        let size = |shape: &[i64]| shape.iter().map(|&extent| (extent.max(1) as f64).ln()).sum::<f64>();
        let distance = |row: &&Tuned| (size(row.shape) - size(shape.as_ref())).abs();
        let fitting = table.iter().filter(|row| row.count == space.len() && row.capability == self.capability());
        let best = fitting.min_by(|a, b| distance(a).total_cmp(&distance(b))).map_or(0, |row| row.choice);
        if space.is_empty() {
            return Err(invalid("the search space is empty"));
        }
        space.get(self.choose(best, space.len())).cloned().ok_or_else(|| invalid("a tuned choice is not in the space"))
    }

    #[inline]
    pub(super) fn empty_strided(&self, shape: Shape, strides: Shape, dtype: Dtype) -> Result<DynTensor> {
        let bytes = shape.product().checked_mul(dtype.size()).filter(|_| shape.iter().all(|&extent| extent >= 0));
        let bytes = bytes.ok_or_else(|| invalid(format!("no array can have the shape {shape:?}")))?;
        Ok(DynTensor {
            storage: self.allocate(bytes as usize)?,
            offset: 0,
            shape,
            strides,
            dtype,
            requires_grad: false,
        })
    }

    /// A new array whose contents are arbitrary.
    #[inline]
    pub fn empty(&self, shape: impl AsRef<[i64]>, dtype: Dtype) -> Result<DynTensor> {
        let shape = Shape::of(shape)?;
        self.empty_strided(shape, layout::row_major(&shape), dtype)
    }

    /// As `empty`, with the axes in memory in the order that `model` has them.
    #[inline]
    pub fn empty_like(&self, model: &DynTensor) -> Result<DynTensor> {
        self.empty_like_as(model, model.dtype)
    }

    /// As `empty_like`, with another element type.
    #[inline]
    pub fn empty_like_as(&self, model: &DynTensor, dtype: Dtype) -> Result<DynTensor> {
        let strides =
            if model.is_dense() { model.strides } else { layout::ordered_like(&model.shape, &[model.strides]) };
        self.empty_strided(model.shape, strides, dtype)
    }

    #[track_caller]
    pub fn full(&self, shape: impl AsRef<[i64]>, value: impl Into<Expr>, dtype: Dtype) -> Result<DynTensor> {
        self.empty(shape, dtype)?.filled(self, value)
    }

    #[track_caller]
    pub fn zeros(&self, shape: impl AsRef<[i64]>, dtype: Dtype) -> Result<DynTensor> {
        self.full(shape, 0, dtype)
    }

    #[track_caller]
    pub fn zeros_like(&self, model: &DynTensor) -> Result<DynTensor> {
        self.empty_like(model)?.filled(self, 0)
    }

    /// As `compute`, in row-major order as in CuPy.
    #[track_caller]
    pub fn compute_packed(&self, expr: impl Into<Expr>) -> Result<DynTensor> {
        let expr = expr.into().as_in_cupy()?;
        self.computed(self.empty(expr.shape()?, expr.dtype())?, &expr)
    }

    /// A new array with the values of `expr`, whose axes lie in memory as those of its operands do.
    #[track_caller]
    pub fn compute(&self, expr: impl Into<Expr>) -> Result<DynTensor> {
        let expr = expr.into();
        let (shape, strides) = expr.layout()?;
        let strides =
            if layout::is_dense(&shape, &strides) { strides } else { layout::ordered_like(&shape, &[strides]) };
        self.computed(self.empty_strided(shape, strides, expr.dtype())?, &expr)
    }

    /// `out` was made for `expr`, so it needs none of the checks of an assignment.
    #[track_caller]
    #[inline]
    fn computed(&self, out: DynTensor, expr: &Expr) -> Result<DynTensor> {
        if out.numel() > 0 {
            self.enqueue_write(&out, expr)?;
        }
        Ok(out)
    }
}

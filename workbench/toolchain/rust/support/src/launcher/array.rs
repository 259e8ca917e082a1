//! The arrays that a launcher takes: cutile's tensors and views, and descriptions without memory.

use std::marker::PhantomData;
use std::panic::{catch_unwind, AssertUnwindSafe};

use cutile::cuda_async::error::DeviceError;
use cutile::cutile_compiler::specialization::DivHint;
use cutile::tensor::{KernelInputStored, KernelOutputStored, PartitionMut, Tensor, TensorView};
use cutile::tile_kernel::{AsyncKernelLaunchBuilder, ExecutionContext};
use cutile::DType;

use super::layout::contiguous_strides;
use super::plan::Layout;

/// An array of `T` that a kernel can be given. Strides count elements.
pub trait Array<T: DType>: Memory {
    fn shape(&self) -> &[i32];

    fn strides(&self) -> &[i32];

    /// The largest power of two, up to 16, that divides the first element's address.
    fn alignment(&self) -> i32;

    /// The element type's Rust name.
    fn dtype(&self) -> &'static str {
        T::DTYPE.as_str()
    }
}

/// An array for which `&mut` means that nothing else reaches its memory. A view is not one.
pub trait ArrayMut<T: DType>: Array<T> + MemoryMut {}

/// How an array reaches the driver. It cannot be named outside this crate, which seals [`Array`].
pub trait Memory: Sync {
    fn label(&self) -> Option<&str> {
        None
    }

    fn pushes_own_strides(&self) -> bool {
        false
    }

    /// The device address, kept alive for reading until the work in `context` ends.
    fn borrow_address(&self, context: &ExecutionContext) -> Result<u64, DeviceError>;

    fn push(
        &self,
        layout: &Layout,
        context: &ExecutionContext,
        launch: &mut AsyncKernelLaunchBuilder,
    ) -> Result<(), DeviceError> {
        push_array(launch, self.borrow_address(context)?, layout);
        Ok(())
    }
}

/// The writing half of [`Memory`].
pub trait MemoryMut: Send {
    fn is_exclusive(&mut self) -> bool;

    fn is_nothing(&self) -> bool {
        false
    }

    /// The device address, kept alive for writing until the work in `context` ends.
    fn borrow_address_mut(&mut self, context: &ExecutionContext) -> Result<u64, DeviceError>;
}

pub(super) fn push_array(launch: &mut AsyncKernelLaunchBuilder, address: u64, layout: &Layout) {
    launch.push_scalar_arg(address);
    for &number in layout.shape.iter().chain(&layout.strides) {
        launch.push_scalar_arg(number);
    }
}

impl<T: DType> Array<T> for Tensor<T> {
    fn shape(&self) -> &[i32] {
        Tensor::shape(self)
    }

    fn strides(&self) -> &[i32] {
        Tensor::strides(self)
    }

    fn alignment(&self) -> i32 {
        self.spec().base_ptr_div.divisor
    }
}

impl<T: DType> ArrayMut<T> for Tensor<T> {}

impl<T: DType> Memory for Tensor<T> {
    fn borrow_address(&self, context: &ExecutionContext) -> Result<u64, DeviceError> {
        KernelInputStored::retain(&self, context)?;
        Ok(self.device_pointer().cu_deviceptr())
    }
}

impl<T: DType> MemoryMut for Tensor<T> {
    fn is_exclusive(&mut self) -> bool {
        // cutile tells of shared storage only by panicking.
        catch_unwind(AssertUnwindSafe(|| drop(self.partition([1])))).is_ok()
    }

    fn borrow_address_mut(&mut self, context: &ExecutionContext) -> Result<u64, DeviceError> {
        KernelOutputStored::retain(&(&mut *self).partition([1]), context)?;
        Ok(self.device_pointer().cu_deviceptr())
    }
}

impl<T: DType> Array<T> for TensorView<'_, T> {
    fn shape(&self) -> &[i32] {
        TensorView::shape(self)
    }

    fn strides(&self) -> &[i32] {
        TensorView::strides(self)
    }

    fn alignment(&self) -> i32 {
        self.spec().base_ptr_div.divisor
    }
}

// cutile gives a view's address to a launch and to nobody else.
impl<T: DType> Memory for TensorView<'_, T> {
    fn pushes_own_strides(&self) -> bool {
        true
    }

    fn borrow_address(&self, _: &ExecutionContext) -> Result<u64, DeviceError> {
        Err(refusal("the items of a list must be tensors, not views"))
    }

    fn push(
        &self,
        layout: &Layout,
        context: &ExecutionContext,
        launch: &mut AsyncKernelLaunchBuilder,
    ) -> Result<(), DeviceError> {
        KernelInputStored::retain(&self, context)?;
        if layout.shape == TensorView::shape(self) && layout.strides == TensorView::strides(self) {
            KernelInputStored::push_kernel_args(&self, launch);
            return Ok(());
        }
        let shape: Vec<usize> = layout.shape.iter().map(|&extent| extent as usize).collect();
        match self.view(&shape) {
            Ok(view) if TensorView::strides(&view) == layout.strides => {
                KernelInputStored::push_kernel_args(&&view, launch);
                Ok(())
            }
            _ => Err(refusal("only a contiguous view can be reshaped")),
        }
    }
}

/// The shape, strides and alignment of an array, with no memory behind them.
///
/// A launcher called with these can be inspected or [warmed up](super::Launch::warm_up), but not run.
#[derive(Debug, Clone)]
pub struct Described<T> {
    label: Option<String>,
    shape: Vec<i32>,
    strides: Vec<i32>,
    alignment: i32,
    element: PhantomData<T>,
}

impl<T: DType> Described<T> {
    /// A contiguous array, aligned as a fresh allocation is.
    pub fn new(shape: &[i32]) -> Self {
        Self::strided(shape, &contiguous_strides(shape), 0)
    }

    /// An array that starts `offset` elements into an allocation.
    ///
    /// # Panics
    /// If `shape` and `strides` differ in length.
    pub fn strided(shape: &[i32], strides: &[i32], offset: u64) -> Self {
        assert_eq!(shape.len(), strides.len(), "one stride for each axis");
        Self {
            label: None,
            shape: shape.to_vec(),
            strides: strides.to_vec(),
            alignment: DivHint::from_ptr(offset.wrapping_mul(size_of::<T>() as u64)).divisor,
            element: PhantomData,
        }
    }

    /// Names the array in the plan.
    #[doc(hidden)]
    pub fn labelled(mut self, label: &str) -> Self {
        self.label = Some(label.to_string());
        self
    }
}

impl<T: DType> Array<T> for Described<T> {
    fn shape(&self) -> &[i32] {
        &self.shape
    }

    fn strides(&self) -> &[i32] {
        &self.strides
    }

    fn alignment(&self) -> i32 {
        self.alignment
    }
}

impl<T: DType> ArrayMut<T> for Described<T> {}

impl<T: DType> Memory for Described<T> {
    fn label(&self) -> Option<&str> {
        self.label.as_deref()
    }

    fn borrow_address(&self, _: &ExecutionContext) -> Result<u64, DeviceError> {
        Err(refusal("a described array has no memory to run on"))
    }
}

impl<T: DType> MemoryMut for Described<T> {
    fn is_exclusive(&mut self) -> bool {
        true
    }

    fn borrow_address_mut(&mut self, context: &ExecutionContext) -> Result<u64, DeviceError> {
        self.borrow_address(context)
    }
}

/// What is behind an empty tensor.
pub(super) struct NoMemory;

impl Memory for NoMemory {
    fn borrow_address(&self, _: &ExecutionContext) -> Result<u64, DeviceError> {
        Ok(0)
    }
}

impl MemoryMut for NoMemory {
    fn is_exclusive(&mut self) -> bool {
        true
    }

    fn is_nothing(&self) -> bool {
        true
    }

    fn borrow_address_mut(&mut self, _: &ExecutionContext) -> Result<u64, DeviceError> {
        Ok(0)
    }
}

pub(super) fn refusal(reason: &str) -> DeviceError {
    DeviceError::Launch(reason.to_string())
}

//! The arrays that a launcher takes, and descriptions without memory.

use std::any::Any;
use std::marker::PhantomData;

#[cfg(feature = "jit")]
use cutile::cuda_async::error::DeviceError;
#[cfg(feature = "jit")]
use cutile::tile_kernel::{AsyncKernelLaunchBuilder, ExecutionContext};

use super::dims::Dims;
use super::instance::divisor;
use super::layout::contiguous_strides;
use super::DType;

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

    /// The shape and the strides. An array that holds them in this form copies them more quickly.
    #[doc(hidden)]
    fn dims(&self) -> (Dims, Dims) {
        (Dims::of(self.shape()), Dims::of(self.strides()))
    }
}

/// An array for which `&mut` means that nothing else reaches its memory. A view is not one.
pub trait ArrayMut<T: DType>: Array<T> + MemoryMut {}

/// Where an array's first element is.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub address: u64,
    /// What keeps the memory and orders its uses. Without one, the caller has vouched for both.
    pub owner: Option<&'a dyn Any>,
}

/// How an array reaches the driver. It cannot be named outside this crate, which seals [`Array`].
pub trait Memory: Sync {
    fn label(&self) -> Option<&str> {
        None
    }

    fn pushes_own_strides(&self) -> bool {
        false
    }

    /// `None` if it has no memory, or if only cutile can lend that.
    fn place(&self) -> Option<Place<'_>> {
        None
    }

    /// Work that uses it has just been enqueued.
    fn was_used(&self) {}

    /// The device address, kept alive for reading until the work in `context` ends.
    #[cfg(feature = "jit")]
    fn borrow_address(&self, _context: &ExecutionContext) -> Result<u64, DeviceError> {
        match self.place() {
            Some(Place { address, owner: None }) => Ok(address),
            Some(_) => Err(super::tensors::refusal("this array belongs to a `Gpu`, so run it with `Gpu::launch`")),
            None => Err(super::tensors::refusal("a described array has no memory to run on")),
        }
    }

    #[cfg(feature = "jit")]
    fn push(
        &self,
        layout: &super::plan::Layout,
        context: &ExecutionContext,
        launch: &mut AsyncKernelLaunchBuilder,
    ) -> Result<(), DeviceError> {
        super::tensors::push_array(launch, self.borrow_address(context)?, layout);
        Ok(())
    }
}

/// The writing half of [`Memory`].
pub trait MemoryMut: Memory + Send {
    fn is_exclusive(&mut self) -> bool {
        true
    }

    fn is_nothing(&self) -> bool {
        false
    }

    /// The device address, kept alive for writing until the work in `context` ends.
    #[cfg(feature = "jit")]
    fn borrow_address_mut(&mut self, context: &ExecutionContext) -> Result<u64, DeviceError> {
        self.borrow_address(context)
    }
}

/// The shape, strides and alignment of an array, with no memory behind them.
///
/// A launcher called with these can be inspected or [warmed up](super::Launch::warm_up), but not run.
#[derive(Debug, Clone)]
pub struct Described<T> {
    label: Option<String>,
    shape: Dims,
    strides: Dims,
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
    /// If `shape` and `strides` differ in length, or have more than 12 axes.
    #[inline]
    pub fn strided(shape: &[i32], strides: &[i32], offset: u64) -> Self {
        assert_eq!(shape.len(), strides.len(), "one stride for each axis");
        Self {
            label: None,
            shape: Dims::of(shape),
            strides: Dims::of(strides),
            alignment: divisor(offset.wrapping_mul(size_of::<T>() as u64) as i32).into(),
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

    fn dims(&self) -> (Dims, Dims) {
        (self.shape, self.strides)
    }
}

impl<T: DType> ArrayMut<T> for Described<T> {}

impl<T: DType> Memory for Described<T> {
    fn label(&self) -> Option<&str> {
        self.label.as_deref()
    }
}

impl<T: DType> MemoryMut for Described<T> {}

/// What is behind an empty tensor.
pub(super) struct NoMemory;

impl Memory for NoMemory {
    fn place(&self) -> Option<Place<'_>> {
        Some(Place { address: 0, owner: None })
    }
}

impl MemoryMut for NoMemory {
    fn is_nothing(&self) -> bool {
        true
    }
}

//! Arrays that own their memory.

use std::sync::Arc;
use std::{fmt, ptr};

use cudarc::driver::result;

use super::error::{refusal, Error};
use super::memory::Allocation;
use super::view::View;
use super::{Gpu, Owner};
use crate::launcher::array::{Memory, MemoryMut, Place};
use crate::launcher::internals::{Dims, MOST_AXES};
use crate::launcher::{Array, ArrayMut, DType, Described};

/// A contiguous array on the stream of the [`Gpu`] that made it.
///
/// It may be dropped while work on it is still enqueued: only later work of that stream gets its memory.
pub struct Tensor<T>(pub(crate) Stored<T>);

/// An array that nothing writes any more, so every stream of its context may read it. Weights are one.
///
/// Dropping the last clone waits for all the context's work, which makes any capture that is under way there fail.
#[derive(Clone)]
pub struct Shared<T>(pub(crate) Arc<Stored<T>>);

/// An array with its owner. The public arrays wrap it.
pub(crate) struct Stored<T> {
    pub address: u64,
    pub layout: Described<T>,
    pub owner: Owner,
}

/// Makes a wrapper of a [`Stored`] an [`Array`]. The second field, if any, is told of its uses.
macro_rules! array_of {
    ($wrapper:ty, $($field:tt).+ $(, $($loan:tt).+)?) => {
        impl<T: DType> Array<T> for $wrapper {
            fn shape(&self) -> &[i32] {
                self.$($field).+.layout.shape()
            }

            fn strides(&self) -> &[i32] {
                self.$($field).+.layout.strides()
            }

            fn alignment(&self) -> i32 {
                self.$($field).+.layout.alignment()
            }

            fn dims(&self) -> (Dims, Dims) {
                self.$($field).+.layout.dims()
            }
        }

        impl<T: DType> Memory for $wrapper {
            fn place(&self) -> Option<Place<'_>> {
                Some(Place { address: self.$($field).+.address, owner: Some(&self.$($field).+.owner) })
            }

            fn was_used(&self) {
                $(self.$($loan).+.report();)?
            }
        }

        impl<T: DType> fmt::Debug for $wrapper {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}{:?}", self.dtype(), self.shape())
            }
        }
    };
}
#[cfg(feature = "cudarc")]
pub(super) use array_of;

array_of!(Tensor<T>, 0);
array_of!(Shared<T>, 0);
impl<T: DType> ArrayMut<T> for Tensor<T> {}
impl<T: DType> MemoryMut for Tensor<T> {}

/// The elements of a contiguous array of this shape, if kernels can take one.
pub(crate) fn count_of(shape: &[i32]) -> Result<usize, Error> {
    let inner = shape.iter().skip(1).try_fold(1i32, |count, &extent| count.checked_mul(extent.max(1)));
    if shape.len() > MOST_AXES || shape.iter().any(|&extent| extent < 0) || inner.is_none() {
        return Err(refusal(format!(
            "the shape {shape:?} has too many axes, a negative one, or strides beyond 32 bits"
        )));
    }
    Ok(shape.iter().map(|&extent| extent as usize).product())
}

impl Gpu {
    /// A new array whose contents are arbitrary.
    pub fn empty<T: DType>(&self, shape: &[i32]) -> Result<Tensor<T>, Error> {
        let bytes = count_of(shape)?.checked_mul(size_of::<T>()).ok_or(Error::OutOfMemory)?;
        // Not in a graph that is being captured: that keeps the array, and uses the same memory in every replay.
        let allocation = Arc::new(Allocation::new(&self.home, bytes)?);
        let (address, layout) = (allocation.address, Described::new(shape));
        Ok(Tensor(Stored { address, layout, owner: Owner::Allocation(allocation) }))
    }

    /// A new array in which every bit is 0.
    pub fn zeros<T: DType>(&self, shape: &[i32]) -> Result<Tensor<T>, Error> {
        let (tensor, queue) = (self.empty::<T>(shape)?, self.queue()?);
        let (address, _entered) = (self.address_of(&tensor)?, queue.context.enter()?);
        // SAFETY: the array has these bytes, and belongs to this stream.
        unsafe { result::memset_d8_async(address, 0, (count_of(shape)? * size_of::<T>()).max(1), queue.stream) }?;
        Ok(tensor)
    }

    /// A new array with these elements, in row-major order. It waits for the stream.
    pub fn upload<T: DType>(&self, shape: &[i32], elements: &[T]) -> Result<Tensor<T>, Error> {
        let mut tensor = self.empty(shape)?;
        self.write(&mut tensor, elements)?;
        Ok(tensor)
    }

    /// Replaces the array's elements, for instance before a graph is replayed. It waits for the stream.
    pub fn write<T: DType>(&self, tensor: &mut Tensor<T>, elements: &[T]) -> Result<(), Error> {
        if elements.len() != count_of(tensor.shape())? {
            return Err(refusal(format!("{} elements do not fill the shape {:?}", elements.len(), tensor.shape())));
        }
        // SAFETY: the lengths are equal, and the array belongs to this stream.
        unsafe { self.copy_in(self.address_of(tensor)?, elements) }
    }

    /// The elements, in row-major order, once all that was enqueued has ended.
    pub fn download<T: DType>(&self, tensor: &Tensor<T>) -> Result<Vec<T>, Error> {
        // SAFETY: the array has these elements, and belongs to this stream.
        unsafe { self.copy_out(self.address_of(tensor)?, count_of(tensor.shape())?) }
    }

    /// # Safety
    /// This stream may write as many elements at `address`.
    pub(crate) unsafe fn copy_in<T: DType>(&self, address: u64, elements: &[T]) -> Result<(), Error> {
        let queue = self.at_once("a copy from the host")?;
        let _entered = queue.context.enter()?;
        // SAFETY: `elements` stays borrowed until the copy has ended.
        unsafe { result::memcpy_htod_async(address, elements, queue.stream) }?;
        queue.synchronize()
    }

    /// # Safety
    /// This stream may read `count` elements at `address`.
    pub(crate) unsafe fn copy_out<T: DType>(&self, address: u64, count: usize) -> Result<Vec<T>, Error> {
        let queue = self.at_once("a copy to the host")?;
        let _entered = queue.context.enter()?;
        let mut elements = Vec::<T>::with_capacity(count);
        // SAFETY: there is room, and the copy has ended before the elements count. Any bytes are a valid `DType`
        // but for `bool`, which is put right.
        unsafe {
            result::memcpy_dtoh_async(&mut elements.spare_capacity_mut()[..count], address, queue.stream)?;
            queue.synchronize()?;
            if T::DTYPE.as_str() == "bool" {
                let bytes = std::slice::from_raw_parts_mut(elements.as_mut_ptr().cast::<u8>(), count);
                bytes.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
            }
            elements.set_len(count);
        }
        Ok(elements)
    }
}

impl<T: DType> Tensor<T> {
    /// The first element's device address, for other libraries' work on the same stream.
    pub fn address(&self) -> u64 {
        self.0.address
    }

    /// The whole array, to be narrowed, permuted or reshaped.
    pub fn view(&self) -> View<&Self, T> {
        View::of(self)
    }

    /// As [`view`](Self::view), for an output.
    pub fn view_mut(&mut self) -> View<&mut Self, T> {
        View::of(self)
    }

    /// Hands the array to another stream of its context. It waits for the old stream.
    pub fn move_to(&mut self, gpu: &Gpu) -> Result<(), Error> {
        let allocation = self.settled()?;
        if !ptr::eq(allocation.home.queue.context, gpu.home.queue.context) {
            return Err(refusal("the array is on another GPU, or in another context"));
        }
        allocation.home = gpu.home.clone();
        Ok(())
    }

    /// Lets every stream of its context read the array. It waits for the array's stream.
    pub fn share(mut self) -> Result<Shared<T>, Error> {
        self.settled()?.is_shared = true;
        Ok(Shared(Arc::new(self.0)))
    }

    /// The allocation, once nothing uses it or can come to.
    fn settled(&mut self) -> Result<&mut Allocation, Error> {
        let allocation = match &mut self.0.owner {
            Owner::Allocation(allocation) => Arc::get_mut(allocation),
            #[cfg(feature = "cudarc")]
            Owner::Lender(_) => None,
        };
        let allocation = allocation.ok_or_else(|| refusal("a graph uses the array, so it must stay on its stream"))?;
        allocation.home.queue()?.synchronize()?;
        Ok(allocation)
    }
}

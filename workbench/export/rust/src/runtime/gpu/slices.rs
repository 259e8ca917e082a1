//! cudarc's streams and slices.

use std::fmt;
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::Arc;

use cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut, SyncOnDrop};

use super::context::Context;
use super::error::{refusal, Error};
use super::queue::Queue;
use super::tensor::{array_of, count_of, Stored};
use super::{Gpu, Holder, Owner};
use crate::launcher::array::{Memory, MemoryMut, Place};
use crate::launcher::internals::Dims;
use crate::launcher::{Array, ArrayMut, DType, Described};

/// A cudarc slice as an input. cudarc orders its later uses and its release behind each launch that is given this.
pub struct Lent<'a, T> {
    pub(super) stored: Stored<T>,
    pub(super) loan: Loan<'a>,
}

/// cudarc learns of a use when its guard is dropped. Safe code may leak a [`Lent`], so each launch reports at once.
pub(super) struct Loan<'a> {
    guard: ManuallyDrop<SyncOnDrop<'a>>,
    relay: Option<Relay<'a>>,
    is_reported: AtomicBool,
}

/// cudarc remembers only a slice's last read. So one on another stream is passed on to the slice's own stream, whose
/// place then comes after every reader's.
struct Relay<'a> {
    reader: &'a CudaStream,
    home: &'a CudaStream,
    read_at_home: ManuallyDrop<SyncOnDrop<'a>>,
}

/// Does what dropping the guard would.
fn signal(guard: &SyncOnDrop) {
    drop(match guard {
        SyncOnDrop::Record(target) => SyncOnDrop::Record(*target),
        SyncOnDrop::Sync(stream) => SyncOnDrop::Sync(*stream),
    });
}

impl Loan<'_> {
    pub(super) fn report(&self) {
        self.is_reported.store(true, Ordering::Relaxed);
        signal(&self.guard);
        if let Some(Relay { reader, home, read_at_home }) = &self.relay {
            home.context().record_err(home.join(reader));
            signal(read_at_home);
        }
    }
}

/// An operator's loans end here, and are out of a caller's reach.
impl Drop for Loan<'_> {
    fn drop(&mut self) {
        if !*self.is_reported.get_mut() {
            self.report();
        }
    }
}

/// As [`Lent`], for an output.
pub struct LentMut<'a, T>(Lent<'a, T>);

array_of!(Lent<'_, T>, stored, loan);
array_of!(LentMut<'_, T>, 0.stored, 0.loan);
impl<T: DType> ArrayMut<T> for LentMut<'_, T> {}
impl<T: DType> MemoryMut for LentMut<'_, T> {}

/// Where an array lies in a slice, in elements.
pub(super) struct Window<T> {
    pub offset: usize,
    pub layout: Described<T>,
}

impl<T: DType> Window<T> {
    fn dense(shape: &[i32]) -> Result<Self, Error> {
        count_of(shape)?;
        Ok(Self { offset: 0, layout: Described::new(shape) })
    }

    fn require_within(&self, length: usize) -> Result<(), Error> {
        let (shape, strides) = (self.layout.shape(), self.layout.strides());
        let reach = shape.iter().zip(strides).map(|(&extent, &stride)| (extent - 1) as u128 * stride as u128);
        if shape.contains(&0) || self.offset as u128 + reach.sum::<u128>() < length as u128 {
            return Ok(());
        }
        Err(refusal(format!("the shape {shape:?} with strides {strides:?} does not fit {length} elements")))
    }
}

impl Gpu {
    /// That stream of cudarc's, in its context. As with cudarc's own slices, a graph that cudarc captures on it
    /// keeps no array alive; [`capture`](Self::capture) does.
    pub fn from_cudarc(stream: Arc<CudaStream>) -> Result<Self, Error> {
        // SAFETY: the stream keeps its context, and is kept.
        let context = unsafe { Context::of(stream.context().cu_ctx()) }?;
        Ok(Self::on(Queue { context, stream: stream.cu_stream() }, Holder::Cudarc(stream)))
    }

    /// The start of `slice` as a contiguous array. A [`View`](crate::View) of that gives other layouts.
    pub fn lend<'a, T: DType>(&'a self, slice: &'a impl DevicePtr<T>, shape: &[i32]) -> Result<Lent<'a, T>, Error> {
        self.lend_window(slice, Window::dense(shape)?)
    }

    /// As [`lend`](Self::lend), for an output.
    pub fn lend_mut<'a, T: DType>(
        &'a self,
        slice: &'a mut impl DevicePtrMut<T>,
        shape: &[i32],
    ) -> Result<LentMut<'a, T>, Error> {
        self.lend_window_mut(slice, Window::dense(shape)?)
    }

    pub(super) fn lend_window<'a, T: DType>(
        &'a self,
        slice: &'a impl DevicePtr<T>,
        window: Window<T>,
    ) -> Result<Lent<'a, T>, Error> {
        window.require_within(slice.len())?;
        let (reader, home) = (self.stream_for(slice.stream())?, slice.stream());
        let is_relayed = reader != home && home.context().is_managing_stream_synchronization();
        let relay =
            is_relayed.then(|| Relay { reader, home, read_at_home: ManuallyDrop::new(slice.device_ptr(home).1) });
        self.lent(slice.device_ptr(reader), relay, window)
    }

    pub(super) fn lend_window_mut<'a, T: DType>(
        &'a self,
        slice: &'a mut impl DevicePtrMut<T>,
        window: Window<T>,
    ) -> Result<LentMut<'a, T>, Error> {
        window.require_within(slice.len())?;
        let stream = self.stream_for(slice.stream())?;
        self.lent(slice.device_ptr_mut(stream), None, window).map(LentMut)
    }

    #[allow(dead_code)]
    pub(crate) fn cudarc_stream(&self) -> Option<&Arc<CudaStream>> {
        match &self.home.holder {
            Holder::Cudarc(own) => Some(own),
            _ => None,
        }
    }

    /// cudarc orders the uses of a slice only among the streams of one `CudaContext`.
    pub(super) fn stream_for(&self, home: &CudaStream) -> Result<&Arc<CudaStream>, Error> {
        match &self.home.holder {
            Holder::Cudarc(own) if **own == *home || Arc::ptr_eq(own.context(), home.context()) => Ok(own),
            _ => Err(refusal("the `Gpu` must be made with `from_cudarc`, from a stream of the slice's `CudaContext`")),
        }
    }

    fn lent<'a, T: DType>(
        &self,
        (start, guard): (u64, SyncOnDrop<'a>),
        relay: Option<Relay<'a>>,
        window: Window<T>,
    ) -> Result<Lent<'a, T>, Error> {
        let loan = Loan { guard: ManuallyDrop::new(guard), relay, is_reported: AtomicBool::new(false) };
        Ok(Lent { stored: self.stored(start, window)?, loan })
    }

    pub(super) fn stored<T: DType>(&self, start: u64, window: Window<T>) -> Result<Stored<T>, Error> {
        let size = size_of::<T>() as u64;
        if !start.is_multiple_of(size) {
            return Err(refusal("the slice is not aligned to its element type"));
        }
        let address = start.wrapping_add((window.offset as u64).wrapping_mul(size));
        let layout = Described::strided(window.layout.shape(), window.layout.strides(), address / size);
        Ok(Stored { address, layout, owner: Owner::Lender(self.home.stream()) })
    }
}

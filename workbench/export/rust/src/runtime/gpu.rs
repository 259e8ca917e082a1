//! A stream of a GPU, and the memory that belongs to it.
//!
//! Safe code cannot race because each array belongs to one stream. All its uses, and its release, are enqueued
//! there, in the order that Rust's borrows allow. So a launch needs no event, lock or count of references.

#[cfg(feature = "candle")]
pub(crate) mod candle;
pub(crate) mod context;
pub(crate) mod error;
pub(crate) mod graph;
pub(crate) mod memory;
pub(crate) mod queue;
#[cfg(feature = "cudarc")]
pub(crate) mod slices;
pub(crate) mod tensor;
pub(crate) mod view;

use std::ffi::c_void;
use std::sync::{Arc, OnceLock};
use std::thread::{self, ThreadId};

use cudarc::driver::{result, sys, CudaStream};

use crate::launcher::array::Memory;
use crate::launcher::launch::Source;
use crate::launcher::Launch;
use context::Context;
use error::{refusal, Error};
use graph::Capture;
use memory::{Allocation, Stock};
use queue::Queue;

/// `CU_STREAM_PER_THREAD`
const PER_THREAD: usize = 2;

thread_local! {
    static THREAD: ThreadId = thread::current().id();
}

/// A stream of one GPU, on which launches run in order. Threads may share one, or have one each.
///
/// No method changes the thread's current CUDA context.
pub struct Gpu {
    pub(crate) home: Arc<Home>,
    pub(crate) capture: Option<Capture>,
}

/// A stream that lasts as long as any array of it.
pub(crate) struct Home {
    queue: Queue,
    /// The handle of a per-thread stream means this stream on one thread only.
    thread: Option<ThreadId>,
    holder: Holder,
    /// Made when it first keeps a block.
    stock: OnceLock<Arc<Stock>>,
}

/// Equal only for one and the same stream.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Stream(Queue, Option<ThreadId>);

#[cfg_attr(not(feature = "cudarc"), allow(dead_code))]
enum Holder {
    Own,
    Caller,
    Cudarc(Arc<CudaStream>),
}

/// Who keeps an array's memory and orders its uses.
pub(crate) enum Owner {
    Allocation(Arc<Allocation>),
    /// Another library has ordered it for use on this stream.
    #[cfg(feature = "cudarc")]
    Lender(Stream),
}

impl Gpu {
    /// A new stream in the primary context of GPU `ordinal`, which the CUDA runtime uses too.
    pub fn new(ordinal: usize) -> Result<Self, Error> {
        Ok(Self::on(Queue::create(Context::primary(ordinal)?)?, Holder::Own))
    }

    /// A stream of the caller's: a `CUstream` or a `cudaStream_t`, with its `CUcontext`.
    ///
    /// # Safety
    /// The stream must be of that context, and both must outlive this and every array and graph made from it.
    /// If the caller captures the stream in a graph, the earlier arrays that are used must outlive that graph.
    /// Arrays that are made during the capture are the graph's own.
    pub unsafe fn from_raw(context: *mut c_void, stream: *mut c_void) -> Result<Self, Error> {
        Ok(Self::on(Queue { context: Context::of(context.cast())?, stream: stream.cast() }, Holder::Caller))
    }

    fn on(queue: Queue, holder: Holder) -> Self {
        let thread = (queue.stream as usize == PER_THREAD).then(|| thread::current().id());
        Self { home: Arc::new(Home { queue, thread, holder, stock: OnceLock::new() }), capture: None }
    }

    /// Such as `"sm_90"`.
    pub fn arch(&self) -> &'static str {
        &self.home.queue.context.arch
    }

    /// Its multiprocessors, which some `launch_auto` functions take.
    pub fn sm_count(&self) -> i32 {
        self.home.queue.context.sm_count
    }

    /// The `CUcontext`.
    pub fn raw_context(&self) -> *mut c_void {
        self.home.queue.context.handle.cast()
    }

    /// The `CUstream`, for other libraries' work. Inside [`capture`](Self::capture) it is the one that records.
    pub fn raw_stream(&self) -> *mut c_void {
        self.capture.as_ref().map_or(self.home.queue, |capture| capture.queue).stream.cast()
    }

    /// Enqueues the launch and returns. The first launch of each kind loads its cubin.
    pub fn launch(&self, launch: Launch<'_>) -> Result<(), Error> {
        let function = self.queue()?.enqueue(&launch, &|array: &dyn Memory| self.address_of(array))?;
        // Only such a stream is lent other libraries' arrays.
        if function.is_some() && matches!(self.home.holder, Holder::Cudarc(_)) {
            for source in &launch.parts.sources {
                match source {
                    Source::Array(array) => array.was_used(),
                    Source::Output(array) => array.was_used(),
                    Source::List(items) => items.iter().for_each(|item| item.was_used()),
                    Source::Scalar(_) => {}
                }
            }
        }
        Ok(())
    }

    /// Waits for all that was enqueued. A kernel's fault comes out here at the latest.
    pub fn synchronize(&self) -> Result<(), Error> {
        self.at_once("waiting")?.synchronize()
    }

    /// Where work goes.
    pub(crate) fn queue(&self) -> Result<Queue, Error> {
        let own = self.home.queue()?;
        Ok(self.capture.as_ref().map_or(own, |capture| capture.queue))
    }

    /// For work that a graph cannot hold.
    pub(crate) fn at_once(&self, what: &str) -> Result<Queue, Error> {
        let queue = self.queue()?;
        queue.require_no_capture(what)?;
        Ok(queue)
    }

    /// The array's address, if work on this stream may use it.
    #[inline]
    pub(crate) fn address_of(&self, array: &dyn Memory) -> Result<u64, Error> {
        let Some(place) = array.place() else {
            return Err(refusal("the array is only described, or is cutile's; `launcher::Borrowed` lends an address"));
        };
        if let Some(owner) = place.owner {
            self.admit(owner.downcast_ref().expect("owners are of one type"))?;
        }
        Ok(place.address)
    }

    fn admit(&self, owner: &Owner) -> Result<(), Error> {
        match owner {
            Owner::Allocation(allocation) => {
                allocation.require_use_on(&self.home)?;
                if let Some(capture) = &self.capture {
                    capture.keep(allocation);
                }
            }
            #[cfg(feature = "cudarc")]
            Owner::Lender(_) if self.capture.is_some() => {
                return Err(refusal("a graph cannot keep another library's array alive; use `launcher::Borrowed`"));
            }
            #[cfg(feature = "cudarc")]
            Owner::Lender(stream) if *stream != self.home.stream() => {
                return Err(refusal("the array was lent to another `Gpu`"));
            }
            #[cfg(feature = "cudarc")]
            Owner::Lender(_) => {}
        }
        Ok(())
    }
}

impl Stream {
    /// If this thread may use it.
    fn queue(self) -> Result<Queue, Error> {
        if self.1.is_some_and(|thread| THREAD.try_with(|this| *this) != Ok(thread)) {
            return Err(refusal("this `Gpu` is the per-thread stream of another thread; make one on each thread"));
        }
        Ok(self.0)
    }
}

impl Home {
    fn stream(&self) -> Stream {
        Stream(self.queue, self.thread)
    }

    fn queue(&self) -> Result<Queue, Error> {
        self.stream().queue()
    }
}

impl Drop for Home {
    fn drop(&mut self) {
        if let Some(stock) = self.stock.get() {
            // If that fails, the memory stays allocated.
            let _ = stock.close();
        }
        if let (Holder::Own, Ok(_entered)) = (&self.holder, self.queue.context.enter()) {
            // SAFETY: nothing else has the stream. The driver lets its work end first.
            let _ = unsafe { result::stream::destroy(self.queue.stream) };
        }
    }
}

impl std::fmt::Debug for Gpu {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let stream: sys::CUstream = self.home.queue.stream;
        f.debug_struct("Gpu").field("arch", &self.arch()).field("stream", &stream).finish()
    }
}

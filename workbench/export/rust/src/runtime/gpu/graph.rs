//! CUDA graphs that keep their arrays.

use std::collections::HashMap;
use std::ptr;
use std::sync::{Arc, Mutex};

use cudarc::driver::{result, sys};

use super::error::Error;
use super::memory::{locked, Allocation};
use super::queue::Queue;
use super::{Gpu, Home};

/// Recorded work, which is replayed on the stream of the [`Gpu`] that captured it.
///
/// It keeps the memory of every array that it uses, also after the array is dropped.
pub struct Graph {
    executable: sys::CUgraphExec,
    home: Arc<Home>,
    _kept: Kept,
}

// SAFETY: any thread may use the handle, and `&mut` keeps it to one at a time.
unsafe impl Send for Graph {}

type Kept = HashMap<usize, Arc<Allocation>>;

/// It records on a stream of its own, so arrays can be made and dropped on the real one meanwhile.
pub(crate) struct Capture {
    pub queue: Queue,
    kept: Mutex<Kept>,
}

impl Gpu {
    /// Records what `work` enqueues on the `Gpu` that it is given, and runs none of it.
    ///
    /// `work` may make arrays and return them. Each replay then writes those same arrays.
    pub fn capture<R>(&self, work: impl FnOnce(&Gpu) -> Result<R, Error>) -> Result<(Graph, R), Error> {
        let context = self.at_once("a capture")?.context;
        let queue = Queue::create(context)?;
        let recorder = Gpu { home: self.home.clone(), capture: Some(Capture { queue, kept: Mutex::default() }) };
        let relaxed = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: the stream is new, and `recorder` keeps it.
        context.enter().and_then(|_entered| Ok(unsafe { result::stream::begin_capture(queue.stream, relaxed) }?))?;
        let made = work(&recorder)?;

        let (_entered, mut executable) = (context.enter()?, ptr::null_mut());
        // SAFETY: the executable does not need the graph that it is made from.
        unsafe {
            let graph = result::stream::end_capture(queue.stream)?;
            let instantiated = sys::cuGraphInstantiateWithFlags(&mut executable, graph, 0).result();
            sys::cuGraphDestroy(graph);
            instantiated?;
        }
        let kept = recorder.capture.as_ref().map(|capture| std::mem::take(&mut *locked(&capture.kept)));
        Ok((Graph { executable, home: self.home.clone(), _kept: kept.unwrap_or_default() }, made))
    }
}

impl Capture {
    pub fn keep(&self, allocation: &Arc<Allocation>) {
        locked(&self.kept).insert(Arc::as_ptr(allocation) as usize, allocation.clone());
    }
}

impl Drop for Capture {
    fn drop(&mut self) {
        let Ok(_entered) = self.queue.context.enter() else { return };
        // SAFETY: nothing else has the stream. It is still capturing if `work` failed or panicked.
        unsafe {
            if self.queue.is_capturing() == Ok(true) {
                let _ = result::stream::end_capture(self.queue.stream).map(|graph| sys::cuGraphDestroy(graph));
            }
            let _ = result::stream::destroy(self.queue.stream);
        }
    }
}

impl Graph {
    /// Enqueues the recorded work and returns.
    pub fn launch(&mut self) -> Result<(), Error> {
        let queue = self.home.queue()?;
        let _entered = queue.context.enter()?;
        // SAFETY: the graph keeps its arrays, and those that it writes belong to this stream.
        Ok(unsafe { sys::cuGraphLaunch(self.executable, queue.stream) }.result()?)
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        if let Ok(_entered) = self.home.queue.context.enter() {
            // SAFETY: the driver lets a replay that is under way end first.
            unsafe { sys::cuGraphExecDestroy(self.executable) };
        }
    }
}

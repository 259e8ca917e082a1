//! Device memory, and the freed blocks that each stream keeps for its next arrays.
//!
//! A kept block needs no event: all its earlier uses are on the stream that gets it next.

use std::mem::{self, ManuallyDrop};
use std::ptr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use cudarc::driver::result;

use super::error::{refusal, Error};
use super::{Gpu, Home, Stream};

const SMALLEST_BLOCK: usize = 512;
const LARGEST_BLOCK: usize = 64 << 20;
/// For each stream.
const MOST_SPARE_BYTES: usize = 256 << 20;
/// So a block is at most an eighth larger than its array.
const SIZES_PER_DOUBLING: usize = 8;

/// So that a stream that finds the GPU full can have the others' blocks.
static STOCKS: Mutex<Vec<Weak<Stock>>> = Mutex::new(Vec::new());

pub(crate) struct Allocation {
    pub(crate) address: u64,
    pub(super) home: Arc<Home>,
    pub(crate) is_shared: bool,
    /// `None` for memory that goes straight back to the driver.
    size: Option<Size>,
}

/// One of the sizes that blocks come in. They are numbered from the smallest.
#[derive(Clone, Copy)]
struct Size {
    number: usize,
    bytes: usize,
}

/// A stream's kept blocks. Other threads reach this, and never its [`Home`], which they would keep past the point
/// where a caller may destroy the stream.
pub(super) struct Stock {
    stream: Stream,
    spare: Mutex<Spare>,
    /// Held while a thread without the `Home` uses the stream.
    visit: Mutex<()>,
}

#[derive(Default)]
struct Spare {
    /// Addresses, by the number of their size.
    blocks: Vec<Vec<u64>>,
    bytes: usize,
}

pub(super) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Size {
    fn holding(bytes: usize) -> Option<Self> {
        let bytes = (bytes <= LARGEST_BLOCK).then_some(bytes.max(SMALLEST_BLOCK))?;
        let doublings = (bytes / SMALLEST_BLOCK).ilog2() as usize;
        let step = (SMALLEST_BLOCK / SIZES_PER_DOUBLING) << doublings;
        let steps = bytes.div_ceil(step);
        Some(Self { number: doublings * SIZES_PER_DOUBLING + steps - SIZES_PER_DOUBLING, bytes: steps * step })
    }
}

impl Spare {
    fn take(&mut self, size: Size) -> Option<u64> {
        let address = self.blocks.get_mut(size.number)?.pop()?;
        self.bytes -= size.bytes;
        Some(address)
    }

    fn keep(&mut self, address: u64, size: Size) {
        self.blocks.resize_with(self.blocks.len().max(size.number + 1), Vec::new);
        self.blocks[size.number].push(address);
        self.bytes += size.bytes;
    }
}

impl Gpu {
    /// Gives the driver the memory that this context's streams keep from dropped arrays, at most 256 MB each.
    ///
    /// That happens by itself when an array does not fit. It waits for each stream that had any.
    pub fn trim(&self) {
        self.home.trim_all();
    }
}

impl Home {
    fn stock(&self) -> &Stock {
        self.stock.get_or_init(|| {
            let stock = Arc::new(Stock { stream: self.stream(), spare: Mutex::default(), visit: Mutex::default() });
            let mut stocks = locked(&STOCKS);
            stocks.retain(|other| other.strong_count() > 0);
            stocks.push(Arc::downgrade(&stock));
            stock
        })
    }

    fn trim_all(&self) {
        let stocks: Vec<_> = locked(&STOCKS).iter().filter_map(Weak::upgrade).collect();
        for stock in stocks.iter().filter(|stock| ptr::eq(stock.stream.0.context, self.queue.context)) {
            let _visit = locked(&stock.visit);
            let has_any = locked(&stock.spare).bytes > 0;
            if has_any && stock.trim().is_ok() {
                let _ = stock.stream.0.synchronize();
            }
        }
    }
}

impl Stock {
    /// The blocks stay while the caller captures the stream, since a graph cannot free them.
    fn trim(&self) -> Result<(), Error> {
        self.stream.queue()?.require_no_capture("")?;
        let spare = mem::take(&mut *locked(&self.spare));
        self.free(spare)
    }

    /// As the stream is let go, on any thread. It leaves no block, so no later visit uses the stream.
    pub(super) fn close(&self) -> Result<(), Error> {
        let _visit = locked(&self.visit);
        let spare = mem::take(&mut *locked(&self.spare));
        if spare.bytes == 0 || self.stream.0.is_capturing()? {
            return Ok(());
        }
        self.free(spare)
    }

    fn free(&self, spare: Spare) -> Result<(), Error> {
        spare.blocks.iter().flatten().try_for_each(|&address| self.stream.free(address, false))
    }
}

impl Stream {
    fn free(self, address: u64, is_shared: bool) -> Result<(), Error> {
        let _entered = self.0.context.enter()?;
        // SAFETY: all work on the memory is ahead of this on its stream, or has ended.
        unsafe {
            match self.queue() {
                Ok(queue) if !is_shared => Ok(result::free_async(address, queue.stream)?),
                _ => Ok(result::ctx::synchronize().and_then(|()| result::free_sync(address))?),
            }
        }
    }
}

impl Allocation {
    pub(crate) fn new(home: &Arc<Home>, bytes: usize) -> Result<Self, Error> {
        let queue = home.queue()?;
        // A graph that the caller captures would use a kept block in every replay, so it gets memory of its own.
        let size = if queue.is_capturing()? { None } else { Size::holding(bytes) };
        let from_driver = || {
            let _entered = queue.context.enter()?;
            // SAFETY: `home` keeps the stream.
            Ok(unsafe { result::malloc_async(queue.stream, size.map_or(bytes.max(1), |size| size.bytes)) }?)
        };
        let kept = size.zip(home.stock.get()).and_then(|(size, stock)| locked(&stock.spare).take(size));
        let address = match kept.map_or_else(from_driver, Ok) {
            Err(Error::OutOfMemory) => {
                home.trim_all();
                from_driver()
            }
            outcome => outcome,
        }?;
        Ok(Self { address, home: home.clone(), is_shared: false, size })
    }

    /// Whoever gets the address frees it.
    #[allow(dead_code)]
    pub(crate) fn give_up(self) -> u64 {
        let this = ManuallyDrop::new(self);
        // SAFETY: the field is not used again.
        drop(unsafe { ptr::read(&this.home) });
        this.address
    }

    #[inline]
    pub(crate) fn is_of(&self, home: &Home) -> bool {
        ptr::eq(&*self.home, home)
    }

    #[inline]
    pub(crate) fn require_use_on(&self, home: &Home) -> Result<(), Error> {
        if self.is_of(home) {
            return Ok(());
        }
        let own = &*self.home;
        if !ptr::eq(own.queue.context, home.queue.context) {
            return Err(refusal("an array is on another GPU, or in another context"));
        }
        if !self.is_shared && own.stream() != home.stream() {
            return Err(refusal("an array belongs to another stream; `move_to` hands it over, and `share` to all"));
        }
        Ok(())
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let Some(size) = self.size.filter(|_| !self.is_shared) else {
            // If that fails, the memory stays allocated.
            let _ = self.home.stream().free(self.address, self.is_shared);
            return;
        };
        let stock = self.home.stock();
        let mut spare = locked(&stock.spare);
        spare.keep(self.address, size);
        // All go, so that sizes which are no longer asked for do not stay.
        if spare.bytes > MOST_SPARE_BYTES {
            drop(spare);
            let _ = stock.trim();
        }
    }
}

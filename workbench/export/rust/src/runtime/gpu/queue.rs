//! The launch path. Once warm it allocates nothing, unless the kernel takes a list, and takes no lock.

use std::cell::RefCell;
use std::ffi::{c_void, CString};
use std::ptr;

use cudarc::driver::{result, sys};

use super::context::Context;
use super::error::{refusal, Error};
use super::PER_THREAD;
use crate::launcher::array::Memory;
use crate::launcher::internals::{Argument, Dims, Entry, Generic, Hints, Layout, Signature};
use crate::launcher::launch::{Parts, Source};
use crate::launcher::memo::Memo;
use crate::launcher::Launch;
use crate::runtime::cubins::{choose, cubins_of};

/// That of cutile's tensors.
const MOST_RANK: usize = 6;
/// For one argument: an output's address, shape and tile, and its strides twice.
const MOST_PARAMETERS: usize = 1 + 4 * MOST_RANK;

/// A stream with its context. It keeps neither alive.
#[derive(Clone, Copy)]
pub(crate) struct Queue {
    pub context: &'static Context,
    pub stream: sys::CUstream,
}

/// A kernel in one context. It is never unloaded.
struct Loaded {
    function: sys::CUfunction,
    signature: Signature,
}

// SAFETY: the driver lets any thread use these handles.
unsafe impl Send for Queue {}
unsafe impl Sync for Queue {}
unsafe impl Send for Loaded {}
unsafe impl Sync for Loaded {}

/// Gives an array's address, or the reason why the launch may not use it.
pub(crate) type AddressOf<'a> = &'a dyn Fn(&dyn Memory) -> Result<u64, Error>;

#[derive(Default)]
struct Scratch {
    /// First the key of the kernel, then the arrays' addresses.
    words: Vec<u64>,
    parameters: Vec<*mut c_void>,
}

thread_local! {
    static SCRATCH: RefCell<Scratch> = const { RefCell::new(Scratch { words: Vec::new(), parameters: Vec::new() }) };
}

/// For an array whose memory the caller has looked into.
#[allow(dead_code)]
pub(crate) fn vouched_address(array: &dyn Memory) -> u64 {
    array.place().map_or(0, |place| place.address)
}

/// The parameters that follow an argument's address.
#[inline]
pub(crate) fn numbers_behind(argument: &Argument, mut each: impl FnMut(&Dims)) {
    if let Some(layout) = argument.layout() {
        each(&layout.shape);
        each(&layout.strides);
    }
    if let Argument::Output(layout, partition) = argument {
        each(&partition.tile);
        each(&layout.strides);
    }
}

impl PartialEq for Queue {
    fn eq(&self, other: &Self) -> bool {
        ptr::eq(self.context, other.context) && self.stream == other.stream
    }
}

impl Queue {
    pub fn create(context: &'static Context) -> Result<Self, Error> {
        let _entered = context.enter()?;
        Ok(Self { context, stream: result::stream::create(result::stream::StreamKind::NonBlocking)? })
    }

    pub fn synchronize(self) -> Result<(), Error> {
        let _entered = self.context.enter()?;
        // SAFETY: whoever made `self` keeps the stream.
        Ok(unsafe { result::stream::synchronize(self.stream) }?)
    }

    /// The driver is asked, since the capture may be the caller's own.
    pub fn is_capturing(self) -> Result<bool, Error> {
        // SAFETY: whoever made `self` keeps the stream.
        let ask = || unsafe { result::stream::is_capturing(self.stream) };
        // Each new array asks, so the context is entered only if need be. A default stream is the current context's.
        let status = match (self.stream as usize > PER_THREAD).then(ask) {
            Some(Ok(status)) => status,
            _ => self.context.enter().and_then(|_entered| Ok(ask()?))?,
        };
        Ok(status != sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE)
    }

    pub fn require_no_capture(self, what: &str) -> Result<(), Error> {
        if self.is_capturing()? {
            return Err(refusal(format!("{what} cannot be part of a CUDA graph")));
        }
        Ok(())
    }

    /// Gives the function that was launched, if any was.
    pub fn enqueue(self, launch: &Launch, address_of: AddressOf) -> Result<Option<sys::CUfunction>, Error> {
        // A launch from a thread's last destructors finds it gone.
        SCRATCH
            .try_with(|scratch| self.enqueue_with(launch, address_of, &mut scratch.borrow_mut()))
            .unwrap_or_else(|_| self.enqueue_with(launch, address_of, &mut Scratch::default()))
    }

    fn enqueue_with(
        self,
        launch: &Launch,
        address_of: AddressOf,
        scratch: &mut Scratch,
    ) -> Result<Option<sys::CUfunction>, Error> {
        static LOADED: Memo<Loaded> = Memo::new();

        let (entry, parts @ Parts { plan, sources, .. }) = (launch.checked_entry()?, &*launch.parts);
        let Scratch { words, parameters } = scratch;
        let _entered = self.context.enter()?;
        self.write_key(entry, parts, words);
        let loaded = LOADED.get_or_make(words, || self.load(entry, parts))?;
        loaded.signature.validate(entry, plan)?;
        let (x, y, z) = plan.grid;
        if parts.compile_only || x == 0 || y == 0 || z == 0 {
            return Ok(None);
        }

        words.clear();
        let mut tables = Vec::new();
        for (argument, source) in plan.arguments.iter().zip(sources) {
            words.push(match (argument, source) {
                (_, Source::Array(array)) => address_of(*array)?,
                (_, Source::Output(array)) => address_of(&**array)?,
                (Argument::List(_, layouts), Source::List(items)) => {
                    tables.push(Table::upload(self, layouts, items, address_of)?);
                    tables[tables.len() - 1].address
                }
                (&Argument::Scalar(_, bits), _) => bits,
                _ => unreachable!("the builder adds each argument together with its source"),
            });
        }
        // The driver reads as many bytes as each parameter has, and the low ones come first.
        let mut count = 0;
        parameters.resize(parameters.len().max(MOST_PARAMETERS * words.len()), ptr::null_mut());
        for (argument, word) in plan.arguments.iter().zip(&*words) {
            let slots: &mut [_; MOST_PARAMETERS] = parameters[count..].first_chunk_mut().expect("there is room");
            slots[0] = ptr::from_ref(word).cast_mut().cast();
            let mut used = 1;
            numbers_behind(argument, |numbers| {
                // A loop of fixed length is quicker. The next numbers take the slots that were not needed.
                for axis in 0..MOST_RANK {
                    slots[used + axis] = numbers.as_ptr().wrapping_add(axis).cast_mut().cast();
                }
                used += numbers.len().min(MOST_RANK);
            });
            count += used;
        }
        // SAFETY: the arguments fit the compiled entry and keep its promises, and `address_of` has vouched for their
        // memory. The entry is a safe one with checked partitions, or its launcher has called `assume_safe`.
        unsafe { result::launch_kernel(loaded.function, plan.grid, (1, 1, 1), 0, self.stream, parameters) }?;
        Ok(Some(loaded.function))
    }

    /// Equal for launches that the same cubin serves.
    fn write_key(self, entry: &Entry, Parts { plan, .. }: &Parts, key: &mut Vec<u64>) {
        let hint = |value: Option<i32>| value.map_or(0, |value| 1 << 32 | u64::from(value as u32));
        let hints = plan.hints;
        key.clear();
        key.extend([ptr::from_ref(entry) as u64, ptr::from_ref(self.context) as u64]);
        key.extend(plan.generics.iter().map(|generic| match generic {
            // A name is a `&'static str`, so its address stands for it. That leaves the top byte free.
            Generic::Type(name) => name.as_ptr() as u64 ^ (name.len() as u64) << 56,
            &Generic::Integer(value) => 0xfe << 56 | u64::from(value as u32),
            &Generic::Flag(value) => 0xff << 56 | u64::from(value),
        }));
        key.extend(plan.arguments.iter().map(|argument| {
            // Four bits for each of at most 13. An array of a higher rank fits no entry, whichever cubin it meets.
            let mut word = 1u64;
            argument.promises(|promise| word = word << 4 | u64::from(promise.trailing_zeros()));
            word
        }));
        if hints != Hints::default() {
            let all = [hints.occupancy, hints.num_ctas, hints.num_worker_warps, hints.opt_level.map(i32::from)];
            key.extend(all.map(hint));
        }
    }

    #[cold]
    fn load(self, entry: &Entry, Parts { plan, module, .. }: &Parts) -> Result<Loaded, Error> {
        if plan.arguments.iter().filter_map(Argument::layout).any(|layout| layout.shape.len() > MOST_RANK) {
            return Err(refusal(format!("a kernel's arrays have at most {MOST_RANK} axes")));
        }
        let arch = &self.context.arch;
        let embedded = choose(&cubins_of(&module(), entry.name), arch, plan);
        #[cfg(feature = "jit")]
        if !embedded.as_ref().is_ok_and(|cubin| cubin.instance.is_made_for(plan)) {
            match crate::runtime::jit::compile(*module, entry, plan, Default::default(), arch) {
                Ok((image, signature)) => return Loaded::from(&image, entry, signature),
                // A program that runs without the feature must run with it, assembler or not.
                Err(_) if embedded.is_ok() => {}
                Err(error) => return Err(error),
            }
        }
        let cubin = embedded?;
        Loaded::from(cubin.image, entry, cubin.instance.signature)
    }
}

impl Loaded {
    fn from(image: &[u8], entry: &Entry, signature: Signature) -> Result<Self, Error> {
        let symbol = CString::new(format!("{}_entry", entry.name)).expect("an identifier has no NUL");
        // The driver reads the image's headers in place, and embedded bytes have no alignment.
        let mut aligned = vec![0u128; image.len().div_ceil(size_of::<u128>())];
        // SAFETY: the copy fits, and the assembler made the image. The driver takes its own copy.
        let function = unsafe {
            ptr::copy_nonoverlapping(image.as_ptr(), aligned.as_mut_ptr().cast(), image.len());
            result::module::get_function(result::module::load_data(aligned.as_ptr().cast())?, symbol)?
        };
        Ok(Self { function, signature })
    }
}

/// A row of address, shape and strides for each item of a list. Drop it once the kernel is enqueued.
struct Table {
    address: u64,
    queue: Queue,
}

impl Table {
    fn upload(queue: Queue, layouts: &[Layout], items: &[&dyn Memory], address_of: AddressOf) -> Result<Self, Error> {
        queue.require_no_capture("a launch with a list of arrays allocates, so it")?;
        let mut rows = Vec::new();
        for (layout, &item) in layouts.iter().zip(items) {
            rows.push(address_of(item)? as i64);
            rows.extend(layout.shape.iter().chain(&*layout.strides).map(|&number| i64::from(number)));
        }
        rows.resize(rows.len().max(1), 0);
        // SAFETY: the allocation, the copy, the kernel and the release are on one stream, in that order. The driver
        // has staged pageable memory when the copy returns.
        unsafe {
            let table = Self { address: result::malloc_async(queue.stream, size_of_val(&rows[..]))?, queue };
            result::memcpy_htod_async(table.address, &rows, queue.stream)?;
            Ok(table)
        }
    }
}

impl Drop for Table {
    fn drop(&mut self) {
        // SAFETY: all that uses it is already on the stream. A failure comes out of the stream's next call.
        let _ = unsafe { result::free_async(self.address, self.queue.stream) };
    }
}

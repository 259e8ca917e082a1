//! The launch path. Once warm it allocates nothing, unless the kernel takes a list, and takes no lock.

use std::cell::RefCell;
use std::ffi::{c_void, CString};
use std::ptr;

use cudarc::driver::{result, sys};

use super::context::Context;
use super::error::{refusal, Error};
use super::PER_THREAD;
use crate::launcher::array::Memory;
use crate::launcher::internals::{Argument, Declared, Dims, Entry, Generic, Hints, Layout, Plan, Signature};
use crate::launcher::launch::{Parts, Source};
use crate::launcher::memo::Memo;
use crate::launcher::Launch;
use crate::runtime::cubins::{choose, cubins_of};

/// That of cutile's tensors.
const MOST_RANK: usize = 6;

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
    /// Whether each launch with its key has the types that the signature declares.
    has_fitting_types: bool,
    /// For each of the driver's parameters, how many bytes into the plan's arguments it lies. The key fixes that.
    offsets: Box<[usize]>,
    /// For each argument, its first parameter. That is an address or a scalar, and lies elsewhere.
    firsts: Box<[usize]>,
}

// SAFETY: the driver lets any thread use these handles.
unsafe impl Send for Queue {}
unsafe impl Sync for Queue {}
unsafe impl Send for Loaded {}
unsafe impl Sync for Loaded {}

/// Gives an array's address, or the reason why the launch may not use it.
pub(crate) trait AddressOf: Fn(&dyn Memory) -> Result<u64, Error> {}

impl<F: Fn(&dyn Memory) -> Result<u64, Error>> AddressOf for F {}

#[derive(Default)]
struct Scratch {
    /// First the key of the kernel, then a word for each argument. Neither list ever shrinks.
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

/// [`vouched_address`] as an [`AddressOf`].
#[allow(dead_code)]
pub(crate) fn vouched(array: &dyn Memory) -> Result<u64, Error> {
    Ok(vouched_address(array))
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

/// The first `count` items, whatever they hold.
#[inline]
fn room<T: Clone>(items: &mut Vec<T>, count: usize, blank: T) -> &mut [T] {
    if items.len() < count {
        items.resize(count, blank);
    }
    &mut items[..count]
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
    pub fn enqueue(self, launch: &Launch, address_of: &impl AddressOf) -> Result<Option<sys::CUfunction>, Error> {
        // A launch from a thread's last destructors finds it gone.
        SCRATCH
            .try_with(|scratch| self.enqueue_with(launch, address_of, &mut scratch.borrow_mut()))
            .unwrap_or_else(|_| self.enqueue_with(launch, address_of, &mut Scratch::default()))
    }

    fn enqueue_with(
        self,
        launch: &Launch,
        address_of: &impl AddressOf,
        Scratch { words, parameters }: &mut Scratch,
    ) -> Result<Option<sys::CUfunction>, Error> {
        let (entry, parts @ Parts { plan, sources, .. }) = (launch.checked_entry()?, &*launch.parts);
        let _entered = self.context.enter()?;
        let Loaded { function, offsets, firsts, .. } = self.loaded(entry, parts, words)?;
        let (x, y, z) = plan.grid;
        if parts.compile_only || x == 0 || y == 0 || z == 0 {
            return Ok(None);
        }

        let (parameters, start) = (room(parameters, offsets.len(), ptr::null_mut()), plan.arguments.as_ptr());
        for (parameter, &offset) in parameters.iter_mut().zip(offsets) {
            *parameter = start.wrapping_byte_add(offset).cast_mut().cast();
        }
        let (mut tables, words) = (Vec::new(), room(words, firsts.len(), 0));
        for (((argument, source), word), &first) in plan.arguments.iter().zip(sources).zip(words).zip(firsts) {
            *word = match (argument, source) {
                (_, Source::Array(array)) => address_of(*array)?,
                (_, Source::Output(array)) => address_of(&**array)?,
                (&Argument::Scalar(_, bits), _) => bits,
                (Argument::List(_, layouts), Source::List(items)) => {
                    tables.push(Table::upload(self, layouts, items, address_of)?);
                    tables[tables.len() - 1].address
                }
                _ => unreachable!("the builder adds each argument together with its source"),
            };
            // The driver reads as many bytes as each parameter has, and the low ones come first.
            parameters[first] = ptr::from_mut(word).cast();
        }
        // SAFETY: the arguments fit the compiled entry and keep its promises, and `address_of` has vouched for their
        // memory. The entry is a safe one with checked partitions, or its launcher has called `assume_safe`.
        unsafe { result::launch_kernel(*function, plan.grid, (1, 1, 1), 0, self.stream, parameters) }?;
        Ok(Some(*function))
    }

    /// The kernel that serves a checked launch, if the arguments fit its signature.
    fn loaded(self, entry: &Entry, parts: &Parts, words: &mut Vec<u64>) -> Result<&'static Loaded, Error> {
        static LOADED: Memo<Loaded> = Memo::new();

        let plan = &parts.plan;
        let loaded = LOADED.get_or_make(self.key(entry, plan, words), || self.load(entry, parts))?;
        if !loaded.has_fitting_types {
            loaded.signature.validate_types(entry, plan)?;
        }
        loaded.signature.validate_numbers(plan)?;
        Ok(loaded)
    }

    /// Equal for launches that the same cubin serves, and that agree in element types, ranks and tiles.
    #[inline]
    fn key<'w>(self, entry: &Entry, plan: &Plan, words: &'w mut Vec<u64>) -> &'w [u64] {
        // A name is a `&'static str`, so its address stands for it. That leaves the top byte free.
        let named = |name: &str| name.as_ptr() as u64 ^ (name.len() as u64) << 56;
        let pair = |low: i32, high: i32| u64::from(low as u32) | u64::from(high as u32) << 32;
        let mut count = 3 + plan.generics.len();
        let key = room(words, count + 4 * plan.arguments.len() + 4, 0);
        key[..3].copy_from_slice(&[ptr::from_ref(entry) as u64, ptr::from_ref(self.context) as u64, count as u64]);
        for (word, generic) in key[3..].iter_mut().zip(&plan.generics) {
            *word = match generic {
                Generic::Type(name) => named(name),
                &Generic::Integer(value) => 0xfe << 56 | u64::from(value as u32),
                &Generic::Flag(value) => 0xff << 56 | u64::from(value),
            };
        }
        for argument in &plan.arguments {
            let own: &mut [u64; 4] = key[count..].first_chunk_mut().expect("there is room");
            let dtype = match argument {
                Argument::Scalar(dtype, _) => dtype,
                Argument::Array(layout) | Argument::Output(layout, _) | Argument::List(layout, _) => &layout.dtype,
            };
            (own[0], own[1]) = (named(dtype), argument.packed_promises());
            count += 2;
            // The entry fixes which arguments are outputs, and their tiles have the output's rank of at most 3.
            if let Argument::Output(_, partition) = argument {
                let [first, second, third, ..] = *partition.tile.padded();
                (own[2], own[3]) = (pair(first, second), pair(third, 0));
                count += 2;
            }
        }
        let Hints { occupancy, num_ctas, num_worker_warps, opt_level } = plan.hints;
        if plan.hints != Hints::default() {
            let all = [occupancy, num_ctas, num_worker_warps, opt_level.map(i32::from)];
            key[count..count + 4].copy_from_slice(&all.map(|hint| hint.map_or(0, |value| pair(value, 1))));
            count += 4;
        }
        &key[..count]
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
                Ok((image, signature)) => return Loaded::from(&image, entry, plan, signature),
                // A program that runs without the feature must run with it, assembler or not.
                Err(_) if embedded.is_ok() => {}
                Err(error) => return Err(error),
            }
        }
        let cubin = embedded?;
        Loaded::from(cubin.image, entry, plan, cubin.instance.signature)
    }
}

impl Loaded {
    fn from(image: &[u8], entry: &Entry, plan: &Plan, signature: Signature) -> Result<Self, Error> {
        let symbol = CString::new(format!("{}_entry", entry.name)).expect("an identifier has no NUL");
        // The driver reads the image's headers in place, and embedded bytes have no alignment.
        let mut aligned = vec![0u128; image.len().div_ceil(size_of::<u128>())];
        // SAFETY: the copy fits, and the assembler made the image. The driver takes its own copy.
        let function = unsafe {
            ptr::copy_nonoverlapping(image.as_ptr(), aligned.as_mut_ptr().cast(), image.len());
            result::module::get_function(result::module::load_data(aligned.as_ptr().cast())?, symbol)?
        };
        // The key has no extents, so an input that declares one is looked at each time.
        let declares_an_extent = plan.arguments.iter().zip(signature.parameters).any(|pair| match pair {
            (Argument::Output(..), _) => false,
            (_, Declared::Tensor(_, shape)) => shape.iter().any(|&extent| extent != -1),
            _ => false,
        });
        let has_fitting_types = !declares_an_extent && signature.validate_types(entry, plan).is_ok();
        let (mut offsets, mut firsts, start) = (Vec::new(), Vec::new(), plan.arguments.as_ptr() as usize);
        for argument in &plan.arguments {
            firsts.push(offsets.len());
            offsets.push(0);
            numbers_behind(argument, |numbers| {
                offsets.extend(numbers.iter().map(|number| ptr::from_ref(number) as usize - start));
            });
        }
        Ok(Self { function, signature, has_fitting_types, offsets: offsets.into(), firsts: firsts.into() })
    }
}

/// A row of address, shape and strides for each item of a list. Drop it once the kernel is enqueued.
struct Table {
    address: u64,
    queue: Queue,
}

impl Table {
    #[cold]
    fn upload(
        queue: Queue,
        layouts: &[Layout],
        items: &[&dyn Memory],
        address_of: &dyn AddressOf,
    ) -> Result<Self, Error> {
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

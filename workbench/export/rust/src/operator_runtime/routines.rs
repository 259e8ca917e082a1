//! Launches that were planned once, and are repeated with other addresses.
//!
//! Launchers and the glue are pure. They see types, layouts, alignments and numbers, and how arrays overlap. A call
//! that equals an earlier one in all of these passes the same checks, and ends in the same launches.

mod key;
mod recording;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::ffi::c_void;
use std::hash::{BuildHasherDefault, Hasher};
use std::ops::Range;

use cudarc::driver::sys;

use super::memory::admit_storage;
use super::ops::{Device, Result};
use crate::launcher::Grid;
use crate::runtime::gpu::error::Error;
use crate::runtime::gpu::queue::Queue;
use crate::Gpu;
use key::Key;
use recording::Recorder;

/// For each thread. Then all go, so that calls which never come again do not stay.
const MOST_ROUTINES: usize = 2048;

/// What one call does. Its arrays are numbered: those of its key, and then its temporaries.
#[derive(Default)]
struct Routine {
    /// The bytes of each.
    temporaries: Vec<usize>,
    launches: Vec<Prepared>,
}

/// A launch as the driver takes it.
struct Prepared {
    function: sys::CUfunction,
    grid: Grid,
    /// The driver reads as many bytes as each parameter has, and the low ones come first.
    values: Vec<Cell<u64>>,
    /// To each of the values.
    pointers: Vec<*mut c_void>,
    addresses: Vec<Address>,
}

/// A parameter that points so many bytes behind an array's first element.
struct Address {
    parameter: usize,
    array: usize,
    offset: u64,
}

#[derive(Default)]
struct Known {
    routines: HashMap<Box<[u64]>, Routine, BuildHasherDefault<WordHasher>>,
    /// Room for the current call's [`Key`].
    words: Vec<u64>,
    spans: Vec<Range<u64>>,
}

thread_local! {
    static KNOWN: RefCell<Known> = RefCell::default();
}

/// Does what `plan` would, with temporaries from `device`. Only the first such call runs `plan`.
///
/// # Safety
/// `describe` adds all that `plan` depends on, with every array that it uses, or else gives `None`.
#[inline]
pub(super) unsafe fn enqueue<'a>(
    gpu: &'a Gpu,
    device: &dyn Device,
    describe: &dyn Fn(&mut Key<'a, '_>) -> Option<()>,
    plan: &dyn Fn(&dyn Device) -> Result<()>,
) -> Result<()> {
    // A thread's last destructors find it gone, and a call from within a caller's allocator finds it in use.
    let outcome = KNOWN.try_with(|known| {
        let Known { routines, words, spans } = &mut *known.try_borrow_mut().ok()?;
        let queue = gpu.queue().ok()?;
        let mut key = Key::new(gpu, queue, words, spans);
        describe(&mut key)?;
        if let Some(routine) = routines.get(&key.words[..]) {
            // SAFETY: it was recorded under this key, which has admitted the arrays.
            return Some(unsafe { routine.repeat(gpu, queue, device, key.spans) });
        }
        let recorder = Recorder::new(gpu, device, key.spans);
        Some(plan(&recorder).map(|()| {
            if routines.len() == MOST_ROUTINES {
                routines.clear();
            }
            routines.extend(recorder.finish().map(|routine| (key.words[..].into(), routine)));
        }))
    });
    // What has no key is planned each time, which also words the reason for a refusal.
    outcome.ok().flatten().unwrap_or_else(|| plan(&Recorder::new(gpu, device, &[])))
}

impl Routine {
    /// # Safety
    /// `spans` are those of a key that equals the routine's own.
    unsafe fn repeat(&self, gpu: &Gpu, queue: Queue, device: &dyn Device, spans: &mut Vec<Range<u64>>) -> Result<()> {
        let mut temporaries = Vec::new();
        for &bytes in &self.temporaries {
            let storage = device.allocate(bytes)?;
            let (start, _) = admit_storage(gpu, &storage, &mut Vec::new())?;
            spans.push(start..start + bytes as u64);
            temporaries.push(storage);
        }
        let _entered = queue.context.enter()?;
        for Prepared { function, grid: (x, y, z), values, pointers, addresses } in &self.launches {
            for address in addresses {
                values[address.parameter].set(spans[address.array].start + address.offset);
            }
            let (parameters, extra) = (pointers.as_ptr().cast_mut(), std::ptr::null_mut());
            // SAFETY: it passed its checks with arrays just like these. The driver copies the values.
            let status =
                unsafe { sys::cuLaunchKernel(*function, *x, *y, *z, 1, 1, 1, 0, queue.stream, parameters, extra) };
            status.result().map_err(Error::from)?;
        }
        Ok(())
    }
}

/// The standard one takes longer than all the rest of a call.
#[derive(Default)]
struct WordHasher(u64);

impl Hasher for WordHasher {
    fn write(&mut self, bytes: &[u8]) {
        for word in bytes.as_chunks().0 {
            self.0 = self.0.rotate_left(11).wrapping_add(u64::from_ne_bytes(*word));
        }
    }

    fn finish(&self) -> u64 {
        (self.0 ^ self.0 >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(26)
    }
}

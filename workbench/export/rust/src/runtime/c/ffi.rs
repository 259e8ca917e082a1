//! Calls a launcher for a C program. The types are those of the header.

// A crate need not have a kernel with each kind of parameter.
#![allow(dead_code)]

use std::cell::RefCell;
use std::ffi::{c_char, c_int, c_void, CStr};
use std::panic::{catch_unwind, AssertUnwindSafe};
use std::slice;

use super::sharing::{leave_out_shared, Placed};
use crate::launcher::internals::{Dims, Hints, MOST_AXES};
use crate::launcher::{Borrowed, DType, Grid, Launch};
use crate::runtime::gpu::context::Context;
use crate::runtime::gpu::queue::Queue;
use crate::Error;

const UNSUPPORTED: c_int = 1;
const INVALID: c_int = 2;
const DEVICE: c_int = 3;
const PANIC: c_int = 4;

/// A code of the header, and the text for `last_error`.
type Failure = (c_int, String);

#[repr(C)]
pub struct RawArray {
    pub data: *mut c_void,
    pub dtype: *const c_char,
    pub rank: i32,
    pub shape: *const i64,
    pub strides: *const i64,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct RawLaunch {
    grid: [u32; 3],
    device: i32,
    stream: *mut c_void,
    occupancy: i32,
    num_ctas: i32,
    num_worker_warps: i32,
    warm_up: i32,
}

/// An argument from C, by the kind of the launcher's parameter.
pub enum Raw {
    Array(*const RawArray),
    Output(*const RawArray),
    Optional(*const RawArray),
    OptionalOutput(*const RawArray),
    /// An optional input that the output at this position may stand for.
    InPlace(*const RawArray, usize),
    List(*const RawArray, usize),
    Scalar,
}

/// One of the generated calls: for each parameter, its elements' type and size. Scalars have `(c"", 0)`.
pub type Types<const N: usize> = [(&'static CStr, u64); N];

/// A call whose arrays have been looked over.
pub struct Call<'a> {
    /// Which of the generated calls takes these element types.
    pub number: usize,
    launch: RawLaunch,
    /// For each parameter. An optional array that is left out has none.
    arrays: &'a [&'a [RawArray]],
}

thread_local! {
    /// Empty, or a text that ends with NUL.
    static LAST_ERROR: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

/// Valid until this thread's next call.
pub fn last_error() -> *const c_char {
    LAST_ERROR.with_borrow(|text| if text.is_empty() { c"".as_ptr() } else { text.as_ptr().cast() })
}

/// # Safety
/// `folder` is null or a C string.
pub unsafe fn enable_disk_cache(folder: *const c_char) -> c_int {
    guarded(|| {
        let _folder = unsafe { text(folder, "the folder") }?.to_str().map_err(|error| (INVALID, error.to_string()))?;
        #[cfg(feature = "jit")]
        crate::enable_disk_cache(_folder).map_err(|error| (INVALID, format!("{_folder}: {error}")))?;
        Ok(())
    })
}

/// # Safety
/// Each pointer is null or as the header describes it, and the launcher's own contract is upheld.
pub unsafe fn run<const N: usize>(
    launch: *const RawLaunch,
    arguments: [(&str, Raw); N],
    calls: &[Types<N>],
    call: &dyn Fn(&Call) -> Result<(), Error>,
) -> c_int {
    guarded(|| {
        let launch = *unsafe { launch.as_ref() }.ok_or_else(|| (INVALID, "the launch is null".to_string()))?;
        let mut arrays = [&[][..]; N];
        unsafe { find_arrays(&arguments, &mut arrays) }?;
        let number = calls.iter().position(|types| unsafe { hold(&arrays, types) });
        let number = number.ok_or_else(|| unsafe { no_such_types(&arrays) })?;
        unsafe { look_over(&arguments, &mut arrays, &calls[number], launch.warm_up != 0) }?;
        // A launcher may ask which GPU it runs on. Its refusals come before the driver's.
        let _entered = Context::primary(launch.device as usize).and_then(Context::enter);
        call(&Call { number, launch, arrays: &arrays })
            .map_err(|error| (if matches!(error, Error::Launch(_)) { UNSUPPORTED } else { DEVICE }, error.to_string()))
    })
}

fn guarded(work: impl FnOnce() -> Result<(), Failure>) -> c_int {
    let outcome = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| {
        let message = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref().copied());
        Err((PANIC, format!("panic: {}", message.unwrap_or("no message"))))
    });
    let _ = LAST_ERROR.try_with(|text| {
        let mut text = text.borrow_mut();
        text.clear();
        if let Err((_, message)) = &outcome {
            text.extend(message.replace('\0', " ").bytes().chain([0]));
        }
    });
    outcome.err().map_or(0, |(code, _)| code)
}

unsafe fn text<'a>(pointer: *const c_char, what: &str) -> Result<&'a CStr, Failure> {
    let text = (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) });
    text.ok_or_else(|| (INVALID, format!("{what} is null")))
}

unsafe fn find_arrays(arguments: &[(&str, Raw)], arrays: &mut [&[RawArray]]) -> Result<(), Failure> {
    for ((name, raw), items) in arguments.iter().zip(arrays) {
        let (first, count) = match *raw {
            Raw::Array(array) | Raw::Output(array) => (array, 1),
            Raw::Optional(array) | Raw::OptionalOutput(array) | Raw::InPlace(array, _) => {
                (array, usize::from(!array.is_null()))
            }
            Raw::List(items, count) => (items, count),
            Raw::Scalar => continue,
        };
        if count > 0 && first.is_null() {
            return Err((INVALID, format!("{name} is null")));
        }
        *items = if count > 0 { unsafe { slice::from_raw_parts(first, count) } } else { &[] };
        if items.iter().any(|item| item.dtype.is_null()) {
            return Err((INVALID, format!("the dtype of {name} is null")));
        }
    }
    Ok(())
}

unsafe fn hold(arrays: &[&[RawArray]], types: &[(&CStr, u64)]) -> bool {
    // Stops at the first difference, so it never reads past the caller's NUL.
    let is = |given: *const c_char, wanted: &CStr| {
        wanted.to_bytes_with_nul().iter().enumerate().all(|(at, &byte)| unsafe { *given.cast::<u8>().add(at) } == byte)
    };
    arrays.iter().zip(types).all(|(items, (wanted, _))| items.iter().all(|item| is(item.dtype, wanted)))
}

unsafe fn no_such_types(arrays: &[&[RawArray]]) -> Failure {
    let names = arrays.iter().copied().flatten().map(|item| unsafe { CStr::from_ptr(item.dtype) }.to_string_lossy());
    (UNSUPPORTED, format!("it was not exported for the element types {}", names.collect::<Vec<_>>().join(", ")))
}

unsafe fn look_over(
    arguments: &[(&str, Raw)],
    arrays: &mut [&[RawArray]],
    types: &[(&CStr, u64)],
    warm_up: bool,
) -> Result<(), Failure> {
    for ((items, (name, _)), &(_, size)) in arrays.iter().zip(arguments).zip(types) {
        for item in *items {
            let has_numbers = item.rank == 0 || item.rank > 0 && !item.shape.is_null() && !item.strides.is_null();
            if !has_numbers || item.data as u64 & (size - 1) != 0 {
                let reason = format!("{name} has a negative rank, no shape or strides, or a misaligned address");
                return Err((INVALID, reason));
            }
            let Placed { shape, strides, .. } = unsafe { item.placed(size) };
            if shape.len() > MOST_AXES || shape.iter().chain(strides).any(|&n| n < 0 || n > i32::MAX.into()) {
                let reason = format!("{name} has too many axes, or an extent or stride that is negative or too large");
                return Err((UNSUPPORTED, reason));
            }
        }
    }
    if warm_up {
        return Ok(());
    }
    leave_out_shared(arguments, arrays, |at, item| unsafe { item.placed(types[at].1) })
        .map_err(|reason| (UNSUPPORTED, reason))
}

impl RawArray {
    /// Its rank and pointers must be sound.
    unsafe fn placed(&self, size: u64) -> Placed<'_> {
        let numbers =
            |first| if self.rank > 0 { unsafe { slice::from_raw_parts(first, self.rank as usize) } } else { &[] };
        Placed { address: self.data as u64, shape: numbers(self.shape), strides: numbers(self.strides), size }
    }

    fn borrowed<T: DType>(&self) -> Borrowed<T> {
        let narrowed = |numbers: &[i64]| numbers.iter().map(|&number| number as i32).collect::<Dims>();
        // SAFETY: it has been looked over, the C caller vouches for the memory, and no output overlaps another array.
        unsafe {
            let Placed { address, shape, strides, .. } = self.placed(size_of::<T>() as u64);
            Borrowed::new(address, &narrowed(shape), &narrowed(strides))
        }
    }
}

impl Call<'_> {
    pub fn grid(&self) -> Grid {
        self.launch.grid.into()
    }

    pub fn array<T: DType>(&self, position: usize) -> Borrowed<T> {
        self.arrays[position][0].borrowed()
    }

    pub fn optional<T: DType>(&self, position: usize) -> Option<Borrowed<T>> {
        self.arrays[position].first().map(RawArray::borrowed)
    }

    pub fn list<T: DType>(&self, position: usize) -> Vec<Borrowed<T>> {
        self.arrays[position].iter().map(RawArray::borrowed).collect()
    }

    pub fn enqueue(&self, launch: Launch) -> Result<(), Error> {
        let RawLaunch { device, stream, occupancy, num_ctas, num_worker_warps, warm_up, .. } = self.launch;
        let [occupancy, num_ctas, num_worker_warps] =
            [occupancy, num_ctas, num_worker_warps].map(|value| (value > 0).then_some(value));
        let launch = launch.or_hints(Hints { occupancy, num_ctas, num_worker_warps, opt_level: None });
        let launch = if warm_up == 0 { launch } else { launch.warm_up() };
        let queue = Queue { context: Context::primary(device as usize)?, stream: stream.cast() };
        queue.enqueue(&launch, &|array| Ok(array.place().map_or(0, |place| place.address)))
    }
}

//! Calls a launcher for a C program. The types are those of the header.

// A crate need not have a kernel with each kind of parameter.
#![allow(dead_code)]

use std::cell::RefCell;
use std::ffi::{c_char, c_int, c_void, CStr};
use std::panic::{catch_unwind, AssertUnwindSafe};
use std::slice;

use crate::launcher::internals::Hints;
use crate::launcher::Launch;
use crate::runtime::dispatch::{narrowed, Given, Launcher, Order, Placed};
use crate::runtime::gpu::context::Context;
use crate::runtime::gpu::queue::{vouched, Queue};
use crate::Error;

pub const UNSUPPORTED: c_int = 1;
pub const INVALID: c_int = 2;
const DEVICE: c_int = 3;
const PANIC: c_int = 4;

/// A code of the header, and the text for `last_error`.
pub type Failure = (c_int, String);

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
    Optional(*const RawArray),
    List(*const RawArray, usize),
    Integer(i128),
    Float(f64),
}

/// So that the dispatch's errors become codes.
struct Failed(Failure);

impl From<Error> for Failed {
    fn from(error: Error) -> Self {
        Self(failure(error))
    }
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
pub unsafe fn run<const N: usize>(launch: *const RawLaunch, launcher: &Launcher<N>, arguments: [Raw; N]) -> c_int {
    guarded(|| {
        let launch = *unsafe { launch.as_ref() }.ok_or_else(|| (INVALID, "the launch is null".to_string()))?;
        let [occupancy, num_ctas, num_worker_warps] =
            [launch.occupancy, launch.num_ctas, launch.num_worker_warps].map(|value| (value > 0).then_some(value));
        let hints = Hints { occupancy, num_ctas, num_worker_warps, opt_level: None };
        let order = Order { grid: launch.grid.into(), hints, warm_up: launch.warm_up != 0 };
        // A launcher may ask which GPU it runs on. Its refusals come before the driver's.
        let context = Context::primary(launch.device as usize);
        let _entered = context.clone().and_then(Context::enter);
        let enqueue = |planned: &Launch| {
            let queue = Queue { context: context.clone()?, stream: launch.stream.cast() };
            queue.enqueue(planned, &vouched).map(drop)
        };
        unsafe { launcher.run(order, &enqueue, |at, name| given(name, &arguments[at]).map_err(Failed)) }
            .map_err(|failed| failed.0)
    })
}

pub fn failure(error: Error) -> Failure {
    (if matches!(error, Error::Launch(_)) { UNSUPPORTED } else { DEVICE }, error.to_string())
}

pub fn guarded(work: impl FnOnce() -> Result<(), Failure>) -> c_int {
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

unsafe fn given<'a>(name: &str, raw: &Raw) -> Result<Given<'a>, Failure> {
    let placed = |array: *const RawArray| match unsafe { array.as_ref() } {
        Some(array) => unsafe { array.placed(name) },
        None => Err((INVALID, format!("{name} is null"))),
    };
    Ok(match *raw {
        Raw::Optional(array) if array.is_null() => Given::Nothing,
        Raw::Array(array) | Raw::Optional(array) => Given::Array(placed(array)?),
        Raw::List(first, count) => {
            Given::List((0..count).map(|at| placed(first.wrapping_add(at))).collect::<Result<_, _>>()?)
        }
        Raw::Integer(value) => Given::Integer(value),
        Raw::Float(value) => Given::Float(value),
    })
}

/// Any name that no launcher takes has some size too.
fn size_of_named(dtype: &str) -> u64 {
    match dtype.as_bytes() {
        [.., b'6', b'4'] => 8,
        [.., b'3', b'2'] => 4,
        [.., b'1', b'6'] => 2,
        _ => 1,
    }
}

impl RawArray {
    unsafe fn placed<'a>(&self, name: &str) -> Result<Placed<'a>, Failure> {
        if self.dtype.is_null() {
            return Err((INVALID, format!("the dtype of {name} is null")));
        }
        let dtype = unsafe { CStr::from_ptr(self.dtype) }.to_str().unwrap_or("?");
        let (address, size) = (self.data as u64, size_of_named(dtype));
        let has_numbers = self.rank == 0 || self.rank > 0 && !self.shape.is_null() && !self.strides.is_null();
        if !has_numbers || address & (size - 1) != 0 {
            return Err((INVALID, format!("{name} has a negative rank, no shape or strides, or a misaligned address")));
        }
        let numbers = |first| {
            let all = if self.rank > 0 { unsafe { slice::from_raw_parts(first, self.rank as usize) } } else { &[] };
            narrowed(name, all).map_err(failure)
        };
        let (shape, strides) = (numbers(self.shape)?, numbers(self.strides)?);
        Ok(Placed { address, dtype, size, shape, strides, is_read_only: false })
    }
}

//! Calls a launcher for a C program. The types are those of the exported header.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::{c_char, c_int, c_void, CStr, CString};
use std::panic::{catch_unwind, AssertUnwindSafe};
use std::sync::{Arc, Mutex, PoisonError};

use cutile::cuda_async::error::DeviceError;
use cutile::cuda_core::{sys, Context, Stream};
use cutile::jit_cache::{self, FileSystemJitStore};
use cutile::tile_kernel::with_device;
use tileport_support::launcher::internals::Hints;
use tileport_support::launcher::{Borrowed, DType, DeviceOp, Launch, LaunchError};

use crate::case::{ArraySpec, Case, Harness, Value};

mod sharing;

use sharing::{leave_out_shared, Placed};

const UNSUPPORTED: c_int = 1;
const INVALID: c_int = 2;
const DEVICE: c_int = 3;
const PANIC: c_int = 4;

/// A code of the header, and the text for `last_error`.
type Failure = (c_int, String);

#[repr(C)]
pub struct RawArray {
    data: *mut c_void,
    dtype: *const c_char,
    rank: i32,
    shape: *const i64,
    strides: *const i64,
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
    Scalar(u64),
}

/// One of the generated calls: for each parameter, its elements' type and size. Scalars have `("", 0)`.
pub type Types = &'static [(&'static str, u64)];

pub struct Caller {
    case: Case,
    launch: RawLaunch,
}

type Ran = Result<(), Failure>;

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// Valid until this thread's next call.
pub fn last_error() -> *const c_char {
    LAST_ERROR.with_borrow(|text| text.as_ptr())
}

/// # Safety
/// `folder` is null or a C string.
pub unsafe fn enable_disk_cache(folder: *const c_char) -> c_int {
    guarded(|| {
        let folder = unsafe { text(folder, "the folder") }?;
        let store = FileSystemJitStore::new(folder).map_err(|error| (INVALID, format!("{folder}: {error}")))?;
        jit_cache::enable(Arc::new(store));
        Ok(())
    })
}

/// # Safety
/// Each pointer is null or as the header describes it, and the launcher's own contract is upheld.
pub unsafe fn run(
    launch: *const RawLaunch,
    arguments: &[(&str, Raw)],
    calls: &[Types],
    call: fn(&Caller) -> Result<Ran, LaunchError>,
) -> c_int {
    guarded(|| {
        let launch = *unsafe { launch.as_ref() }.ok_or((INVALID, "the launch is null".to_string()))?;
        let case = unsafe { read_case(&launch, arguments, calls) }?;
        call(&Caller { case, launch }).map_err(refusal)?
    })
}

fn guarded(work: impl FnOnce() -> Ran) -> c_int {
    let outcome = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| {
        let message = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref().copied());
        Err((PANIC, format!("panic: {}", message.unwrap_or("no message"))))
    });
    let (code, message) = outcome.err().unwrap_or_default();
    LAST_ERROR.set(CString::new(message.replace('\0', " ")).unwrap_or_default());
    code
}

fn refusal(error: LaunchError) -> Failure {
    (UNSUPPORTED, error.to_string())
}

unsafe fn text<'a>(pointer: *const c_char, what: &str) -> Result<&'a str, Failure> {
    let text = (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) }.to_str().ok());
    text.flatten().ok_or_else(|| (INVALID, format!("{what} is null or not UTF-8")))
}

unsafe fn read_case(launch: &RawLaunch, arguments: &[(&str, Raw)], calls: &[Types]) -> Result<Case, Failure> {
    let mut arrays: Vec<&[RawArray]> = Vec::new();
    let mut dtypes: Vec<Vec<&str>> = Vec::new();
    for &(name, ref raw) in arguments {
        let (first, count) = match *raw {
            Raw::Array(array) | Raw::Output(array) => (array, 1),
            Raw::Optional(array) | Raw::OptionalOutput(array) | Raw::InPlace(array, _) => {
                (array, usize::from(!array.is_null()))
            }
            Raw::List(items, count) => (items, count),
            Raw::Scalar(_) => (std::ptr::null(), 0),
        };
        if count > 0 && first.is_null() {
            return Err((INVALID, format!("{name} is null")));
        }
        let items = if count > 0 { unsafe { std::slice::from_raw_parts(first, count) } } else { &[] };
        dtypes.push(items.iter().map(|item| unsafe { text(item.dtype, "a dtype") }).collect::<Result<_, _>>()?);
        arrays.push(items);
    }
    let fits = |types: &Types| types.iter().zip(&dtypes).all(|(ty, given)| given.iter().all(|name| *name == ty.0));
    let call = calls.iter().position(fits).ok_or_else(|| {
        (UNSUPPORTED, format!("it was not exported for the element types {}", dtypes.concat().join(", ")))
    })?;

    let mut specs: Vec<Vec<Placed>> = Vec::new();
    for ((items, (name, _)), &(_, size)) in arrays.iter().zip(arguments).zip(calls[call]) {
        specs.push(items.iter().map(|item| unsafe { read_array(item, name, size) }).collect::<Result<_, _>>()?);
    }
    if launch.warm_up == 0 {
        leave_out_shared(arguments, &mut specs).map_err(|reason| (UNSUPPORTED, reason))?;
    }

    let mut values = Vec::new();
    for ((_, raw), items) in arguments.iter().zip(specs) {
        let mut items = items.into_iter().map(|placed| placed.spec);
        values.push(match raw {
            &Raw::Scalar(bits) => Value::Scalar(bits),
            Raw::List(..) => Value::List(items.collect()),
            _ => items.next().map_or(Value::Absent, Value::Array),
        });
    }
    let hint = |value: i32| (value > 0).then_some(value);
    let hints = Hints {
        occupancy: hint(launch.occupancy),
        num_ctas: hint(launch.num_ctas),
        num_worker_warps: hint(launch.num_worker_warps),
        opt_level: None,
    };
    Ok(Case { call, grid: launch.grid.into(), hints, arguments: values })
}

/// The array, with its offset counted from address 0.
unsafe fn read_array(array: &RawArray, name: &str, size: u64) -> Result<Placed, Failure> {
    let address = array.data as u64;
    let numbers = |pointer: *const i64| match usize::try_from(array.rank) {
        Ok(0) => Ok(Vec::new()),
        Ok(rank) if !pointer.is_null() && address.is_multiple_of(size) => {
            let narrowed = |&number: &i64| i32::try_from(number).ok().filter(|&number| number >= 0);
            let all: Option<_> = unsafe { std::slice::from_raw_parts(pointer, rank) }.iter().map(narrowed).collect();
            all.ok_or_else(|| (UNSUPPORTED, format!("{name} has an extent or stride that is negative or too large")))
        }
        _ => Err((INVALID, format!("{name} has a negative rank, no shape or strides, or a misaligned address"))),
    };
    let (shape, strides): (Vec<i32>, Vec<i32>) = (numbers(array.shape)?, numbers(array.strides)?);
    Ok(Placed { spec: ArraySpec { name: String::new(), shape, strides, buffer: 0, offset: address / size }, size })
}

impl Harness for Caller {
    type Array<T: DType> = Borrowed<T>;
    type Outcome = Ran;

    fn case(&self) -> &Case {
        &self.case
    }

    fn make<T: DType>(&self, spec: &ArraySpec) -> Borrowed<T> {
        // SAFETY: the C caller vouches for the memory, and an output that overlaps has been refused.
        unsafe { Borrowed::new(spec.offset * size_of::<T>() as u64, &spec.shape, &spec.strides) }
    }

    fn run(&self, launch: Launch) -> Ran {
        launch.inspect_plan().map_err(refusal)?;
        let launch = if self.launch.warm_up == 0 { launch } else { launch.warm_up() };
        self.enqueue(launch).map_err(|error| (DEVICE, error.to_string()))
    }
}

impl Caller {
    fn enqueue(&self, launch: Launch) -> Result<(), DeviceError> {
        Context::device_count()?;
        let _caller = CurrentContext::save();
        let stream = self.stream()?;
        stream.context().bind_to_thread()?;
        // SAFETY: the C caller keeps the arrays until the work has ended.
        unsafe { launch.async_on(&stream) }
    }

    /// Never dropped: that queries the stream, which would end a graph capture on it.
    fn stream(&self) -> Result<Arc<Stream>, DeviceError> {
        static STREAMS: Mutex<BTreeMap<(i32, usize), Arc<Stream>>> = Mutex::new(BTreeMap::new());
        let RawLaunch { device, stream, .. } = self.launch;
        let context = with_device(device as usize, Arc::clone)?;
        let mut streams = STREAMS.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: it is used only while the C caller passes this handle as a stream of this device.
        let borrow = || unsafe { Stream::borrow_raw(stream, &context) };
        Ok(streams.entry((device, stream as usize)).or_insert_with(borrow).clone())
    }
}

/// Gives the thread its CUDA context back, or a launch would change the caller's current device.
struct CurrentContext(sys::CUcontext);

impl CurrentContext {
    fn save() -> Self {
        let mut context = std::ptr::null_mut();
        // SAFETY: the driver is loaded, and writes one pointer.
        unsafe { sys::cuCtxGetCurrent(&mut context) };
        Self(context)
    }
}

impl Drop for CurrentContext {
    fn drop(&mut self) {
        // SAFETY: it was current on this thread a moment ago; null means none.
        unsafe { sys::cuCtxSetCurrent(self.0) };
    }
}

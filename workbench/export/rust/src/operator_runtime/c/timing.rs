//! Times an operator for `tileport bench`, as a Rust program calls it. An exported crate lacks this file.

use std::ffi::c_int;
use std::time::{Duration, Instant};

use super::super::ops::{Device, Result};
use super::calling::{failure_of, opened, RawCall};
use super::values::{Arguments, Value};
use crate::runtime::c::ffi::{guarded, INVALID};

/// The host's time for a call, which includes making its new arrays and dropping them.
#[inline]
pub fn timed<R>(call: impl FnOnce() -> Result<R>) -> Result<Duration> {
    let start = Instant::now();
    call()?;
    Ok(start.elapsed())
}

/// Sets each of `times` seconds to those of one call. The arrays are the `Gpu`'s own.
///
/// # Safety
/// As for `calling::run`, and `seconds` has room for so many.
pub unsafe fn run(
    call: *mut RawCall,
    values: *const Value,
    count: usize,
    (seconds, times): (*mut f64, usize),
    operator: &dyn Fn(&dyn Device, &Arguments) -> Result<Result<Duration>, String>,
) -> c_int {
    guarded(|| {
        let (_, gpu, values) = unsafe { opened(call, values, count) }?;
        for at in 0..times {
            let taken = operator(&gpu, &unsafe { Arguments::new(values) }).map_err(|reason| (INVALID, reason))?;
            unsafe { seconds.add(at).write(taken.map_err(failure_of)?.as_secs_f64()) };
        }
        Ok(())
    })
}

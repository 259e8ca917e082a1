//! The runtime as an operator sees it in the checks: the same, but errors leave their line behind.

use std::cell::Cell;
use std::panic::Location;

pub use crate::ops::*;

thread_local!(static LINE: Cell<Option<i64>> = const { Cell::new(None) });

/// The line, if it is one of the operator's file.
pub(super) fn own_line(place: &Location) -> Option<i64> {
    place.file().starts_with("src/").then_some(place.line().into())
}

pub(super) fn set_line(line: Option<i64>) {
    LINE.set(line);
}

pub(super) fn take_line() -> Option<i64> {
    LINE.take()
}

#[track_caller]
fn noted(error: OpError) -> OpError {
    set_line(own_line(Location::caller()));
    error
}

/// The checks put this before each `?`.
pub trait Noted: Sized {
    #[track_caller]
    fn noted_by_tileport(self) -> Self {
        self
    }
}

impl<T> Noted for Option<T> {}

impl<T, E> Noted for Result<T, E> {
    fn noted_by_tileport(self) -> Self {
        if self.is_err() && LINE.get().is_none() {
            set_line(own_line(Location::caller()));
        }
        self
    }
}

#[track_caller]
pub fn raise(class: &'static str, message: impl Into<String>) -> OpError {
    noted(crate::ops::raise(class, message))
}

#[track_caller]
pub fn ensure(holds: bool, message: &str) -> Result<()> {
    match crate::ops::ensure(holds, message) {
        Err(error) => Err(noted(error)),
        fine => fine,
    }
}

#[track_caller]
pub fn not_ported(what: &str) -> OpError {
    noted(crate::ops::not_ported(what))
}

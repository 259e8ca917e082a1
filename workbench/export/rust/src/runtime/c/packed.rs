//! A whole call in one buffer, as the Python module packs it: ctypes takes long over each separate argument.
//!
//! The launch comes first, then the scalars, then the arrays. Each value starts at a multiple of 8 bytes.

// A crate need not have a kernel with each kind of parameter.
#![allow(dead_code)]

use std::ptr;

use super::ffi::RawArray;

/// Each method trusts that its kind of value comes next.
#[repr(transparent)]
pub struct Packed(*const i64);

pub fn or_null(array: &Option<RawArray>) -> *const RawArray {
    array.as_ref().map_or(ptr::null(), ptr::from_ref)
}

impl Packed {
    fn skip(&mut self, words: usize) -> *const i64 {
        let start = self.0;
        self.0 = start.wrapping_add(words);
        start
    }

    pub unsafe fn next<T>(&mut self) -> T {
        self.skip(size_of::<T>().div_ceil(size_of::<i64>())).cast::<T>().read()
    }

    /// Its GPU and its rank, which is negative if it is left out; then its address, type, shape and strides.
    pub unsafe fn array(&mut self) -> Option<RawArray> {
        let [_, rank] = self.next::<[i64; 2]>();
        let axes = usize::try_from(rank).ok()?;
        let (data, dtype) = (self.next(), self.next());
        Some(RawArray { data, dtype, rank: rank as i32, shape: self.skip(axes), strides: self.skip(axes) })
    }

    /// Its GPU and its length, and then its items.
    pub unsafe fn list(&mut self) -> Vec<RawArray> {
        let [_, length] = self.next::<[i64; 2]>();
        (0..length).filter_map(|_| self.array()).collect()
    }
}

// Counts allocations, and has the driver in driver.c take notes under headings.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ffi::{c_char, c_void, CStr};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use my_kernels::Error;

struct Counting;

static ALLOCATIONS: AtomicUsize = AtomicUsize::new(0);

unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.fetch_add(1, Relaxed);
        System.alloc(layout)
    }

    unsafe fn dealloc(&self, address: *mut u8, layout: Layout) {
        System.dealloc(address, layout)
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

extern "C" {
    fn dlopen(name: *const c_char, flags: i32) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> extern "C" fn(i32);
}

fn switch(name: &CStr, on: bool) {
    unsafe { dlsym(dlopen(c"libcuda.so.1".as_ptr(), 1), name.as_ptr())(on.into()) }
}

fn under(heading: &str, work: impl FnOnce() -> Result<(), Error>) {
    println!("# {heading}");
    switch(c"take_notes", true);
    work().unwrap_or_else(|error| println!("{error}"));
    switch(c"take_notes", false);
}

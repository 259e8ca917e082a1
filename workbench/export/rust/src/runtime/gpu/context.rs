//! CUDA contexts, and what is known of their GPUs.

use std::sync::LazyLock;

use cudarc::driver::sys::CUdevice_attribute::{
    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR as MAJOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR as MINOR,
    CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT as MULTIPROCESSORS,
};
use cudarc::driver::{result, sys};

use super::error::{refusal, Error};
use crate::launcher::memo::Memo;

const DRIVER: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

/// There is one of these for each context that was ever used, so its address stands for the context.
pub(crate) struct Context {
    pub handle: sys::CUcontext,
    pub arch: String,
    pub sm_count: i32,
}

// SAFETY: the driver lets any thread use a context.
unsafe impl Send for Context {}
unsafe impl Sync for Context {}

/// While it lives, the context is the thread's current one.
pub(crate) struct Entered {
    was_pushed: bool,
}

fn start_driver() -> Result<(), Error> {
    static STARTED: LazyLock<Result<(), Error>> = LazyLock::new(|| {
        // cudarc would panic if the library, or a function of it, were missing.
        // SAFETY: it is NVIDIA's driver, which is never unloaded.
        let library = unsafe { libloading::Library::new(DRIVER) };
        std::mem::forget(library.map_err(|_| Error::NoDriver(format!("{DRIVER} does not load")))?);
        result::init()?;
        let mut version = 0;
        // SAFETY: it writes one integer.
        unsafe { sys::cuDriverGetVersion(&mut version) }.result()?;
        if version < 13000 {
            return Err(Error::NoDriver(format!("it is for CUDA {}, and the kernels need CUDA 13", version / 1000)));
        }
        Ok(())
    });
    STARTED.clone()
}

fn arch_of(device: sys::CUdevice) -> Result<String, Error> {
    // SAFETY: the driver gave this handle.
    let attribute = |which| unsafe { result::device::get_attribute(device, which) };
    Ok(format!("sm_{}{}", attribute(MAJOR)?, attribute(MINOR)?))
}

/// Whether the GPU of the current context, or else the first, has this architecture.
pub fn is_current_arch(arch: &str) -> bool {
    static ARCHS: Memo<String> = Memo::new();

    let current = || {
        start_driver()?;
        let mut device = 0;
        // SAFETY: it writes one integer, and fails if there is no context.
        if unsafe { sys::cuCtxGetDevice(&mut device) }.result().is_err() {
            device = result::device::get(0)?;
        }
        ARCHS.get_or_make(&[device as u64], || arch_of(device))
    };
    current().is_ok_and(|current| current == arch)
}

impl Context {
    /// It is kept for the life of the process, as the CUDA runtime keeps it.
    pub fn primary(ordinal: usize) -> Result<&'static Self, Error> {
        static HANDLES: Memo<usize> = Memo::new();

        let retain = || {
            start_driver()?;
            let device = result::device::get(ordinal.try_into().unwrap_or(i32::MAX))?;
            // SAFETY: the driver gave this handle.
            Ok::<_, Error>(unsafe { result::primary_ctx::retain(device) }? as usize)
        };
        let handle = *HANDLES.get_or_make(&[ordinal as u64], retain)?;
        // `cudaDeviceReset` destroys the context with its kernels. A new one comes under the same handle once it is
        // retained again, so only the handle is remembered.
        // SAFETY: it is retained.
        unsafe { Self::of(handle as _).or_else(|_| Self::of(retain()? as _)) }
    }

    /// # Safety
    /// `handle` is a context, and the result is used only while that lasts.
    pub unsafe fn of(handle: sys::CUcontext) -> Result<&'static Self, Error> {
        static KNOWN: Memo<Context> = Memo::new();

        start_driver()?;
        if handle.is_null() {
            return Err(refusal("the context is null"));
        }
        // A new context may get the handle of one that was destroyed, but never its id.
        let mut id = 0;
        sys::cuCtxGetId(handle, &mut id).result()?;
        KNOWN.get_or_make(&[id], || {
            let (_entered, mut device) = (enter(handle)?, 0);
            sys::cuCtxGetDevice(&mut device).result()?;
            Ok(Self {
                handle,
                arch: arch_of(device)?,
                sm_count: result::device::get_attribute(device, MULTIPROCESSORS)?,
            })
        })
    }

    pub fn enter(&self) -> Result<Entered, Error> {
        // SAFETY: whoever made `self` keeps the context.
        unsafe { enter(self.handle) }
    }
}

unsafe fn enter(handle: sys::CUcontext) -> Result<Entered, Error> {
    let was_pushed = result::ctx::get_current()? != Some(handle);
    if was_pushed {
        sys::cuCtxPushCurrent_v2(handle).result()?;
    }
    Ok(Entered { was_pushed })
}

impl Drop for Entered {
    fn drop(&mut self) {
        if self.was_pushed {
            // SAFETY: it undoes this thread's push.
            unsafe { sys::cuCtxPopCurrent_v2(&mut std::ptr::null_mut()) };
        }
    }
}

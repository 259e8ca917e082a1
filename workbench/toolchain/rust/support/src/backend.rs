//! What [`launcher`](crate::launcher) leaves to the crate around it. An exported crate has its own version of this.

use cutile::cuda_async::device_context::get_default_device;
use cutile::cuda_core::{get_device_sm_name, sys, Context};

pub use cutile::cuda_core::{f4e2m1fnx2, f8e4m3fn, f8e5m2, f8e8m0fnu};
pub use cutile::half::{bf16, f16};
pub use cutile::tile_kernel::ModuleAstFn as ModuleFn;
pub use cutile::DType;

/// Whether the GPU of the current context, or else cutile's default device, has this architecture.
pub fn is_current_arch(arch: &str) -> bool {
    let mut device = 0;
    // SAFETY: it writes one integer, and fails if there is no driver or no context.
    if unsafe { sys::cuCtxGetDevice(&mut device) } != 0 {
        let Ok(default) = Context::raw_device(get_default_device()) else { return false };
        device = default;
    }
    // SAFETY: the driver gave this handle.
    unsafe { get_device_sm_name(device) }.is_ok_and(|current| current == arch)
}

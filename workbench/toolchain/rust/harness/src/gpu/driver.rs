//! How the tests reach a GPU: through cutile. An exported crate's tests have their own version of this file.

use std::error::Error;
use std::ffi::c_void;
use std::fmt::Display;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use cutile::cuda_async::error::DeviceError;
pub use cutile::cuda_core::{
    free_async, malloc_async, memcpy_dtod_async, memcpy_dtoh_async, memcpy_htod_async, memset_d8_async, DriverError,
    Stream,
};
use cutile::cuda_core::{launch_kernel, Context};
use cutile::cutile_compiler::cuda_tile_runtime_utils::{get_gpu_name, run_tileiras, TileirasOptions};
pub use cutile::tensor::Tensor;
use cutile::tile_kernel::{with_default_device_policy, CodegenMode, CompileOptions};
use tileport_support::launcher::{DType, DeviceOp, Grid, Launch};

use super::{blame, Stop};

pub fn open_stream() -> Result<Arc<Stream>, Stop> {
    if !Context::device_count().is_ok_and(|count| count > 0) {
        return Err(("skipped", "there is no GPU".to_string()));
    }
    let stream = with_default_device_policy(|policy| policy.next_stream());
    stream.and_then(|stream| stream).map_err(blame("skipped", "the GPU cannot be used"))
}

pub fn assemble(bytecode: &[u8], opt_level: u8, _: &Stream) -> Result<Vec<u8>, impl Display> {
    let mut options = CompileOptions::new();
    options.codegen = CodegenMode::RELEASE;
    run_tileiras(bytecode, &get_gpu_name(0), &TileirasOptions::from_compile_options(&options.opt_level(opt_level)))
}

/// Runs the kernel and waits for it. The parameters must be right for it.
pub unsafe fn run_cubin(
    stream: &Stream,
    cubin: &[u8],
    symbol: &str,
    grid: Grid,
    parameters: &mut [*mut c_void],
) -> Result<(), Box<dyn Error>> {
    let function = stream.context().load_module_from_bytes(cubin)?.load_function(symbol)?;
    launch_kernel(function.cu_function(), grid, (1, 1, 1), 0, stream.cu_stream(), parameters)?;
    Ok(stream.synchronize()?)
}

/// The memory must outlive the launch.
pub unsafe fn tensor<T: DType>(stream: &Stream, address: u64, shape: &[i32], strides: &[i32]) -> Tensor<T> {
    Tensor::borrow_raw_parts(address, stream.context().clone(), shape.to_vec(), strides.to_vec())
}

/// Runs the launch and waits for it. Gives the time from `start` until it was enqueued.
pub fn run_launch(stream: &Arc<Stream>, launch: Launch, start: Instant) -> Result<Duration, DeviceError> {
    launch.map(move |()| start.elapsed()).sync_on(stream)
}

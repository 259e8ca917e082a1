//! How the tests reach a GPU: the port through its embedded cubins, and the original through the assembler.

use std::error::Error;
use std::ffi::{c_void, CString};
use std::process::{self, Command};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{env, fs, slice};

pub use tileport_support::cudarc::driver::DriverError;
use tileport_support::cudarc::driver::{result, sys};
pub use tileport_support::launcher::Borrowed as Tensor;
use tileport_support::launcher::{DType, Grid, Launch};
pub use tileport_support::Error as DeviceError;
use tileport_support::Gpu;

use super::{blame, Stop};

pub struct Stream(Gpu);

impl Stream {
    fn raw(&self) -> sys::CUstream {
        self.0.raw_stream().cast()
    }

    pub fn synchronize(&self) -> Result<(), DriverError> {
        // SAFETY: the `Gpu` keeps the stream.
        unsafe { result::stream::synchronize(self.raw()) }
    }
}

pub fn open_stream() -> Result<Arc<Stream>, Stop> {
    let gpu = Gpu::new(0).map_err(blame("skipped", "there is no GPU"))?;
    // SAFETY: the context is kept for the life of the process.
    unsafe { result::ctx::set_current(gpu.raw_context().cast()) }
        .map_err(blame("skipped", "the GPU cannot be used"))?;
    Ok(Arc::new(Stream(gpu)))
}

pub fn assemble(bytecode: &[u8], opt_level: u8, stream: &Stream) -> Result<Vec<u8>, Box<dyn Error>> {
    let assembler = env::var_os("CUTILE_TILEIRAS_PATH").ok_or("env.sh has not named the assembler")?;
    let folder = env::temp_dir().join(format!("original-{}", process::id()));
    fs::create_dir(&folder)?;
    let assembled = (|| {
        fs::write(folder.join("in.tileirbc"), bytecode)?;
        let options = [format!("--gpu-name={}", stream.0.arch()), format!("--opt-level={opt_level}")];
        let mut command = Command::new(assembler);
        let done = command.arg(folder.join("in.tileirbc")).arg("-o").arg(folder.join("out")).args(options).output()?;
        fs::read(folder.join("out")).map_err(|_| String::from_utf8_lossy(&done.stderr).into())
    })();
    fs::remove_dir_all(&folder)?;
    assembled
}

/// Runs the kernel and waits for it. The parameters must be right for it.
pub unsafe fn run_cubin(
    stream: &Stream,
    cubin: &[u8],
    symbol: &str,
    grid: Grid,
    parameters: &mut [*mut c_void],
) -> Result<(), Box<dyn Error>> {
    let module = result::module::load_data(cubin.as_ptr().cast())?;
    let function = result::module::get_function(module, CString::new(symbol)?)?;
    result::launch_kernel(function, grid, (1, 1, 1), 0, stream.raw(), parameters)?;
    stream.synchronize()?;
    Ok(result::module::unload(module)?)
}

/// The memory must outlive the launch.
pub unsafe fn tensor<T: DType>(_: &Stream, address: u64, shape: &[i32], strides: &[i32]) -> Tensor<T> {
    Tensor::new(address, shape, strides)
}

/// Runs the launch and waits for it. Gives the time from `start` until it was enqueued.
pub fn run_launch(stream: &Stream, launch: Launch, start: Instant) -> Result<Duration, DeviceError> {
    stream.0.launch(launch)?;
    let enqueued = start.elapsed();
    stream.0.synchronize().map(|()| enqueued)
}

pub unsafe fn malloc_async(bytes: usize, stream: &Stream) -> Result<u64, DriverError> {
    result::malloc_async(stream.raw(), bytes)
}

pub unsafe fn free_async(address: u64, stream: &Stream) -> Result<(), DriverError> {
    result::free_async(address, stream.raw())
}

pub unsafe fn memset_d8_async(to: u64, byte: u8, count: usize, stream: &Stream) -> Result<(), DriverError> {
    result::memset_d8_async(to, byte, count, stream.raw())
}

pub unsafe fn memcpy_htod_async(to: u64, from: *const u8, count: usize, stream: &Stream) -> Result<(), DriverError> {
    result::memcpy_htod_async(to, slice::from_raw_parts(from, count), stream.raw())
}

pub unsafe fn memcpy_dtod_async<T>(to: u64, from: u64, count: usize, stream: &Stream) -> Result<(), DriverError> {
    result::memcpy_dtod_async(to, from, count * size_of::<T>(), stream.raw())
}

pub unsafe fn memcpy_dtoh_async(to: *mut u8, from: u64, count: usize, stream: &Stream) -> Result<(), DriverError> {
    result::memcpy_dtoh_async(slice::from_raw_parts_mut(to, count), from, stream.raw())
}

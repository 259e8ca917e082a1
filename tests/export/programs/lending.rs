//! Reads one of cudarc's slices on another stream than its own, on the driver in driver.c.

include!("headings.rs");

use my_kernels::cudarc::driver::CudaContext;
use my_kernels::Gpu;

fn main() -> Result<(), Error> {
    let context = CudaContext::new(0)?;
    let (home, reader) = (context.new_stream()?, context.new_stream()?);
    let (slice, reading) = (home.alloc_zeros::<f32>(100)?, Gpu::from_cudarc(reader)?);
    under("read elsewhere", || reading.lend(&slice, &[100]).map(drop));
    Ok(())
}

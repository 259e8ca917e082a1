//! Reads one of cudarc's slices on another stream than its own, on the driver in driver.c.

include!("headings.rs");

use my_kernels::cudarc::driver::CudaContext;
use my_kernels::ops::scale;
use my_kernels::{Gpu, View};

fn main() -> Result<(), Error> {
    let context = CudaContext::new(0)?;
    let (home, reader) = (context.new_stream()?, context.new_stream()?);
    let (slice, reading) = (home.alloc_zeros::<f32>(100)?, Gpu::from_cudarc(reader)?);
    under("read elsewhere", || reading.lend(&slice, &[100]).map(drop));
    let mut written = home.alloc_zeros::<f32>(100)?;
    let (x, mut out) = (reading.lend(&slice, &[100])?, reading.lend_mut(&mut written, &[100])?);
    under("leaked", || {
        reading.launch(scale::launch((2, 1, 1), &View::of(&x), &mut out, 2.5, 64)?)?;
        std::mem::forget((x, out));
        Ok(())
    });
    under("freed", || Ok(drop((slice, written))));
    Ok(())
}

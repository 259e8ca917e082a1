//! Calls an exported operator that has a kernel of its own, on the driver in driver.c.

include!("headings.rs");

use my_kernels::{ops, Gpu};

fn main() -> Result<(), Error> {
    let gpu = Gpu::new(0)?;
    let (x, bias) = (gpu.empty::<f32>(&[5, 150])?.into_dyn()?, gpu.empty::<f32>(&[150])?.into_dyn()?);
    under("ragged", || Ok(ops::biased_glu(&gpu, &x, &bias, 7.0, true).map(drop)?));
    Ok(())
}

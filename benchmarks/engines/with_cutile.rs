//! The exported samples between an engine's own kernels, on its stream. It needs `cutile = "=0.4.0"` and `my_kernels`.

use cutile::prelude::*;
use my_kernels::launcher::Borrowed;
use my_kernels::{vector_add, Gpu};

/// # Safety
/// The tensor outlives the launch, and is used on one stream only.
unsafe fn lent(tensor: &Tensor<f32>) -> Borrowed<f32> {
    Borrowed::new(tensor.device_pointer().cu_deviceptr(), tensor.shape(), tensor.strides())
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let stream = cutile::cuda_core::Device::new(0)?.new_stream()?;
    // SAFETY: the stream and its context outlive `gpu`.
    let gpu = unsafe { Gpu::from_raw(stream.device().cu_ctx().cast(), stream.cu_stream().cast()) }?;
    let (ones, out) = (api::ones::<f32>(&[4096]).sync_on(&stream)?, api::zeros::<f32>(&[4096]).sync_on(&stream)?);
    // SAFETY: both are kept until the stream has been waited for.
    let (x, mut sum) = unsafe { (lent(&ones), lent(&out)) };
    gpu.launch(vector_add::launch_auto(&x, &x, &mut sum, 1024)?)?;
    assert_eq!(out.to_host_vec().sync_on(&stream)?, [2.0; 4096]);
    println!("cutile's kernels and the crate's agree");
    Ok(())
}

//! The exported samples on candle's tensors. It needs `candle-core`, and `my_kernels` with the feature `candle`.

use candle_core::{CpuStorage, CudaStorage, Device, InplaceOp2, Layout, Result, Tensor};
use my_kernels::{ops, rms_norm, vector_add, DynTensor, Gpu};

fn norm(gpu: &Gpu, x: &Tensor, weight: &Tensor) -> Result<Tensor> {
    let (rows, columns) = x.dims2()?;
    let mut out = gpu.candle_output::<f32>(x.device(), &[rows as i32, columns as i32])?;
    let (x, weight) = (gpu.candle_input::<f32>(x)?, gpu.candle_input::<f32>(weight)?);
    gpu.launch(rms_norm::launch((rows as u32, 1, 1), &x, &weight, &mut out, 1e-6, 256)?)?;
    Ok(out.into_tensor())
}

/// The same as a whole operator, which chooses its own tile and allocates its result.
fn whole_norm(gpu: &Gpu, x: &Tensor, weight: &Tensor) -> Result<Tensor> {
    let (rows, weight) = (DynTensor::from_candle(gpu, x)?, DynTensor::from_candle(gpu, weight)?);
    Ok(ops::rms_norm(gpu, &rows, &weight, 1e-6)?.into_candle(gpu, x.device())?)
}

/// Writes twice its input into part of a tensor, as an engine writes a cache.
struct Twice<'a>(&'a Gpu);

impl InplaceOp2 for Twice<'_> {
    fn name(&self) -> &'static str {
        "twice"
    }

    fn cpu_fwd(&self, _: &mut CpuStorage, _: &Layout, _: &CpuStorage, _: &Layout) -> Result<()> {
        candle_core::bail!("it runs on a GPU only")
    }

    fn cuda_fwd(&self, out: &mut CudaStorage, place: &Layout, x: &CudaStorage, layout: &Layout) -> Result<()> {
        let (x, mut out) = (self.0.lend_storage::<f32>(x, layout)?, self.0.lend_storage_mut(out, place)?);
        Ok(self.0.launch(vector_add::launch_auto(&x, &x, &mut out, 1024)?)?)
    }
}

fn main() -> Result<()> {
    let device = Device::new_cuda(0)?;
    let gpu = Gpu::from_candle(&device)?;
    let (x, weight) =
        (Tensor::randn(0f32, 1.0, (256, 256), &Device::Cpu)?, Tensor::randn(0f32, 1.0, 256, &Device::Cpu)?);
    let layouts: [fn(&Tensor) -> Result<Tensor>; 3] = [|x| Ok(x.clone()), |x| x.narrow(0, 3, 7), |x| x.t()];
    for layout in layouts {
        let expected = layout(&x)?.broadcast_div(&(layout(&x)?.sqr()?.mean_keepdim(1)? + 1e-6)?.sqrt()?)?;
        let expected = expected.broadcast_mul(&weight)?;
        for (name, port) in [("kernel", norm as fn(&Gpu, &Tensor, &Tensor) -> _), ("operator", whole_norm)] {
            let actual = port(&gpu, &layout(&x.to_device(&device)?)?, &weight.to_device(&device)?)?;
            let error = (actual.to_device(&Device::Cpu)? - &expected)?.abs()?.max_all()?.to_scalar::<f32>()?;
            println!("the {name} on {:?}: off by at most {error:e}", layout(&x)?.layout());
            assert!(error < 1e-4);
        }
    }
    let cache = Tensor::new(&[0f32; 5], &device)?;
    cache.narrow(0, 1, 3)?.inplace_op2(&Tensor::new(&[1f32, 2.0, 3.0], &device)?, &Twice(&gpu))?;
    assert_eq!(cache.to_vec1::<f32>()?, [0.0, 2.0, 4.0, 6.0, 0.0]);
    println!("an operation in place is right");
    Ok(())
}

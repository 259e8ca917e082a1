use tileport_support::kernels::WIDE;
use tileport_support::ops::*;

pub fn counting(gpu: &dyn Device, x: &DynTensor) -> Result<DynTensor> {
    let out = gpu.empty_like(x)?;
    gpu.launch([1], WIDE, &[x, &x.select(0, 0)?, &out, &16])?;
    Ok(out)
}

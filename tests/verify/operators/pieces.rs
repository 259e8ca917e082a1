use tileport_support::kernels::FILL;
use tileport_support::ops::*;

pub fn pieces(gpu: &dyn Device, x: &DynTensor, extras: &[DynTensor], gain: f64) -> Result<DynTensor> {
    if x.sum(gpu, ALL)?.item_float(gpu)?.is_nan() {
        return gpu.zeros_like(x);
    }
    for start in range(0, x.size(0)?, 16)? {
        gpu.launch([1], FILL, &[&x.slice(0, start..)?, &gain, &gain])?;
    }
    for extra in extras {
        gpu.launch([1], FILL, &[extra, &gain, &gain])?;
    }
    Ok(x.clone())
}

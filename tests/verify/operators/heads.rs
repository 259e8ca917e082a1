use tileport_support::kernels::WIDE;
use tileport_support::ops::*;

pub fn heads(gpu: &dyn Device, x: &DynTensor, queries: i64, keys: i64, size: i64) -> Result<DynTensor> {
    if x.size(1)? != (queries + 2 * keys) * size {
        return Err(raise("ValueError", "the width does not fit"));
    }
    let out = gpu.empty_like(x)?;
    let tile: i64 = if size >= 128 && keys == 1 && x.size(0)? > 16 { 128 } else { 16 };
    gpu.launch([1], WIDE, &[x, x, &out, &tile])?;
    Ok(out)
}

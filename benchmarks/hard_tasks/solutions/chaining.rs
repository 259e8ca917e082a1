//! Port of the operator `chaining:chain`.

use tileport_support::kernels::BLEND_BLEND as BLEND;
use tileport_support::ops::*;

/// Blends the mixes of the two halves of `parts`, which must not be empty.
fn mix_all(gpu: &dyn Device, parts: &[&DynTensor]) -> Result<DynTensor> {
    if parts.len() == 1 {
        // Another handle to the same array: no element is copied.
        return Ok(parts[0].clone());
    }
    let half = parts.len() / 2;
    let left = mix_all(gpu, &parts[..half])?;
    let right = mix_all(gpu, &parts[half..])?;
    let out = gpu.empty_like(&left)?;
    gpu.launch([ceil_div(out.size(0)?, 16)?], BLEND, &[&left, &right, &out])?;
    Ok(out)
}

pub fn chain(gpu: &dyn Device, a: &DynTensor, b: &DynTensor, mirrored: bool) -> Result<DynTensor> {
    if a.ndim() != 1 || a.shape() != b.shape() {
        return Err(raise("ValueError", "expected two vectors of one length"));
    }
    if mirrored { mix_all(gpu, &[a, b, a]) } else { mix_all(gpu, &[a, b]) }
}

use tileport_support::kernels::{SCALE, WIDE as WIDE_KERNEL};
use tileport_support::ops::*;

const WIDE: i64 = 4096;
const OCCUPANCIES: [i64; 5] = [1, 2, 4, 8, 12];

fn next_power_of_2(n: i64) -> Result<i64> {
    shl(1, bit_length(n - 1))
}

pub fn scale_rows(
    gpu: &dyn Device,
    x: &DynTensor,
    weight: &DynTensor,
    bias: Option<&DynTensor>,
    eps: f64,
    mode: &str,
) -> Result<(DynTensor, DynTensor)> {
    let gain: i64 = match mode {
        "plain" => 0,
        "shifted" => 1,
        "doubled" => 2,
        _ => return Err(raise("ValueError", format!("unknown mode {mode}"))),
    };
    ensure(weight.size(0)? == x.size(-1)?, "the weight does not fit")?;
    let rows = x.reshape(gpu, [-1, x.size(-1)?])?.contiguous(gpu)?;
    let [count, width] = rows.dims()?;
    let mut out = gpu.empty_like(&rows)?;
    let totals = gpu.zeros([count], Dtype::F32)?;
    if width * x.dtype().size() > 4 * WIDE {
        let tile: i64 = if gpu.capability().0 >= 10 { 2048 } else { 1024 };
        gpu.launch([count, ceil_div(width, tile)?], WIDE_KERNEL, &[&rows, &weight.contiguous(gpu)?, &out, &tile])?;
    } else {
        let (weight, tile) = (weight.contiguous(gpu)?, next_power_of_2(width)?);
        let kernel = SCALE.occupancy(gpu.tuned(&[], rows.shape(), &OCCUPANCIES)?);
        gpu.launch([count], kernel, &[&rows, &weight, &out, &totals, &eps, &gain, &tile])?;
    }
    if let Some(bias) = bias {
        out = gpu.compute(&out.to(gpu, Dtype::F32)? * 0.5 + bias)?.to(gpu, x.dtype())?;
    }
    Ok((out.view(x.shape())?, gpu.compute(&totals.sum(gpu, ALL)? / count)?))
}

use tileport_support::kernels::MIXING_ROWS_MIX_KERNEL as MIX;
use tileport_support::ops::*;

pub fn mix_with_rolled(
    gpu: &dyn Device,
    x: &DynTensor,
    shift: i64,
    mode: &str,
    out: Option<&DynTensor>,
) -> Result<DynTensor> {
    let (own, other) = match mode.to_lowercase().as_str() {
        "mean" => (0.5, 0.5),
        "difference" => (1.0, -1.0),
        "echo" => (1.0, 0.25),
        _ => return Err(raise("ValueError", "mode must be one of difference, echo, mean")),
    };
    if x.ndim() != 2 {
        return Err(raise("TypeError", "expected a matrix"));
    }
    let count = x.size(0)?;
    let out = match out {
        Some(out) => out.clone(),
        None => gpu.empty(x.shape(), x.dtype())?,
    };
    ensure(out.shape() == x.shape(), "out has another shape")?;
    let mut start = 0;
    while start < count {
        let source = floor_mod(start - shift, count)?;
        let length = (count - source).min(count - start).min(ceil_div(count, 3)?);
        let rolled = x.narrow(0, source, length)?;
        mix(gpu, &x.narrow(0, start, length)?, &rolled, &out.narrow(0, start, length)?, own, other)?;
        start += length;
    }
    Ok(out)
}

fn mix(gpu: &dyn Device, a: &DynTensor, b: &DynTensor, out: &DynTensor, alpha: f64, beta: f64) -> Result<()> {
    gpu.launch([ceil_div(out.size(0)?, 4)?, ceil_div(out.size(1)?, 32)?], MIX, &[a, b, out, &alpha, &beta])
}

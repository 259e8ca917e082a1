use tileport_support::kernels::MIXING_ROWS_MIX_KERNEL as MIX;
use tileport_support::ops::*;

pub fn decay_scan(gpu: &dyn Device, x: &DynTensor, decay: f64, window: Option<i64>, reverse: bool) -> Result<DynTensor> {
    if x.ndim() != 2 {
        return Err(raise("ValueError", "expected a matrix"));
    }
    if let Some(window) = window.filter(|&window| window < 1) {
        return Err(raise("ValueError", format!("window must be positive, not {window}")));
    }
    let count = x.size(0)?;
    let (mut current, mut decay, mut step) = (x.clone(), decay, 1);
    let mut buffers: Vec<DynTensor> = Vec::new();
    while step < count.min(window.unwrap_or(count)) {
        let out = if buffers.len() < 2 { gpu.empty(x.shape(), x.dtype())? } else { buffers.remove(0) };
        buffers.push(out.clone());
        let (edge, rest, other) = if reverse { (count - step, 0, step) } else { (0, step, 0) };
        let first = current.narrow(0, edge, step)?;
        mix(gpu, &first, &first, &out.narrow(0, edge, step)?, 1.0, 0.0)?;
        let from = |array: &DynTensor, start| array.narrow(0, start, count - step);
        mix(gpu, &from(&current, rest)?, &from(&current, other)?, &from(&out, rest)?, 1.0, decay)?;
        (current, decay, step) = (out, decay * decay, 2 * step);
    }
    Ok(current)
}

fn mix(gpu: &dyn Device, a: &DynTensor, b: &DynTensor, out: &DynTensor, alpha: f64, beta: f64) -> Result<()> {
    gpu.launch([ceil_div(out.size(0)?, 4)?, ceil_div(out.size(1)?, 32)?], MIX, &[a, b, out, &alpha, &beta])
}

use tileport_support::kernels::MIXING_ROWS_MIX_KERNEL as MIX;
use tileport_support::ops::*;

pub fn tree_sum(gpu: &dyn Device, x: &DynTensor, axis: i64, mean: bool) -> Result<DynTensor> {
    if x.ndim() != 2 {
        return Err(raise("ValueError", format!("expected a matrix, not {} axes", x.ndim())));
    }
    if !(-2..2).contains(&axis) {
        return Err(raise("IndexError", format!("a matrix has no axis {axis}")));
    }
    let rows = if floor_mod(axis, 2)? == 1 { x.reversed() } else { x.clone() };
    let weight = if mean { div(1.0, rows.size(0)? as f64)? } else { 1.0 };
    fold(gpu, &rows, weight)?.select(0, 0)
}

fn fold(gpu: &dyn Device, rows: &DynTensor, weight: f64) -> Result<DynTensor> {
    let [count, width] = rows.dims()?;
    let half = count / 2;
    if half == 0 {
        return Ok(rows.clone());
    }
    let pairs = gpu.empty([half, width], rows.dtype())?;
    mix(gpu, &rows.slice(0, 0..2 * half)?.step(0, 2)?, &rows.slice(0, 1..)?.step(0, 2)?, &pairs, weight, weight)?;
    let total = fold(gpu, &pairs, 1.0)?;
    if count % 2 == 0 {
        return Ok(total);
    }
    let out = gpu.empty_like(&total)?;
    mix(gpu, &total, &rows.slice(0, -1..)?, &out, 1.0, weight)?;
    Ok(out)
}

fn mix(gpu: &dyn Device, a: &DynTensor, b: &DynTensor, out: &DynTensor, alpha: f64, beta: f64) -> Result<()> {
    gpu.launch([ceil_div(out.size(0)?, 4)?, ceil_div(out.size(1)?, 32)?], MIX, &[a, b, out, &alpha, &beta])
}

use tileport_support::kernels::WIDE;
use tileport_support::ops::*;

pub struct Saved {
    product: DynTensor,
    weight: DynTensor,
    scale: f64,
    limit: Option<f64>,
}

pub struct Gradients {
    pub x: DynTensor,
    pub weight: Option<DynTensor>,
}

pub fn forward(
    gpu: &dyn Device,
    x: &DynTensor,
    matrix: &DynTensor,
    weight: &DynTensor,
    keep: &DynTensor,
    limit: Option<f64>,
    matmul: &dyn Fn(&DynTensor, &DynTensor) -> Result<DynTensor>,
) -> Result<(DynTensor, Saved)> {
    let kept = gpu.compute(keep.expr().ne(0))?.sum(gpu, ALL)?.item_int(gpu)?;
    let product = matmul(x, matrix)?;
    let padded = product.pad(gpu, [0, 0, 0, floor_mod(-product.size(0)?, 8)?], 0)?;
    let out = gpu.empty_like(&padded)?;
    gpu.launch([padded.size(0)?, ceil_div(padded.size(1)?, 16)?], WIDE, &[&padded, weight, &out, &16])?;
    let saved = Saved { product, weight: weight.clone(), scale: 1.0 / max(kept, 1) as f64, limit };
    Ok((out.slice(0, ..x.size(0)?)?, saved))
}

pub fn backward(gpu: &dyn Device, ctx: &Saved, dy: &DynTensor) -> Result<Gradients> {
    if ctx.limit.is_some() {
        return Err(raise("NotImplementedError", "no gradient with a limit"));
    }
    let both = gpu.cat(&[gpu.compute(dy * &ctx.weight)?, ctx.product.clone()], 1)?;
    both.select(1, -1)?.assign(gpu, 0)?;
    let mut weight = None;
    if ctx.weight.requires_grad() {
        weight = Some(gpu.compute(&gpu.compute(dy * &ctx.product)?.sum(gpu, [0])? * ctx.scale)?);
    }
    Ok(Gradients { x: both, weight })
}

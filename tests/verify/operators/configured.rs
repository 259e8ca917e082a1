use tileport_support::kernels::WIDE;
use tileport_support::ops::*;

pub struct Config {
    pub tile: i64,
    pub dtype: Option<Dtype>,
}

pub struct Configured {
    pub tile: i64,
    pub outs: Vec<DynTensor>,
}

pub fn configured(
    gpu: &dyn Device,
    xs: &[DynTensor],
    config: &Config,
    order: Option<&[i64]>,
    factor: Option<i64>,
) -> Result<Configured> {
    let tile = mul(config.tile, factor.unwrap_or(1))?;
    let outs = xs.iter().map(|x| gpu.empty_like_as(x, config.dtype.unwrap_or(x.dtype())));
    let outs = outs.collect::<Result<Vec<_>>>()?;
    let all: Vec<i64> = (0..xs.length()).collect();
    for &index in order.filter(|order| !order.is_empty()).unwrap_or(&all) {
        gpu.launch([1], WIDE, &[&xs.at(index)?, &xs.at(0)?.select(0, 0)?, &outs.at(index)?, &tile])?;
    }
    Ok(Configured { tile, outs })
}

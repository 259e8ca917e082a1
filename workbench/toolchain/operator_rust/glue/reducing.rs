//! Reductions. The order of a sum depends only on the array's shape and strides.

use std::cmp::Reverse;

use super::super::ops::{not_ported, Device, Dtype, DynTensor, Number, Reduction, Result, Shape};
use super::walk::{fits, tiles, ALIGNED, COLUMNS, MOST_BLOCKS, ROWS};
use super::{copy, fill, part_of, present, require_types, work_type, GlueKernels};

/// With fewer blocks than this, a long axis is reduced in parts first.
const ENOUGH_BLOCKS: i64 = 512;
const LEAST_SPAN: i64 = 16;
const MOST_PARTS: i64 = 4096;
const MOST_EXTENT: i64 = 1 << 27;

/// As [`Device::enqueue_reduction`].
pub fn reduce(
    gpu: &dyn Device,
    kernels: &GlueKernels,
    kind: Reduction,
    out: &DynTensor,
    input: &DynTensor,
    axes: u32,
) -> Result<()> {
    if input.numel() == 0 {
        return fill(gpu, kernels, out, Number::Float(if kind == Reduction::Mean { f64::NAN } else { 0.0 }));
    }
    require_types(out, [input])?;
    if input.dtype() == Dtype::U64 && kind != Reduction::Sum {
        return Err(not_ported("the largest or smallest of uint64"));
    }
    let (kernel, length) = (present(kernels.reduce, "reduce")?, input.numel() / out.numel());
    let source = three_axes(gpu, kernels, input, axes, [1, out.numel(), length])?;
    let [planes, rows, _] = source.dims()?;
    if rows > MOST_EXTENT || length > 8 * MOST_EXTENT {
        return Err(not_ported("a reduction of over 2^30 elements into one, or with over 2^27 results"));
    }
    let (code, divisor): (i64, i64) = match kind {
        Reduction::Sum => (0, 1),
        Reduction::Mean => (0, length),
        Reduction::Max => (1, 1),
        Reduction::Min => (2, 1),
    };
    let launch = |source: &DynTensor, out: &DynTensor, span: i64, divisor: i64| {
        gpu.launch([tiles(rows, ROWS), out.size(0)?, planes], kernel, &[source, out, &code, &span, &divisor])
    };
    let (out, steps) = (out.view([1, planes, rows])?, tiles(length, COLUMNS));
    if steps <= LEAST_SPAN || planes * tiles(rows, ROWS) >= ENOUGH_BLOCKS {
        return launch(&source, &out, steps, divisor);
    }
    let span = tiles(steps, MOST_PARTS).max(LEAST_SPAN);
    let parts = gpu.empty([tiles(steps, span), planes, rows], work_type(input.dtype()))?;
    launch(&source, &parts, span, 1)?;
    launch(&parts.permute([1, 2, 0])?, &out, tiles(MOST_PARTS, COLUMNS), divisor)
}

/// Two axes that stay and one that goes. If the strides allow no such view, it is a copy of the shape `packed`.
fn three_axes(
    gpu: &dyn Device,
    kernels: &GlueKernels,
    input: &DynTensor,
    axes: u32,
    packed: [i64; 3],
) -> Result<DynTensor> {
    let (mut order, strides) = (input.shape(), input.strides());
    order.iter_mut().zip(0..).for_each(|(place, axis)| *place = axis);
    let goes = |axis: i64| axes >> axis & 1 == 1;
    order.sort_unstable_by_key(|&axis| (goes(axis).then(|| Reverse(strides[axis as usize])), axis));
    let ordered = input.permute(order)?;
    let (shape, strides, staying) = (ordered.shape(), ordered.strides(), order.partition_point(|&axis| !goes(axis)));
    let kept = runs::<2>(&shape[..staying], &strides[..staying]);
    if let Some(([planes, rows], [along])) = kept.zip(runs(&shape[staying..], &strides[staying..])) {
        let (shape, strides) = ([planes.0, rows.0, along.0], [planes.1, rows.1, along.1]);
        if planes.0 <= MOST_BLOCKS && strides.iter().all(fits) {
            // SAFETY: it has the same elements.
            return unsafe { part_of(input, 0, &shape, &strides) };
        }
    }
    let aside = gpu.empty(shape, input.dtype())?;
    copy(gpu, kernels, &aside, &ordered)?;
    aside.view(Shape::of(packed)?)
}

/// The extent and the stride of each run of evenly spaced axes, if there are at most `N`.
fn runs<const N: usize>(shape: &[i64], strides: &[i64]) -> Option<[(i64, i64); N]> {
    let (mut runs, mut at) = ([(1, ALIGNED); N], N);
    for (&extent, &stride) in shape.iter().zip(strides).rev().filter(|(&extent, _)| extent > 1) {
        match runs.get_mut(at) {
            Some((length, step)) if *length * *step == stride => *length *= extent,
            _ => {
                at = at.checked_sub(1)?;
                runs[at] = (extent, stride);
            }
        }
    }
    Some(runs)
}

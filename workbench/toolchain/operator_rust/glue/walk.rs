//! Brings arrays of any rank and strides into the form that the element-wise kernels take.
//!
//! An output is planes of rows and columns. An input has up to three axes for the planes.

use std::array::from_fn;
use std::cmp::Reverse;

use super::super::ops::{DynTensor, Result};
use super::part_of;

/// The kernels' tile.
pub(super) const ROWS: i64 = 16;
pub(super) const COLUMNS: i64 = 64;
/// Along the second and third axis of a grid.
pub(super) const MOST_BLOCKS: i64 = 65_535;
/// For an axis of extent 1, so that it hinders no vectors.
pub(super) const ALIGNED: i64 = 16;

const MOST_ROWS: i64 = 1 << 27;
/// Up to here, idle lanes cost less than a second launch.
const FEW_ELEMENTS: i64 = 1 << 16;

pub(super) fn tiles(extent: i64, tile: i64) -> i64 {
    (extent + tile - 1) / tile
}

/// The stride of `input` along an axis of `out`, to whose shape it broadcasts.
pub(super) fn stride_in(out: &DynTensor, axis: usize, input: &DynTensor) -> i64 {
    let (shape, rank) = (input.shape(), out.shape().len());
    (axis + shape.len()).checked_sub(rank).filter(|&own| shape[own] != 1).map_or(0, |own| input.strides()[own])
}

/// Its strides are the output's, and then each input's.
#[derive(Clone, Copy)]
struct Axis {
    extent: i64,
    strides: [i64; 4],
}

const NO_AXIS: Axis = Axis { extent: 1, strides: [ALIGNED; 4] };

/// Some of the elements. No axis has the extent 1.
#[derive(Clone, Copy)]
struct Walk {
    axes: [Axis; 8],
    rank: usize,
    offsets: [i64; 4],
}

type Launcher<'a, const N: usize> = dyn FnMut([i64; 3], &DynTensor, &[Option<DynTensor>; N]) -> Result<()> + 'a;

/// Calls `launch` with a grid and views, until each element of `out` was in one. Nearly always that is once.
pub(super) fn for_each_launch<const N: usize>(
    out: &DynTensor,
    inputs: [Option<&DynTensor>; N],
    launch: &mut Launcher<N>,
) -> Result<()> {
    // Anybody may call a device's `enqueue_write`.
    for input in inputs.iter().flatten() {
        input.expand(out.shape())?;
    }
    if out.numel() == 0 {
        return Ok(());
    }
    Walk::over(out, &inputs).cut(&mut |walk| {
        let [first, second, third, rows, columns] = from_fn(|at| walk.last(4 - at));
        let planes = first.extent * second.extent * third.extent;
        let view = |at: usize, tensor, shape: &[i64], axes: &[Axis]| {
            let strides: [i64; 5] = from_fn(|axis| axes.get(axis).map_or(0, |axis| axis.strides[at]));
            // SAFETY: a walk only regroups and narrows the axes, and its planes fold in the output.
            unsafe { part_of(tensor, walk.offsets[at], shape, &strides[..shape.len()]) }
        };
        let (axes, mut views) = ([first, second, third, rows, columns], [const { None }; N]);
        for (at, input) in inputs.iter().enumerate() {
            views[at] = input.map(|input| view(at + 1, input, &axes.map(|axis| axis.extent), &axes)).transpose()?;
        }
        let out = view(0, out, &[planes, rows.extent, columns.extent], &axes[2..])?;
        launch([tiles(rows.extent, ROWS), tiles(columns.extent, COLUMNS), planes], &out, &views)
    })
}

impl Walk {
    /// In the output's order, with as few axes as all arrays allow.
    fn over(out: &DynTensor, inputs: &[Option<&DynTensor>]) -> Self {
        let mut walk = Self { axes: [NO_AXIS; 8], rank: 0, offsets: [0; 4] };
        let array = |at: usize| if at == 0 { Some(out) } else { inputs.get(at - 1).copied().flatten() };
        for (axis, &extent) in out.shape().iter().enumerate().filter(|(_, &extent)| extent > 1) {
            walk.push(Axis { extent, strides: from_fn(|at| array(at).map_or(0, |own| stride_in(out, axis, own))) });
        }
        walk.axes[..walk.rank].sort_unstable_by_key(|axis| Reverse(axis.strides[0]));
        for at in (1..walk.rank).rev() {
            let inner = walk.axes[at];
            if walk.axes[at - 1].strides == inner.strides.map(|stride| stride * inner.extent) {
                walk.axes[at].extent *= walk.axes[at - 1].extent;
                walk.remove(at - 1);
            }
        }
        walk
    }

    fn push(&mut self, axis: Axis) {
        self.axes[self.rank] = axis;
        self.rank += 1;
    }

    fn remove(&mut self, at: usize) -> Axis {
        self.axes[at..self.rank].rotate_left(1);
        self.rank -= 1;
        self.axes[self.rank]
    }

    /// Counted from the end.
    fn last(&self, back: usize) -> Axis {
        self.rank.checked_sub(back + 1).map_or(NO_AXIS, |at| self.axes[at])
    }

    fn narrowed(mut self, at: usize, start: i64, extent: i64) -> Self {
        self.offsets = from_fn(|array| self.offsets[array] + start * self.axes[at].strides[array]);
        self.axes[at].extent = extent;
        if extent == 1 {
            self.remove(at);
        }
        self
    }

    fn cut_at(self, at: usize, index: i64, launch: &mut dyn FnMut(&Self) -> Result<()>) -> Result<()> {
        self.narrowed(at, 0, index).cut(launch)?;
        self.narrowed(at, index, self.axes[at].extent - index).cut(launch)
    }

    /// Into walks that fill their tiles, and that one launch can do.
    fn cut(mut self, launch: &mut dyn FnMut(&Self) -> Result<()>) -> Result<()> {
        let longest = (0..self.rank).max_by_key(|&at| self.axes[at].extent).unwrap_or(0);
        let count: i64 = self.axes[..self.rank].iter().map(|axis| axis.extent).product();
        if count > FEW_ELEMENTS && self.last(0).extent < ROWS && self.axes[longest].extent >= COLUMNS {
            let axis = self.remove(longest);
            self.push(axis);
        }

        let columns = self.last(0);
        let (spare, step) = (columns.extent % COLUMNS, columns.strides.map(|stride| stride * COLUMNS));
        let wants_rows = columns.extent >= ROWS * COLUMNS && self.last(1).extent < ROWS;
        if wants_rows && self.rank <= 4 && self.folds(self.rank - 1) && step.iter().all(fits) {
            if spare == 0 {
                self.axes[self.rank - 1] = Axis { extent: columns.extent / COLUMNS, strides: step };
                self.push(Axis { extent: COLUMNS, ..columns });
            } else if count > FEW_ELEMENTS {
                return self.cut_at(self.rank - 1, columns.extent - spare, launch);
            }
        }

        let (axes, planes) = (&self.axes[..self.rank], self.rank.saturating_sub(2));
        let too_wide = axes.iter().position(|axis| !axis.strides.iter().all(fits));
        let shortest = (0..planes).min_by_key(|&at| axes[at].extent).filter(|_| planes > 3 || !self.folds(planes));
        if let Some(at) = too_wide.or(shortest) {
            return (0..axes[at].extent).try_for_each(|index| self.narrowed(at, index, 1).cut(launch));
        }
        let too_long = if self.last(0).extent > MOST_BLOCKS * COLUMNS {
            self.rank - 1
        } else if self.last(1).extent > MOST_ROWS {
            self.rank - 2
        } else if axes[..planes].iter().map(|axis| axis.extent).product::<i64>() > MOST_BLOCKS {
            0
        } else {
            return launch(&self);
        };
        // A power of two keeps the second part as aligned as the first.
        self.cut_at(too_long, 1 << (axes[too_long].extent - 1).ilog2(), launch)
    }

    /// Whether the first `count` axes are evenly spaced in the output.
    fn folds(&self, count: usize) -> bool {
        self.axes[..count].windows(2).all(|pair| pair[0].strides[0] == pair[1].strides[0] * pair[1].extent)
    }
}

/// Kernels take strides of 32 bits.
pub(super) fn fits(stride: &i64) -> bool {
    i32::try_from(*stride).is_ok()
}

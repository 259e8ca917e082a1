//! The outputs of safe ports: how they are cut into pieces, and the axes under which the entry sees them.

use super::array::NoMemory;
use super::builder::LaunchBuilder;
use super::dims::Dims;
use super::launch::Source;
use super::plan::{check_grid, Argument, Layout, Partition};
use super::require::ensure;
use super::{grid_of, require_array, Array, ArrayMut, DType, Grid, LaunchError};

/// In a piece's shape: the axis is not cut.
pub const WHOLE: i32 = -1;

impl<'a> LaunchBuilder<'a> {
    /// The next parameter, a `&mut Tensor`, is this array cut into pieces that are dealt out to the blocks.
    ///
    /// The grid may have any size but along [`WHOLE`] axes, so a block may get several pieces or none.
    /// The entry reaches them through `store_own` and its kin, and not through cutile's `store` or `load`.
    pub fn pieces<T: DType, const RANK: usize>(self, array: &'a mut impl ArrayMut<T>, piece: [i32; RANK]) -> Self {
        self.output(array, piece).partition(|partition| partition.dealt = true)
    }

    /// As [`pieces`](Self::pieces) if `used`. Otherwise the entry gets an empty tensor of this `dtype`.
    pub fn pieces_if<T: DType, const RANK: usize>(
        self,
        used: bool,
        array: Option<&'a mut impl ArrayMut<T>>,
        piece: [i32; RANK],
        dtype: &'static str,
    ) -> Self {
        match array.filter(|_| used) {
            Some(array) => self.pieces(array, piece),
            None if used => self.refuse("an output that the kernel writes is missing".into()),
            None => {
                let partition = Partition { tile: Dims::of(&piece), map: None, prefix: false, dealt: true };
                let nothing = Source::Output(Box::leak(Box::new(NoMemory)));
                self.argument(|| Argument::Output(Layout::empty(RANK, dtype), partition), nothing)
            }
        }
    }

    /// As [`array_if`](Self::array_if), for an array that may be left out when it is not used.
    pub fn optional<T: DType>(
        self,
        used: bool,
        array: Option<&'a impl Array<T>>,
        rank: usize,
        dtype: &'static str,
    ) -> Self {
        match array.filter(|_| used) {
            Some(array) => self.array(array),
            None if used || rank == 0 => self.refuse("an array that the kernel reads is missing".into()),
            None => self.placeholder(rank, dtype),
        }
    }

    /// `axis` of the last output becomes two: one that counts runs of `run` elements, and one along a run.
    pub fn split(self, axis: usize, run: i32) -> Self {
        self.rearranged(|Layout { shape, strides, .. }| {
            let (extent, stride) = (*shape.get(axis)?, strides[axis]);
            let run = run.min(extent);
            if run < 1 || extent % run != 0 {
                return None;
            }
            let outer = if run == extent { 0 } else { stride.checked_mul(run)? };
            // Both or neither: a later `.axes(..)` still reads a layout that was refused.
            (*shape, *strides) = (shape.spliced(axis, &[extent / run, run])?, strides.spliced(axis, &[outer, stride])?);
            Some(())
        })
    }

    /// Each axis that the entry sees of the last output is a group of its axes, folded into one.
    /// The strides must allow that without a copy. An empty group is an axis of extent 1.
    pub fn axes(self, groups: &[&[usize]]) -> Self {
        self.rearranged(|layout| {
            let rank = layout.shape.len();
            let mut named = groups.iter().flat_map(|group| group.iter());
            let is_new = |seen: u32, &axis: &usize| (axis < rank && seen >> axis & 1 == 0).then(|| seen | 1 << axis);
            if named.try_fold(0, is_new)? != (1 << rank) - 1 {
                return None;
            }
            let (mut shape, mut strides) = (Dims::default(), Dims::default());
            for group in groups {
                let (extent, stride) = fold(layout, group)?;
                shape.push(extent);
                strides.push(stride);
            }
            (layout.shape, layout.strides) = (shape, strides);
            Some(())
        })
    }

    fn rearranged(mut self, change: impl FnOnce(&mut Layout) -> Option<()>) -> Self {
        let Some((Argument::Output(layout, _), source)) = self.last_argument() else {
            return self.misuse("`.split(..)` and `.axes(..)` must follow an output");
        };
        if matches!(source, Source::Output(memory) if memory.is_nothing()) || change(layout).is_some() {
            return self;
        }
        let (shape, strides) = (&layout.shape, &layout.strides);
        let reason =
            format!("an output of shape {shape:?} and strides {strides:?} cannot be cut into this port's pieces");
        self.refuse(reason)
    }
}

/// The extent and the stride of these axes as one.
#[inline]
fn fold(Layout { shape, strides, .. }: &Layout, group: &[usize]) -> Option<(i32, i32)> {
    let count = group.iter().try_fold(1i32, |count, &axis| count.checked_mul(shape[axis]))?;
    if count <= 1 {
        return Some((count, 0));
    }
    // Each axis of several elements must step over the whole of the next such axis.
    let (mut innermost, mut expected) = (None, None);
    for (extent, stride) in group.iter().rev().map(|&axis| (shape[axis], strides[axis])).filter(|axis| axis.0 != 1) {
        if extent < 1 || expected.is_some_and(|expected| expected != i64::from(stride)) {
            return None;
        }
        (innermost, expected) = (innermost.or(Some(stride)), Some(i64::from(extent) * i64::from(stride)));
    }
    Some((count, innermost?))
}

/// As [`require_array`], and refuses `None`.
pub fn require_given<T: DType>(
    name: &str,
    array: Option<&impl Array<T>>,
    rank: usize,
    dtypes: &[&str],
) -> Result<(), LaunchError> {
    ensure(array.is_some(), || format!("{name} is used with these constants, so it must be given"))?;
    array.map_or(Ok(()), |array| require_array(name, array, rank, dtypes))
}

/// A copy of the first extents, which outlives a `&mut` of the array. Those that it lacks are 1.
pub fn shape_of<T: DType, const RANK: usize>(array: Option<&impl Array<T>>) -> [i32; RANK] {
    std::array::from_fn(|axis| array.and_then(|array| array.shape().get(axis).copied()).unwrap_or(1))
}

/// As [`shape_of`], for the strides.
pub fn strides_of<T: DType, const RANK: usize>(array: Option<&impl Array<T>>) -> [i32; RANK] {
    std::array::from_fn(|axis| array.and_then(|array| array.strides().get(axis).copied()).unwrap_or(1))
}

/// A grid's sizes as the kernel sees them.
pub fn blocks_of(grid: Grid) -> Result<[i32; 3], LaunchError> {
    let (x, y, z) = check_grid(grid)?;
    Ok([x as i32, y as i32, z as i32])
}

/// As [`grid_of`], for a grid that is launched in place of the caller's. Refuses one that is too large.
pub fn regrid(x: i32, y: i32, z: i32) -> Result<Grid, LaunchError> {
    check_grid(grid_of(x, y, z)?)
}

#[cfg(test)]
mod tests {
    use super::super::layout::reshaped_strides;
    use super::*;

    #[test]
    fn axes_fold_where_they_can_be_seen_as_one() {
        for number in 0..1 << 15 {
            let axes = [number, number >> 5, number >> 10];
            let (shape, strides) = (axes.map(|bits| (bits & 3) + 1), axes.map(|bits| bits >> 2 & 7));
            let layout = Layout { shape: Dims::of(&shape), strides: Dims::of(&strides), ..Layout::default() };
            let count = shape.iter().product();
            let seen = reshaped_strides(&shape, &strides, &[count]).map(|one| (count, one[0] * i32::from(count > 1)));
            assert_eq!(fold(&layout, &[0, 1, 2]), seen);
        }
    }
}

//! A launch as plain data.

use std::borrow::Cow;
use std::fmt;

use super::dims::Dims;
use super::layout::few_are_distinct;
use super::require::ensure;
use super::{Array, DType, Grid, LaunchError, OWNED, WHOLE};

/// Tile IR's limit on the elements of a tile.
const LARGEST_TILE: i64 = 1 << 24;
/// Along x that is Tile IR's limit, and along y and z CUDA's.
const MOST_BLOCKS: Grid = ((1 << 24) - 1, 65_535, 65_535);

/// The assembler counts on these limits, and the driver would launch more blocks along x.
#[inline]
pub(super) fn check_grid(grid: Grid) -> Result<Grid, LaunchError> {
    let fits = grid.0 <= MOST_BLOCKS.0 && grid.1 <= MOST_BLOCKS.1 && grid.2 <= MOST_BLOCKS.2;
    ensure(fits, || format!("the grid {grid:?} is too large; the most blocks along each axis are {MOST_BLOCKS:?}"))?;
    Ok(grid)
}

#[derive(Debug, Clone)]
#[cfg_attr(feature = "jit", derive(serde::Serialize, serde::Deserialize))]
pub struct Plan {
    pub entry: Cow<'static, str>,
    pub grid: Grid,
    pub generics: Vec<Generic>,
    pub arguments: Vec<Argument>,
    pub hints: Hints,
}

/// The value of one of the entry's generics. In JSON it is its text.
#[derive(Debug, Clone)]
#[cfg_attr(feature = "jit", derive(serde::Serialize, serde::Deserialize), serde(from = "String", into = "String"))]
#[repr(u8)]
pub enum Generic {
    Type(Cow<'static, str>),
    Integer(i32),
    Flag(bool),
}

impl From<i32> for Generic {
    #[inline]
    fn from(value: i32) -> Self {
        Self::Integer(value)
    }
}

impl From<bool> for Generic {
    #[inline]
    fn from(value: bool) -> Self {
        Self::Flag(value)
    }
}

impl From<String> for Generic {
    fn from(text: String) -> Self {
        text.parse().map(Self::Integer).or(text.parse().map(Self::Flag)).unwrap_or(Self::Type(text.into()))
    }
}

impl From<Generic> for String {
    fn from(generic: Generic) -> Self {
        generic.to_string()
    }
}

impl fmt::Display for Generic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Type(name) => name.fmt(f),
            Self::Integer(value) => value.fmt(f),
            Self::Flag(value) => value.fmt(f),
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "jit", derive(serde::Serialize, serde::Deserialize))]
pub struct Hints {
    pub occupancy: Option<i32>,
    pub num_ctas: Option<i32>,
    pub num_worker_warps: Option<i32>,
    pub opt_level: Option<u8>,
}

#[derive(Debug, Clone)]
#[cfg_attr(feature = "jit", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "jit", serde(rename_all = "snake_case"))]
// A tag of its own is quicker to test, and each variant's layout then lies at one offset.
#[repr(u8)]
pub enum Argument {
    Array(Layout),
    Output(Layout, Partition),
    /// The table that the entry sees, and the arrays that its rows describe.
    List(Layout, Vec<Layout>),
    /// The element type, and the value's bytes in little-endian order.
    Scalar(Cow<'static, str>, u64),
}

#[derive(Debug, Clone, Default)]
#[cfg_attr(feature = "jit", derive(serde::Serialize, serde::Deserialize))]
pub struct Layout {
    pub label: Option<String>,
    pub dtype: Cow<'static, str>,
    pub shape: Dims,
    pub strides: Dims,
    pub alignment: i32,
}

/// How an output is cut into the pieces that blocks own.
#[derive(Debug, Clone, Default)]
#[cfg_attr(feature = "jit", derive(serde::Serialize, serde::Deserialize))]
pub struct Partition {
    pub tile: Dims,
    pub map: Option<Dims>,
    pub prefix: bool,
    /// The pieces are dealt out in turns, to a grid of any size.
    #[cfg_attr(feature = "jit", serde(default))]
    pub dealt: bool,
}

impl Argument {
    #[inline]
    pub(crate) fn layout(&self) -> Option<&Layout> {
        match self {
            Self::Array(layout) | Self::Output(layout, _) | Self::List(layout, _) => Some(layout),
            Self::Scalar(..) => None,
        }
    }

    /// Safe accesses go as far as a tile or a piece past the end, whose coordinates must still fit an `i32`.
    #[inline]
    pub(super) fn check_headroom(&self) -> Result<(), LaunchError> {
        // Nearly always the numbers are far from the limit.
        let is_far = match self {
            Self::Scalar(..) => true,
            Self::Array(layout) | Self::List(layout, _) => (0..1 << 30).contains(&layout.shape.bits()),
            Self::Output(layout, Partition { tile, .. }) => {
                (0..1 << 30).contains(&layout.shape.bits()) && tile.iter().all(|&extent| extent < 1 << 28)
            }
        };
        if is_far {
            return Ok(());
        }
        self.check_headroom_exactly()
    }

    #[cold]
    fn check_headroom_exactly(&self) -> Result<(), LaunchError> {
        let Some(Layout { shape, .. }) = self.layout() else { return Ok(()) };
        let piece = |axis: usize| match self {
            Self::Output(_, partition) => i64::from(partition.tile[axis]),
            _ => 0,
        };
        let fits = |axis: usize| i64::from(shape[axis]) + 2 * piece(axis).max(LARGEST_TILE) <= i32::MAX.into();
        ensure((0..shape.len()).all(fits), || format!("the shape {shape:?} is too close to the limit of 32 bits"))
    }
}

impl Layout {
    /// Of a placeholder, which has no memory. `rank` is at least 1.
    pub(super) fn empty(rank: usize, dtype: &'static str) -> Self {
        let strides = (1..=rank).map(|axes| i32::from(axes == rank)).collect();
        Self { label: None, dtype: dtype.into(), shape: (0..rank).map(|_| 0).collect(), strides, alignment: 1 }
    }

    /// Without the array's label.
    #[inline(always)]
    pub(super) fn of<T: DType>(array: &impl Array<T>) -> Self {
        let (shape, strides) = array.dims();
        Self { label: None, dtype: array.dtype().into(), shape, strides, alignment: array.alignment() }
    }
}

impl Partition {
    /// Checks that under `grid` no two blocks own one element, and none owns a tile outside `output`.
    #[inline(always)]
    pub(super) fn check(&self, name: &str, output: &Layout, grid: Grid) -> Result<(), LaunchError> {
        let (shape, tile) = (&output.shape, &self.tile);
        ensure((1..=3).contains(&shape.len()) && tile.len() == shape.len(), move || {
            format!("{name} needs a rank of 1 to 3 like its tile {tile:?}, but is {shape:?}")
        })?;
        ensure(few_are_distinct(shape, &output.strides), move || {
            format!("{name} is written, so its strides must keep its elements apart")
        })?;
        if self.dealt {
            return self.check_dealt(name, output, grid);
        }
        ensure(shape.iter().chain(&**tile).all(|&extent| extent > 0), move || {
            format!("{name} and its tile must not be empty, but are {shape:?} and {tile:?}")
        })?;

        let mut tiles = [1u32; 3];
        for (count, (&extent, &step)) in tiles.iter_mut().zip(shape.iter().zip(&**tile)) {
            *count = (extent as u32).div_ceil(step as u32);
        }
        let blocks = [grid.0, grid.1, grid.2];
        let fits = match &self.map {
            Some(map) => {
                self.check_map(name, map, tiles)?;
                blocks[0] >= 1 && blocks[1..] == [1, 1]
            }
            None if self.prefix => blocks.iter().zip(tiles).all(|(&used, all)| used <= all),
            None => blocks == tiles,
        };
        if fits {
            return Ok(());
        }
        let reason = format!("the grid {grid:?} does not fit {name}, which has {tiles:?} tiles");
        Err(LaunchError::Grid(grid, reason))
    }

    #[inline]
    fn check_dealt(&self, name: &str, output: &Layout, grid: Grid) -> Result<(), LaunchError> {
        let piece = &self.tile;
        ensure(piece.iter().all(|&extent| extent > 0 || extent == WHOLE), move || {
            format!("the pieces of {name} must not be empty, but are {piece:?}")
        })?;
        if self.map.is_some() || self.prefix {
            return Err(LaunchError::Mismatch(format!("the pieces of {name} take neither a map nor a prefix")));
        }
        let blocks = [grid.0, grid.1, grid.2];
        let shared = (0..3).find(|&axis| blocks[axis] > 1 && piece.get(axis).is_none_or(|&extent| extent == WHOLE));
        match shared.filter(|_| !output.shape.contains(&0)) {
            Some(axis) => {
                let reason = format!("the blocks along axis {axis} of the grid {grid:?} would share {name}'s pieces");
                Err(LaunchError::Grid(grid, reason))
            }
            None => Ok(()),
        }
    }

    fn check_map(&self, name: &str, map: &[i32], tiles: [u32; 3]) -> Result<(), LaunchError> {
        let well_formed = map.len() == self.tile.len()
            && map.iter().all(|&extent| extent >= 0)
            && map.iter().any(|&extent| extent != OWNED);
        if !well_formed || self.prefix {
            return Err(LaunchError::Mismatch(format!(
                "the map of {name} needs an extent for each axis, one not OWNED, and no prefix"
            )));
        }
        let total = tiles.iter().try_fold(1i32, |total, &count| total.checked_mul(count as i32));
        ensure(total.is_some(), || format!("{name} has too many tiles"))
    }
}

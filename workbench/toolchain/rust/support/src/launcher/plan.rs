//! A launch as plain data.

use std::borrow::Cow;

use cutile::DType;
use serde::{Deserialize, Serialize};

use super::layout::elements_are_distinct;
use super::require::ensure;
use super::{Array, Grid, LaunchError, OWNED};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Plan {
    pub entry: Cow<'static, str>,
    pub grid: Grid,
    pub generics: Vec<Cow<'static, str>>,
    pub arguments: Vec<Argument>,
    pub hints: Hints,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Hints {
    pub occupancy: Option<i32>,
    pub num_ctas: Option<i32>,
    pub num_worker_warps: Option<i32>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Argument {
    Array(Layout),
    Output(Layout, Partition),
    /// The table that the entry sees, and the arrays that its rows describe.
    List(Layout, Vec<Layout>),
    /// The element type, and the value's bytes in little-endian order.
    Scalar(Cow<'static, str>, u64),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Layout {
    pub label: Option<String>,
    pub dtype: Cow<'static, str>,
    pub shape: Vec<i32>,
    pub strides: Vec<i32>,
    pub alignment: i32,
}

/// How an output is cut into the pieces that blocks own.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Partition {
    pub tile: Vec<i32>,
    pub map: Option<Vec<i32>>,
    pub prefix: bool,
}

impl Argument {
    pub(super) fn layout(&self) -> Option<&Layout> {
        match self {
            Self::Array(layout) | Self::Output(layout, _) | Self::List(layout, _) => Some(layout),
            Self::Scalar(..) => None,
        }
    }
}

impl Layout {
    pub(super) fn of<T: DType>(array: &impl Array<T>) -> Self {
        Self {
            label: array.label().map(str::to_string),
            dtype: array.dtype().into(),
            shape: array.shape().to_vec(),
            strides: array.strides().to_vec(),
            alignment: array.alignment(),
        }
    }
}

impl Partition {
    /// Checks that under `grid` no two blocks own one element, and none owns a tile outside `output`.
    pub(super) fn check(&self, name: &str, output: &Layout, grid: Grid) -> Result<(), LaunchError> {
        let (shape, tile) = (&output.shape, &self.tile);
        ensure((1..=3).contains(&shape.len()) && tile.len() == shape.len(), || {
            format!("{name} needs a rank of 1 to 3 like its tile {tile:?}, but is {shape:?}")
        })?;
        ensure(shape.iter().chain(tile).all(|&extent| extent > 0), || {
            format!("{name} and its tile must not be empty, but are {shape:?} and {tile:?}")
        })?;
        ensure(elements_are_distinct(shape, &output.strides), || {
            format!("{name} is written, so its strides must keep its elements apart")
        })?;

        let mut tiles = [1u32; 3];
        for (count, (&extent, &step)) in tiles.iter_mut().zip(shape.iter().zip(tile)) {
            *count = (extent as u32).div_ceil(step as u32);
        }
        let blocks = [grid.0, grid.1, grid.2];
        let fits = match &self.map {
            Some(map) => {
                let streamed = self.streamed_tiles(name, map, tiles)?;
                (1..=streamed).contains(&blocks[0]) && blocks[1..] == [1, 1]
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

    fn streamed_tiles(&self, name: &str, map: &[i32], tiles: [u32; 3]) -> Result<u32, LaunchError> {
        let well_formed = map.len() == self.tile.len()
            && map.iter().all(|&extent| extent >= 0)
            && map.iter().any(|&extent| extent != OWNED);
        if !well_formed || self.prefix {
            return Err(LaunchError::Mismatch(format!(
                "the map of {name} needs an extent for each axis, one not OWNED, and no prefix"
            )));
        }
        map.iter()
            .zip(tiles)
            .filter(|(&extent, _)| extent != OWNED)
            .try_fold(1u32, |total, (_, count)| total.checked_mul(count))
            .ok_or_else(|| LaunchError::Unsupported(format!("{name} has too many tiles")))
    }
}

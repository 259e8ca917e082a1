//! Launching each side: the original from its bytecode, and the port through its own launcher.

use std::cell::Cell;
use std::error::Error;
use std::ffi::c_void;
use std::time::{Duration, Instant};

use serde::Deserialize;
use tileport_support::launcher::{DType, Grid, Launch};

use super::driver::{self, DeviceError, Tensor};
use super::memory::{Contents, Memory};
use crate::case::{ArraySpec, Case, Harness};

/// A buffer's number, and a count of bytes into it.
type Place = (u32, u64);

#[derive(Deserialize)]
pub struct Original {
    pub program: usize,
    pub opt_level: u8,
    symbol: String,
    grid: Grid,
    arguments: Vec<Binding>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Binding {
    Pointer(Place),
    /// For each array of a list: its place, then its shape and strides.
    Table(Vec<(Place, Vec<i64>)>),
    Scalar(u64),
}

impl Original {
    pub fn run(&self, cubin: &[u8], memory: &Memory) -> Result<(), Box<dyn Error>> {
        let stream = &memory.stream;
        let address = |&(buffer, bytes): &Place| memory.address(buffer) + bytes;
        let (mut values, mut tables) = (Vec::new(), Vec::new());
        for binding in &self.arguments {
            values.push(match binding {
                Binding::Pointer(place) => address(place),
                Binding::Scalar(bits) => *bits,
                Binding::Table(rows) => {
                    let cells = rows.iter().flat_map(|(place, rest)| [&[address(place) as i64], &rest[..]].concat());
                    let bytes = cells.flat_map(i64::to_le_bytes).collect();
                    tables.push(Memory::holding(&Contents::from([(0, bytes)]), stream)?);
                    tables[tables.len() - 1].address(0)
                }
            });
        }
        // The driver reads as many bytes as each parameter has, and the low ones come first.
        let mut parameters: Vec<*mut c_void> = values.iter_mut().map(|value| (&raw mut *value).cast()).collect();
        if self.grid.0 == 0 || self.grid.1 == 0 || self.grid.2 == 0 {
            return Ok(());
        }
        // SAFETY: the assembler has just made the cubin, and the arguments are those recorded for it.
        unsafe { driver::run_cubin(stream, cubin, &self.symbol, self.grid, &mut parameters) }
    }
}

/// Gives a launcher real tensors, and runs its launch.
pub struct OnDevice<'a> {
    case: &'a Case,
    memory: &'a Memory,
    arrays_made: Cell<Instant>,
}

impl<'a> OnDevice<'a> {
    pub(super) fn new(case: &'a Case, memory: &'a Memory) -> Self {
        Self { case, memory, arrays_made: Cell::new(Instant::now()) }
    }
}

impl Harness for OnDevice<'_> {
    type Array<T: DType> = Tensor<T>;
    /// How long the host took to plan and enqueue the launch.
    type Outcome = Result<Duration, DeviceError>;

    fn case(&self) -> &Case {
        self.case
    }

    fn make<T: DType>(&self, spec: &ArraySpec) -> Tensor<T> {
        let address = self.memory.address(spec.buffer) + spec.offset * size_of::<T>() as u64;
        // SAFETY: the buffer spans the array and outlives the launch, and nothing shares a `&mut` array's part.
        let tensor = unsafe { driver::tensor(&self.memory.stream, address, &spec.shape, &spec.strides) };
        self.arrays_made.set(Instant::now());
        tensor
    }

    fn run(&self, launch: Launch) -> Self::Outcome {
        driver::run_launch(&self.memory.stream, launch, self.arrays_made.get())
    }
}

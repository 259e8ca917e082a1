//! Does a call's work the long way, and notes what the driver was given.

use std::cell::{Cell, RefCell};
use std::ops::Range;

use cudarc::driver::sys;

use super::super::launching::launch;
use super::super::memory::start_of;
use super::super::ops::{AsArgument, Device, DynTensor, Expr, Kernel, Number, Reduction, Result, Storage};
use super::{Address, Prepared, Routine};
use crate::launcher::internals::Argument;
use crate::launcher::launch::{Parts, Source};
use crate::launcher::Launch;
use crate::runtime::gpu::queue::{numbers_behind, vouched_address};
use crate::Gpu;

pub(super) struct Recorder<'a> {
    gpu: &'a Gpu,
    device: &'a dyn Device,
    given: &'a [Range<u64>],
    /// They are kept, so that no two have one address.
    temporaries: RefCell<Vec<(Storage, usize)>>,
    /// `None` once something was done that a routine cannot repeat.
    launches: RefCell<Option<Vec<Prepared>>>,
}

impl<'a> Recorder<'a> {
    pub fn new(gpu: &'a Gpu, device: &'a dyn Device, given: &'a [Range<u64>]) -> Self {
        Self { gpu, device, given, temporaries: RefCell::default(), launches: RefCell::new(Some(Vec::new())) }
    }

    pub fn finish(self) -> Option<Routine> {
        let temporaries = self.temporaries.borrow().iter().map(|&(_, bytes)| bytes).collect();
        Some(Routine { temporaries, launches: self.launches.into_inner()? })
    }

    /// The array that has this address, and the offset in it. If several have, the key fixes their distances.
    fn place(&self, address: u64) -> Option<(usize, u64)> {
        let temporaries = self.temporaries.borrow();
        let own = temporaries.iter().map(|(storage, bytes)| start_of(storage)..start_of(storage) + *bytes as u64);
        let mut all = (self.given.len()..).zip(own).chain(self.given.iter().cloned().enumerate());
        all.find(|(_, span)| span.contains(&address)).map(|(array, span)| (array, address - span.start))
    }

    fn prepared(&self, function: sys::CUfunction, launch: &Launch) -> Option<Prepared> {
        let Parts { plan, sources, .. } = &*launch.parts;
        let (mut values, mut addresses) = (Vec::with_capacity(8 * sources.len()), Vec::new());
        for (argument, source) in plan.arguments.iter().zip(sources) {
            let (word, is_address) = match (argument, source) {
                (_, Source::Array(array)) => (vouched_address(*array), true),
                (_, Source::Output(array)) => (vouched_address(&**array), true),
                (&Argument::Scalar(_, bits), _) => (bits, false),
                _ => return None,
            };
            match is_address.then(|| self.place(word)) {
                Some(Some((array, offset))) => addresses.push(Address { parameter: values.len(), array, offset }),
                // Only a placeholder, which has the address 0, is none of the call's arrays.
                Some(None) if word != 0 => return None,
                _ => {}
            }
            values.push(Cell::new(word));
            numbers_behind(argument, |numbers| values.extend(numbers.iter().map(|&number| Cell::new(number as u64))));
        }
        let pointers = values.iter().map(|value| value.as_ptr().cast()).collect();
        Some(Prepared { function, grid: plan.grid, values, pointers, addresses })
    }

    fn note(&self, function: sys::CUfunction, launch: &Launch) {
        let (mut launches, prepared) = (self.launches.borrow_mut(), self.prepared(function, launch));
        match (&mut *launches, prepared) {
            (Some(launches), Some(prepared)) => launches.push(prepared),
            _ => *launches = None,
        }
    }

    /// For work that is not noted.
    fn unrepeatable(&self) -> &dyn Device {
        self.launches.take();
        self.device
    }
}

// SAFETY: its memory is another device's.
unsafe impl Device for Recorder<'_> {
    fn capability(&self) -> (i64, i64) {
        self.device.capability()
    }

    fn sm_count(&self) -> i64 {
        self.device.sm_count()
    }

    fn allocate(&self, bytes: usize) -> Result<Storage> {
        let storage = self.device.allocate(bytes)?;
        self.temporaries.borrow_mut().push((storage.clone(), bytes));
        Ok(storage)
    }

    fn address(&self, tensor: &DynTensor) -> u128 {
        self.device.address(tensor)
    }

    unsafe fn enqueue(&self, kernel: Kernel, grid: [i64; 3], arguments: &[&dyn AsArgument]) -> Result<()> {
        // SAFETY: the caller upholds the same contract.
        unsafe { launch(self.gpu, kernel, grid, arguments, &|function, launch| self.note(function, launch)) }
    }

    fn enqueue_write(&self, out: &DynTensor, value: &Expr) -> Result<()> {
        self.unrepeatable().enqueue_write(out, value)
    }

    fn enqueue_reduction(&self, kind: Reduction, out: &DynTensor, input: &DynTensor, axes: u32) -> Result<()> {
        self.unrepeatable().enqueue_reduction(kind, out, input, axes)
    }

    fn fetch(&self, tensor: &DynTensor) -> Result<Number> {
        self.unrepeatable().fetch(tensor)
    }
}

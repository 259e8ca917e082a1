//! Runs an operator for a C program, in memory that the program provides.

use std::cell::{Cell, RefCell};
use std::ffi::{c_int, c_void};
use std::slice;
use std::sync::Arc;

use super::super::device::write;
use super::super::glue;
use super::super::kernels::GLUE;
use super::super::memory::Foreign;
use super::super::ops::{Argument, AsArgument, Device, DynTensor, Expr, Kernel, Number, OpError};
use super::super::ops::{Reduction, Result, Storage};
use super::values::{Arguments, Give, Results, Supplied, Value};
use super::WRITTEN;
use crate::runtime::c::ffi::{failure, guarded, Failure, INVALID, UNSUPPORTED};
use crate::runtime::gpu::context::Context;
use crate::{Error, Gpu};

const RAISED: c_int = 5;

#[repr(C)]
pub struct RawCall {
    device: i32,
    stream: *mut c_void,
    allocate: Option<unsafe extern "C" fn(*mut c_void, usize) -> *mut c_void>,
    user: *mut c_void,
    results: *const Value,
    result_count: usize,
}

/// A `Gpu` whose arrays are in the caller's blocks. A block serves again once nothing else has it.
pub struct Hosted<'a> {
    gpu: Gpu,
    call: &'a RawCall,
    /// With their sizes. What a supplied function gave has none.
    blocks: RefCell<Vec<(Storage, Option<usize>)>>,
    /// Whether work that is enqueued may write to an argument.
    has_written: Cell<bool>,
}

thread_local! {
    static RESULTS: RefCell<Results> = RefCell::default();
}

/// # Safety
/// Each pointer is null or as the header describes it.
pub unsafe fn opened<'a>(
    call: *mut RawCall,
    values: *const Value,
    count: usize,
) -> Result<(&'a mut RawCall, Gpu, &'a [Value]), Failure> {
    let call = unsafe { call.as_mut() }.filter(|_| count == 0 || !values.is_null());
    let call = call.ok_or_else(|| (INVALID, "the call or its arguments are null".to_string()))?;
    call.result_count = 0;
    let values = if count == 0 { &[] } else { unsafe { slice::from_raw_parts(values, count) } };
    let context = Context::primary(call.device as usize).map_err(failure)?;
    let gpu = unsafe { Gpu::from_raw(context.handle.cast(), call.stream) }.map_err(failure)?;
    Ok((call, gpu, values))
}

/// # Safety
/// Each pointer is null or as the header describes it, and the operator's own contract is upheld.
pub unsafe fn run<R: Give>(
    call: *mut RawCall,
    values: *const Value,
    count: usize,
    operator: impl FnOnce(&Hosted, &Arguments) -> Result<Result<R>, String>,
) -> c_int {
    guarded(|| {
        let (call, gpu, values) = unsafe { opened(call, values, count) }?;
        let hosted = Hosted { gpu, call, blocks: RefCell::default(), has_written: Cell::new(false) };
        let arguments = unsafe { Arguments::new(values) };
        let result = operator(&hosted, &arguments);
        let has_written = hosted.has_written.get();
        drop(hosted);
        let result = result.map_err(|reason| (INVALID, reason)).and_then(|result| result.map_err(failure_of));
        hand_over(call, result.as_ref().map_or(&has_written, |result| result));
        result.map(drop)
    })
}

fn hand_over(call: &mut RawCall, result: &dyn Give) {
    RESULTS.with_borrow_mut(|results| {
        results.clear();
        result.give(results);
        (call.results, call.result_count) = (results.values.as_ptr(), results.values.len());
    });
}

impl Hosted<'_> {
    pub fn supply<const N: usize>(
        &self,
        name: &str,
        function: Supplied,
        given: &[&dyn Give],
    ) -> Result<[DynTensor; N]> {
        // SAFETY: it is the caller's function, with the caller's pointer.
        let results = unsafe { function.call(self.call.user, given, N) };
        let results = results.map_err(|reason| Error::Operator(format!("the supplied `{name}` failed: {reason}")))?;
        self.blocks.borrow_mut().extend(results.iter().map(|result| (result.storage().clone(), None)));
        Ok(results.try_into().expect("there are so many"))
    }

    fn note_written(&self, arrays: &[DynTensor]) {
        let blocks = self.blocks.borrow();
        let is_own = |array: &DynTensor| blocks.iter().any(|(block, _)| Arc::ptr_eq(block, array.storage()));
        self.has_written.set(self.has_written.get() || !arrays.iter().all(is_own));
    }
}

pub fn failure_of(error: OpError) -> Failure {
    match error {
        OpError::Raised(class, message) => (RAISED, format!("{class}: {message}")),
        OpError::Invalid(message) => (RAISED, format!("ValueError: {message}")),
        OpError::NotPorted(_) => (UNSUPPORTED, error.to_string()),
        OpError::Device(_) => failure(error.into()),
    }
}

// SAFETY: `allocate` checks the alignment, and the caller vouches for the size.
unsafe impl Device for Hosted<'_> {
    fn capability(&self) -> (i64, i64) {
        self.gpu.capability()
    }

    fn sm_count(&self) -> i64 {
        Device::sm_count(&self.gpu)
    }

    fn allocate(&self, bytes: usize) -> Result<Storage> {
        let mut blocks = self.blocks.borrow_mut();
        if let Some((spare, _)) =
            blocks.iter().find(|(block, size)| *size == Some(bytes) && Arc::strong_count(block) == 1)
        {
            return Ok(spare.clone());
        }
        // SAFETY: it is the caller's function, with the caller's pointer.
        let address = self.call.allocate.map_or(0, |allocate| unsafe { allocate(self.call.user, bytes.max(1)) } as u64);
        if address == 0 {
            return Err(Error::OutOfMemory.into());
        }
        if !address.is_multiple_of(16) {
            return Err(Error::Operator("`allocate` gave a block that is not aligned to 16 bytes".into()).into());
        }
        blocks.push((Arc::new(Foreign { address, lender: None }), Some(bytes)));
        Ok(blocks[blocks.len() - 1].0.clone())
    }

    fn address(&self, tensor: &DynTensor) -> u128 {
        self.gpu.address(tensor)
    }

    unsafe fn enqueue(&self, kernel: Kernel, grid: [i64; 3], arguments: &[&dyn AsArgument]) -> Result<()> {
        // SAFETY: the caller upholds the same contract.
        unsafe { self.gpu.enqueue(kernel, grid, arguments) }?;
        for &at in WRITTEN.get(kernel.port.id).copied().unwrap_or_default() {
            match arguments[at].argument() {
                Argument::Tensor(array) => self.note_written(slice::from_ref(array)),
                Argument::List(arrays) => self.note_written(arrays),
                Argument::Number(_) => {}
            }
        }
        Ok(())
    }

    fn enqueue_write(&self, out: &DynTensor, value: &Expr) -> Result<()> {
        self.note_written(slice::from_ref(out));
        write(&self.gpu, self, out, value)
    }

    fn enqueue_reduction(&self, kind: Reduction, out: &DynTensor, input: &DynTensor, axes: u32) -> Result<()> {
        glue::reduce(self, &GLUE, kind, out, input, axes)
    }

    fn fetch(&self, tensor: &DynTensor) -> Result<Number> {
        self.gpu.fetch(tensor)
    }
}

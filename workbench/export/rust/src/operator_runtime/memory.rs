//! What is behind a [`DynTensor`] on a GPU, and whether a stream may use it.

use std::ffi::CStr;

use super::ops::{Dtype, DynTensor, Storage};
use crate::launcher::array::Memory;
use crate::launcher::DType;
use crate::runtime::dispatch::{narrowed, read_only, Placed};
use crate::runtime::gpu::error::{refusal, Error};
use crate::runtime::gpu::memory::Allocation;
use crate::Gpu;

const RUST_NAMES: [(Dtype, &str, &CStr); 16] = [
    (Dtype::Bool, "bool", c"bool"),
    (Dtype::U8, "u8", c"u8"),
    (Dtype::U16, "u16", c"u16"),
    (Dtype::U32, "u32", c"u32"),
    (Dtype::U64, "u64", c"u64"),
    (Dtype::I8, "i8", c"i8"),
    (Dtype::I16, "i16", c"i16"),
    (Dtype::I32, "i32", c"i32"),
    (Dtype::I64, "i64", c"i64"),
    (Dtype::F8E4M3Fn, "f8e4m3fn", c"f8e4m3fn"),
    (Dtype::F8E5M2, "f8e5m2", c"f8e5m2"),
    (Dtype::F8E8M0Fnu, "f8e8m0fnu", c"f8e8m0fnu"),
    (Dtype::F16, "f16", c"f16"),
    (Dtype::Bf16, "bf16", c"bf16"),
    (Dtype::F32, "f32", c"f32"),
    (Dtype::F64, "f64", c"f64"),
];

/// Storage that is not one of this crate's allocations. Without a `lender`, the caller has vouched for it.
pub(super) struct Foreign {
    pub address: u64,
    pub lender: Option<Box<dyn Lender>>,
}

/// Another library's array, which is only read. It is borrowed anew for each use, so that the library can order that.
pub(super) trait Lender: Send + Sync {
    fn lend<'a>(&'a self, gpu: &'a Gpu) -> Result<Box<dyn Memory + 'a>, Error>;
}

/// Drop them once the work is enqueued.
pub(super) type Loans<'a> = Vec<Box<dyn Memory + 'a>>;

pub(super) fn rust_name(dtype: Dtype) -> &'static str {
    RUST_NAMES[dtype as usize].1
}

#[cfg_attr(not(feature = "c"), allow(dead_code))]
pub(super) fn c_name(dtype: Dtype) -> &'static CStr {
    RUST_NAMES[dtype as usize].2
}

pub(super) fn dtype_named(name: &str) -> Result<Dtype, Error> {
    let row = RUST_NAMES.iter().find(|row| row.1 == name);
    row.map(|row| row.0).ok_or_else(|| refusal(format!("operators have no arrays of {name}")))
}

pub(super) fn require_type<T: DType>(tensor: &DynTensor) -> Result<(), Error> {
    match T::DTYPE.as_str() {
        name if name == rust_name(tensor.dtype()) => Ok(()),
        name => Err(refusal(format!("{tensor:?} does not hold {name}"))),
    }
}

#[inline]
pub(super) fn start_of(storage: &Storage) -> u64 {
    match storage.downcast_ref::<Allocation>() {
        Some(allocation) => allocation.address,
        None => storage.downcast_ref::<Foreign>().map_or(0, |foreign| foreign.address),
    }
}

/// Of the first element.
#[inline]
pub(super) fn address_of(tensor: &DynTensor) -> u64 {
    start_of(tensor.storage()) + (tensor.offset() * tensor.dtype().size()) as u64
}

/// Refuses an array that work on this stream may not use. The result says whether that may only read it.
pub(super) fn admit<'a>(gpu: &'a Gpu, tensor: &'a DynTensor, loans: &mut Loans<'a>) -> Result<bool, Error> {
    Ok(admit_storage(gpu, tensor.storage(), loans)?.1)
}

/// As [`admit`], and first gives the storage's address.
#[inline(always)]
pub(super) fn admit_storage<'a>(
    gpu: &'a Gpu,
    storage: &'a Storage,
    loans: &mut Loans<'a>,
) -> Result<(u64, bool), Error> {
    match storage.downcast_ref::<Allocation>() {
        Some(own) if gpu.capture.is_none() && own.is_of(&gpu.home) => Ok((own.address, own.is_shared)),
        _ => admit_any(gpu, storage, loans),
    }
}

fn admit_any<'a>(gpu: &'a Gpu, storage: &'a Storage, loans: &mut Loans<'a>) -> Result<(u64, bool), Error> {
    if let Some(allocation) = storage.downcast_ref::<Allocation>() {
        allocation.require_use_on(&gpu.home)?;
        if let Some(capture) = &gpu.capture {
            capture.keep(&storage.clone().downcast().expect("it is an allocation"));
        }
        return Ok((allocation.address, allocation.is_shared));
    }
    let foreign = storage.downcast_ref::<Foreign>().ok_or_else(|| refusal("the array is not on a GPU"))?;
    let Some(lender) = &foreign.lender else { return Ok((foreign.address, false)) };
    let loan = lender.lend(gpu)?;
    if gpu.address_of(&*loan)? != foreign.address {
        return Err(refusal("the other library has moved the array's memory"));
    }
    loans.push(loan);
    Ok((foreign.address, true))
}

/// As [`admit`], for work that writes.
pub(super) fn admit_output(gpu: &Gpu, tensor: &DynTensor) -> Result<(), Error> {
    match admit(gpu, tensor, &mut Vec::new())? {
        true => Err(read_only("the array")),
        false => Ok(()),
    }
}

#[inline]
pub(super) fn placed<'a>(
    gpu: &'a Gpu,
    name: &str,
    tensor: &'a DynTensor,
    loans: &mut Loans<'a>,
) -> Result<Placed<'static>, Error> {
    Ok(Placed {
        address: address_of(tensor),
        dtype: rust_name(tensor.dtype()),
        size: tensor.dtype().size() as u64,
        shape: narrowed(name, &tensor.shape())?,
        strides: narrowed(name, &tensor.strides())?,
        is_read_only: admit(gpu, tensor, loans)?,
    })
}

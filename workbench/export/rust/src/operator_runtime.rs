//! What the operators in [`ops`](crate::ops) stand on. tileport wrote it, and renews it with each export.

#[cfg(feature = "c")]
mod c;
#[cfg(feature = "candle")]
mod candle;
mod device;
mod exchange;
mod glue;
pub(crate) mod kernels;
mod launching;
mod memory;
// Its functions are there for any operator, not only for this crate's.
#[allow(dead_code, unused_imports)]
pub(crate) mod ops;
mod routines;
#[cfg(feature = "cudarc")]
mod slices;

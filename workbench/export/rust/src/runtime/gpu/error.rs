//! Why work was not enqueued.

use std::fmt;

use cudarc::driver::sys::CUresult;
use cudarc::driver::DriverError;

use crate::launcher::LaunchError;

/// Why a call failed.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// The arguments were refused, or no cubin serves them. Nothing was enqueued.
    Launch(LaunchError),
    /// NVIDIA's driver cannot be loaded.
    NoDriver(String),
    /// The GPU is full. It can still be used.
    OutOfMemory,
    /// The driver's `CUresult`, and its words for that.
    Driver(u32, String),
    /// With `jit`: the tile compiler or the assembler failed, or is missing.
    Compiler(String),
    /// An operator refused its arguments, in these words.
    Operator(String),
}

#[cold]
pub(crate) fn refusal(reason: impl Into<String>) -> Error {
    Error::Launch(LaunchError::Unsupported(reason.into()))
}

impl From<LaunchError> for Error {
    fn from(error: LaunchError) -> Self {
        Self::Launch(error)
    }
}

impl From<DriverError> for Error {
    #[cold]
    fn from(error: DriverError) -> Self {
        match error.0 {
            CUresult::CUDA_ERROR_OUT_OF_MEMORY => Self::OutOfMemory,
            code => Self::Driver(code as u32, error.error_string().unwrap_or(c"?").to_string_lossy().into_owned()),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Launch(error) => error.fmt(f),
            Self::NoDriver(reason) => write!(f, "NVIDIA's driver cannot be used: {reason}"),
            Self::OutOfMemory => f.write_str("the GPU is out of memory"),
            Self::Driver(code, words) => write!(f, "the CUDA driver says: {words} ({code})"),
            Self::Compiler(reason) | Self::Operator(reason) => f.write_str(reason),
        }
    }
}

// `main` and `unwrap` print this form, and the advice in it is for people.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

//! Why an operator gave no result.

use std::fmt;

pub type Result<T, E = OpError> = std::result::Result<T, E>;

/// Why an operator failed. As in Python, work that it had enqueued by then still runs.
#[non_exhaustive]
pub enum OpError {
    /// The Python has a `raise` or an `assert` here: the exception's class, and its message.
    Raised(&'static str, String),
    /// Python or its array library refuses this too, in words of its own.
    Invalid(String),
    /// The Python serves this call, and the port does not.
    NotPorted(String),
    /// A launcher or the driver failed.
    Device(Box<dyn std::error::Error + Send + Sync>),
}

/// `raise Class(message)`
#[cold]
pub fn raise(class: &'static str, message: impl Into<String>) -> OpError {
    OpError::Raised(class, message.into())
}

/// `assert holds, message`
#[inline]
pub fn ensure(holds: bool, message: &str) -> Result<()> {
    if holds {
        Ok(())
    } else {
        Err(raise("AssertionError", message))
    }
}

/// Stands for a branch of the Python that has no Rust.
#[cold]
pub fn not_ported(what: &str) -> OpError {
    OpError::NotPorted(what.into())
}

#[cold]
pub(super) fn invalid(reason: impl Into<String>) -> OpError {
    OpError::Invalid(reason.into())
}

impl fmt::Display for OpError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Raised(class, message) if message.is_empty() => f.write_str(class),
            Self::Raised(_, message) | Self::Invalid(message) => f.write_str(message),
            Self::NotPorted(what) => write!(f, "not ported: {what}"),
            Self::Device(error) => error.fmt(f),
        }
    }
}

// `main` and `unwrap` print this form, and the words are for people.
impl fmt::Debug for OpError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for OpError {}

//! What the kernels' modules stand on. tileport wrote it, and renews it with each export.

pub(crate) mod backend;
#[cfg(feature = "c")]
pub(crate) mod c;
pub(crate) mod cubins;
pub(crate) mod dispatch;
#[cfg(not(feature = "jit"))]
mod dtypes;
pub(crate) mod gpu;
#[cfg(feature = "jit")]
pub(crate) mod jit;
pub mod launcher;
pub(crate) mod ports;
#[cfg(feature = "jit")]
pub(crate) mod renew;

/// The functions that this crate's kernels call.
#[cfg(feature = "jit")]
#[allow(dead_code, unused_imports, clippy::module_inception)]
pub(crate) mod device {
    include!("runtime/device.rs");
}

/// Without `jit`, takes the place of a `#[cutile::module]`, and leads its launcher to the port's cubins.
macro_rules! embedded {
    ($module:ident, $port:ident) => {
        #[cfg(not(feature = "jit"))]
        #[allow(dead_code)]
        pub(crate) mod $module {
            pub(crate) fn __module_ast_self() -> $crate::backend::Module {
                $crate::backend::Module { port: &$crate::runtime::ports::$port, path: module_path!() }
            }
        }
    };
}
pub(crate) use embedded;

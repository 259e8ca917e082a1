//! What [`launcher`](crate::launcher) leaves to the crate around it.

#[cfg(feature = "jit")]
pub use cutile::cuda_core::{f4e2m1fnx2, f8e4m3fn, f8e5m2, f8e8m0fnu, tf32, DType};
#[cfg(feature = "jit")]
pub use cutile::cutile_compiler::ast::Module;
pub use half::{bf16, f16};

use super::cubins::Port;
#[cfg(not(feature = "jit"))]
pub use super::dtypes::{f4e2m1fnx2, f8e4m3fn, f8e5m2, f8e8m0fnu, tf32, DType};
pub use super::gpu::context::is_current_arch;

pub type ModuleFn = fn() -> Module;

/// A module of kernels, of which only the cubins are built in.
#[cfg(not(feature = "jit"))]
pub struct Module {
    pub(crate) port: &'static Port,
    pub(crate) path: &'static str,
}

/// The port that a module belongs to, and its path within that.
#[cfg(not(feature = "jit"))]
pub(crate) fn locate(module: &Module) -> Option<(&'static Port, &str)> {
    Some((module.port, module.port.path_of(module.path)?))
}

#[cfg(feature = "jit")]
pub(crate) fn locate(module: &Module) -> Option<(&'static Port, &str)> {
    let within = super::ports::all().iter().filter_map(|&port| Some((port, port.path_of(module.absolute_path())?)));
    within.min_by_key(|(_, path)| path.len())
}

#[cfg(not(feature = "jit"))]
impl crate::launcher::internals::Entry {
    pub(crate) fn read(module: &Module, name: &str) -> Result<Self, crate::LaunchError> {
        let first = super::cubins::cubins_of(module, name).first().map(|cubin| cubin.instance.entry);
        first.ok_or_else(|| super::cubins::lacks_call(&format!("`{name}` has no cubin")))
    }
}

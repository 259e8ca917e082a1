//! Compiles kernels from their Rust, with cutile and NVIDIA's assembler.

use std::path::PathBuf;
use std::sync::Arc;
use std::thread;

use cutile::cutile_compiler::compiler::CUDATileModules;
use cutile::cutile_compiler::cuda_tile_runtime_utils::{compile_bytecode_cached, TileirasOptions};
use cutile::cutile_compiler::registry::{linkme, CutileModuleEntry, CUTILE_MODULES};
use cutile::jit_cache;

use super::backend::ModuleFn;
use super::launcher::assembler::require_known_assembler;
use super::launcher::internals::{Entry, Plan, Promises, Signature, Specialization, BYTECODE_VERSION};
use crate::Error;

/// The compiler recurses deeply; the pages are only reserved.
const STACK_BYTES: usize = 1 << 29;

/// Kernels import the device functions by the path that they have in tileport's checks.
#[linkme::distributed_slice(CUTILE_MODULES)]
#[linkme(crate = linkme)]
static DEVICE: CutileModuleEntry =
    CutileModuleEntry { absolute_path: "tileport_support::device", build: crate::device::__module_ast_self };

/// Keeps the kernels that are compiled at run time in `folder`, so that later processes need not assemble them.
pub fn enable_disk_cache(folder: impl Into<PathBuf>) -> std::io::Result<()> {
    jit_cache::enable(Arc::new(jit_cache::FileSystemJitStore::new(folder)?));
    Ok(())
}

pub(crate) fn compile(
    module: ModuleFn,
    entry: &Entry,
    plan: &Plan,
    promises: Promises,
    arch: &str,
) -> Result<(Vec<u8>, Signature), Error> {
    let failure = |reason: String| Error::Compiler(format!("`{}` does not compile for {arch}: {reason}", entry.name));
    if !entry.is_unsafe {
        require_known_assembler().map_err(|error| failure(error.to_string()))?;
    }
    let work = || {
        let specialization = Specialization::promising(promises, entry, plan);
        let (bytecode, signature) = specialization.compile(&CUDATileModules::from_kernel(module())?, entry, arch)?;
        let options = TileirasOptions::from_compile_options(&specialization.options());
        compile_bytecode_cached(&bytecode, BYTECODE_VERSION, arch, &options).map(|(cubin, _)| (cubin, signature))
    };
    let outcome = thread::scope(|scope| {
        let builder = thread::Builder::new().stack_size(STACK_BYTES);
        let started = builder.spawn_scoped(scope, || work().map_err(|error| error.to_string()));
        started.map_err(|error| error.to_string())?.join().unwrap_or(Err("the tile compiler panicked".into()))
    });
    outcome.map_err(failure)
}

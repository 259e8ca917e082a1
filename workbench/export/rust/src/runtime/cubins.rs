//! The embedded cubins, and which of them serves a launch.

use std::collections::BTreeSet;

use super::backend::{locate, Module};
use super::launcher::internals::{Hints, Instance, Plan};
use super::launcher::LaunchError;

const RENEW: &str = concat!("cargo run -p ", env!("CARGO_PKG_NAME"), " --features jit --example renew");

/// One kernel's file and its cubins.
pub(crate) struct Port {
    /// Under `kernels/`.
    #[cfg_attr(not(feature = "jit"), allow(dead_code))]
    pub folder: &'static str,
    pub source: &'static str,
    /// Within this crate.
    pub module: &'static str,
    pub cubins: &'static [Cubin],
}

/// A row of a table under `kernels/`.
pub(crate) struct Cubin {
    pub arch: &'static str,
    pub image: &'static [u8],
    pub instance: Instance,
}

impl Port {
    pub fn path_of<'a>(&self, absolute: &'a str) -> Option<&'a str> {
        absolute.split_once("::")?.1.strip_prefix(self.module)?.strip_prefix("::")
    }

    /// Only a build with `jit` gets as far as asking.
    fn is_stale(&self) -> bool {
        env!("STALE_KERNELS").split(' ').any(|source| source == self.source)
    }
}

/// For all architectures.
pub(crate) fn cubins_of(module: &Module, entry: &str) -> Vec<&'static Cubin> {
    let Some((port, path)) = locate(module).filter(|(port, _)| !port.is_stale()) else { return Vec::new() };
    port.cubins.iter().filter(|cubin| (cubin.instance.entry.path, cubin.instance.entry.name) == (path, entry)).collect()
}

/// Of those that serve `plan`, the one that was promised most, and then the one most like Python's.
pub(crate) fn choose(cubins: &[&'static Cubin], arch: &str, plan: &Plan) -> Result<&'static Cubin, LaunchError> {
    let here = || cubins.iter().copied().filter(|cubin| cubin.arch == arch);
    let serving = here().filter(|cubin| cubin.instance.serves(plan));
    let merit = |own: &Instance| (own.strength(), own.hints == plan.hints, own.signature.has_open_padding);
    if let Some(best) = serving.rev().max_by_key(|cubin| merit(&cubin.instance)) {
        return Ok(best);
    }
    let listed = |items: BTreeSet<String>| Vec::from_iter(items).join(", ");
    if here().next().is_none() {
        let archs = listed(cubins.iter().map(|cubin| cubin.arch.to_string()).collect());
        return Err(LaunchError::NoCubin(format!(
            "`{}` has cubins for [{archs}], and this GPU is {arch}. Export with `--arch {arch}`, or add {arch} in \
             examples/renew.rs and run `{RENEW}`, or turn on the `jit` feature",
            plan.entry
        )));
    }
    let wanted = spelled(&plan.generics.iter().map(ToString::to_string).collect::<Vec<_>>().join(", "), plan.hints);
    let known =
        listed(here().map(|cubin| spelled(&cubin.instance.generics.join(", "), cubin.instance.hints)).collect());
    Err(lacks_call(&format!("`{}` has no cubin for {wanted} with these arrays on {arch}; it has {known}", plan.entry)))
}

pub(crate) fn lacks_call(what: &str) -> LaunchError {
    LaunchError::NoCubin(format!(
        "{what}. Add this call to examples/renew.rs and run `{RENEW}`, or add it to the kernel's launches and export \
         again, or turn on the `jit` feature"
    ))
}

fn spelled(generics: &str, hints: Hints) -> String {
    let named = [
        ("occupancy", hints.occupancy),
        ("num_ctas", hints.num_ctas),
        ("num_worker_warps", hints.num_worker_warps),
        ("opt_level", hints.opt_level.map(i32::from)),
    ];
    let set: String = named.iter().filter_map(|(name, value)| Some(format!(".{name}({})", (*value)?))).collect();
    format!("<{generics}>{set}")
}

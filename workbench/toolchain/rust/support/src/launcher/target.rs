//! The architecture that a launch is planned for.

use std::cell::RefCell;

use crate::backend::is_current_arch;

/// What a check wants [`runs_on`] to assume, and the architectures that it was asked about.
struct Assumption {
    arch: Option<&'static str>,
    asked: Vec<&'static str>,
}

thread_local! {
    static ASSUMPTION: RefCell<Option<Assumption>> = const { RefCell::new(None) };
}

/// Whether this thread's GPU has the architecture `arch`, such as `"sm_90"`. Without a GPU it is false.
///
/// That GPU is the one of the current CUDA context, or else the default device. A launch may still go
/// to another, so let this decide only between launches that give the same results.
pub fn runs_on(arch: &'static str) -> bool {
    let assumed = ASSUMPTION.with_borrow_mut(|assumption| {
        let assumption = assumption.as_mut()?;
        if !assumption.asked.contains(&arch) {
            assumption.asked.push(arch);
        }
        Some(assumption.arch == Some(arch))
    });
    assumed.unwrap_or_else(|| is_current_arch(arch))
}

/// Plans as if on a GPU of `arch`, or on one that no launcher names. Also gives the names that were asked.
pub fn assuming<R>(arch: Option<&'static str>, plan: impl FnOnce() -> R) -> (R, Vec<&'static str>) {
    ASSUMPTION.set(Some(Assumption { arch, asked: Vec::new() }));
    let planned = plan();
    (planned, ASSUMPTION.take().map_or(Vec::new(), |assumption| assumption.asked))
}

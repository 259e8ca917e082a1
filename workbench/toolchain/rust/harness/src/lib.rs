//! Calls a port's `launch` with recorded launches. The generated code that uses this is written once
//! against [`Harness`], so the plan that the CPU judges comes from the same call as the GPU's run.

mod case;
#[cfg(feature = "gpu")]
pub mod gpu;
pub mod probe;

pub use case::{Case, Harness};
pub use cutile::cuda_core::{f4e2m1fnx2, f8e4m3fn, f8e5m2, f8e8m0fnu, tf32};
pub use tileport_support::launcher::{bf16, f16, LaunchError};

/// Prints a result for tileport. The mark and the line breaks set it apart from whatever a port prints.
fn answer(value: &serde_json::Value) {
    println!("\n@tileport {value}");
}

//! What ported kernels share: [`launcher`] on the host, and [`device`] inside kernels.

// A device module imports what the tile compiler needs, which can be more than rustc sees it use.
#![allow(unused_imports)]

mod backend;
pub mod launcher;

// Included, not declared: the tile compiler finds a module only at the path where the macro expanded it.
include!("device.rs");

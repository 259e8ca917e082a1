//! What ported kernels share: [`launcher`] on the host, and [`device`] inside kernels.

pub mod launcher;

// Included, not declared: the tile compiler finds a module only at the path where the macro expanded it.
include!("device.rs");

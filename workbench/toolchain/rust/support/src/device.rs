// What kernels call: cuTile Python's operations, with Python's meaning, on top of `cutile::core`.
//
// The tile compiler reads these modules as text. That shapes them in four ways:
// - A function marked `cuda_tile::op` has no body of its own; it names one Tile IR operation.
// - rustc skips the bodies of `variadic_op` functions, so only the tile compiler checks them.
// - Its type checker takes time quadratic in a function's method calls, so the insides here are free functions.
// - An `if` on a value that is known at compile time is folded, which is how options are chosen.

include!("device/arithmetic.rs");
include!("device/conversions.rs");
include!("device/operands.rs");
include!("device/broadcasting.rs");
include!("device/fused.rs");
include!("device/masks.rs");
include!("device/shapes.rs");
include!("device/reductions.rs");
include!("device/access.rs");
include!("device/tiles.rs");
include!("device/lanes.rs");
include!("device/lists.rs");
include!("device/views.rs");
include!("device/checked.rs");
include!("device/owned.rs");
include!("device/own_lanes.rs");
include!("device/mapped.rs");
include!("device/short_accesses.rs");

#[cutile::module]
pub mod device {
    pub use crate::access::*;
    pub use crate::arithmetic::*;
    pub use crate::broadcasting::*;
    pub use crate::checked::*;
    pub use crate::conversions::*;
    pub use crate::fused::*;
    pub use crate::lanes::*;
    pub use crate::lists::*;
    pub use crate::mapped::*;
    pub use crate::masks::*;
    pub use crate::operands::*;
    pub use crate::own_lanes::*;
    pub use crate::owned::*;
    pub use crate::reductions::*;
    pub use crate::shapes::*;
    pub use crate::short_accesses::*;
    pub use crate::tiles::*;
    pub use crate::views::*;
}

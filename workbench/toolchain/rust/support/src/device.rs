#[cutile::module]
pub mod device {
    use cutile::core::*;

    /// The indices `0..N`.
    pub fn arange<const N: i32>() -> Tile<i32, { [N] }> {
        let indices: Tile<i32, { [N] }> = iota(shape![N]);
        indices
    }
}

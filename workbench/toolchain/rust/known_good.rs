//! A port that is known to be right, to tell a broken toolchain from a broken kernel.

use tileport_support::launcher::*;

#[cutile::module]
mod kernel {
    use cutile::core::*;

    #[cutile::entry()]
    pub fn add<T: ElementType, const TILE: i32>(
        a: &Tensor<T, { [-1] }>,
        b: &Tensor<T, { [-1] }>,
        out: &mut Tensor<T, { [TILE] }>,
    ) {
        let left: Tile<T, { [TILE] }> = a.load_tile(shape![TILE], [program_id(0)]);
        let right: Tile<T, { [TILE] }> = b.load_tile(shape![TILE], [program_id(0)]);
        out.store(left + right);
    }
}

pub fn launch<'a, T: DType>(
    grid: Grid,
    a: &'a impl Array<T>,
    b: &'a impl Array<T>,
    out: &'a mut impl ArrayMut<T>,
    tile: i32,
) -> Result<Launch<'a>, LaunchError> {
    require_rank("out", out, 1)?;
    let same_shapes = a.shape() == out.shape() && b.shape() == out.shape();
    require(same_shapes, "a, b and out must have one shape")?;
    Launch::new(kernel::__module_ast_self, "add", grid)
        .dtype(a)
        .constant(tile)
        .array(a)
        .array(b)
        .output(out, [tile])
        .finish()
}

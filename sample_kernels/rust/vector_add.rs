//! Port of the cuTile Python kernel `vector_add:vector_add_kernel`.

use tileport_support::launcher::*;

#[cutile::module]
mod kernel {
    use cutile::core::*;
    use tileport_support::device::*;

    #[cutile::entry()]
    pub fn vector_add_kernel<T: ElementType, const TILE: i32>(
        a: &Tensor<T, { [-1] }>,
        b: &Tensor<T, { [-1] }>,
        out: &mut Tensor<T, { [TILE] }>,
    ) {
        let block = program_id(0);
        let left = load_at(a, [block], shape![TILE]);
        let right = load_at(b, [block], shape![TILE]);
        // The store drops whatever part of the last tile lies past the end.
        store_piece(out, left + right);
    }
}

/// Plans the kernel's launch, or refuses arguments that it does not support.
///
/// - `grid`: `(ceil(out.shape[0] / tile), 1, 1)`.
/// - `a`: rank 1, read.
/// - `b`: shaped like `a`, read.
/// - `out`: shaped like `a`, written.
///
/// The caller must match shapes and grid. A new `tile` compiles the kernel again.
pub fn launch<'a, T: DType>(
    grid: Grid,
    a: &'a impl Array<T>,
    b: &'a impl Array<T>,
    out: &'a mut impl ArrayMut<T>,
    tile: i32,
) -> Result<Launch<'a>, LaunchError> {
    require_array("a", a, 1, COMMON_FLOATS)?;
    require_array("b", b, 1, COMMON_FLOATS)?;
    require_array("out", out, 1, COMMON_FLOATS)?;
    require(is_power_of_2(tile), "tile must be a power of two")?;

    Launch::new(kernel::__module_ast_self, "vector_add_kernel", grid)
        .dtype(a)
        .constant(tile)
        .array(a)
        .array(b)
        .pieces(out, [tile])
        .align_unit_axes()
        .finish()
}

/// Calls [`launch`] with the grid worked out, following the Python host code. The caller still chooses `tile`.
/// The needs of [`launch`] still apply.
pub fn launch_auto<'a, T: DType>(
    a: &'a impl Array<T>,
    b: &'a impl Array<T>,
    out: &'a mut impl ArrayMut<T>,
    tile: i32,
) -> Result<Launch<'a>, LaunchError> {
    require_rank("out", out, 1)?;
    require(a.shape() == out.shape(), "a must have the shape of out")?;
    require(b.shape() == a.shape(), "b must have the shape of a")?;
    let grid = grid_of(ceil_div(out.shape()[0], tile), 1, 1)?;
    launch(grid, a, b, out, tile)
}

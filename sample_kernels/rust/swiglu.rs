//! Port of the cuTile Python kernel `swiglu:swiglu_kernel`.

use tileport_support::launcher::*;

#[cutile::module]
mod kernel {
    use cutile::core::*;
    use tileport_support::device::*;

    fn silu<const TILE: i32>(x: Tile<f32, { [1, TILE] }>) -> Tile<f32, { [1, TILE] }> {
        x / exp(neg(x)).plus(1.0f32)
    }

    #[cutile::entry()]
    pub fn swiglu_kernel<T: ElementType, const TILE: i32>(
        gate: &Tensor<T, { [-1, -1] }>,
        up: &Tensor<T, { [-1, -1] }>,
        out: &mut Tensor<T, { [1, TILE] }>,
    ) {
        let row = program_id(0);
        let column = program_id(1);
        // Half-precision inputs are widened, and rounded once at the end.
        let gates = load_at(gate, [row, column], shape![1, TILE]).cast::<f32>();
        let ups = load_at(up, [row, column], shape![1, TILE]).cast::<f32>();
        store_piece(out, (silu::<TILE>(gates) * ups).cast::<T>());
    }
}

/// Plans the kernel's launch, or refuses arguments that it does not support.
///
/// - `grid`: `(rows, ceil(columns / tile), 1)`.
/// - `gate`, `up`: `[rows, columns]`, read.
/// - `out`: `[rows, columns]`, written.
///
/// The caller must match shapes and grid. A new `tile` compiles the kernel again.
pub fn launch<'a, T: DType>(
    grid: Grid,
    gate: &'a impl Array<T>,
    up: &'a impl Array<T>,
    out: &'a mut impl ArrayMut<T>,
    tile: i32,
) -> Result<Launch<'a>, LaunchError> {
    require_array("gate", gate, 2, COMMON_FLOATS)?;
    require_array("up", up, 2, COMMON_FLOATS)?;
    require_array("out", out, 2, COMMON_FLOATS)?;
    require(is_power_of_2(tile), "tile must be a power of two")?;

    Launch::new(kernel::__module_ast_self, "swiglu_kernel", grid)
        .dtype(gate)
        .constant(tile)
        .array(gate)
        .array(up)
        .pieces(out, [1, tile])
        .align_unit_axes()
        .finish()
}

/// Calls [`launch`] with the grid worked out, following the Python host code. The caller still chooses `tile`.
/// The needs of [`launch`] still apply.
pub fn launch_auto<'a, T: DType>(
    gate: &'a impl Array<T>,
    up: &'a impl Array<T>,
    out: &'a mut impl ArrayMut<T>,
    tile: i32,
) -> Result<Launch<'a>, LaunchError> {
    require_rank("out", out, 2)?;
    require(gate.shape() == out.shape(), "gate must have the shape of out")?;
    require(up.shape() == gate.shape(), "up must have the shape of gate")?;
    let grid = grid_of(out.shape()[0], ceil_div(out.shape()[1], tile), 1)?;
    launch(grid, gate, up, out, tile)
}

//! Port of the cuTile Python kernel `embedding:embedding_kernel`.

use tileport_support::launcher::*;

#[cutile::module]
mod kernel {
    use cutile::core::*;
    use tileport_support::device::*;

    #[cutile::entry()]
    pub fn embedding_kernel<T: ElementType, TIds: ElementType, const TOKENS: i32, const TILE: i32>(
        table: &Tensor<T, { [-1, -1] }>,
        ids: &Tensor<TIds, { [-1] }>,
        out: &mut Tensor<T, { [TOKENS, TILE] }>,
    ) {
        let band = program_id(0);
        let chunk = program_id(1);
        let rows = load_checked(ids, [band], shape![TOKENS], PAD_ZERO);
        let columns = arange::<TILE>().plus(chunk * TILE);
        // An id outside the table, such as -1 for padding, gives a row of zeros.
        let vectors = at2(
            table,
            rows.as_column().broadcast(shape![TOKENS, TILE]),
            columns.as_row().broadcast(shape![TOKENS, TILE]),
        )
        .gather();
        store_piece(out, vectors);
    }
}

/// Plans the kernel's launch, or refuses arguments that it does not support.
///
/// - `grid`: `(ceil(ids.shape[0] / tokens), ceil(table.shape[1] / tile), 1)`.
/// - `table`: rank 2, read.
/// - `ids`: rank 1, read.
/// - `out`: `[ids.shape[0], _]`, written.
///
/// The caller must match shapes and grid. A new `tokens` or `tile` compiles the kernel again.
pub fn launch<'a, T: DType, TIds: DType>(
    grid: Grid,
    table: &'a impl Array<T>,
    ids: &'a impl Array<TIds>,
    out: &'a mut impl ArrayMut<T>,
    tokens: i32,
    tile: i32,
) -> Result<Launch<'a>, LaunchError> {
    require_array("table", table, 2, COMMON_FLOATS)?;
    require_array("ids", ids, 1, &["i64", "i32"])?;
    require_array("out", out, 2, COMMON_FLOATS)?;
    require(is_power_of_2(tokens), "tokens must be a power of two")?;
    require(is_power_of_2(tile), "tile must be a power of two")?;

    Launch::new(kernel::__module_ast_self, "embedding_kernel", grid)
        .dtype(table)
        .dtype(ids)
        .constant(tokens)
        .constant(tile)
        .array(table)
        .array(ids)
        .pieces(out, [tokens, tile])
        .align_unit_axes()
        .finish()
}

/// Calls [`launch`] with the grid worked out, following the Python host code. The caller still chooses `tokens`
/// and `tile`. The needs of [`launch`] still apply.
pub fn launch_auto<'a, T: DType, TIds: DType>(
    table: &'a impl Array<T>,
    ids: &'a impl Array<TIds>,
    out: &'a mut impl ArrayMut<T>,
    tokens: i32,
    tile: i32,
) -> Result<Launch<'a>, LaunchError> {
    require_rank("table", table, 2)?;
    require_rank("ids", ids, 1)?;
    require_rank("out", out, 2)?;
    require(out.shape()[0] == ids.shape()[0], "out.shape[0] must be ids.shape[0]")?;
    let grid = grid_of(ceil_div(ids.shape()[0], tokens), ceil_div(table.shape()[1], tile), 1)?;
    launch(grid, table, ids, out, tokens, tile)
}

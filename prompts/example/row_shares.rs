use tileport_support::launcher::*;

#[cutile::module]
mod kernel {
    use cutile::core::*;

    #[cutile::entry(unchecked_accesses = true)]
    pub unsafe fn row_shares<T: ElementType, const ROWS: i32, const TILE: i32>(
        x: &Tensor<T, { [-1, -1] }>,
        out: &Tensor<T, { [-1, -1] }>,
        floor: f32,
    ) {
        let x_token: Token = x.token();
        let mut out_token: Token = out.token();
        let x_view: Partition<T, { [ROWS, TILE] }> =
            make_partition_view(x, shape![ROWS, TILE], padding::Zero, dim_map::Identity, x_token);
        let out_view: Partition<T, { [ROWS, TILE] }> =
            make_partition_view(out, shape![ROWS, TILE], padding::None, dim_map::Identity, out_token);
        let band: i32 = program_id(0);
        let tiles: i32 = ceil_div(x.shape()[1], TILE);
        // Zero padding adds nothing to a sum.
        let mut total: Tile<f32, { [ROWS, 1] }> = broadcast_scalar(floor, shape![ROWS, 1]);
        for k in 0..tiles {
            let (part, _loaded): (Tile<T, { [ROWS, TILE] }>, Token) = load_view_raw(
                &x_view, [band, k], Some(x_token), ordering::Weak, scope::TileBlock,
                tma::Enabled, None, [false, false], shape![ROWS, TILE],
            );
            let wide: Tile<f32, { [ROWS, TILE] }> = convert_tile(part);
            let sizes: Tile<f32, { [ROWS, TILE] }> = absf(wide);
            let sums: Tile<f32, { [ROWS] }> = reduce_sum(sizes, 1i32);
            let column: Tile<f32, { [ROWS, 1] }> = sums.reshape(shape![ROWS, 1]);
            total = total + column;
        }
        let totals: Tile<f32, { [ROWS, TILE] }> = total.broadcast(shape![ROWS, TILE]);
        let hundred: Tile<f32, { [ROWS, TILE] }> = constant(100.0f32, shape![ROWS, TILE]);
        for k in 0..tiles {
            let (part, _loaded): (Tile<T, { [ROWS, TILE] }>, Token) = load_view_raw(
                &x_view, [band, k], Some(x_token), ordering::Weak, scope::TileBlock,
                tma::Enabled, None, [false, false], shape![ROWS, TILE],
            );
            let wide: Tile<f32, { [ROWS, TILE] }> = convert_tile(part);
            let shares: Tile<f32, { [ROWS, TILE] }> = hundred * wide / totals;
            let narrow: Tile<T, { [ROWS, TILE] }> = convert_tile(shares);
            out_token = store_view_raw(
                &out_view, narrow, [band, k], Some(out_token), ordering::Weak, scope::TileBlock,
                tma::Enabled, None, [false, false],
            );
        }
    }
}

/// # Safety
/// `out` must not overlap `x`, and the grid must not exceed the bands of rows.
pub unsafe fn launch<'a, T: DType>(
    grid: Grid,
    x: &'a impl Array<T>,
    out: &'a impl Array<T>,
    floor: f32,
    rows: i32,
    tile: i32,
) -> Result<Launch<'a>, LaunchError> {
    require_rank("x", x, 2)?;
    require_rank("out", out, 2)?;
    require_dtype("x", x, &["f16", "bf16", "f32"])?;
    let launch = Launch::new(kernel::__module_ast_self, "row_shares", grid)
        .dtype(x)
        .constant(rows)
        .constant(tile)
        .array(x)
        .array(out)
        .scalar(floor);
    // SAFETY: each block writes its own band of `out`; the caller vouches for the rest.
    Ok(unsafe { launch.assume_safe() })
}

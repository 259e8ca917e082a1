use tileport_support::launcher::*;

#[cutile::module]
mod kernel {
    use cutile::core::*;
    use tileport_support::device::*;

    #[cutile::entry(unchecked_accesses = true)]
    pub unsafe fn row_shares<T: ElementType, const ROWS: i32, const TILE: i32>(
        x: &Tensor<T, { [-1, -1] }>,
        out: &Tensor<T, { [-1, -1] }>,
        floor: f32,
    ) {
        let band = program_id(0);
        let tiles = ceil_div(x.shape()[1], TILE);
        // Zero padding adds nothing to a sum.
        let mut total = splat(floor, shape![ROWS, 1]);
        for k in 0..tiles {
            let part = load(x, [band, k], shape![ROWS, TILE], PAD_ZERO);
            total = total + sum_along(absf(part.cast::<f32>()), 1, shape![ROWS, 1]);
        }
        for k in 0..tiles {
            let part = load(x, [band, k], shape![ROWS, TILE], PAD_ZERO);
            let shares = part.cast::<f32>().times(100.0f32).over(total);
            store(out, [band, k], shares.cast::<T>(), PLAIN);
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

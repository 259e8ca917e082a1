//! Port of the cuTile Python kernel `matmul:matmul_kernel`.

use tileport_support::launcher::*;

#[cutile::module]
mod kernel {
    use cutile::core::*;
    use tileport_support::device::*;

    /// The blocks take the tiles of `c` in bands of 8 rows (the Python's `GROUP_ROWS`), down each column of a band,
    /// so that neighbours share their inputs in the cache. `mapped_tile` gives a block's tile in each turn.
    ///
    /// `TOperand` is `tf32` if `T` is `f32`, else `T`.
    #[cutile::entry()]
    pub fn matmul_kernel<
        T: ElementType,
        TOperand: ElementType,
        const TILE_M: i32,
        const TILE_N: i32,
        const TILE_K: i32,
    >(
        a: &Tensor<T, { [-1, -1] }>,
        b: &Tensor<T, { [-1, -1] }>,
        mut c: MappedPartitionMut<T, { [TILE_M, TILE_N] }, { [8, 1] }>,
    ) {
        let own_tile: [i32; 2] = mapped_tile(&c, 0);
        let row = own_tile[0];
        let column = own_tile[1];
        let mut total = splat(0.0f32, shape![TILE_M, TILE_N]);
        for step in 0..ceil_div(a.shape()[1], TILE_K) {
            let left = load_checked(a, [row, step], shape![TILE_M, TILE_K], PAD_ZERO);
            let right = load_checked(b, [step, column], shape![TILE_K, TILE_N], PAD_ZERO);
            // Tensor cores take float32 only as tfloat32.
            total = mma(left.cast::<TOperand>(), right.cast::<TOperand>(), total);
        }
        store_mapped(&mut c, 0, total.cast::<T>(), PLAIN);
    }
}

/// Plans the kernel's launch, or refuses arguments that it does not support.
///
/// - `grid`: `(ceil(rows / tile_m) * ceil(columns / tile_n), 1, 1)`. Another size along x is refused.
/// - `a`: `[rows, _]`, read.
/// - `b`: `[a.shape[1], columns]`, read.
/// - `c`: `[rows, columns]`, written.
///
/// The caller must match shapes and grid. A new `tile_m`, `tile_n` or `tile_k` compiles the kernel again.
pub fn launch<'a, T: DType>(
    grid: Grid,
    a: &'a impl Array<T>,
    b: &'a impl Array<T>,
    c: &'a mut impl ArrayMut<T>,
    tile_m: i32,
    tile_n: i32,
    tile_k: i32,
) -> Result<Launch<'a>, LaunchError> {
    let blocks = blocks_of(grid)?;
    require_array("a", a, 2, COMMON_FLOATS)?;
    require_array("b", b, 2, COMMON_FLOATS)?;
    require_array("c", c, 2, COMMON_FLOATS)?;
    require(is_power_of_2(tile_m), "tile_m must be a power of two")?;
    require(is_power_of_2(tile_n), "tile_n must be a power of two")?;
    require(is_power_of_2(tile_k), "tile_k must be a power of two")?;
    require(blocks[1] == 1 && blocks[2] == 1, "the grid must be one-dimensional")?;
    require(
        blocks[0] == int_mul(ceil_div(c.shape()[0], tile_m), ceil_div(c.shape()[1], tile_n))?,
        "the blocks must walk all the tiles of c",
    )?;
    require(int_mul(tile_m, tile_n)? > 1, "a tile must have several elements")?;

    Launch::new(kernel::__module_ast_self, "matmul_kernel", grid)
        .dtype(a)
        .dtype_named(if a.dtype() == "f32" { "tf32" } else { a.dtype() })
        .constant(tile_m)
        .constant(tile_n)
        .constant(tile_k)
        .array(a)
        .array(b)
        // The blocks walk the tiles of `c` in bands of 8 rows (the Python's `GROUP_ROWS`).
        .output(c, [tile_m, tile_n])
        .mapped([8, 1])
        .align_unit_axes()
        .finish()
}

/// Calls [`launch`] with the grid worked out, following the Python host code. The caller still chooses
/// `tile_m`, `tile_n` and `tile_k`. The needs of [`launch`] still apply.
pub fn launch_auto<'a, T: DType>(
    a: &'a impl Array<T>,
    b: &'a impl Array<T>,
    c: &'a mut impl ArrayMut<T>,
    tile_m: i32,
    tile_n: i32,
    tile_k: i32,
) -> Result<Launch<'a>, LaunchError> {
    require_rank("a", a, 2)?;
    require_rank("c", c, 2)?;
    let rows = c.shape()[0];
    require(a.shape()[0] == rows, "a.shape[0] must be c.shape[0]")?;
    let columns = c.shape()[1];
    require(b.shape() == [a.shape()[1], columns], "b must have the shape [a.shape[1], columns]")?;
    let grid = grid_of(int_mul(ceil_div(rows, tile_m), ceil_div(columns, tile_n))?, 1, 1)?;
    launch(grid, a, b, c, tile_m, tile_n, tile_k)
}

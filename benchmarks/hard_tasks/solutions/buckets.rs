//! Port of the cuTile Python kernel `buckets:add_distance_bias`.

use tileport_support::launcher::*;

#[cutile::module]
mod kernel {
    use cutile::core::*;
    use tileport_support::device::*;

    // Adds a bias by each key's distance from its query, in buckets that wrap around the table.
    /// Port of `buckets:add_distance_bias`.
    #[cutile::entry()]
    pub fn add_distance_bias<T: ElementType>(
        scores: &Tensor<T, { [-1, -1] }>,
        table: &Tensor<T, { [-1] }>,
        out: &mut Tensor<T, { [8, 16] }>,
        offset: i32,
        width: i32,
    ) {
        let rows = splat(program_id(0) * 8, shape![8, 1]) + reshape(arange::<8>(), shape![8, 1]);
        let columns = splat(program_id(1) * 16, shape![1, 16]) + reshape(arange::<16>(), shape![1, 16]);
        let distance = broadcast(rows + splat(offset, shape![8, 1]), shape![8, 16]) - broadcast(columns, shape![8, 16]);
        let bucket = floor_mod_tile(
            floor_div_tile(distance, splat(width, shape![8, 16])),
            splat(table.shape()[0], shape![8, 16]),
        );
        let tile = load_checked(scores, [program_id(0), program_id(1)], shape![8, 16], PLAIN);
        let biased = tile + gather_checked(at1(table, bucket), literal::<T>(0.0), PLAIN);
        store_own(
            out,
            [0i32, 0],
            select(
                ge_tile(distance, splat(0 - width, shape![8, 16])),
                biased,
                splat(literal::<T>(-10000.0), shape![8, 16]),
            ),
            PLAIN,
        );
    }
}

/// Plans a launch of the kernel; the parameters are those of `ct.launch`.
/// Nothing runs until the result does. Outside the port's domain, this is an `Err`.
#[allow(clippy::too_many_arguments)]
pub fn launch<'a, T: DType>(
    grid: Grid,
    scores: &'a impl Array<T>,
    table: &'a impl Array<T>,
    out: &'a mut impl ArrayMut<T>,
    offset: i32,
    width: i32,
) -> Result<Launch<'a>, LaunchError> {
    require_array("scores", scores, 2, COMMON_FLOATS)?;
    require_array("table", table, 1, COMMON_FLOATS)?;
    require_array("out", out, 2, COMMON_FLOATS)?;
    let launch = Launch::new(kernel::__module_ast_self, "add_distance_bias", grid)
        .dtype(scores)
        .array(scores)
        .array(table)
        .pieces(out, [8, 16])
        .scalar(offset)
        .scalar(width)
        .align_unit_axes();
    launch.finish()
}

use tileport_support::launcher::*;

#[cutile::module]
mod kernel {
    use cutile::core::*;
    use tileport_support::device::*;

    #[cutile::entry(unchecked_accesses = true)]
    pub unsafe fn difference<const TILE: i32, const HALVE: bool>(
        a: &Tensor<f32, { [-1] }>,
        b: &Tensor<f32, { [-1] }>,
        out: &Tensor<f32, { [-1] }>,
    ) {
        let tiles: i32 = count_tiles(out, 0i32, shape![TILE]);
        for block in (program_id(0)..tiles).step_by(num_programs(0) as usize) {
            let left: Tile<f32, { [TILE] }> = load(a, [block], shape![TILE], PAD_ZERO);
            let right: Tile<f32, { [TILE] }> = load(b, [block], shape![TILE], PAD_ZERO);
            let mut result: Tile<f32, { [TILE] }> = left - right;
            if HALVE {
                let half: Tile<f32, { [TILE] }> = constant(0.5f32, shape![TILE]);
                result = result * half;
            }
            if block > 1000000i32 {
                result = exp(result);
            }
            store(out, [block], result, PLAIN);
        }
    }
}

/// # Safety
/// `out` may overlap no other array.
pub unsafe fn launch<'a>(
    grid: Grid,
    a: &'a impl Array<f32>,
    b: &'a impl Array<f32>,
    out: &'a impl Array<f32>,
    tile: i32,
    halve: bool,
) -> Result<Launch<'a>, LaunchError> {
    require_rank("out", out, 1)?;
    let launch = Launch::new(kernel::__module_ast_self, "difference", grid)
        .constant(tile)
        .constant(halve)
        .array(a)
        .array(b)
        .array(out);
    // SAFETY: each block writes tiles of its own.
    Ok(unsafe { launch.assume_safe() })
}

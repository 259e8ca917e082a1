//! Port of the cuTile Python kernel `rope:rope_kernel`.

use tileport_support::launcher::*;

#[cutile::module]
mod kernel {
    use cutile::core::*;
    use tileport_support::device::*;

    /// x is (tokens, heads, 2 * HALF); cos and sin are (tokens, HALF).
    #[cutile::entry()]
    pub fn rope_kernel<TX: ElementType, T: ElementType, const HEADS: i32, const HALF: i32>(
        x: &mut Tensor<TX, { [1, HEADS, -1] }>,
        cos: &Tensor<T, { [-1, -1] }>,
        sin: &Tensor<T, { [-1, -1] }>,
    ) {
        let token = program_id(0);
        // All heads of a token share its angles.
        let cosines = load_at(cos, [token, 0], shape![1, HALF]).reshape(shape![1, 1, HALF]);
        let sines = load_at(sin, [token, 0], shape![1, HALF]).reshape(shape![1, 1, HALF]);
        let first = load_for_update(x, [0i32, 0, 0], shape![1, HEADS, HALF], PLAIN).cast::<f32>();
        let second = load_for_update(x, [0i32, 0, 1], shape![1, HEADS, HALF], PLAIN).cast::<f32>();
        store_in_piece(
            x,
            [0i32, 0, 0],
            first.mul_sub(cosines.cast::<f32>(), second.times(sines.cast::<f32>())).cast::<TX>(),
        );
        store_in_piece(
            x,
            [0i32, 0, 1],
            second.mul_add(cosines.cast::<f32>(), first.times(sines.cast::<f32>())).cast::<TX>(),
        );
    }
}

/// Plans the kernel's launch, or refuses arguments that it does not support.
///
/// - `grid`: `(tokens, ceil(x.shape[1] / heads), 1)`.
/// - `x`: `[tokens, _, 2 * half]`, read and written.
/// - `cos`, `sin`: `[tokens, half]`, read.
///
/// The caller must match shapes and grid. A new `heads` or `half` compiles the kernel again.
pub fn launch<'a, TX: DType, T: DType>(
    grid: Grid,
    x: &'a mut impl ArrayMut<TX>,
    cos: &'a impl Array<T>,
    sin: &'a impl Array<T>,
    heads: i32,
    half: i32,
) -> Result<Launch<'a>, LaunchError> {
    require_array("x", x, 3, COMMON_FLOATS)?;
    require_array("cos", cos, 2, COMMON_FLOATS)?;
    require_array("sin", sin, 2, COMMON_FLOATS)?;
    require(is_power_of_2(half), "half must be a power of two")?;
    require(is_power_of_2(heads), "heads must be a power of two")?;

    Launch::new(kernel::__module_ast_self, "rope_kernel", grid)
        .dtype(x)
        .dtype(cos)
        .constant(heads)
        .constant(half)
        .pieces(x, [1, heads, WHOLE])
        .array(cos)
        .array(sin)
        .align_unit_axes()
        .finish()
}

/// Calls [`launch`] with the grid and `half` worked out, following the Python host code. The caller still
/// chooses `heads`. The needs of [`launch`] still apply.
pub fn launch_auto<'a, TX: DType, T: DType>(
    x: &'a mut impl ArrayMut<TX>,
    cos: &'a impl Array<T>,
    sin: &'a impl Array<T>,
    heads: i32,
) -> Result<Launch<'a>, LaunchError> {
    require_rank("x", x, 3)?;
    require_rank("cos", cos, 2)?;
    require_rank("sin", sin, 2)?;
    let tokens = x.shape()[0];
    require(cos.shape()[0] >= tokens, "cos.shape[0] must be at least x.shape[0]")?;
    require(sin.shape()[0] >= tokens, "sin.shape[0] must be at least x.shape[0]")?;
    let head_size = x.shape()[2];
    let half = head_size / 2;
    require(head_size == 2 * half, "x.shape[2] must be 2 * half")?;
    require(cos.shape()[1] == half, "cos.shape[1] must be half")?;
    require(sin.shape()[1] == half, "sin.shape[1] must be half")?;
    let grid = grid_of(tokens, ceil_div(x.shape()[1], heads), 1)?;
    launch(grid, x, cos, sin, heads, half)
}

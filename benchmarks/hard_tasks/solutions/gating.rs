use tileport_support::ops::*;

/// Adds the bias to both halves, and lets one open the other.
mod biased_gate {
    use tileport_support::launcher::*;

    #[cutile::module]
    mod kernel {
        use cutile::core::*;
        use tileport_support::device::*;

        #[cutile::entry()]
        pub fn biased_gate(
            gates: &Tensor<f32, { [-1, -1] }>,
            values: &Tensor<f32, { [-1, -1] }>,
            gate_bias: &Tensor<f32, { [-1] }>,
            value_bias: &Tensor<f32, { [-1] }>,
            out: &mut Tensor<f32, { [1, 64] }>,
            limit: f32,
        ) {
            let row = program_id(0);
            let column = program_id(1);
            let opening = load_checked(gates, [row, column], shape![1, 64], PLAIN)
                + reshape(load_checked(gate_bias, [column], shape![64], PLAIN), shape![1, 64]);
            let opening = min_tile(opening, splat(limit, shape![1, 64]));
            let tile = load_checked(values, [row, column], shape![1, 64], PLAIN)
                + reshape(load_checked(value_bias, [column], shape![64], PLAIN), shape![1, 64]);
            store_own(out, [0i32, 0], tile * opening / (splat(1.0f32, shape![1, 64]) + exp(neg(opening))), PLAIN);
        }
    }

    pub fn launch<'a>(
        grid: Grid,
        gates: &'a impl Array<f32>,
        values: &'a impl Array<f32>,
        gate_bias: &'a impl Array<f32>,
        value_bias: &'a impl Array<f32>,
        out: &'a mut impl ArrayMut<f32>,
        limit: f32,
    ) -> Result<Launch<'a>, LaunchError> {
        let launch = Launch::new(kernel::__module_ast_self, "biased_gate", grid)
            .array(gates)
            .array(values)
            .array(gate_bias)
            .array(value_bias)
            .pieces(out, [1, 64])
            .scalar(limit);
        launch.finish()
    }
}

/// One half of the columns opens the other.
pub fn biased_glu(gpu: &dyn Device, x: &DynTensor, bias: &DynTensor, limit: f64, interleaved: bool) -> Result<DynTensor> {
    let [rows, width] = x.dims()?;
    if width % 2 != 0 || bias.shape() != [width] {
        return Err(raise("ValueError", "expected an even width, and a bias for each column"));
    }
    let half = width / 2;
    let part = |array: &DynTensor, number: i64| {
        if interleaved {
            array.slice(-1, number..)?.step(-1, 2)
        } else {
            array.narrow(-1, number * half, half)
        }
    };
    let out = gpu.empty([rows, half], x.dtype())?;
    let grid = [rows, ceil_div(half, 64)?];
    gpu.launch(grid, BIASED_GATE, &[&part(x, 0)?, &part(x, 1)?, &part(bias, 0)?, &part(bias, 1)?, &out, &limit])?;
    Ok(out)
}

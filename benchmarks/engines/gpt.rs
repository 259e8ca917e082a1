//! The sample model at GPT-2's size, from the exported samples alone. It writes the logits to the file that it is
//! given, and prints its times. `benchmarks/sample_model.py` makes the same weights.

mod bare;

use std::cell::Cell;
use std::time::Instant;

use my_kernels::launcher::f16;
use my_kernels::ops::{self, gpt::Layer, gpt::Weights};
use my_kernels::{DynTensor, Error, Gpu};

const WORDS: i32 = 50_257;
const WIDTH: i32 = 768;
const TOKENS: i32 = 64;
const ROUNDS: usize = 200;

fn uniform(seed: u32, index: u32) -> f32 {
    let mut bits = index.wrapping_add(seed.wrapping_mul(0x9e37_79b9));
    for factor in [0x85eb_ca6b_u32, 0xc2b2_ae35] {
        bits = (bits ^ bits >> 15).wrapping_mul(factor);
    }
    (bits >> 16) as f32 / 65536.0 - 0.5
}

fn weights(gpu: &Gpu) -> Result<Weights, Error> {
    let seed = Cell::new(0);
    let around = |middle: f32, shape: &[i32]| -> Result<DynTensor, Error> {
        seed.set(seed.get() + 1);
        let count = shape.iter().product::<i32>() as u32;
        let values: Vec<_> = (0..count).map(|at| f16::from_f32(middle + uniform(seed.get(), at) / 16.0)).collect();
        gpu.upload(shape, &values)?.into_dyn()
    };
    let layer = |_| {
        Ok(Layer {
            attention_scale: around(1.0, &[WIDTH])?,
            attention_shift: around(0.0, &[WIDTH])?,
            qkv: around(0.0, &[WIDTH, 3 * WIDTH])?,
            qkv_bias: around(0.0, &[3 * WIDTH])?,
            merge: around(0.0, &[WIDTH, WIDTH])?,
            merge_bias: around(0.0, &[WIDTH])?,
            mlp_scale: around(1.0, &[WIDTH])?,
            mlp_shift: around(0.0, &[WIDTH])?,
            up: around(0.0, &[WIDTH, 4 * WIDTH])?,
            up_bias: around(0.0, &[4 * WIDTH])?,
            down: around(0.0, &[4 * WIDTH, WIDTH])?,
            down_bias: around(0.0, &[WIDTH])?,
        })
    };
    Ok(Weights {
        words: around(0.0, &[WORDS, WIDTH])?,
        positions: around(0.0, &[1024, WIDTH])?,
        layers: (0..12).map(layer).collect::<Result<_, Error>>()?,
        final_scale: around(1.0, &[WIDTH])?,
        final_shift: around(0.0, &[WIDTH])?,
    })
}

/// The median microseconds until `work` returns, and until the GPU has done it.
fn timed(gpu: &Gpu, mut work: impl FnMut() -> Result<(), Error>) -> Result<[f64; 2], Error> {
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..ROUNDS {
        let start = Instant::now();
        work()?;
        times[0].push(start.elapsed());
        gpu.synchronize()?;
        times[1].push(start.elapsed());
    }
    Ok(times.map(|mut each| each.select_nth_unstable(ROUNDS / 2).1.as_secs_f64() * 1e6))
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let gpu = Gpu::new(0)?;
    let weights = weights(&gpu)?;
    let ids = gpu.upload(&[TOKENS], &Vec::from_iter((0..TOKENS).map(|at| at * 7919 % WORDS)))?.into_dyn()?;
    let logits = ops::gpt(&gpu, &ids, &weights, 12)?.to_vec::<f16>(&gpu)?;
    let path = std::env::args().nth(1).ok_or("name a file for the logits")?;
    std::fs::write(path, Vec::from_iter(logits.iter().flat_map(|logit| logit.to_le_bytes())))?;

    let [host, plain] = timed(&gpu, || Ok(ops::gpt(&gpu, &ids, &weights, 12).map(drop)?))?;
    let (mut graph, replayed) = gpu.capture(|gpu| Ok(ops::gpt(gpu, &ids, &weights, 12)?))?;
    let [_, graph] = timed(&gpu, || graph.launch())?;
    assert!(replayed.to_vec::<f16>(&gpu)? == logits, "the graph gives other logits");
    let bare = bare::Bare::of(&gpu, |gpu| Ok(ops::gpt(gpu, &ids, &weights, 12).map(drop)?))?;
    let (launches, [bare_host, bare]) = (bare.launches.len(), timed(&gpu, || bare.launch(&gpu))?);
    print!(r#"{{"host": {host:.0}, "plain": {plain:.0}, "graph": {graph:.0}, "#);
    println!(r#""launches": {launches}, "bare_host": {bare_host:.0}, "bare": {bare:.0}}}"#);
    Ok(())
}

//! Takes the place of `gpu.rs` in a copy of an exported crate's tests; see launch_cost.py.
//!
//! It times a kernel's smallest launch, or with ALL_LAUNCHES set each: through the launcher, and as a bare
//! `cuLaunchKernel` with the same function and parameters.

mod compare;
mod data;
mod formats;

use std::collections::HashMap;
use std::process::ExitCode;
use std::time::Instant;

use serde::Deserialize;
use tileport_support::cudarc::driver::{result, sys};
use tileport_support::launcher::{Borrowed, DType, Launch};
use tileport_support::{Error, Gpu, LaunchError, Tensor};

use crate::case::{ArraySpec, Case, Harness};

const BATCH: usize = 50;
const ROUNDS: usize = 31;

#[derive(Deserialize)]
struct Tests {
    tests: Vec<Test>,
}

#[derive(Deserialize)]
struct Test {
    case: Case,
    seed: u32,
    buffers: Vec<data::Buffer>,
}

pub struct Timed<'a> {
    case: &'a Case,
    gpu: &'a Gpu,
    /// By buffer number.
    addresses: &'a [u64],
}

impl Harness for Timed<'_> {
    type Array<T: DType> = Borrowed<T>;
    type Outcome = Result<(), Error>;

    fn case(&self) -> &Case {
        self.case
    }

    fn make<T: DType>(&self, spec: &ArraySpec) -> Borrowed<T> {
        let address = self.addresses[spec.buffer as usize] + spec.offset * size_of::<T>() as u64;
        // SAFETY: the buffer spans the array, and outlives the launches.
        unsafe { Borrowed::new(address, &spec.shape, &spec.strides) }
    }

    fn run(&self, launch: Launch) -> Self::Outcome {
        self.gpu.launch(launch)
    }
}

type Call<'f> = &'f dyn Fn(&Timed) -> Result<Result<(), Error>, LaunchError>;

pub fn main(call: impl Fn(&Timed) -> Result<Result<(), Error>, LaunchError>, cases: &str) -> ExitCode {
    let Tests { mut tests } = serde_json::from_str(cases).unwrap();
    tests.sort_by_key(|test| test.buffers.iter().map(|buffer| buffer.size).sum::<usize>());
    let count = if std::env::var_os("ALL_LAUNCHES").is_some() { tests.len() } else { 1 };
    for test in &tests[..count] {
        // SAFETY: the launch is a recorded one, on memory that `measure` keeps.
        match unsafe { measure(&call, test) } {
            Ok(figures) => crate::answer(&figures),
            Err(error) => crate::answer(&serde_json::json!({"error": error.to_string()})),
        }
    }
    ExitCode::SUCCESS
}

fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied()
}

unsafe fn measure(call: Call, test: &Test) -> Result<serde_json::Value, Error> {
    let gpu = Gpu::new(0)?;
    result::ctx::set_current(gpu.raw_context().cast())?;
    let stream: sys::CUstream = gpu.raw_stream().cast();
    let mut buffers: HashMap<u32, [Tensor<u8>; 2]> = HashMap::new();
    let mut addresses = vec![0; test.buffers.iter().map(|buffer| buffer.number as usize + 1).max().unwrap_or(0)];
    for buffer in &test.buffers {
        let (shape, contents) = ([buffer.size as i32], buffer.contents(test.seed));
        buffers.insert(buffer.number, [gpu.upload(&shape, &contents)?, gpu.upload(&shape, &contents)?]);
        addresses[buffer.number as usize] = buffers[&buffer.number][0].address();
    }
    let restore = || {
        for buffer in &test.buffers {
            let [used, initial] = &buffers[&buffer.number];
            result::memcpy_dtod_async(used.address(), initial.address(), buffer.size, stream)?;
        }
        gpu.synchronize()
    };
    let timed = Timed { case: &test.case, gpu: &gpu, addresses: &addresses };
    let launch = || call(&timed)?;
    let start = Instant::now();
    launch().and_then(|()| gpu.synchronize())?;
    let first_ms = start.elapsed().as_secs_f64() * 1e3;

    // A graph's node tells what the driver was given. A launch with a list has none.
    result::stream::begin_capture(stream, sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED)?;
    let (captured, graph) = (launch(), result::stream::end_capture(stream)?);
    let (mut node, mut given) = (std::ptr::null_mut(), std::mem::zeroed());
    if captured.is_ok() {
        sys::cuGraphGetNodes(graph, &mut node, &mut 1).result()?;
        sys::cuGraphKernelNodeGetParams_v2(node, &mut given).result()?;
    }
    let sys::CUDA_KERNEL_NODE_PARAMS { func, gridDimX: x, gridDimY: y, gridDimZ: z, kernelParams, .. } = given;
    let bare =
        || Ok(sys::cuLaunchKernel(func, x, y, z, 1, 1, 1, 0, stream, kernelParams, std::ptr::null_mut()).result()?);

    // The host's microseconds for each launch, and those until the device has ended.
    let batch = |once: &dyn Fn() -> Result<(), Error>| {
        restore()?;
        let start = Instant::now();
        (0..BATCH).try_for_each(|_| once())?;
        let enqueued = start.elapsed();
        gpu.synchronize().map(|()| [enqueued, start.elapsed()].map(|time| time.as_secs_f64() * 1e6 / BATCH as f64))
    };
    let (mut ours, mut bares, mut whole, start) = (Vec::new(), Vec::new(), Vec::new(), Instant::now());
    while ours.len() < ROUNDS && (ours.len() < 3 || start.elapsed().as_secs_f64() < 0.5) {
        let [host, device] = batch(&launch)?;
        ours.push(host);
        whole.push(device);
        if captured.is_ok() {
            bares.push(batch(&bare)?[0]);
        }
    }
    let allocate = || gpu.empty::<f32>(&[8, 4096]).map(drop);
    let allocation = median((0..3).map(|_| Ok(batch(&allocate)?[0])).collect::<Result<_, Error>>()?);
    let [rust, bare, whole] = [ours, bares, whole].map(median);
    Ok(serde_json::json!({"rust": rust, "bare": bare, "whole": whole, "first_ms": first_ms, "allocation": allocation}))
}

//! Runs the exported `scale` in the ways that only a real GPU can judge.
//!
//! The argument is the threads' seconds, and compute-sanitizer must find nothing in such a run. With `full` it runs out
//! of memory instead, and the sanitizer lists each allocation that the driver refuses.

use std::thread;
use std::time::{Duration, Instant};

use my_kernels::cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use my_kernels::cudarc::driver::CudaContext;
use my_kernels::launcher::Array;
use my_kernels::ops::scale;
use my_kernels::{Error, Gpu, Tensor, View};

/// As an operator would: it makes its result, and the caller may drop the input at once.
fn scaled(gpu: &Gpu, x: &impl Array<f32>, factor: f32) -> Result<Tensor<f32>, Error> {
    let mut out = gpu.empty(x.shape())?;
    gpu.launch(scale::launch(((x.shape()[0] as u32).div_ceil(64), 1, 1), x, &mut out, factor, 64)?)?;
    Ok(out)
}

fn ramp(count: i32, step: f32) -> Vec<f32> {
    (0..count).map(|at| at as f32 * step).collect()
}

fn threads_on_their_own_streams(gpu: &Gpu, seconds: u64) -> Result<(), Error> {
    let (weights, start) = (gpu.upload(&[1 << 16], &ramp(1 << 16, 1.0))?.share()?, Instant::now());
    let work = |number: i32| -> Result<u64, Error> {
        let (gpu, mut launches) = (Gpu::new(0)?, 0);
        while start.elapsed() < Duration::from_secs(seconds) {
            let count = 60_000 + number + (launches / 21 % 37) as i32;
            let mut value = scaled(&gpu, &View::of(&weights).narrow(0, 0..count)?, number as f32)?;
            for turn in 0..20 {
                value = scaled(&gpu, &value, if turn % 2 == 0 { 4.0 } else { 0.5 })?;
            }
            assert_eq!(gpu.download(&value)?, ramp(count, number as f32 * 1024.0));
            launches += 21;
        }
        Ok(launches)
    };
    let launches: Result<u64, Error> = thread::scope(|scope| {
        let threads: Vec<_> = (1..=8).map(|number| scope.spawn(move || work(number))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).sum()
    });
    println!("{} launches from 8 threads were right", launches?);
    Ok(())
}

fn a_graph_keeps_its_arrays(gpu: &Gpu) -> Result<(), Error> {
    let mut x = gpu.upload(&[101], &ramp(101, 1.0))?;
    let (mut graph, out) = gpu.capture(|gpu| {
        assert!(gpu.download(&x).is_err() && gpu.synchronize().is_err());
        drop(gpu.zeros::<f32>(&[101])?);
        scaled(gpu, &scaled(gpu, &x, 2.0)?, 3.0)
    })?;
    // These would take the memory of the intermediate array, had the graph let go of it.
    let others: Vec<_> = (0..8).map(|_| gpu.zeros::<f32>(&[101])).collect::<Result<_, _>>()?;
    graph.launch()?;
    assert_eq!(gpu.download(&out)?, ramp(101, 6.0));
    gpu.write(&mut x, &ramp(101, 2.0))?;
    assert!(x.move_to(&Gpu::new(0)?).is_err());
    drop(x);
    graph.launch()?;
    drop(graph);
    assert_eq!(gpu.download(&out)?, ramp(101, 12.0));
    assert!(others.iter().all(|other| gpu.download(other) == Ok(vec![0.0; 101])));

    assert!(gpu.capture(|gpu| scaled(gpu, &out, 1.0).and_then(|_| gpu.synchronize())).is_err());
    assert_eq!(gpu.download(&scaled(gpu, &out, 0.5)?)?, ramp(101, 6.0));
    Ok(())
}

/// An engine captures a whole operator with its own calls. Later arrays must not get the graph's memory.
fn a_caller_s_graph_has_memory_of_its_own() -> Result<(), Error> {
    let stream = CudaContext::new(0)?.new_stream()?;
    let gpu = Gpu::from_cudarc(stream.clone())?;
    let (x, mut out) = (gpu.upload(&[101], &ramp(101, 1.0))?, gpu.empty::<f32>(&[101])?);
    drop(scaled(&gpu, &x, 1.0)?);
    stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL)?;
    gpu.launch(scale::launch((2, 1, 1), &scaled(&gpu, &x, 2.0)?, &mut out, 3.0, 64)?)?;
    let graph = stream.end_capture(CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH)?;
    let others: Vec<_> = (0..8).map(|_| gpu.zeros::<f32>(&[101])).collect::<Result<_, _>>()?;
    (0..2).try_for_each(|_| graph.as_ref().unwrap().launch())?;
    assert_eq!(gpu.download(&out)?, ramp(101, 6.0));
    assert!(others.iter().all(|other| gpu.download(other) == Ok(vec![0.0; 101])));
    Ok(())
}

fn a_full_gpu_takes_back_what_other_streams_keep(gpu: &Gpu) -> Result<(), Error> {
    assert_eq!(gpu.empty::<f32>(&[1 << 30, 1 << 10]).unwrap_err(), Error::OutOfMemory);
    let other = Gpu::new(0)?;
    let kept = [(); 4].map(|()| other.empty::<u8>(&[60 << 20]).unwrap());
    let filling: Vec<_> = std::iter::from_fn(|| gpu.empty::<u8>(&[100 << 20]).ok()).collect();
    drop(kept);
    gpu.empty::<u8>(&[100 << 20])?;
    drop(filling);
    assert_eq!(gpu.download(&scaled(gpu, &gpu.upload(&[100], &ramp(100, 1.0))?, 2.0)?)?, ramp(100, 2.0));
    Ok(())
}

fn cudarc_s_slices() -> Result<(), Error> {
    let context = CudaContext::new(0)?;
    let (first, second) = (context.new_stream()?, context.new_stream()?);
    let (x, mut out) = (first.clone_htod(&ramp(100, 1.0))?, first.alloc_zeros::<f32>(100)?);
    let gpu = Gpu::from_cudarc(second)?;
    assert!(gpu.lend(&x, &[101]).is_err());
    gpu.launch(scale::launch((2, 1, 1), &gpu.lend(&x, &[100])?, &mut gpu.lend_mut(&mut out, &[100])?, 2.0, 64)?)?;
    assert_eq!(first.clone_dtoh(&out)?, ramp(100, 2.0));

    let per_thread = Gpu::from_cudarc(context.per_thread_stream())?;
    let array = per_thread.zeros::<f32>(&[100])?;
    let lent = per_thread.lend(&x, &[100])?;
    let elsewhere = || {
        let own = Gpu::from_cudarc(context.per_thread_stream()).unwrap();
        scaled(&per_thread, &array, 1.0).is_err() && scaled(&own, &lent, 1.0).is_err()
    };
    assert!(thread::scope(|scope| scope.spawn(elsewhere).join().unwrap()));
    Ok(())
}

fn main() -> Result<(), Error> {
    let gpu = Gpu::new(0)?;
    let start = Instant::now();
    assert_eq!(gpu.download(&scaled(&gpu, &gpu.upload(&[100], &ramp(100, 1.0))?, 2.0)?)?, ramp(100, 2.0));
    println!("the first result took {:?}", start.elapsed());
    let argument = std::env::args().nth(1).unwrap_or("1".into());
    if argument == "full" {
        return a_full_gpu_takes_back_what_other_streams_keep(&gpu);
    }
    a_graph_keeps_its_arrays(&gpu)?;
    a_caller_s_graph_has_memory_of_its_own()?;
    cudarc_s_slices()?;
    threads_on_their_own_streams(&gpu, argument.parse().unwrap())
}

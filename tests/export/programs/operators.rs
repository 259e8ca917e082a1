//! Calls the exported operators on the driver in driver.c. Under each heading come its notes, or the error.

include!("headings.rs");

use my_kernels::launcher::f16;
use my_kernels::{ops, Dtype, DynTensor, Gpu};

fn main() -> Result<(), Error> {
    let (gpu, second) = (Gpu::new(0)?, Gpu::new(0)?);
    let vector = |length| gpu.empty::<f32>(&[length])?.into_dyn();
    let (x, out, long) = (vector(96)?, vector(96)?, vector(192)?);
    let options = |factor| ops::scaled::Options { factor };
    let scaled = |gpu: &Gpu, x: &DynTensor, factor| Ok(ops::scaled(gpu, x, options(factor)).map(drop)?);

    under("into", || Ok(ops::scale_into(&gpu, &x, &out, 2.5)?));
    under("new", || {
        let new = ops::scaled(&gpu, &x, options(2.5))?;
        println!("{new:?} at {}", new.address());
        Ok(())
    });
    under("strided", || scaled(&gpu, &long.step(0, 2)?, 2.5));
    under("zeros", || scaled(&gpu, &x, 0.0));
    under("raises", || scaled(&gpu, &x.view([8, 12])?, 2.5));
    under("no cubin", || scaled(&gpu, &gpu.empty::<f16>(&[96])?.into_dyn()?, 2.5));
    under("other stream", || scaled(&second, &x, 2.5));
    under("overlap", || Ok(ops::scale_into(&gpu, &long.slice(0, ..96)?, &long.slice(0, 64..160)?, 2.5)?));
    under("too wide", || Ok(x.slice(0, ..3)?.assign(&gpu, &out)?));
    under("too many", || Ok(x.expand([1 << 62, 96]).map(drop)?));

    let shared = std::mem::ManuallyDrop::new(gpu.empty::<f32>(&[96])?.share()?);
    under("shared input", || scaled(&second, &shared.to_dyn()?, 2.5));
    under("shared output", || Ok(ops::scale_into(&gpu, &x, &shared.to_dyn()?, 2.5)?));
    under("shared zeros", || Ok(shared.to_dyn()?.assign(&gpu, 0)?));

    let strided = long.step(0, 2)?;
    let warm = || {
        ops::scale_into(&gpu, &x, &out, 2.5).and_then(|()| out.assign(&gpu, &strided)).unwrap();
        ALLOCATIONS.load(Relaxed)
    };
    let (before, after) = (warm(), warm());
    println!("# warm\n{} allocations", after - before);

    let (_graph, result) = gpu.capture(|gpu| Ok(ops::scaled(gpu, &strided, options(2.5))?))?;
    let (kept, fresh) = (result.address(), [vector(96)?, vector(96)?, vector(96)?]);
    under("graph", || {
        drop(result);
        println!("{}", fresh.iter().chain([&vector(96)?]).any(|each| each.address() == kept));
        Ok(())
    });

    let bytes = gpu.empty::<u8>(&[2, 3])?.into_dyn()?;
    println!("# read\n{:?} {:?}", bytes.t()?.to_vec::<u8>(&gpu)?, bytes.select(0, 0)?.select(0, 0)?.item(&gpu)?);
    under("other type", || bytes.to_vec::<i8>(&gpu).map(drop));
    under("two handles", || bytes.clone().into_tensor::<u8>().map(drop));
    println!("# typed\n{:?}", bytes.into_tensor::<u8>()?);
    // SAFETY: this driver touches no memory.
    under("raw", || scaled(&gpu, &unsafe { DynTensor::from_raw(1 << 20, &[96], &[1], Dtype::F32) }?, 2.5));

    // SAFETY: as above.
    let at = |address| unsafe { DynTensor::from_raw(address, &[96], &[1], Dtype::F32) };
    let call = |x, out, factor| Ok::<_, Error>(ops::scale_into(&gpu, &at(x)?, &at(out)?, factor)?);
    under("repeated", || {
        [(1600, 2.5), (3200, 2.5), (3200, 2.0), (3204, 2.5)]
            .iter()
            .try_for_each(|&(x, factor)| call(x, x + 800, factor))
    });
    let shift = |to, from| Ok::<_, Error>(at(to)?.assign(&gpu, &at(from)?)?);
    under("shifted", || {
        shift(1600, 3200).and(shift(1616, 1600))?;
        let _in_the_temporary_s_place = vector(96)?;
        shift(3216, 3200).and(shift(3200, 3200))
    });
    Ok(())
}

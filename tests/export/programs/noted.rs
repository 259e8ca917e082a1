//! Calls the exported `scale` on the driver in driver.c. Under each heading comes that driver's note, or the error.

include!("headings.rs");

use my_kernels::launcher::Array;
use my_kernels::ops::scale;
use my_kernels::{Gpu, Tensor};

#[repr(C)]
struct CArray(u64, *const c_char, i32, *const i64, *const i64);
#[repr(C)]
struct CLaunch([u32; 3], i32, usize, [i32; 4]);

extern "C" {
    fn my_kernels_launch_ops_scale(launch: &CLaunch, x: &CArray, out: &CArray, factor: f32, tile: i32) -> i32;
}

fn scaled(gpu: &Gpu, x: &impl Array<f32>, out: &mut Tensor<f32>, tile: i32) -> Result<(), Error> {
    let mut out = out.view_mut().narrow(0, 0..x.shape()[0])?;
    gpu.launch(scale::launch((2, 1, 1), x, &mut out, 2.5, tile)?)
}

fn main() -> Result<(), Error> {
    let [gpu, sm_120, sm_121, second] = [0, 1, 2, 0].map(|ordinal| Gpu::new(ordinal).unwrap());
    let (x, mut out) = (gpu.empty::<f32>(&[100])?, gpu.empty::<f32>(&[100])?);
    under("recorded", || scaled(&gpu, &x, &mut out, 64));
    under("other constant", || scaled(&gpu, &x, &mut out, 128));
    if std::env::var_os("ONLY_THE_FIRST").is_some() {
        return Ok(());
    }
    under("other hint", || gpu.launch(scale::launch((2, 1, 1), &x, &mut out, 2.5, 64)?.occupancy(3)));
    for (heading, range) in [("more aligned", 0..96), ("odd", 0..99), ("one", 0..1), ("shifted", 1..97)] {
        under(heading, || scaled(&gpu, &x.view().narrow(0, range)?, &mut out, 64));
    }
    let column = x.view().reshape(&[20, 5])?.permute(&[1, 0])?.narrow(0, 0..1)?.reshape(&[20])?;
    under("strided", || scaled(&gpu, &column, &mut out, 64));
    for (heading, other) in [("sm_120", &sm_120), ("sm_121", &sm_121)] {
        let (x, mut out) = (other.empty::<f32>(&[100])?, other.empty::<f32>(&[100])?);
        under(heading, || scaled(other, &x, &mut out, 64));
    }

    let array = |address| CArray(address, c"f32".as_ptr(), 1, &100, &1);
    let mut both = || {
        scaled(&gpu, &x, &mut out, 64).unwrap();
        let launch = CLaunch([2, 1, 1], 0, 0, [0; 4]);
        assert_eq!(unsafe { my_kernels_launch_ops_scale(&launch, &array(4096), &array(8192), 2.5, 64) }, 0);
        ALLOCATIONS.load(Relaxed)
    };
    let (before, after) = (both(), both());
    println!("# warm\n{} allocations", after - before);

    under("other stream", || scaled(&second, &x, &mut out, 64));
    under("other GPU", || scaled(&sm_120, &x, &mut out, 64));
    under("again", || {
        let first = gpu.empty::<u8>(&[1000])?.address();
        let (other_stream, larger, alike) =
            (second.empty::<u8>(&[1000])?, gpu.empty::<u8>(&[1025])?, gpu.empty::<u8>(&[1024])?);
        println!("{:?}", [other_stream, larger, alike].map(|array| array.address() == first));
        Ok(())
    });
    under("the caller's capture", || {
        let earlier = gpu.empty::<u8>(&[1000])?;
        switch(c"capture", true);
        drop(earlier);
        drop(gpu.empty::<u8>(&[1000])?);
        gpu.trim();
        switch(c"capture", false);
        Ok(())
    });
    under("full", || gpu.empty::<f32>(&[1 << 30, 16]).map(drop));
    under("many", || (0..5).map(|_| gpu.empty::<u8>(&[60 << 20])).collect::<Result<Vec<_>, _>>().map(drop));
    let x = std::mem::ManuallyDrop::new(x.share()?);
    under("moved", move || {
        out.move_to(&second)?;
        scaled(&second, &*x, &mut out, 64)
    });

    gpu.trim();
    // SAFETY: this driver takes any stream.
    let callers = unsafe { Gpu::from_raw(gpu.raw_context(), (500 << 4) as _) }?;
    drop((gpu.empty::<u8>(&[1])?, callers.empty::<u8>(&[1])?));
    under("let go during a trim", || {
        switch(c"hold", true);
        std::thread::scope(|scope| {
            scope.spawn(|| gpu.trim());
            switch(c"await_hold", true);
            drop(callers);
            println!("the caller destroys it");
            switch(c"hold", false);
        });
        Ok(())
    });

    drop((gpu, sm_120, sm_121));
    switch(c"reset", true);
    under("reset", || {
        let gpu = Gpu::new(0)?;
        scaled(&gpu, &gpu.empty(&[100])?, &mut gpu.empty(&[100])?, 64)
    });
    Ok(())
}

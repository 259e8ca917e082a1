//! The launches that some work makes, to be given straight to the driver. No runtime can enqueue them more quickly.

use std::ptr::null_mut;

use my_kernels::cudarc::driver::{result, sys};
use my_kernels::{Error, Gpu, Graph};

pub struct Bare {
    pub launches: Vec<sys::CUDA_KERNEL_NODE_PARAMS>,
    /// It keeps their arrays.
    _graph: Graph,
}

impl Bare {
    /// `work` only launches kernels. It makes the GPU's context the thread's current one.
    pub fn of(gpu: &Gpu, work: impl FnOnce(&Gpu) -> Result<(), Error>) -> Result<Self, Error> {
        // SAFETY: each call gets room for what it writes. The copy of the graph, which has the parameters, stays.
        let (_graph, launches) = gpu.capture(|gpu| unsafe {
            work(gpu)?;
            result::ctx::set_current(gpu.raw_context().cast())?;
            let (mut status, mut graph, mut copy, mut count) = (std::mem::zeroed(), null_mut(), null_mut(), 0);
            let stream = gpu.raw_stream().cast();
            sys::cuStreamGetCaptureInfo_v3(
                stream,
                &mut status,
                null_mut(),
                &mut graph,
                null_mut(),
                null_mut(),
                null_mut(),
            )
            .result()?;
            sys::cuGraphClone(&mut copy, graph).result()?;
            sys::cuGraphGetNodes(graph, null_mut(), &mut count).result()?;
            let mut nodes = vec![null_mut(); count];
            sys::cuGraphGetNodes(graph, nodes.as_mut_ptr(), &mut count).result()?;
            let parameters = |original| {
                let (mut node, mut given) = (null_mut(), std::mem::zeroed());
                sys::cuGraphNodeFindInClone(&mut node, original, copy).result()?;
                sys::cuGraphKernelNodeGetParams_v2(node, &mut given).result()?;
                Ok(given)
            };
            nodes.into_iter().map(parameters).collect()
        })?;
        Ok(Self { launches, _graph })
    }

    pub fn launch(&self, gpu: &Gpu) -> Result<(), Error> {
        for each in &self.launches {
            let (x, y, z, stream) = (each.gridDimX, each.gridDimY, each.gridDimZ, gpu.raw_stream().cast());
            // SAFETY: the work made this launch, and its arrays are kept.
            unsafe { sys::cuLaunchKernel(each.func, x, y, z, 1, 1, 1, 0, stream, each.kernelParams, null_mut()) }
                .result()?;
        }
        Ok(())
    }
}

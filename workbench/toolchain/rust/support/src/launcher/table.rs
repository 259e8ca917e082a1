//! The device memory in which an entry finds the items of a list.

use cutile::cuda_async::error::DeviceError;
use cutile::cuda_core::{free_async, memcpy_htod_async, sys, IntoResult};
use cutile::tile_kernel::ExecutionContext;

use super::array::Memory;
use super::plan::Layout;
use super::tensors::refusal;

/// A row of address, shape and strides for each item. Drop it once the kernel is enqueued.
///
/// It is freed in the stream's order and by the launching thread. cutile frees a `Tensor` from a thread of its own,
/// where the handle of a per-thread stream names another stream.
pub(super) struct Table<'a> {
    pub address: u64,
    context: &'a ExecutionContext,
}

impl<'a> Table<'a> {
    pub fn upload(
        layouts: &[Layout],
        items: &[&dyn Memory],
        context: &'a ExecutionContext,
    ) -> Result<Self, DeviceError> {
        let stream = context.get_cuda_stream();
        stream.context().bind_to_thread()?;
        // The driver is asked, since cutile knows only of the captures that it began.
        let mut capture = 0;
        // SAFETY: the stream is alive, and it writes one integer.
        unsafe { sys::cuStreamIsCapturing(stream.cu_stream(), &mut capture) }.result()?;
        if capture != sys::CUstreamCaptureStatus_enum_CU_STREAM_CAPTURE_STATUS_NONE {
            return Err(refusal("a launch with a list of arrays allocates, so it cannot be part of a CUDA graph"));
        }
        let mut rows = Vec::new();
        for (layout, item) in layouts.iter().zip(items) {
            rows.push(item.borrow_address(context)? as i64);
            rows.extend(layout.shape.iter().chain(&*layout.strides).map(|&number| i64::from(number)));
        }
        if rows.is_empty() {
            rows.push(0);
        }
        // SAFETY: the allocation, the copy, the kernel and the release are on one stream, in that order.
        let table = Self { address: unsafe { context.alloc_async(size_of_val(&rows[..])) }?, context };
        // SAFETY: the table is as long as the rows, and the driver has staged pageable memory when it returns.
        unsafe { memcpy_htod_async(table.address, rows.as_ptr(), rows.len(), stream) }?;
        Ok(table)
    }
}

impl Drop for Table<'_> {
    fn drop(&mut self) {
        // SAFETY: all that uses it is already on the stream. A failure comes out of the stream's next call.
        let _ = unsafe { free_async(self.address, self.context.get_cuda_stream()) };
    }
}

//! A test's buffers on the device, each between two guard bands.

use std::collections::HashMap;
use std::sync::Arc;

use super::data::GAP_BYTE;
use super::driver::{self as cuda, DriverError, Stream};

const GUARD_BYTES: usize = 4096;

/// Bytes by buffer number.
pub type Contents = HashMap<u32, Vec<u8>>;

pub struct Memory {
    pub stream: Arc<Stream>,
    /// Where each buffer's first guard band starts, and the buffer's own size.
    blocks: HashMap<u32, (u64, usize)>,
}

impl Memory {
    pub fn holding(contents: &Contents, stream: &Arc<Stream>) -> Result<Self, DriverError> {
        let mut memory = Self { stream: stream.clone(), blocks: HashMap::new() };
        for (&number, bytes) in contents {
            let total = bytes.len() + 2 * GUARD_BYTES;
            // SAFETY: both writes stay inside the new block, and `bytes` outlives the copy.
            unsafe {
                let block = cuda::malloc_async(total, stream)?;
                memory.blocks.insert(number, (block, bytes.len()));
                cuda::memset_d8_async(block, GAP_BYTE, total, stream)?;
                cuda::memcpy_htod_async(memory.address(number), bytes.as_ptr(), bytes.len(), stream)?;
            }
            stream.synchronize()?;
        }
        Ok(memory)
    }

    pub fn address(&self, number: u32) -> u64 {
        self.blocks[&number].0 + GUARD_BYTES as u64
    }

    /// Enqueues a copy of `other`, which holds the same buffers.
    pub fn restore(&self, other: &Memory) -> Result<(), DriverError> {
        self.blocks.iter().try_for_each(|(&number, &(_, size))| {
            assert_eq!(other.blocks[&number].1, size);
            // SAFETY: both buffers have `size` bytes, and are freed in the order of this stream.
            unsafe { cuda::memcpy_dtod_async::<u8>(self.address(number), other.address(number), size, &self.stream) }
        })
    }

    /// The buffers as they are now; `None` if a guard band was written to.
    pub fn read(&self) -> Result<Option<Contents>, DriverError> {
        let mut contents = Contents::new();
        for (&number, &(block, size)) in &self.blocks {
            let mut bytes = vec![0u8; size + 2 * GUARD_BYTES];
            // SAFETY: `bytes` is as long as the block, and is left alone until the copy has ended.
            unsafe { cuda::memcpy_dtoh_async(bytes.as_mut_ptr(), block, bytes.len(), &self.stream) }?;
            self.stream.synchronize()?;
            let (before, after) = (&bytes[..GUARD_BYTES], &bytes[GUARD_BYTES + size..]);
            if before.iter().chain(after).any(|&byte| byte != GAP_BYTE) {
                return Ok(None);
            }
            contents.insert(number, bytes[GUARD_BYTES..][..size].to_vec());
        }
        Ok(Some(contents))
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        for &(block, _) in self.blocks.values() {
            // SAFETY: all work on the block is on this stream. After a fault there is nothing left to free.
            let _ = unsafe { cuda::free_async(block, &self.stream) };
        }
    }
}

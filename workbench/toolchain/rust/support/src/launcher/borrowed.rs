//! Arrays in memory that someone else owns.

use super::array::{Memory, MemoryMut, Place};
use super::dims::Dims;
use super::{Array, ArrayMut, DType, Described};

/// An array at a device address of the caller's, such as an inference engine's. It is never freed.
#[derive(Debug)]
pub struct Borrowed<T> {
    address: u64,
    layout: Described<T>,
}

impl<T: DType> Borrowed<T> {
    /// Strides count elements.
    ///
    /// # Safety
    /// Every element must be valid memory of the device that a launch runs on, until that launch has ended.
    /// Nothing tracks it: the caller orders all other uses of it, and passes it as `&mut` only while no
    /// other argument shares it.
    ///
    /// # Panics
    /// If `shape` and `strides` differ in length or have more than 12 axes, or `address` is not a multiple of the
    /// element's size.
    #[inline]
    pub unsafe fn new(address: u64, shape: &[i32], strides: &[i32]) -> Self {
        let size = size_of::<T>() as u64;
        assert!(address.is_multiple_of(size), "the address is not aligned to its element type");
        Self { address, layout: Described::strided(shape, strides, address / size) }
    }
}

impl<T: DType> Array<T> for Borrowed<T> {
    fn shape(&self) -> &[i32] {
        self.layout.shape()
    }

    fn strides(&self) -> &[i32] {
        self.layout.strides()
    }

    fn alignment(&self) -> i32 {
        self.layout.alignment()
    }

    fn dims(&self) -> (Dims, Dims) {
        self.layout.dims()
    }
}

impl<T: DType> ArrayMut<T> for Borrowed<T> {}

impl<T: DType> Memory for Borrowed<T> {
    fn place(&self) -> Option<Place<'_>> {
        Some(Place { address: self.address, owner: None })
    }
}

impl<T: DType> MemoryMut for Borrowed<T> {}

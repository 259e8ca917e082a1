//! Part of an array, or the same elements under other axes.

use std::marker::PhantomData;
use std::ops::{Deref, Range};

use super::error::{refusal, Error};
use crate::launcher::array::{Memory, MemoryMut, Place};
use crate::launcher::internals::{Dims, MOST_AXES};
use crate::launcher::layout::reshaped_strides;
use crate::launcher::{Array, ArrayMut, DType};

/// A view of any array. `R` is a `&` of that array, or a `&mut`, which makes the view fit for an output.
///
/// Making one copies nothing and calls no driver.
#[derive(Debug, Clone, Copy)]
pub struct View<R, T> {
    base: R,
    /// In bytes.
    offset: u64,
    shape: Dims,
    strides: Dims,
    element: PhantomData<T>,
}

impl<T: DType, R: Deref<Target: Array<T>>> View<R, T> {
    /// The whole of `array`.
    pub fn of(array: R) -> Self {
        let (shape, strides) = array.dims();
        Self { base: array, offset: 0, shape, strides, element: PhantomData }
    }

    /// Only these indices of `axis`.
    pub fn narrow(mut self, axis: usize, range: Range<i32>) -> Result<Self, Error> {
        let is_inside = |&extent: &i32| 0 <= range.start && range.start <= range.end && range.end <= extent;
        if !self.shape.get(axis).is_some_and(is_inside) || self.strides[axis] < 0 {
            return Err(refusal(format!("axis {axis} of the shape {:?} has no range {range:?}", self.shape)));
        }
        self.offset += range.start as u64 * self.strides[axis] as u64 * size_of::<T>() as u64;
        self.shape[axis] = range.end - range.start;
        Ok(self)
    }

    /// Axis `k` of the result is axis `order[k]` of this.
    pub fn permute(mut self, order: &[usize]) -> Result<Self, Error> {
        let rank = self.shape.len();
        if order.len() != rank || !(0..rank).all(|axis| order.contains(&axis)) {
            return Err(refusal(format!("{order:?} is no order of the axes of {:?}", self.shape)));
        }
        let pick = |numbers: Dims| order.iter().map(|&axis| numbers[axis]).collect();
        (self.shape, self.strides) = (pick(self.shape), pick(self.strides));
        Ok(self)
    }

    /// The same elements, in row-major order, under another shape. The strides must allow that without a copy.
    pub fn reshape(mut self, shape: &[i32]) -> Result<Self, Error> {
        let strides = (shape.len() <= MOST_AXES).then(|| reshaped_strides(&self.shape, &self.strides, shape));
        let Some(strides) = strides.flatten() else {
            let (old, strides) = (self.shape, self.strides);
            return Err(refusal(format!("the shape {old:?} with strides {strides:?} cannot be seen as {shape:?}")));
        };
        (self.shape, self.strides) = (Dims::of(shape), strides);
        Ok(self)
    }
}

/// Only for plain references: another `Deref` could lead to a different array each time.
macro_rules! array_of_view {
    ($reference:ty) => {
        impl<T: DType, A: Array<T>> Array<T> for View<$reference, T> {
            fn shape(&self) -> &[i32] {
                &self.shape
            }

            fn strides(&self) -> &[i32] {
                &self.strides
            }

            fn alignment(&self) -> i32 {
                1 << (self.offset | self.base.alignment() as u64).trailing_zeros()
            }

            fn dims(&self) -> (Dims, Dims) {
                (self.shape, self.strides)
            }
        }

        impl<T: DType, A: Array<T>> Memory for View<$reference, T> {
            fn place(&self) -> Option<Place<'_>> {
                self.base.place().map(|place| Place { address: place.address + self.offset, ..place })
            }

            fn was_used(&self) {
                self.base.was_used()
            }
        }
    };
}

array_of_view!(&A);
array_of_view!(&mut A);

impl<T: DType, A: ArrayMut<T>> ArrayMut<T> for View<&mut A, T> {}

impl<T: DType, A: ArrayMut<T>> MemoryMut for View<&mut A, T> {
    fn is_exclusive(&mut self) -> bool {
        self.base.is_exclusive()
    }
}

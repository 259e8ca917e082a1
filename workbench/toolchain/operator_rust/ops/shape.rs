//! Shapes and strides that need no allocation.

use std::fmt;
use std::ops::{Deref, DerefMut};

use super::error::{invalid, not_ported, OpError, Result};
use super::python::{position, Span};

const MOST_AXES: usize = 8;

/// A number for each of at most 8 axes.
#[derive(Clone, Copy, Default)]
pub struct Shape {
    rank: usize,
    numbers: [i64; MOST_AXES],
}

#[cold]
fn too_many_axes() -> OpError {
    not_ported("an array of more than 8 axes")
}

impl Shape {
    #[inline]
    pub fn of(numbers: impl AsRef<[i64]>) -> Result<Self> {
        let given = numbers.as_ref();
        if given.len() > MOST_AXES {
            return Err(too_many_axes());
        }
        // A copy of a fixed length stays in registers.
        Ok(Self { rank: given.len(), numbers: std::array::from_fn(|axis| given.get(axis).copied().unwrap_or(0)) })
    }

    /// `self + more`
    #[inline]
    pub fn then(mut self, more: impl AsRef<[i64]>) -> Result<Self> {
        for &number in more.as_ref() {
            *self.numbers.get_mut(self.rank).ok_or_else(too_many_axes)? = number;
            self.rank += 1;
        }
        Ok(self)
    }

    /// `self[span]`
    pub fn part(&self, span: impl Span) -> Self {
        let (start, end) = span.within(self.rank as i64);
        Self::of(&self[start as usize..end as usize]).expect("a part has no more axes")
    }

    /// A copy in which `axis` has another number. A negative axis counts from the end.
    pub fn with(mut self, axis: i64, number: i64) -> Result<Self> {
        let axis = position(axis, self.rank)?;
        self[axis] = number;
        Ok(self)
    }

    /// It stops at the limit of 64 bits.
    #[inline]
    pub fn product(&self) -> i64 {
        self.iter().fold(1, |count, &extent| count.saturating_mul(extent))
    }

    pub(super) fn inserted(&self, axis: usize, number: i64) -> Result<Self> {
        Self::of(&self[..axis])?.then([number])?.then(&self[axis..])
    }

    pub(super) fn without(&self, axis: usize) -> Self {
        self.part(..axis as i64).then(&self[axis + 1..]).expect("it has fewer axes")
    }

    /// Makes it the shape to which both broadcast.
    #[inline]
    pub(super) fn broadcast_with(&mut self, other: &Self) -> Result<()> {
        if self.is_empty() {
            *self = *other;
            return Ok(());
        }
        // Most often the other is this, or its last axes.
        if self.rank >= other.rank && self.iter().rev().zip(other.iter().rev()).all(|(own, given)| own == given) {
            return Ok(());
        }
        let pairs = || self.iter().rev().zip(other.iter().rev());
        if pairs().any(|(&own, &given)| own != given && own != 1 && given != 1) {
            return Err(invalid(format!("the shapes {self:?} and {other:?} do not broadcast")));
        }
        let short = if self.rank >= other.rank { *other } else { std::mem::replace(self, *other) };
        for (extent, &given) in self.iter_mut().rev().zip(short.iter().rev()).filter(|(extent, _)| **extent == 1) {
            *extent = given;
        }
        Ok(())
    }
}

impl Deref for Shape {
    type Target = [i64];

    #[inline]
    fn deref(&self) -> &[i64] {
        &self.numbers[..self.rank]
    }
}

impl DerefMut for Shape {
    #[inline]
    fn deref_mut(&mut self) -> &mut [i64] {
        &mut self.numbers[..self.rank]
    }
}

impl AsRef<[i64]> for Shape {
    #[inline]
    fn as_ref(&self) -> &[i64] {
        self
    }
}

impl<Other: AsRef<[i64]>> PartialEq<Other> for Shape {
    fn eq(&self, other: &Other) -> bool {
        // `==` on slices calls `memcmp`, which is slow for so few numbers.
        self.iter().eq(other.as_ref())
    }
}

impl fmt::Debug for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self[..].fmt(f)
    }
}

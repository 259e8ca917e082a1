//! Shapes and strides that need no allocation.

use std::fmt;
use std::ops::{Deref, DerefMut};

/// cutile's tensors have at most 6, but a launcher may split and fold an output's axes.
pub const MOST_AXES: usize = 12;

/// A number for each axis. Making one of more than [`MOST_AXES`] panics.
#[derive(Clone, Copy, Default)]
#[cfg_attr(feature = "jit", derive(serde::Serialize, serde::Deserialize), serde(from = "Vec<i32>", into = "Vec<i32>"))]
pub struct Dims {
    rank: u32,
    /// Zeros beyond the rank.
    numbers: [i32; MOST_AXES],
}

impl Dims {
    #[inline]
    pub fn of(numbers: &[i32]) -> Self {
        let mut dims = Self::default();
        dims.fill_from(numbers);
        dims
    }

    /// For one that is empty. Filling it where it stays is quicker than moving one that was just filled.
    #[inline]
    pub fn fill_from(&mut self, numbers: &[i32]) {
        assert!(numbers.len() <= MOST_AXES, "an array can have at most 12 axes");
        self.rank = numbers.len() as u32;
        // A copy of unknown length would be a call of `memcpy`.
        match *numbers {
            [a] => self.numbers[0] = a,
            [a, b] => self.numbers[..2].copy_from_slice(&[a, b]),
            [a, b, c] => self.numbers[..3].copy_from_slice(&[a, b, c]),
            [a, b, c, d] => self.numbers[..4].copy_from_slice(&[a, b, c, d]),
            _ => self.numbers[..numbers.len()].copy_from_slice(numbers),
        }
    }

    /// The bits that any of the numbers has.
    #[inline]
    pub fn bits(&self) -> i32 {
        self.numbers.iter().fold(0, |all, number| all | number)
    }

    #[inline]
    pub fn push(&mut self, number: i32) {
        assert!((self.rank as usize) < MOST_AXES, "an array can have at most 12 axes");
        self.numbers[self.rank as usize] = number;
        self.rank += 1;
    }

    /// With these numbers in place of the one at `axis`, if there is room.
    pub fn spliced(&self, axis: usize, numbers: &[i32]) -> Option<Self> {
        let all = self[..axis].iter().chain(numbers).chain(&self[axis + 1..]);
        (self.len() + numbers.len() <= MOST_AXES + 1).then(|| all.copied().collect())
    }
}

impl Deref for Dims {
    type Target = [i32];

    #[inline]
    fn deref(&self) -> &[i32] {
        &self.numbers[..MOST_AXES.min(self.rank as usize)]
    }
}

impl DerefMut for Dims {
    #[inline]
    fn deref_mut(&mut self) -> &mut [i32] {
        &mut self.numbers[..MOST_AXES.min(self.rank as usize)]
    }
}

impl FromIterator<i32> for Dims {
    #[inline]
    fn from_iter<I: IntoIterator<Item = i32>>(numbers: I) -> Self {
        let mut dims = Self::default();
        numbers.into_iter().for_each(|number| dims.push(number));
        dims
    }
}

impl fmt::Debug for Dims {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self[..].fmt(f)
    }
}

impl From<Vec<i32>> for Dims {
    fn from(numbers: Vec<i32>) -> Self {
        Self::of(&numbers)
    }
}

impl From<Dims> for Vec<i32> {
    fn from(dims: Dims) -> Self {
        dims.to_vec()
    }
}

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
    #[inline(always)]
    pub fn of(numbers: &[i32]) -> Self {
        let mut dims = Self { rank: numbers.len() as u32, numbers: [0; MOST_AXES] };
        // A copy of unknown length would be a call of `memcpy`.
        match *numbers {
            [a] => dims.numbers[0] = a,
            [a, b] => dims.numbers[..2].copy_from_slice(&[a, b]),
            [a, b, c] => dims.numbers[..3].copy_from_slice(&[a, b, c]),
            [a, b, c, d] => dims.numbers[..4].copy_from_slice(&[a, b, c, d]),
            _ => dims = Self::of_any(numbers),
        }
        dims
    }

    #[inline(never)]
    fn of_any(numbers: &[i32]) -> Self {
        numbers.iter().copied().collect()
    }

    /// With zeros beyond the rank.
    #[inline]
    pub fn padded(&self) -> &[i32; MOST_AXES] {
        &self.numbers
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

    /// Puts `number` on each axis on which `other`, of the same rank, has `sought`, which is not 0.
    #[inline]
    pub fn replace_where(&mut self, other: &Self, sought: i32, number: i32) {
        // Masks become vector instructions, where an `if` would not.
        let masks = other.numbers.map(|other| -i32::from(other == sought));
        self.numbers = std::array::from_fn(|axis| masks[axis] & number | !masks[axis] & self.numbers[axis]);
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
        // SAFETY: the rank is at most `MOST_AXES`.
        unsafe { self.numbers.get_unchecked(..self.rank as usize) }
    }
}

impl DerefMut for Dims {
    #[inline]
    fn deref_mut(&mut self) -> &mut [i32] {
        // SAFETY: the rank is at most `MOST_AXES`.
        unsafe { self.numbers.get_unchecked_mut(..self.rank as usize) }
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

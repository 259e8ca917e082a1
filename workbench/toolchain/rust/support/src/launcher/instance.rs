//! One compilation of an entry: what the compiler was promised, and what it asks of each launch.

use super::entry::Entry;
use super::plan::{Argument, Hints, Layout, Plan};
use super::require::ensure;
use super::LaunchError;

/// In place of a stride's divisor: the stride is 1.
pub(super) const UNIT: u8 = 0;

/// All that a launch must know of a cubin. Its `Debug` text is how an exported crate's tables spell it.
#[derive(Debug, Clone, Copy)]
pub struct Instance {
    pub entry: Entry,
    pub generics: &'static [&'static str],
    /// For each argument, as [`Argument::promises`] gives them.
    pub promises: &'static [&'static [u8]],
    pub hints: Hints,
    pub signature: Signature,
}

/// The compiled entry's types, and the checks that the compiler moved from the kernel to the host.
#[derive(Debug, Clone, Copy)]
pub struct Signature {
    pub parameters: &'static [Declared],
    pub checks: &'static [Check],
    /// Whether a load may leave its padding undetermined.
    pub has_open_padding: bool,
}

/// A parameter's element type, and a tensor's shape, in which -1 is any extent.
#[derive(Debug, Clone, Copy)]
pub enum Declared {
    Number(&'static str),
    Tensor(&'static str, &'static [i32]),
    Pointer,
}

/// `rule` must hold for `constant` plus these multiples.
#[derive(Debug, Clone, Copy)]
pub struct Check {
    pub rule: Rule,
    pub constant: i64,
    pub multiples: &'static [(i64, Atom)],
    pub cause: &'static str,
}

#[derive(Debug, Clone, Copy)]
pub enum Rule {
    Zero,
    Nonzero,
    Positive,
    DivisibleBy(i64),
}

/// A number of the launch. The first two fields are a parameter's position and an axis.
#[derive(Debug, Clone, Copy)]
pub enum Atom {
    Length(usize, usize),
    /// As the entry sees it: for an output, that of its tile.
    SeenLength(usize, usize),
    TileCount(usize, usize, i32),
    Blocks(usize),
    /// Only the device knows it, so the check fails.
    Unknown,
}

/// The largest power of two, up to 16, that divides `number`.
#[inline]
pub(super) fn divisor(number: i32) -> u8 {
    1 << (number | 16).trailing_zeros()
}

/// As in Python, an axis of extent 1 is never declared the contiguous one.
#[inline]
pub(super) fn is_unit(stride: i32, extent: i32) -> bool {
    stride == 1 && extent != 1
}

impl Argument {
    /// The most that the compiler can be told: the divisor of an integer, or those of an array's address, extents
    /// and strides. A stride of 1 is given as 0.
    #[inline]
    pub fn promises(&self, mut each: impl FnMut(u8)) {
        match self {
            Self::Scalar(dtype, bits) if dtype.starts_with(['i', 'u']) => each(divisor(*bits as i32)),
            Self::Scalar(..) => {}
            Self::Array(layout) | Self::Output(layout, _) | Self::List(layout, _) => {
                each(divisor(layout.alignment));
                layout.shape.iter().for_each(|&extent| each(divisor(extent)));
                for (&stride, &extent) in layout.strides.iter().zip(&*layout.shape) {
                    each(if is_unit(stride, extent) { UNIT } else { divisor(stride) });
                }
            }
        }
    }

    /// The [`promises`](Self::promises) and the rank in one word. Beyond 8 axes only the rank is sure to count.
    #[inline]
    pub fn packed_promises(&self) -> u64 {
        let power = |number: i32| u64::from((number | 16).trailing_zeros());
        let Layout { shape, strides, alignment, .. } = match self {
            Self::Scalar(dtype, bits) if dtype.starts_with(['i', 'u']) => return power(*bits as i32),
            Self::Scalar(..) => return 0,
            Self::Array(layout) | Self::Output(layout, _) | Self::List(layout, _) => layout,
        };
        let mut word = power(*alignment);
        for (&extent, &stride) in shape.iter().zip(strides.padded()) {
            word = (word << 3 | power(extent)) << 3 | if is_unit(stride, extent) { 7 } else { power(stride) };
        }
        word << 4 | shape.len() as u64
    }

    pub(super) fn listed_promises(&self) -> Vec<u8> {
        let mut all = Vec::new();
        self.promises(|promise| all.push(promise));
        all
    }
}

impl Instance {
    /// Whether `plan` keeps all of this instance's promises. A hint that it leaves open may have any value.
    pub fn serves(&self, plan: &Plan) -> bool {
        fn allows<T: PartialEq>(asked: Option<T>, own: Option<T>) -> bool {
            asked.is_none() || asked == own
        }
        let keeps = |(&promised, given): (&u8, u8)| match (promised, given) {
            (1, _) | (UNIT, UNIT) => true,
            (UNIT, _) => false,
            _ => given >= promised,
        };
        let fits = |(promised, argument): (&&[u8], &Argument)| {
            let given = argument.listed_promises();
            // Addresses and strides decide on TMA, and so on what open padding holds. That must be as in Python.
            let rank = given.len() / 2;
            let is_placed_alike = || rank == 0 || promised[0] == given[0] && promised[1 + rank..] == given[1 + rank..];
            given.len() == promised.len()
                && (!self.signature.has_open_padding || is_placed_alike())
                && promised.iter().zip(given.iter().copied()).all(keeps)
        };
        let (asked, own) = (plan.hints, self.hints);
        plan.generics.iter().map(ToString::to_string).eq(self.generics.iter().copied())
            && plan.arguments.len() == self.promises.len()
            && self.promises.iter().zip(&plan.arguments).all(fits)
            && allows(asked.occupancy, own.occupancy)
            && allows(asked.num_ctas, own.num_ctas)
            && allows(asked.num_worker_warps, own.num_worker_warps)
            && allows(asked.opt_level, own.opt_level.or(Some(3)))
    }

    /// Whether it serves `plan`, and was promised all that `plan` allows.
    pub fn is_made_for(&self, plan: &Plan) -> bool {
        let given = plan.arguments.iter().map(Argument::listed_promises);
        self.serves(plan) && given.eq(self.promises.iter().copied())
    }

    /// Higher for an instance that was promised more.
    pub fn strength(&self) -> u32 {
        self.promises.iter().flat_map(|each| each.iter()).map(|promise| promise.trailing_zeros()).sum()
    }
}

impl Signature {
    /// `plan` must have passed [`Entry::check`].
    pub fn validate(&self, entry: &Entry, plan: &Plan) -> Result<(), LaunchError> {
        self.validate_types(entry, plan)?;
        self.validate_numbers(plan)
    }

    /// Element types, ranks, tiles, and the extents that an input declares.
    pub fn validate_types(&self, entry: &Entry, plan: &Plan) -> Result<(), LaunchError> {
        let mut all = entry.parameters.iter().zip(&plan.arguments).zip(self.parameters);
        all.try_for_each(|((parameter, argument), declared)| declared.validate(parameter.name, argument))
    }

    /// The checks that the compiler moved to the host.
    #[inline]
    pub fn validate_numbers(&self, plan: &Plan) -> Result<(), LaunchError> {
        self.checks
            .iter()
            .try_for_each(|check| ensure(check.holds(plan), || format!("launch check failed: {}", check.cause)))
    }
}

impl Declared {
    fn validate(&self, name: &str, argument: &Argument) -> Result<(), LaunchError> {
        let mismatch = |what: &str, wanted: &dyn std::fmt::Debug, given: &dyn std::fmt::Debug| {
            Err(LaunchError::Mismatch(format!(
                "the entry declares the {what} of {name} as {wanted:?}, but the launcher passes {given:?}"
            )))
        };
        match (argument, argument.layout(), *self) {
            (Argument::Scalar(dtype, _), _, Self::Number(wanted)) => {
                if dtype != wanted {
                    return mismatch("type", &wanted, dtype);
                }
                Ok(())
            }
            (_, Some(layout), Self::Tensor(dtype, wanted)) => {
                if layout.dtype != dtype {
                    return mismatch("element type", &dtype, &layout.dtype);
                }
                if let Argument::Output(_, partition) = argument {
                    if !partition.tile.iter().eq(wanted) {
                        return mismatch("tile", &wanted, &partition.tile);
                    }
                    return Ok(());
                }
                let given = &layout.shape[..];
                let fits = wanted.len() == given.len() && wanted.iter().zip(given).all(|(&w, &g)| w == -1 || w == g);
                ensure(fits, || format!("{name} must have the shape {wanted:?} (-1 is any), not {given:?}"))
            }
            _ => mismatch("kind", self, argument),
        }
    }
}

impl Check {
    fn holds(&self, plan: &Plan) -> bool {
        let add = |sum: i64, (factor, atom): &(i64, Atom)| sum.checked_add(factor.checked_mul(atom.value(plan)?)?);
        self.multiples.iter().try_fold(self.constant, add).is_some_and(|sum| match self.rule {
            Rule::Zero => sum == 0,
            Rule::Nonzero => sum != 0,
            Rule::Positive => sum > 0,
            Rule::DivisibleBy(divisor) => sum.rem_euclid(divisor) == 0,
        })
    }
}

impl Atom {
    fn value(self, plan: &Plan) -> Option<i64> {
        let length = |at: usize, axis: usize| Some(i64::from(*plan.arguments.get(at)?.layout()?.shape.get(axis)?));
        match self {
            Self::Length(at, axis) => length(at, axis),
            Self::SeenLength(at, axis) => match plan.arguments.get(at)? {
                Argument::Output(_, partition) => Some(i64::from(*partition.tile.get(axis)?)),
                _ => length(at, axis),
            },
            Self::TileCount(at, axis, tile @ 1..) => Some((length(at, axis)? + i64::from(tile) - 1) / i64::from(tile)),
            Self::Blocks(axis) => [plan.grid.0, plan.grid.1, plan.grid.2].get(axis).map(|&blocks| blocks.into()),
            Self::TileCount(..) | Self::Unknown => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::super::dims::Dims;
    use super::*;

    #[test]
    fn packed_promises_are_equal_only_for_equal_promises() {
        const NUMBERS: [i32; 8] = [0, 1, 2, 3, 4, 24, 48, 64];
        let (mut by_word, mut by_list) = (HashMap::new(), HashMap::new());
        for (bits, rank) in (0..1 << 15).flat_map(|bits| (0..=2).map(move |rank| (bits, rank))) {
            let [alignment, a, b, c, d] = [0, 3, 6, 9, 12].map(|shift| NUMBERS[bits >> shift & 7]);
            let (shape, strides) = (Dims::of(&[a, b][..rank]), Dims::of(&[c, d][..rank]));
            let argument = Argument::Array(Layout { shape, strides, alignment, ..Layout::default() });
            let (word, list) = (argument.packed_promises(), argument.listed_promises());
            assert_eq!(*by_word.entry(word).or_insert(list.clone()), list);
            assert_eq!(*by_list.entry(list).or_insert(word), word);
        }
    }
}

//! Keeps a C caller from lending an output's memory twice.

use super::ffi::Raw;

/// An array whose elements have `size` bytes.
#[derive(Clone, Copy, PartialEq)]
pub struct Placed<'a> {
    pub address: u64,
    pub shape: &'a [i64],
    pub strides: &'a [i64],
    pub size: u64,
}

impl Placed<'_> {
    /// The stride in bytes and the extent of each axis that has several elements.
    fn axes(&self) -> impl Iterator<Item = (u128, u128)> + '_ {
        let axes = self.strides.iter().zip(self.shape).filter(|(_, &extent)| extent > 1);
        axes.map(|(&stride, &extent)| (stride as u128 * u128::from(self.size), extent as u128))
    }

    /// The bytes from the first element to the end of the last, leaving out the axes that step by whole periods.
    fn span(&self, period: Option<u128>) -> u128 {
        let counted = self.axes().filter(|(stride, _)| period.is_none_or(|period| stride % period != 0));
        counted.map(|(stride, extent)| stride * (extent - 1)).sum::<u128>() + u128::from(self.size)
    }

    /// False for arrays that only interleave, such as the halves of each row. In doubt it is true.
    fn meets(&self, other: &Self) -> bool {
        let (first, second) = if self.address <= other.address { (self, other) } else { (other, self) };
        let gap = u128::from(second.address - first.address);
        let is_empty = self.shape.contains(&0) || other.shape.contains(&0);
        let interleave = |period: u128| {
            first.span(Some(period)) <= gap % period && gap % period + second.span(Some(period)) <= period
        };
        !is_empty && gap < first.span(None) && !self.axes().any(|(stride, _)| stride > 0 && interleave(stride))
    }
}

/// Empties the optional arguments that share memory with an output, by the rules that the checks follow.
/// `place` is given a parameter's position and one of its arrays.
pub fn leave_out_shared<'a, A>(
    arguments: &[(&str, Raw)],
    arrays: &mut [&'a [A]],
    place: impl Fn(usize, &'a A) -> Placed<'a>,
) -> Result<(), String> {
    let is_output = |at: usize| matches!(arguments[at].1, Raw::Output(_) | Raw::OptionalOutput(_));
    let turn = |at: usize| match arguments[at].1 {
        Raw::OptionalOutput(_) => 1,
        Raw::Optional(_) => 2,
        _ => 0,
    };
    let count = arguments.len();
    let order = || (0..3).flat_map(|now| (0..count).filter(move |&at| turn(at) == now));
    for (at, (_, raw)) in arguments.iter().enumerate() {
        if let &Raw::InPlace(_, output) = raw {
            if arrays[at].iter().zip(arrays[output]).any(|(a, b)| place(at, a) == place(output, b)) {
                arrays[at] = &[];
            }
        }
    }
    for at in order() {
        let meets = |other: usize| {
            arrays[at].iter().any(|a| arrays[other].iter().any(|b| place(at, a).meets(&place(other, b))))
        };
        let mut earlier = order().take_while(|&other| other != at);
        match earlier.find(|&other| (is_output(at) || is_output(other)) && meets(other)) {
            Some(_) if turn(at) > 0 => arrays[at] = &[],
            Some(other) => {
                let (input, output) = if is_output(other) { (at, other) } else { (other, at) };
                return Err(format!("{} shares memory with the output {}", arguments[input].0, arguments[output].0));
            }
            None => {}
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows(offset: u64, columns: i64) -> Placed<'static> {
        Placed { address: 2 * offset, shape: vec![4, columns].leak(), strides: &[10, 1], size: 2 }
    }

    #[test]
    fn arrays_meet_only_where_their_elements_may() {
        assert!(!rows(0, 4).meets(&rows(4, 6)) && !rows(0, 10).meets(&rows(40, 10)));
        assert!(rows(0, 5).meets(&rows(4, 6)) && rows(0, 4).meets(&rows(4, 7)) && rows(10, 4).meets(&rows(0, 4)));
    }

    #[test]
    fn an_input_is_left_out_only_for_its_own_output() {
        let null = std::ptr::null();
        let arguments = [("x", Raw::InPlace(null, 2)), ("loss", Raw::Output(null)), ("dx", Raw::Output(null))];
        let (far, near) = (&[rows(100, 4)][..], &[rows(0, 4)][..]);
        let mut in_place = [far, near, far];
        assert!(leave_out_shared(&arguments, &mut in_place, |_, placed| *placed).is_ok() && in_place[0].is_empty());
        let crossed = leave_out_shared(&arguments, &mut [near, near, far], |_, placed| *placed);
        assert_eq!(crossed.unwrap_err(), "x shares memory with the output loss");
    }
}

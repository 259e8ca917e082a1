//! Keeps a C caller from lending an output's memory twice.

use super::Raw;
use crate::case::ArraySpec;

/// An array whose elements have `size` bytes.
pub struct Placed {
    pub spec: ArraySpec,
    pub size: u64,
}

impl Placed {
    fn start(&self) -> u128 {
        u128::from(self.spec.offset) * u128::from(self.size)
    }

    /// The stride in bytes and the extent of each axis that has several elements.
    fn axes(&self) -> impl Iterator<Item = (u128, u128)> + '_ {
        let axes = self.spec.strides.iter().zip(&self.spec.shape).filter(|(_, &extent)| extent > 1);
        axes.map(|(&stride, &extent)| (stride as u128 * u128::from(self.size), extent as u128))
    }

    /// The bytes from the first element to the end of the last, leaving out the axes that step by whole periods.
    fn span(&self, period: Option<u128>) -> u128 {
        let counted = self.axes().filter(|(stride, _)| period.is_none_or(|period| stride % period != 0));
        counted.map(|(stride, extent)| stride * (extent - 1)).sum::<u128>() + u128::from(self.size)
    }

    fn is_same(&self, other: &Self) -> bool {
        let (a, b) = (&self.spec, &other.spec);
        (self.size, a.offset, &a.shape, &a.strides) == (other.size, b.offset, &b.shape, &b.strides)
    }

    /// False for arrays that only interleave, such as the halves of each row. In doubt it is true.
    fn meets(&self, other: &Self) -> bool {
        let (first, second) = if self.start() <= other.start() { (self, other) } else { (other, self) };
        let gap = second.start() - first.start();
        let is_empty = self.spec.shape.contains(&0) || other.spec.shape.contains(&0);
        let interleave = |period: u128| {
            first.span(Some(period)) <= gap % period && gap % period + second.span(Some(period)) <= period
        };
        !is_empty && gap < first.span(None) && !self.axes().any(|(stride, _)| stride > 0 && interleave(stride))
    }
}

/// Empties the optional arguments that share memory with an output, by the rules that the checks follow.
pub fn leave_out_shared(arguments: &[(&str, Raw)], arrays: &mut [Vec<Placed>]) -> Result<(), String> {
    let is_output = |at: usize| matches!(arguments[at].1, Raw::Output(_) | Raw::OptionalOutput(_));
    let turn = |at: &usize| match arguments[*at].1 {
        Raw::OptionalOutput(_) => 1,
        Raw::Optional(_) => 2,
        _ => 0,
    };
    let mut order: Vec<usize> = (0..arguments.len()).collect();
    order.sort_by_key(turn);
    for (at, (_, raw)) in arguments.iter().enumerate() {
        if matches!(raw, &Raw::InPlace(_, output) if arrays[at].iter().zip(&arrays[output]).any(|(a, b)| a.is_same(b)))
        {
            arrays[at].clear();
        }
    }
    for (done, &at) in order.iter().enumerate() {
        let meets = |other: usize| arrays[at].iter().any(|a| arrays[other].iter().any(|b| a.meets(b)));
        match order[..done].iter().find(|&&other| (is_output(at) || is_output(other)) && meets(other)) {
            Some(_) if turn(&at) > 0 => arrays[at].clear(),
            Some(&other) => {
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

    fn rows(offset: u64, columns: i32) -> Placed {
        let (shape, strides) = (vec![4, columns], vec![10, 1]);
        Placed { spec: ArraySpec { name: String::new(), shape, strides, buffer: 0, offset }, size: 2 }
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
        let mut in_place = [vec![rows(100, 4)], vec![rows(0, 4)], vec![rows(100, 4)]];
        assert!(leave_out_shared(&arguments, &mut in_place).is_ok() && in_place[0].is_empty());
        let mut crossed = [vec![rows(0, 4)], vec![rows(0, 4)], vec![rows(100, 4)]];
        assert_eq!(leave_out_shared(&arguments, &mut crossed).unwrap_err(), "x shares memory with the output loss");
    }
}

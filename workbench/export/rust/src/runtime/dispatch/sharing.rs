//! Keeps a caller from lending an output's memory twice.

use super::{Given, Placed, Role};

impl Placed<'_> {
    /// The stride in bytes and the extent of each axis that has several elements.
    fn axes(&self) -> impl Iterator<Item = (u128, u128)> + '_ {
        let axes = self.strides.iter().zip(&*self.shape).filter(|(_, &extent)| extent > 1);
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

    fn is(&self, other: &Self) -> bool {
        (self.address, self.dtype, &*self.shape, &*self.strides)
            == (other.address, other.dtype, &*other.shape, &*other.strides)
    }
}

/// Empties the optional arguments that share memory with an output, by the rules that the checks follow.
pub fn leave_out_shared(parameters: &[(&str, Role)], given: &mut [Given]) -> Result<(), String> {
    let is_output = |at: usize| parameters[at].1.is_output();
    // An argument gives way to those of a lower rank.
    let rank = |at: usize| match parameters[at].1 {
        Role::OptionalOutput => (1, at),
        Role::Optional => (2, at),
        _ => (0, at),
    };
    for (at, (_, role)) in parameters.iter().enumerate() {
        if let &Role::InPlace(output) = role {
            if given[at].arrays().iter().zip(given[output].arrays()).any(|(a, b)| a.is(b)) {
                given[at] = Given::Nothing;
            }
        }
    }
    for turn in 0..3 {
        for at in 0..given.len() {
            if rank(at).0 != turn || given[at].arrays().is_empty() {
                continue;
            }
            let meets =
                |other: usize| given[at].arrays().iter().any(|a| given[other].arrays().iter().any(|b| a.meets(b)));
            let is_rival = |other: usize| (is_output(at) || is_output(other)) && rank(other) < rank(at);
            match (0..given.len()).find(|&other| is_rival(other) && meets(other)) {
                Some(_) if turn > 0 => given[at] = Given::Nothing,
                Some(other) => {
                    let [input, output] = if is_output(other) { [at, other] } else { [other, at] };
                    let [input, output] = [input, output].map(|at| parameters[at].0);
                    return Err(format!("{input} shares memory with the output {output}"));
                }
                None => {}
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows(offset: u64, columns: i32) -> Placed<'static> {
        let (shape, strides) = (vec![4, columns].into(), vec![10, 1].into());
        Placed { address: 2 * offset, dtype: "f16", size: 2, shape, strides, is_read_only: false }
    }

    #[test]
    fn arrays_meet_only_where_their_elements_may() {
        assert!(!rows(0, 4).meets(&rows(4, 6)) && !rows(0, 10).meets(&rows(40, 10)));
        assert!(rows(0, 5).meets(&rows(4, 6)) && rows(0, 4).meets(&rows(4, 7)) && rows(10, 4).meets(&rows(0, 4)));
    }

    #[test]
    fn an_input_is_left_out_only_for_its_own_output() {
        let parameters = [("x", Role::InPlace(2)), ("loss", Role::Output), ("dx", Role::Output)];
        let (far, near) = (rows(100, 4), rows(0, 4));
        let mut in_place = [far, near, far].map(Given::Array);
        assert!(leave_out_shared(&parameters, &mut in_place).is_ok() && in_place[0].arrays().is_empty());
        let crossed = leave_out_shared(&parameters, &mut [near, near, far].map(Given::Array));
        assert_eq!(crossed.unwrap_err(), "x shares memory with the output loss");
    }
}

//! Arithmetic on shapes and strides.

use super::dims::{Dims, MOST_AXES};

/// Row-major strides; those beyond `i32` saturate.
pub(crate) fn contiguous_strides(shape: &[i32]) -> Dims {
    let mut strides: Dims = shape.iter().map(|_| 1).collect();
    for axis in (1..shape.len()).rev() {
        strides[axis - 1] = strides[axis].saturating_mul(shape[axis].max(1));
    }
    strides
}

/// The strides under which the same elements, in row-major order, have the shape `target`.
pub(crate) fn reshaped_strides(shape: &[i32], strides: &[i32], target: &[i32]) -> Option<Dims> {
    if shape.iter().chain(target).any(|&extent| extent < 1) {
        return None;
    }
    // Runs of axes that are evenly spaced among themselves, innermost last, as (length, step).
    let (mut runs, mut count) = ([(1i64, 1i64); MOST_AXES], 0);
    for (&extent, &stride) in shape.iter().zip(strides).filter(|(&extent, _)| extent > 1) {
        let (extent, stride) = (i64::from(extent), i64::from(stride));
        match runs[..count].last_mut() {
            Some(run) if run.1 == extent * stride => *run = (run.0.checked_mul(extent)?, stride),
            _ => {
                runs[count] = (extent, stride);
                count += 1;
            }
        }
    }
    let mut runs = runs[..count].iter().copied();
    let (mut left, mut step) = runs.next_back().unwrap_or((1, 1));
    let mut result = Dims::of(target);
    for (axis, &extent) in target.iter().enumerate().rev() {
        let extent = i64::from(extent);
        if left == 1 && extent > 1 {
            (left, step) = runs.next_back()?;
        }
        if left % extent != 0 {
            return None;
        }
        result[axis] = i32::try_from(step).ok()?;
        left /= extent;
        step *= extent;
    }
    (left == 1 && runs.len() == 0).then_some(result)
}

/// True if no two indices can name one element.
#[cfg_attr(not(feature = "jit"), allow(dead_code))]
pub(crate) fn elements_are_distinct(shape: &[i32], strides: &[i32]) -> bool {
    let mut axes: Vec<_> = strides.iter().copied().zip(shape.iter().copied()).collect();
    axes.sort_unstable();
    each_clears_those_before(&axes) || shape.contains(&0)
}

/// As [`elements_are_distinct`], for at most three axes, which each launch asks of each output.
#[inline]
pub(crate) fn few_are_distinct(shape: &Dims, strides: &Dims) -> bool {
    let axis = |axis: usize| (strides.padded()[axis], shape.padded()[axis]);
    let ordered = |a: (i32, i32), b: (i32, i32)| if b.0 < a.0 { (b, a) } else { (a, b) };
    let (low, high) = ordered(axis(2), axis(1));
    let (middle, high) = ordered(high, axis(0));
    let (low, middle) = ordered(low, middle);
    each_clears_those_before(&[low, middle, high]) || shape.contains(&0)
}

/// Of axes as (stride, extent).
#[inline]
fn each_clears_those_before(axes: &[(i32, i32)]) -> bool {
    let mut reach = 0i64;
    for &(stride, extent) in axes {
        if extent > 1 {
            if i64::from(stride) <= reach {
                return false;
            }
            // The reach was less than a stride, so this fits.
            reach += i64::from(stride) * i64::from(extent - 1);
        }
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reshapes_within_evenly_spaced_axes() {
        let padded = |target| reshaped_strides(&[2, 3, 8], &[30, 10, 1], target).map(Vec::from);
        assert_eq!(padded(&[6, 8]), Some(vec![10, 1]));
        assert_eq!(padded(&[6, 2, 4]), Some(vec![10, 4, 1]));
        assert_eq!(padded(&[1, 6, 8]), Some(vec![60, 10, 1]));
        assert_eq!(padded(&[48]), None);
        assert_eq!(padded(&[6, 4]), None);
        assert_eq!(padded(&[12, 8]), None);
        assert_eq!(padded(&[8]), None);
    }

    #[test]
    fn finds_indices_that_share_an_element() {
        assert!(elements_are_distinct(&[4, 1, 3], &[1, 0, 4]));
        assert!(!elements_are_distinct(&[4, 3], &[0, 1]));
        assert!(!elements_are_distinct(&[4, 3], &[2, 1]));
    }

    #[test]
    fn the_quick_test_of_few_axes_agrees() {
        for number in 0..(4 * 8i32).pow(3) {
            let axes = [number, number >> 5, number >> 10];
            let (shape, strides) = (axes.map(|bits| bits & 3), axes.map(|bits| bits >> 2 & 7));
            for rank in 1..=3 {
                let (shape, strides) = (Dims::of(&shape[..rank]), Dims::of(&strides[..rank]));
                assert_eq!(few_are_distinct(&shape, &strides), elements_are_distinct(&shape, &strides));
            }
        }
    }
}

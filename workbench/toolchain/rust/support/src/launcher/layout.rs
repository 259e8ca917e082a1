//! Arithmetic on shapes and strides.

/// Row-major strides; those beyond `i32` saturate.
pub(super) fn contiguous_strides(shape: &[i32]) -> Vec<i32> {
    let mut strides = vec![1i32; shape.len()];
    for axis in (1..shape.len()).rev() {
        strides[axis - 1] = strides[axis].saturating_mul(shape[axis].max(1));
    }
    strides
}

/// The strides under which the same elements, in row-major order, have the shape `target`.
pub(super) fn reshaped_strides(shape: &[i32], strides: &[i32], target: &[i32]) -> Option<Vec<i32>> {
    if shape.iter().chain(target).any(|&extent| extent < 1) {
        return None;
    }
    // Runs of axes that are evenly spaced among themselves, innermost last, as (length, step).
    let mut runs: Vec<(i64, i64)> = Vec::new();
    for (&extent, &stride) in shape.iter().zip(strides).filter(|(&extent, _)| extent > 1) {
        let (extent, stride) = (i64::from(extent), i64::from(stride));
        match runs.last_mut() {
            Some(run) if run.1 == extent * stride => *run = (run.0.checked_mul(extent)?, stride),
            _ => runs.push((extent, stride)),
        }
    }
    let (mut left, mut step) = runs.pop().unwrap_or((1, 1));
    let mut result = vec![0; target.len()];
    for (axis, &extent) in target.iter().enumerate().rev() {
        let extent = i64::from(extent);
        if left == 1 && extent > 1 {
            (left, step) = runs.pop()?;
        }
        if left % extent != 0 {
            return None;
        }
        result[axis] = i32::try_from(step).ok()?;
        left /= extent;
        step *= extent;
    }
    (left == 1 && runs.is_empty()).then_some(result)
}

/// True if no two indices can name one element.
pub(super) fn elements_are_distinct(shape: &[i32], strides: &[i32]) -> bool {
    if shape.contains(&0) {
        return true;
    }
    let mut axes: Vec<(i64, i64)> = strides
        .iter()
        .zip(shape)
        .filter(|(_, &extent)| extent > 1)
        .map(|(&stride, &extent)| (stride.into(), extent.into()))
        .collect();
    axes.sort_unstable();
    let mut reach = 0i64;
    axes.into_iter().all(|(stride, extent)| {
        let clears = stride > reach;
        reach = reach.saturating_add(stride * (extent - 1));
        clears
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reshapes_within_evenly_spaced_axes() {
        let padded = |target| reshaped_strides(&[2, 3, 8], &[30, 10, 1], target);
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
}

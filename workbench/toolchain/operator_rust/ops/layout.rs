//! The strides that torch gives to views and to new arrays.

use super::shape::Shape;

#[inline]
pub(super) fn row_major(shape: &Shape) -> Shape {
    packed(shape, (0..shape.len()).rev())
}

/// Strides without gaps, for axes in the order from the innermost.
#[inline]
pub(super) fn packed(shape: &Shape, axes: impl Iterator<Item = usize>) -> Shape {
    let (mut strides, mut step) = (*shape, 1i64);
    for axis in axes {
        strides[axis] = step;
        step = step.saturating_mul(shape[axis].max(1));
    }
    strides
}

#[inline]
pub(super) fn is_row_major(shape: &Shape, strides: &Shape) -> bool {
    let next = |step: i64, (&extent, &stride): (&i64, &i64)| {
        (extent == 1 || stride == step).then(|| step.saturating_mul(extent))
    };
    shape.iter().zip(&**strides).rev().try_fold(1, next).is_some() || shape.contains(&0)
}

/// Axes of extent 1 may have any stride.
#[inline]
fn agree(shape: &Shape, a: &Shape, b: &Shape) -> bool {
    (0..shape.len()).all(|axis| shape[axis] == 1 || a[axis] == b[axis])
}

/// Whether the elements fill one stretch of memory, each once, in whatever order.
pub(super) fn is_dense(shape: &Shape, strides: &Shape) -> bool {
    is_row_major(shape, strides) || agree(shape, strides, &ordered_like(shape, &[*strides]))
}

/// Strides without gaps, with the axes in the order that these have. The first that tells two axes apart decides.
pub(super) fn ordered_like(shape: &Shape, models: &[Shape]) -> Shape {
    let lies_outside = |a: usize, b: usize| {
        let telling = models.iter().filter(|strides| strides[a] != 0 && strides[b] != 0);
        let mut opinions = telling.map(|strides| (strides[a], shape[a] > shape[b]).cmp(&(strides[b], false)));
        opinions.find(|opinion| opinion.is_ne()).map(|opinion| opinion.is_gt())
    };
    let mut axes: Vec<usize> = (0..shape.len()).rev().collect();
    for next in 1..axes.len() {
        let mut at = next;
        for earlier in (0..next).rev() {
            match lies_outside(axes[earlier], axes[at]) {
                Some(true) => {
                    axes.swap(earlier, at);
                    at = earlier;
                }
                Some(false) => break,
                None => {}
            }
        }
    }
    packed(shape, axes.into_iter())
}

/// The strides under which the same elements, in row-major order, have the shape `target`, which has as many.
pub(super) fn viewed(shape: &Shape, strides: &Shape, target: &Shape) -> Option<Shape> {
    if shape == target {
        return Some(*strides);
    }
    if shape.is_empty() || shape.contains(&0) {
        return Some(row_major(target));
    }
    let (mut result, mut left, mut axes) = (*target, target.len(), shape.len());
    while axes > 0 {
        // A run of axes that are evenly spaced among themselves.
        let (step, mut length) = (strides[axes - 1], 1);
        while axes > 0 && (shape[axes - 1] == 1 || strides[axes - 1] == length * step) {
            length *= shape[axes - 1];
            axes -= 1;
        }
        let mut covered = 1;
        while left > 0 && (covered < length || target[left - 1] == 1) {
            left -= 1;
            result[left] = covered * step;
            covered *= target[left];
        }
        if covered != length {
            return None;
        }
    }
    Some(result)
}

//! When two results agree. The twin of tileport's `verify/compare.py`.

use serde::Deserialize;

use super::data::{Buffer, Filled};
use super::formats::Format;

const SCALE_SAMPLE: usize = 1 << 16;
const LOOSEST: f64 = 0.3;

#[derive(Clone, Copy, Deserialize)]
pub struct Tolerance {
    relative: f64,
    order_dependent: bool,
}

/// An element may differ from the expected `e` by `relative * |e| + absolute`; this gives the two.
pub fn bound(array: &Filled, expected: &[u8]) -> (f64, f64) {
    let (Some(tolerance), None) = (array.tolerance, array.dtype.limits()) else {
        return (0.0, 0.0);
    };
    let count = array.shape.iter().product::<i64>() as usize;
    let sample = array.positions().step_by((count / SCALE_SAMPLE) | 1);
    let sizes = sample.map(|position| array.dtype.decode(array.bits_at(expected, position)).abs());
    let mut sizes: Vec<f64> = sizes.filter(|size| size.is_finite() && *size > 0.0).collect();
    sizes.sort_by(f64::total_cmp);
    let Some(&largest) = sizes.last() else {
        return (tolerance.relative, 0.0);
    };
    let scale = if tolerance.order_dependent { largest } else { sizes[sizes.len() / 4] };
    (tolerance.relative, (tolerance.relative * scale).max(array.dtype.smallest().min(LOOSEST * largest)))
}

/// What is wrong with `actual`, if anything. The bytes between the arrays' elements must be equal too.
pub fn difference(buffer: &Buffer, expected: &[u8], actual: &[u8]) -> Option<String> {
    if expected == actual {
        return None;
    }
    let mut rest = actual.to_vec();
    for array in &buffer.arrays {
        if let Some(reason) = array_difference(array, expected, actual) {
            return Some(reason);
        }
        let size = array.dtype.size();
        for start in array.covered().map(|position| position * size) {
            rest[start..start + size].copy_from_slice(&expected[start..start + size]);
        }
    }
    (rest != expected).then(|| format!("the bytes around {} differ", buffer.arrays[0].name))
}

fn array_difference(array: &Filled, expected: &[u8], actual: &[u8]) -> Option<String> {
    let (bound, dtype) = (bound(array, expected), array.dtype);
    let pairs = array.positions().map(|at| (array.bits_at(expected, at), array.bits_at(actual, at)));
    let mut wrong = pairs.enumerate().filter(|&(_, (wanted, got))| !agree(dtype, wanted, got, bound));
    let (element, (wanted, got)) = wrong.next()?;
    Some(format!(
        "{} of {} elements of {} differ; element {element} is {}, not {}",
        1 + wrong.count(),
        array.shape.iter().product::<i64>(),
        array.name,
        dtype.decode(got),
        dtype.decode(wanted),
    ))
}

fn agree(dtype: Format, wanted: u64, got: u64, (relative, absolute): (f64, f64)) -> bool {
    if wanted == got || dtype.limits().is_some() {
        return wanted == got || (dtype == Format::Bool && wanted != 0 && got != 0);
    }
    let (wanted, got) = (dtype.decode(wanted), dtype.decode(got));
    if !(wanted.is_finite() && got.is_finite()) {
        return wanted.is_nan() && got.is_nan();
    }
    (wanted / 2.0 - got / 2.0).abs() <= (relative * wanted.abs() + absolute) / 2.0
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two floats with a gap between them.
    fn differs(tolerance: &str, actual: [f32; 3]) -> Option<String> {
        let buffer = format!(
            r#"{{"number": 0, "size": 12, "arrays": [{{"name": "x", "dtype": "float32", "shape": [2],
            "strides": [2], "offset": 0, "fill": {{"constant": 0}}, "tolerance": {tolerance}}}]}}"#
        );
        let bytes = |values: [f32; 3]| values.map(f32::to_le_bytes).concat();
        difference(&serde_json::from_str(&buffer).unwrap(), &bytes([1e-9, 7.0, 2e-9]), &bytes(actual))
    }

    #[test]
    fn only_an_output_may_differ_and_only_a_little() {
        let output = r#"{"relative": 1e-5, "order_dependent": false}"#;
        let close = [1.000_001e-9, 7.0, 2e-9];
        assert_eq!(differs(output, close), None);
        assert!(differs("null", close).unwrap().starts_with("1 of 2 elements of x"));
        assert!(differs(output, [0.0, 7.0, 0.0]).unwrap().starts_with("2 of 2 elements of x"));
        assert!(differs(output, [1e-9, 7.0, f32::NAN]).unwrap().contains("element 1 is NaN"));
        assert_eq!(differs(output, [1e-9, 7.000_001, 2e-9]).unwrap(), "the bytes around x differ");
    }
}

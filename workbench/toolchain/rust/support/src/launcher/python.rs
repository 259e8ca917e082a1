//! Python's arithmetic on the host, for the values that a launcher works out.
//!
//! None of it panics: a launcher refuses what Python cannot compute, unless that is in a branch that is not taken.

use super::require::ensure;
use super::{require_dtype, require_rank, Array, DType, Grid, LaunchError};

/// The element types that a generic port serves.
pub const COMMON_FLOATS: &[&str] = &["f16", "bf16", "f32"];

/// Refuses an array of another rank or element type.
#[inline]
pub fn require_array<T: DType>(
    name: &str,
    array: &impl Array<T>,
    rank: usize,
    dtypes: &[&str],
) -> Result<(), LaunchError> {
    require_rank(name, array, rank)?;
    require_dtype(name, array, dtypes)
}

/// `a + b`, or an `Err` if that overflows.
pub fn int_add<T: Into<i128> + TryFrom<i128>>(a: T, b: T) -> Result<T, LaunchError> {
    narrowed(a.into() + b.into())
}

/// `a - b`, or an `Err` if that overflows.
pub fn int_sub<T: Into<i128> + TryFrom<i128>>(a: T, b: T) -> Result<T, LaunchError> {
    narrowed(a.into() - b.into())
}

/// `a * b`, or an `Err` if that overflows.
pub fn int_mul<T: Into<i128> + TryFrom<i128>>(a: T, b: T) -> Result<T, LaunchError> {
    narrowed(a.into().saturating_mul(b.into()))
}

/// `-a`, or an `Err` if that overflows.
pub fn int_neg<T: Into<i128> + TryFrom<i128>>(a: T) -> Result<T, LaunchError> {
    narrowed(-a.into())
}

/// `abs(a)`, or an `Err` if that overflows.
pub fn int_abs<T: Into<i128> + TryFrom<i128>>(a: T) -> Result<T, LaunchError> {
    narrowed(a.into().abs())
}

fn narrowed<T: TryFrom<i128>>(value: i128) -> Result<T, LaunchError> {
    let bits = 8 * size_of::<T>();
    T::try_from(value).map_err(|_| LaunchError::Unsupported(format!("{value} does not fit a {bits}-bit integer")))
}

/// The product of two integers that are held as floats. It is never `-0.0`.
pub fn wide_mul(a: f64, b: f64) -> f64 {
    a * b + 0.0
}

/// Whether `a // b` has a value, and that fits.
pub fn can_divide(a: i32, b: i32) -> bool {
    a.checked_div(b).is_some()
}

/// Whether Python gives `result` for `arguments`. It raises an error rather than make a new NaN or infinity.
pub fn is_defined(result: f64, arguments: &[f64]) -> bool {
    result.is_finite() || arguments.iter().any(|x| if result.is_nan() { x.is_nan() } else { !x.is_finite() })
}

/// `a // b`
pub fn floor_div(a: i32, b: i32) -> i32 {
    let rounds_up = a.checked_rem(b).is_some_and(|remainder| remainder != 0 && (remainder < 0) != (b < 0));
    a.checked_div(b).unwrap_or(0) - i32::from(rounds_up)
}

/// `a % b`
pub fn floor_mod(a: i32, b: i32) -> i32 {
    a.wrapping_sub(floor_div(a, b).wrapping_mul(b))
}

/// `a % b` on floats.
pub fn float_mod(a: f64, b: f64) -> f64 {
    let remainder = a % b;
    if remainder == 0.0 {
        0f64.copysign(b)
    } else if (remainder < 0.0) != (b < 0.0) {
        remainder + b
    } else {
        remainder
    }
}

/// `a // b` on floats, which agrees with `%` where `(a / b).floor()` would not: `1.0 // 0.1` is 9.
pub fn float_floor_div(a: f64, b: f64) -> f64 {
    let remainder = a % b;
    let whole = (a - remainder) / b - f64::from(remainder != 0.0 && (remainder < 0.0) != (b < 0.0));
    if whole == 0.0 {
        0f64.copysign(a / b)
    } else {
        whole.floor() + f64::from(whole - whole.floor() > 0.5)
    }
}

/// `min(a, b)` on floats, which is `a` if either is NaN.
pub fn float_min(a: f64, b: f64) -> f64 {
    if b < a {
        b
    } else {
        a
    }
}

/// `max(a, b)` on floats, which is `a` if either is NaN.
pub fn float_max(a: f64, b: f64) -> f64 {
    if b > a {
        b
    } else {
        a
    }
}

/// `ct.cdiv(a, b)`
pub fn ceil_div(a: i32, b: i32) -> i32 {
    floor_div(a, b) + i32::from(b != 0 && floor_mod(a, b) != 0)
}

/// `n.bit_length()`
pub fn bit_length(n: i32) -> i32 {
    (u32::BITS - n.unsigned_abs().leading_zeros()) as i32
}

/// The smallest power of two that is at least `n`.
pub fn next_power_of_2(n: i32) -> i32 {
    (n.max(1) as u32).next_power_of_two() as i32
}

pub fn is_power_of_2(n: i32) -> bool {
    n > 0 && n.count_ones() == 1
}

/// How a `Constant[float]` becomes a const generic; the kernel reads it with `from_bits`.
pub fn float_bits(value: f64) -> i32 {
    (value as f32).to_bits() as i32
}

/// The type of a result that mixes two of [`COMMON_FLOATS`].
pub fn promote(a: &'static str, b: &'static str) -> &'static str {
    if a == b {
        a
    } else {
        "f32"
    }
}

/// `array.numel()`, or `i32::MAX` beyond that.
pub fn element_count<T: DType>(array: &impl Array<T>) -> i32 {
    array.shape().iter().fold(1, |count, &extent| count.saturating_mul(extent))
}

/// Whether every item's rows are dense and start at multiples of 16 bytes, which `list_item` can then promise.
pub fn rows_are_aligned<T: DType>(items: &[&impl Array<T>]) -> bool {
    items.iter().all(|item| match (item.strides().split_last(), item.shape().last()) {
        (Some((1, outer)), Some(length)) => {
            item.alignment() >= 16 && length % 8 == 0 && outer.iter().all(|stride| stride % 8 == 0)
        }
        _ => false,
    })
}

/// Refuses a block count below 1.
pub fn grid_of(x: i32, y: i32, z: i32) -> Result<Grid, LaunchError> {
    ensure(x > 0 && y > 0 && z > 0, || format!("the grid ({x}, {y}, {z}) has no blocks"))?;
    Ok((x as u32, y as u32, z as u32))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn division_rounds_as_python_does() {
        assert_eq!([floor_div(7, 2), floor_div(-7, 2), floor_div(7, -2), floor_div(-7, -2)], [3, -4, -4, 3]);
        assert_eq!([floor_mod(7, 2), floor_mod(-7, 2), floor_mod(7, -2), floor_mod(-7, -2)], [1, 1, -1, -1]);
        assert_eq!([ceil_div(7, 2), ceil_div(-7, 2), ceil_div(8, 2), ceil_div(1, 0)], [4, -3, 4, 0]);
        assert_eq!(float_mod(-0.5, 2.0), 1.5);
    }

    #[test]
    fn powers_of_two() {
        assert_eq!([0, 1, 5, 8].map(next_power_of_2), [1, 1, 8, 8]);
        assert_eq!([0, 1, 5, 8].map(bit_length), [0, 1, 3, 4]);
        assert_eq!([0, 1, 6, -8].map(is_power_of_2), [false, true, false, false]);
    }
}

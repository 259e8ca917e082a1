//! Python's arithmetic and sequences. Where Python raises, these give an `Err`.

use std::ops::{Range, RangeFrom, RangeFull, RangeTo};

use super::error::{invalid, not_ported, OpError, Result};

fn by_zero() -> OpError {
    invalid("division by zero")
}

fn too_wide() -> OpError {
    not_ported("an integer beyond 64 bits")
}

/// `a // b`
#[inline]
pub fn floor_div(a: i64, b: i64) -> Result<i64> {
    let remainder = a.checked_rem(b).ok_or_else(by_zero)?;
    Ok(a / b - i64::from(remainder != 0 && (remainder < 0) != (b < 0)))
}

/// `a % b`
#[inline]
pub fn floor_mod(a: i64, b: i64) -> Result<i64> {
    Ok(a - floor_div(a, b)? * b)
}

/// `math.ceil(a / b)`
#[inline]
pub fn ceil_div(a: i64, b: i64) -> Result<i64> {
    Ok(floor_div(a, b)? + i64::from(a % b != 0))
}

/// `a / b`
#[inline]
pub fn div(a: f64, b: f64) -> Result<f64> {
    if b == 0.0 {
        return Err(by_zero());
    }
    Ok(a / b)
}

/// `a * b`, where that may well leave 64 bits.
pub fn mul(a: i64, b: i64) -> Result<i64> {
    a.checked_mul(b).ok_or_else(too_wide)
}

/// `a ** b`
pub fn pow(a: i64, b: i64) -> Result<i64> {
    let b = u32::try_from(b).map_err(|_| not_ported("a negative or vast power of an integer"))?;
    a.checked_pow(b).ok_or_else(too_wide)
}

/// `a << b`
#[inline]
pub fn shl(a: i64, b: i64) -> Result<i64> {
    if b < 0 {
        return Err(invalid("negative shift count"));
    }
    i64::try_from(i128::from(a) << b.min(64)).map_err(|_| too_wide())
}

/// `a >> b`
#[inline]
pub fn shr(a: i64, b: i64) -> Result<i64> {
    if b < 0 {
        return Err(invalid("negative shift count"));
    }
    Ok(a >> b.min(63))
}

/// `math.gcd`
pub fn gcd(mut a: i64, mut b: i64) -> i64 {
    while b != 0 {
        (a, b) = (b, a.wrapping_rem(b));
    }
    a.abs()
}

/// `n.bit_length()`
#[inline]
pub fn bit_length(n: i64) -> i64 {
    i64::from(u64::BITS - n.unsigned_abs().leading_zeros())
}

/// `int(x)`
pub fn to_int(x: f64) -> Result<i64> {
    if !x.is_finite() {
        return Err(invalid(format!("cannot convert {x} to an integer")));
    }
    i64::try_from(x as i128).map_err(|_| too_wide())
}

fn in_domain(is_outside: bool, result: f64) -> Result<f64> {
    if is_outside {
        return Err(invalid("math domain error"));
    }
    Ok(result)
}

/// `math.sqrt(x)`
pub fn sqrt(x: f64) -> Result<f64> {
    in_domain(x < 0.0, x.sqrt())
}

/// `math.log(x)`
pub fn log(x: f64) -> Result<f64> {
    in_domain(x <= 0.0, x.ln())
}

/// `math.log2(x)`
pub fn log2(x: f64) -> Result<f64> {
    in_domain(x <= 0.0, x.log2())
}

/// `min(a, b)` on floats, which is `a` if either is NaN.
pub fn float_min(a: f64, b: f64) -> f64 {
    [a, b][usize::from(b < a)]
}

/// `max(a, b)` on floats, which is `a` if either is NaN.
pub fn float_max(a: f64, b: f64) -> f64 {
    [a, b][usize::from(b > a)]
}

/// `range(start, stop, step)`
pub fn range(start: i64, stop: i64, step: i64) -> Result<impl Iterator<Item = i64>> {
    Ok((0..ceil_div(stop - start, step)?).map(move |turn| start + turn * step))
}

/// What `zip(.., strict=True)` asks of these lengths.
pub fn same_lengths(lengths: &[i64]) -> Result<()> {
    match lengths.windows(2).all(|pair| pair[0] == pair[1]) {
        true => Ok(()),
        false => Err(invalid("the arguments of zip() differ in length")),
    }
}

/// Where `index` is among `count` items. A negative one counts from the end.
#[inline]
pub(super) fn position(index: i64, count: usize) -> Result<usize> {
    let from_start = if index < 0 { index + count as i64 } else { index };
    let inside = usize::try_from(from_start).ok().filter(|&at| at < count);
    inside.ok_or_else(|| invalid(format!("the index {index} is outside a range of {count}")))
}

/// A Python slice: a negative bound counts from the end, and one beyond an end stops there.
pub trait Span {
    fn bounds(self) -> (i64, i64);

    /// Its start and end among `count` items.
    fn within(self, count: i64) -> (i64, i64)
    where
        Self: Sized,
    {
        let (start, end) = self.bounds();
        let [start, end] = [start, end].map(|bound| if bound < 0 { bound + count } else { bound }.clamp(0, count));
        (start, end.max(start))
    }
}

impl Span for Range<i64> {
    fn bounds(self) -> (i64, i64) {
        (self.start, self.end)
    }
}

impl Span for RangeFrom<i64> {
    fn bounds(self) -> (i64, i64) {
        (self.start, i64::MAX)
    }
}

impl Span for RangeTo<i64> {
    fn bounds(self) -> (i64, i64) {
        (0, self.end)
    }
}

impl Span for RangeFull {
    fn bounds(self) -> (i64, i64) {
        (0, i64::MAX)
    }
}

/// What Python does with a list or a tuple.
pub trait Sequence<T: Clone> {
    /// `len(self)`
    fn length(&self) -> i64;

    /// `self[index]`
    fn at(&self, index: i64) -> Result<T>;

    /// `self[span]`
    fn between(&self, span: impl Span) -> Vec<T>;

    /// `set(self)`, in the order of first appearance.
    fn distinct(&self) -> Vec<T>
    where
        T: PartialEq;

    /// `a, b, c = self`
    fn unpack<const N: usize>(&self) -> Result<[T; N]>;
}

impl<T: Clone> Sequence<T> for [T] {
    #[inline]
    fn length(&self) -> i64 {
        self.len() as i64
    }

    #[inline]
    fn at(&self, index: i64) -> Result<T> {
        Ok(self[position(index, self.len())?].clone())
    }

    fn between(&self, span: impl Span) -> Vec<T> {
        let (start, end) = span.within(self.length());
        self[start as usize..end as usize].to_vec()
    }

    fn distinct(&self) -> Vec<T>
    where
        T: PartialEq,
    {
        let firsts = self.iter().enumerate().filter(|&(at, item)| !self[..at].contains(item));
        firsts.map(|(_, item)| item.clone()).collect()
    }

    #[inline]
    fn unpack<const N: usize>(&self) -> Result<[T; N]> {
        let whole = <&[T; N]>::try_from(self);
        whole.cloned().map_err(|_| invalid(format!("expected {N} values to unpack, and got {}", self.len())))
    }
}

/// `dictionary[key]`, for a dictionary as its pairs in the order in which they were set.
pub fn value_at<K: PartialEq, V: Clone>(pairs: &[(K, V)], key: K) -> Result<V> {
    let found = pairs.iter().rfind(|pair| pair.0 == key);
    found.map(|pair| pair.1.clone()).ok_or_else(|| invalid("the key is not in the dictionary"))
}

/// The use of a value that may be `None`.
pub trait Given<T> {
    fn given(self) -> Result<T>;
}

impl<T> Given<T> for Option<T> {
    #[inline]
    fn given(self) -> Result<T> {
        self.ok_or_else(|| invalid("a value that is needed here is None"))
    }
}

//! A call's values, read from words as `operators/recording.py` spells them.

use std::sync::Arc;

use super::Buffer;
use crate::ops::{Dtype, DynTensor, Shape};

pub struct Input(std::vec::IntoIter<String>);

impl Input {
    pub(super) fn new(line: &str) -> Self {
        Self(line.split_ascii_whitespace().map(String::from).collect::<Vec<_>>().into_iter())
    }

    pub fn take<T: Take>(&mut self) -> T {
        T::take(self)
    }

    fn word(&mut self) -> String {
        self.0.next().expect("the call has a word for each value")
    }
}

/// What an operator can be given.
pub trait Take {
    fn take(input: &mut Input) -> Self;
}

macro_rules! takes {
    ($input:ident; $([$($generics:tt)*] $type:ty => $value:expr),*) => {$(
        impl<$($generics)*> Take for $type {
            fn take($input: &mut Input) -> Self {
                $value
            }
        }
    )*};
}

// The process is short-lived, so what is borrowed is leaked.
takes!(input;
    [] i64 => input.word().parse().expect("a whole number"),
    [] f64 => f64::from_bits(input.take::<i64>() as u64),
    [] bool => input.take::<i64>() != 0,
    [] Dtype => Dtype::named(&input.word()).expect("an element type"),
    [] Shape => Shape::of(input.take::<Vec<i64>>()).expect("a shape"),
    [] String => text(&input.word()),
    [] DynTensor => tensor(input),
    [] &str => input.take::<String>().leak(),
    [T: Take] &T => Box::leak(Box::new(input.take::<T>())),
    [T: Take] &[T] => input.take::<Vec<T>>().leak(),
    [T: Take] Vec<T> => (0..input.take::<i64>()).map(|_| input.take()).collect(),
    [T: Take] Option<T> => input.take::<bool>().then(|| input.take()),
    [T: Take, const N: usize] [T; N] => input.take::<Vec<T>>().try_into().ok().expect("so many items"),
    [A: Take, B: Take] (A, B) => (input.take(), input.take()),
    [A: Take, B: Take, C: Take] (A, B, C) => (input.take(), input.take(), input.take())
);

/// An `x`, and then the bytes in hexadecimal.
fn text(word: &str) -> String {
    let byte = |at| u8::from_str_radix(&word[at..at + 2], 16).expect("two digits");
    String::from_utf8((1..word.len()).step_by(2).map(byte).collect()).expect("UTF-8")
}

fn tensor(input: &mut Input) -> DynTensor {
    let (buffer, dtype) = (Arc::new(Buffer(input.take())), input.take());
    // SAFETY: no element is ever read or written.
    let tensor = unsafe { DynTensor::from_storage(buffer, input.take(), input.take(), input.take(), dtype) };
    tensor.expect("an array").with_grad(input.take())
}

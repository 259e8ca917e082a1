//! An operator's arguments and results as a flat list of the header's `tileport_value`.

// A crate need not have an operator with each kind of value.
#![allow(dead_code)]

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::ffi::{c_char, c_int, c_void, CStr, CString};
use std::sync::{Mutex, PoisonError};
use std::{mem, ptr, slice};

use super::super::memory::{c_name, dtype_named};
use super::super::ops::{Dtype, DynTensor, Number, Shape};

const NONE: i32 = 0;
const BOOL: i32 = 1;
const INTEGER: i32 = 2;
const FLOAT: i32 = 3;
const TEXT: i32 = 4;
const ARRAY: i32 = 5;
const ITEMS: i32 = 6;
const FUNCTION: i32 = 7;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Value {
    kind: i32,
    rank: i32,
    integer: i64,
    real: f64,
    text: *const c_char,
    data: u64,
    base: u64,
    shape: [i64; 8],
    strides: [i64; 8],
}

const NOTHING: Value = Value {
    kind: NONE,
    rank: 0,
    integer: 0,
    real: 0.0,
    text: ptr::null(),
    data: 0,
    base: 0,
    shape: [0; 8],
    strides: [0; 8],
};

/// The values that are still to be read, and what references to those before them point at.
pub struct Arguments<'v> {
    left: Cell<&'v [Value]>,
    kept: RefCell<Vec<Box<dyn Any>>>,
}

/// Values for the caller, and the texts that they point at.
#[derive(Default)]
pub struct Results {
    pub values: Vec<Value>,
    texts: Vec<CString>,
}

/// The header's `tileport_function`.
#[derive(Clone, Copy)]
pub struct Supplied(unsafe extern "C" fn(*mut c_void, *const Value, usize, *mut Value, usize) -> c_int);

/// What can be an argument. An `Err` says what was expected.
pub trait Take<'a>: Sized {
    fn take(from: &'a Arguments) -> Result<Self, String>;
}

/// What can be a result.
pub trait Give {
    fn give(&self, to: &mut Results);
}

impl Results {
    pub fn push(&mut self, value: Value) {
        self.values.push(value);
    }

    pub fn clear(&mut self) {
        self.values.clear();
        self.texts.clear();
    }
}

impl Supplied {
    /// # Safety
    /// `user` is the call's own.
    pub unsafe fn call(
        self,
        user: *mut c_void,
        arguments: &[&dyn Give],
        count: usize,
    ) -> Result<Vec<DynTensor>, String> {
        let (mut given, mut results) = (Results::default(), vec![NOTHING; count]);
        arguments.iter().for_each(|argument| argument.give(&mut given));
        match unsafe { (self.0)(user, given.values.as_ptr(), given.values.len(), results.as_mut_ptr(), count) } {
            0 => results.iter().map(|result| DynTensor::take(&Arguments::new(slice::from_ref(result)))).collect(),
            code => Err(format!("it returned {code}")),
        }
    }
}

impl<'v> Arguments<'v> {
    /// # Safety
    /// The values are as the header describes them.
    pub unsafe fn new(values: &'v [Value]) -> Self {
        Self { left: Cell::new(values), kept: RefCell::default() }
    }

    pub fn named<'a, T: Take<'a>>(&'a self, name: &str) -> Result<T, String> {
        T::take(self).map_err(|expected| format!("{name}: {expected}"))
    }

    pub fn end(&self) -> Result<(), String> {
        match self.left.get().len() {
            0 => Ok(()),
            spare => Err(format!("{spare} values are left over")),
        }
    }

    /// Before the members of something that has exactly so many.
    pub fn members(&self, count: i64) -> Result<(), String> {
        match self.next(&[ITEMS], "items")?.integer {
            given if given == count => Ok(()),
            given => Err(format!("expected {count} items, not {given}")),
        }
    }

    fn next(&self, kinds: &[i32], what: &str) -> Result<&'v Value, String> {
        let next = self.left.get().split_first().filter(|(first, _)| kinds.contains(&first.kind));
        let (first, rest) = next.ok_or_else(|| format!("expected {what}"))?;
        self.left.set(rest);
        Ok(first)
    }

    fn keep<T: 'static>(&self, value: T) -> &T {
        let mut kept = self.kept.borrow_mut();
        kept.push(Box::new(value));
        let last: *const T = kept[kept.len() - 1].downcast_ref().expect("it was just added");
        // SAFETY: a box stays where it is until `self` is dropped.
        unsafe { &*last }
    }
}

impl Value {
    fn text(&self) -> Result<&str, String> {
        // SAFETY: whoever made the `Arguments` vouches for it.
        let text = (!self.text.is_null()).then(|| unsafe { CStr::from_ptr(self.text) }.to_str().ok());
        text.flatten().ok_or_else(|| "expected text in UTF-8".into())
    }

    fn dtype(&self) -> Result<Dtype, String> {
        dtype_named(self.text()?).map_err(|error| error.to_string())
    }

    fn tensor(&self) -> Result<DynTensor, String> {
        let rank = self.rank as usize;
        let (shape, strides) = self.shape.get(..rank).zip(self.strides.get(..rank)).ok_or("expected at most 8 axes")?;
        // SAFETY: whoever made the `Arguments` vouches for it.
        let tensor = unsafe { DynTensor::from_raw(self.data, shape, strides, self.dtype()?) };
        Ok(tensor.map_err(|error| error.to_string())?.with_grad(self.integer != 0))
    }

    pub fn items(count: usize) -> Self {
        Self { kind: ITEMS, integer: count as i64, ..NOTHING }
    }
}

macro_rules! takes {
    ($($type:ty: $kinds:expr, $what:literal, $value:ident => $taken:expr;)*) => {$(
        impl Take<'_> for $type {
            fn take(from: &Arguments) -> Result<Self, String> {
                let $value = from.next(&$kinds, $what)?;
                $taken
            }
        }
    )*};
}

takes! {
    bool: [BOOL], "a boolean", value => Ok(value.integer != 0);
    i64: [BOOL, INTEGER], "an integer", value => Ok(value.integer);
    f64: [INTEGER, FLOAT], "a number", value => Ok(if value.kind == FLOAT { value.real } else { value.integer as f64 });
    String: [TEXT], "text", value => value.text().map(Into::into);
    Dtype: [TEXT], "an element type", value => value.dtype();
    DynTensor: [ARRAY], "an array", value => value.tensor();
    (): [NONE], "nothing", _value => Ok(());
    Number: [BOOL, INTEGER, FLOAT], "a number", value => Ok(match value.kind {
        BOOL => Number::Bool(value.integer != 0),
        INTEGER => Number::Int(value.integer),
        _ => Number::Float(value.real),
    });
    &'static str: [TEXT], "text", value => value.text().map(interned);
    Supplied: [FUNCTION], "a function", value => {
        // SAFETY: whoever made the `Arguments` vouches for it, and null is `None`.
        let function = unsafe { mem::transmute::<u64, Option<unsafe extern "C" fn(_, _, _, _, _) -> _>>(value.data) };
        function.map(Supplied).ok_or_else(|| "the function is null".into())
    };
}

/// What a forward pass saves may be `'static`. Such texts name modes, so there are few.
fn interned(text: &str) -> &'static str {
    static KNOWN: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());

    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    known.get(text).copied().unwrap_or_else(|| {
        let kept = &*String::from(text).leak();
        known.insert(kept);
        kept
    })
}

impl Take<'_> for Shape {
    fn take(from: &Arguments) -> Result<Self, String> {
        Shape::of(Vec::<i64>::take(from)?).map_err(|error| error.to_string())
    }
}

impl<'a, T: Take<'a>, const N: usize> Take<'a> for [T; N] {
    fn take(from: &'a Arguments) -> Result<Self, String> {
        Vec::take(from)?.try_into().map_err(|_| format!("expected {N} items"))
    }
}

impl<'a, T: Take<'a>> Take<'a> for Option<T> {
    fn take(from: &'a Arguments) -> Result<Self, String> {
        match from.left.get().first() {
            Some(Value { kind: NONE, .. }) => from.next(&[NONE], "").map(|_| None),
            _ => T::take(from).map(Some),
        }
    }
}

impl<'a, T: Take<'a>> Take<'a> for Vec<T> {
    fn take(from: &'a Arguments) -> Result<Self, String> {
        (0..from.next(&[ITEMS], "items")?.integer).map(|_| T::take(from)).collect()
    }
}

impl<'a, T: Take<'a> + 'static> Take<'a> for &'a T {
    fn take(from: &'a Arguments) -> Result<Self, String> {
        Ok(from.keep(T::take(from)?))
    }
}

impl<'a, T: Take<'a> + 'static> Take<'a> for &'a [T] {
    fn take(from: &'a Arguments) -> Result<Self, String> {
        Ok(<&Vec<T>>::take(from)?)
    }
}

macro_rules! gives {
    ($($type:ty: $own:ident, $to:ident => $given:expr;)*) => {$(
        impl Give for $type {
            fn give(&self, $to: &mut Results) {
                let $own = self;
                $given
            }
        }
    )*};
}

gives! {
    (): _own, to => to.push(NOTHING);
    bool: own, to => to.push(Value { kind: BOOL, integer: (*own).into(), ..NOTHING });
    i64: own, to => to.push(Value { kind: INTEGER, integer: *own, ..NOTHING });
    f64: own, to => to.push(Value { kind: FLOAT, real: *own, ..NOTHING });
    Number: own, to => match own {
        Number::Bool(value) => value.give(to),
        Number::Int(value) => value.give(to),
        Number::Float(value) => value.give(to),
    };
    Shape: own, to => own[..].give(to);
    Dtype: own, to => to.push(Value { kind: TEXT, text: c_name(*own).as_ptr(), ..NOTHING });
    String: own, to => own[..].give(to);
    str: own, to => {
        let text = CString::new(own.replace('\0', " ")).expect("it has no NUL");
        to.push(Value { kind: TEXT, text: text.as_ptr(), ..NOTHING });
        to.texts.push(text);
    };
}

impl Give for DynTensor {
    fn give(&self, to: &mut Results) {
        let (rank, data, text) = (self.shape().len(), self.address(), c_name(self.dtype()).as_ptr());
        let base = data - (self.offset() * self.dtype().size()) as u64;
        let integer = self.requires_grad().into();
        let mut value = Value { kind: ARRAY, rank: rank as i32, integer, text, data, base, ..NOTHING };
        value.shape[..rank].copy_from_slice(&self.shape());
        value.strides[..rank].copy_from_slice(&self.strides());
        to.push(value);
    }
}

impl<T: Give> Give for Option<T> {
    fn give(&self, to: &mut Results) {
        match self {
            Some(value) => value.give(to),
            None => to.push(NOTHING),
        }
    }
}

impl<T: Give + ?Sized> Give for &T {
    fn give(&self, to: &mut Results) {
        (**self).give(to);
    }
}

impl<T: Give> Give for Vec<T> {
    fn give(&self, to: &mut Results) {
        self[..].give(to);
    }
}

impl<T: Give, const N: usize> Give for [T; N] {
    fn give(&self, to: &mut Results) {
        self[..].give(to);
    }
}

impl<T: Give> Give for [T] {
    fn give(&self, to: &mut Results) {
        to.push(Value::items(self.len()));
        self.iter().for_each(|item| item.give(to));
    }
}

macro_rules! tuples {
    () => {};
    ($first:ident $($other:ident)*) => {
        #[allow(non_snake_case)]
        impl<$first: Give $(, $other: Give)*> Give for ($first, $($other),*) {
            fn give(&self, to: &mut Results) {
                let ($first, $($other),*) = self;
                let members: &[&dyn Give] = &[$first, $($other),*];
                to.push(Value::items(members.len()));
                members.iter().for_each(|member| member.give(to));
            }
        }

        impl<'a, $first: Take<'a> $(, $other: Take<'a>)*> Take<'a> for ($first, $($other),*) {
            fn take(from: &'a Arguments) -> Result<Self, String> {
                from.members([stringify!($first), $(stringify!($other)),*].len() as i64)?;
                Ok(($first::take(from)?, $($other::take(from)?),*))
            }
        }

        tuples!($($other)*);
    };
}

tuples!(A B C D E F G H I J K L M N O P Q R S T);

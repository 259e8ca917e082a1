//! Events and results as JSON. Infinities and NaN are spelled as Python's reader takes them.

use super::Buffer;
use crate::ops::{Argument, Dtype, DynTensor, Expr, Node, Number, Shape};

/// What a trace can hold, and so what an operator can return.
#[diagnostic::on_unimplemented(message = "an operator cannot return `{Self}`")]
pub trait Json {
    fn json(&self) -> String;
}

pub(super) fn list(items: &[String]) -> String {
    format!("[{}]", items.join(","))
}

pub(super) fn object(members: &[(&str, String)]) -> String {
    let members: Vec<_> = members.iter().map(|(name, value)| format!("\"{name}\":{value}")).collect();
    format!("{{{}}}", members.join(","))
}

/// A struct.
pub fn fields(members: &[(&str, String)]) -> String {
    object(&[("fields", object(members))])
}

macro_rules! spells {
    ($this:ident; $([$($generics:tt)*] $type:ty => $text:expr),*) => {$(
        impl<$($generics)*> Json for $type {
            fn json(&self) -> String {
                let $this = self;
                $text
            }
        }
    )*};
}

macro_rules! tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        spells!(this; [$first: Json $(, $rest: Json)*] ($first, $($rest),*) => {
            let ($first, $($rest),*) = this;
            list(&[$first.json() $(, $rest.json())*])
        });
        tuples!($($rest)*);
    };
}

tuples!(A B C D E F G H I J K L M N O P);

spells!(this;
    [] () => "null".into(),
    [] i64 => this.to_string(),
    [] bool => this.to_string(),
    [] f64 => format!("{this:?}").replace("inf", "Infinity"),
    [] str => format!("\"{}\"", this.encode_utf16().map(escaped).collect::<String>()),
    [] String => this.as_str().json(),
    [] Dtype => object(&[("element_type", this.name().json())]),
    [] Shape => format!("{this:?}"),
    [T: Json + ?Sized] &T => T::json(this),
    [T: Json] [T] => list(&this.iter().map(T::json).collect::<Vec<_>>()),
    [T: Json] Vec<T> => this[..].json(),
    [T: Json, const N: usize] [T; N] => this[..].json(),
    [T: Json] Option<T> => this.as_ref().map_or(().json(), T::json),
    [] DynTensor => view(this),
    [] Number => match this {
        Number::Bool(value) => value.json(),
        Number::Int(value) => value.json(),
        Number::Float(value) => value.json(),
    },
    [] Argument<'_> => match this {
        Argument::Tensor(tensor) => tensor.json(),
        Argument::List(tensors) => tensors.json(),
        Argument::Number(number) => number.json(),
    },
    [] Expr => match this.node() {
        Node::Tensor(tensor) => tensor.json(),
        Node::Number(number) => number.json(),
        Node::Apply(op, operands) => {
            let name = format!("{op:?}").to_lowercase();
            object(&[("op", name.json()), ("dtype", this.dtype().name().json()), ("args", operands.json())])
        }
    }
);

fn escaped(unit: u16) -> String {
    match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii_alphanumeric() => char::from(byte).into(),
        _ => format!("\\u{unit:04x}"),
    }
}

fn view(tensor: &DynTensor) -> String {
    let buffer = Buffer::of(tensor);
    let (dtype, shape, strides, offset) = (tensor.dtype().name(), tensor.shape(), tensor.strides(), tensor.offset());
    format!(r#"{{"buffer":{buffer},"dtype":"{dtype}","shape":{shape:?},"strides":{strides:?},"offset":{offset}}}"#)
}

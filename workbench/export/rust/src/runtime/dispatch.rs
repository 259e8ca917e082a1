//! Calls a typed launcher with arguments whose types are known only at run time, as C's and operators' are.

// A crate need not have such callers, nor a kernel with each kind of parameter.
#![allow(dead_code)]

pub(crate) mod launchers;
mod sharing;

use std::slice;

use super::backend::{bf16, f16};
use super::gpu::error::{refusal, Error};
use crate::launcher::internals::{Dims, Hints, MOST_AXES};
use crate::launcher::{Borrowed, DType, Grid, Launch};

/// For what renewing the cubins does not add.
pub const RECORD: &str = "Add such a call with `tileport port`, and export again";

/// How a launcher takes a parameter.
#[derive(Clone, Copy)]
pub enum Role {
    Array,
    Output,
    Optional,
    OptionalOutput,
    /// An optional input that the output at this position may stand for.
    InPlace(usize),
    List,
    Scalar,
}

/// An array whose elements have `size` bytes, and the Rust type `dtype`.
#[derive(Clone, Copy)]
pub struct Placed<'a> {
    pub address: u64,
    pub dtype: &'a str,
    pub size: u64,
    pub shape: Dims,
    pub strides: Dims,
    pub is_read_only: bool,
}

pub enum Given<'a> {
    Nothing,
    Array(Placed<'a>),
    List(Vec<Placed<'a>>),
    Integer(i128),
    Float(f64),
}

/// All of a launch but its arguments.
#[derive(Clone, Copy)]
pub struct Order {
    pub grid: Grid,
    pub hints: Hints,
    pub warm_up: bool,
}

/// A port's `launch`. Each row of `types` has the parameters' element types for one of the calls in `plan`.
pub struct Launcher<const N: usize> {
    parameters: [(&'static str, Role); N],
    types: &'static [[&'static str; N]],
    plan: fn(&Call) -> Result<(), Error>,
}

/// Arguments that have been looked over.
struct Call<'a> {
    /// The row of `types`.
    number: usize,
    order: Order,
    enqueue: &'a dyn Fn(&Launch) -> Result<(), Error>,
    parameters: &'a [(&'static str, Role)],
    given: &'a [Given<'a>],
}

/// A shape or strides, if kernels can take them.
#[inline]
pub fn narrowed(name: &str, numbers: &[i64]) -> Result<Dims, Error> {
    if numbers.len() > MOST_AXES || numbers.iter().any(|&number| number as u64 > i32::MAX as u64) {
        return Err(refusal(format!("{name} has too many axes, or an extent or stride that is negative or too large")));
    }
    Ok(numbers.iter().map(|&number| number as i32).collect())
}

impl<'a> Given<'a> {
    fn arrays(&self) -> &[Placed<'a>] {
        match self {
            Self::Array(array) => slice::from_ref(array),
            Self::List(items) => items,
            _ => &[],
        }
    }
}

impl Role {
    fn is_output(self) -> bool {
        matches!(self, Self::Output | Self::OptionalOutput)
    }

    fn takes(self, given: &Given) -> bool {
        match self {
            Self::Array | Self::Output => matches!(given, Given::Array(_)),
            Self::List => matches!(given, Given::List(_)),
            Self::Scalar => matches!(given, Given::Integer(_) | Given::Float(_)),
            _ => matches!(given, Given::Array(_) | Given::Nothing),
        }
    }
}

impl<const N: usize> Launcher<N> {
    /// `argument` is asked for each parameter by its position and name, and `enqueue` gets the launcher's result.
    ///
    /// # Safety
    /// Each array is aligned to its type, and is memory that `enqueue` may use until the launch has ended.
    /// If the port is unsafe, the contract of its `launch` holds.
    #[inline]
    pub unsafe fn run<'a, E: From<Error>>(
        &self,
        order: Order,
        enqueue: &dyn Fn(&Launch) -> Result<(), Error>,
        mut argument: impl FnMut(usize, &str) -> Result<Given<'a>, E>,
    ) -> Result<(), E> {
        let mut given = [const { Given::Nothing }; N];
        for (at, (name, _)) in self.parameters.iter().enumerate() {
            given[at] = argument(at, name)?;
        }
        let number = self.types.iter().position(|types| hold(&given, types));
        let number = look_over(&self.parameters, &mut given, number, order.warm_up)?;
        Ok((self.plan)(&Call { number, order, enqueue, parameters: &self.parameters, given: &given })?)
    }
}

fn hold(given: &[Given], types: &[&str]) -> bool {
    given.iter().zip(types).all(|(given, &wanted)| given.arrays().iter().all(|array| array.dtype == wanted))
}

fn look_over(
    parameters: &[(&str, Role)],
    given: &mut [Given],
    number: Option<usize>,
    warm_up: bool,
) -> Result<usize, Error> {
    if let Some(((name, _), _)) = parameters.iter().zip(&*given).find(|((_, role), given)| !role.takes(given)) {
        return Err(refusal(format!("{name} is another kind of argument than the port takes")));
    }
    let Some(number) = number else {
        let names: Vec<_> = given.iter().flat_map(Given::arrays).map(|array| array.dtype).collect();
        return Err(refusal(format!("it was not exported for the element types {}. {RECORD}", names.join(", "))));
    };
    if !warm_up {
        sharing::leave_out_shared(parameters, given).map_err(refusal)?;
    }
    let is_read_only = |given: &Given| given.arrays().iter().any(|array| array.is_read_only);
    match parameters.iter().zip(&*given).find(|((_, role), given)| role.is_output() && is_read_only(given)) {
        Some(((name, _), _)) => Err(read_only(name)),
        None => Ok(number),
    }
}

pub fn read_only(name: &str) -> Error {
    refusal(format!("{name} is written, but it is shared or another library's; pass a copy"))
}

impl Placed<'_> {
    fn borrowed<T: DType>(&self) -> Borrowed<T> {
        // SAFETY: the caller of `run` vouches for the memory, and no output overlaps another array.
        unsafe { Borrowed::new(self.address, &self.shape, &self.strides) }
    }
}

impl Call<'_> {
    fn array<T: DType>(&self, at: usize) -> Borrowed<T> {
        self.given[at].arrays()[0].borrowed()
    }

    fn optional<T: DType>(&self, at: usize) -> Option<Borrowed<T>> {
        self.given[at].arrays().first().map(Placed::borrowed)
    }

    fn list<T: DType>(&self, at: usize) -> Vec<Borrowed<T>> {
        self.given[at].arrays().iter().map(Placed::borrowed).collect()
    }

    fn scalar<T: Scalar>(&self, at: usize) -> Result<T, Error> {
        let name = self.parameters[at].0;
        T::of(&self.given[at]).ok_or_else(|| refusal(format!("{name} does not fit a {}", T::DTYPE.as_str())))
    }

    fn enqueue(&self, launch: Launch) -> Result<(), Error> {
        let launch = launch.or_hints(self.order.hints);
        let launch = if self.order.warm_up { launch.warm_up() } else { launch };
        (self.enqueue)(&launch)
    }
}

/// As for a Python kernel, floats are rounded and integers must fit.
trait Scalar: DType {
    fn of(given: &Given) -> Option<Self>;
}

macro_rules! scalars {
    ($($type:ty),*: $given:ident => $value:expr) => {$(
        impl Scalar for $type {
            fn of($given: &Given) -> Option<Self> {
                $value
            }
        }
    )*};
}

fn integer(given: &Given) -> Option<i128> {
    match *given {
        Given::Integer(value) => Some(value),
        _ => None,
    }
}

fn float(given: &Given) -> Option<f64> {
    match *given {
        Given::Float(value) => Some(value),
        _ => integer(given).map(|value| value as f64),
    }
}

scalars!(i8, i16, i32, i64, u8, u16, u32, u64: given => integer(given)?.try_into().ok());
scalars!(bool: given => integer(given).filter(|value| (0..=1).contains(value)).map(|value| value == 1));
scalars!(f16, bf16: given => float(given).map(Self::from_f64));
scalars!(f32: given => float(given).map(|value| value as f32));
scalars!(f64: given => float(given));

//! Kernels as values, and their arguments.

use super::dtype::Number;
use super::tensor::DynTensor;

/// A kernel's port. `id` is its place among those that the device knows.
#[derive(Debug)]
pub struct KernelPort {
    pub name: &'static str,
    pub id: usize,
    pub is_safe: bool,
}

/// A kernel, with the hints that override its own.
#[derive(Debug, Clone, Copy)]
pub struct Kernel {
    pub port: &'static KernelPort,
    pub occupancy: Option<i64>,
    pub num_ctas: Option<i64>,
    pub num_worker_warps: Option<i64>,
    pub opt_level: Option<i64>,
}

macro_rules! hints {
    ($($hint:ident)*) => {
        impl Kernel {
            pub const fn of(port: &'static KernelPort) -> Self {
                Self { port, $($hint: None),* }
            }

            $(
                /// `None` changes nothing.
                pub fn $hint(self, value: impl Into<Option<i64>>) -> Self {
                    Self { $hint: value.into().or(self.$hint), ..self }
                }
            )*
        }
    };
}

hints!(occupancy num_ctas num_worker_warps opt_level);

/// One argument of a launch.
#[derive(Debug, Clone, Copy)]
pub enum Argument<'a> {
    Tensor(&'a DynTensor),
    List(&'a [DynTensor]),
    Number(Number),
}

/// What a kernel can be given.
pub trait AsArgument {
    fn argument(&self) -> Argument<'_>;
}

macro_rules! arguments {
    ($($type:ty: $value:ident => $argument:expr),*) => {$(
        impl AsArgument for $type {
            #[inline]
            fn argument(&self) -> Argument<'_> {
                let $value = self;
                $argument
            }
        }
    )*};
}

arguments!(
    DynTensor: tensor => Argument::Tensor(tensor),
    [DynTensor]: items => Argument::List(items),
    Vec<DynTensor>: items => Argument::List(items),
    bool: value => Argument::Number(Number::Bool(*value)),
    i64: value => Argument::Number(Number::Int(*value)),
    f64: value => Argument::Number(Number::Float(*value))
);

impl<T: AsArgument + ?Sized> AsArgument for &T {
    #[inline]
    fn argument(&self) -> Argument<'_> {
        T::argument(self)
    }
}

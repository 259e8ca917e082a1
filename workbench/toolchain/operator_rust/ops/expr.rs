//! Element-wise arithmetic. An [`Expr`] only describes it, so that a whole chain can be one kernel.

use std::ops;

use super::dtype::{Dtype, Number};
use super::error::{invalid, not_ported, Result};
use super::layout;
use super::shape::Shape;
use super::tensor::DynTensor;

/// An element-wise operation.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Op {
    Cast,
    Add,
    Sub,
    Mul,
    Div,
    Pow,
    Minimum,
    Maximum,
    Neg,
    Abs,
    Exp,
    Log,
    Sqrt,
    Rsqrt,
    Tanh,
    Sigmoid,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    And,
    Or,
    Not,
    /// A condition, and the values for true and for false.
    Where,
}

/// Arrays and numbers joined by operators, as in `&x * 2.0 + &y`. Operands broadcast and promote as in torch,
/// and each step rounds to its own type. Arrays are read when it is computed, not when it is made.
#[derive(Debug, Clone)]
pub struct Expr {
    node: Node,
    dtype: Dtype,
    /// Within a category of types, arrays with axes outweigh those without, and those outweigh numbers.
    weight: u8,
}

#[derive(Debug, Clone)]
pub enum Node {
    Tensor(DynTensor),
    Number(Number),
    Apply(Op, Vec<Expr>),
}

impl Expr {
    pub fn node(&self) -> &Node {
        &self.node
    }

    pub fn dtype(&self) -> Dtype {
        self.dtype
    }

    /// The type in which these meet.
    pub fn common_dtype(operands: &[Self]) -> Dtype {
        let merit = |each: &Self| (each.dtype.category(), each.weight);
        let best = operands.iter().map(merit).max();
        let deciding = operands.iter().filter(|each| Some(merit(each)) == best);
        deciding.map(Self::dtype).reduce(Dtype::promoted).unwrap_or(Dtype::F32)
    }

    fn apply(op: Op, operands: Vec<Self>) -> Self {
        let common = Self::common_dtype(&operands[usize::from(op == Op::Where)..]);
        let dtype = match op {
            Op::Eq | Op::Ne | Op::Lt | Op::Le | Op::Gt | Op::Ge => Dtype::Bool,
            Op::Div | Op::Exp | Op::Log | Op::Sqrt | Op::Rsqrt | Op::Tanh | Op::Sigmoid if !common.is_float() => {
                Dtype::F32
            }
            _ => common,
        };
        Self::applied(op, operands, dtype)
    }

    #[inline]
    fn applied(op: Op, operands: Vec<Self>, dtype: Dtype) -> Self {
        let weight = operands.iter().map(|operand| operand.weight).fold(1, u8::max);
        Self { node: Node::Apply(op, operands), dtype, weight }
    }

    pub fn cast(self, dtype: Dtype) -> Self {
        if self.dtype == dtype && self.weight > 0 {
            return self;
        }
        Self::applied(Op::Cast, vec![self], dtype)
    }

    /// `torch.where(self, yes, no)`
    pub fn choose(self, yes: impl Into<Self>, no: impl Into<Self>) -> Self {
        Self::apply(Op::Where, vec![self, yes.into(), no.into()])
    }

    /// `x * sigmoid(x)`, which a narrow float rounds only once.
    pub fn silu(self) -> Self {
        let dtype = self.dtype;
        let wide = self.cast(dtype.promoted(Dtype::F32));
        (wide.clone() * wide.sigmoid()).cast(dtype)
    }

    /// Refuses what CuPy would compute in other types than torch.
    pub fn as_in_cupy(self) -> Result<Self> {
        if !self.promotes_alike_in_cupy() {
            return Err(not_ported("arithmetic on element types that CuPy widens further than torch"));
        }
        Ok(self)
    }

    /// CuPy makes floats wide enough for the integers that they meet, and weighs arrays without axes like any other.
    fn promotes_alike_in_cupy(&self) -> bool {
        let Node::Apply(op, operands) = &self.node else { return true };
        let meeting = &operands[usize::from(*op == Op::Where)..];
        // A comparison is made in the type in which its operands meet.
        let dtype = if self.dtype == Dtype::Bool { Self::common_dtype(meeting) } else { self.dtype };
        let arrays = || meeting.iter().filter(|each| each.weight > 0);
        let is_unsigned = |dtype| matches!(dtype, Dtype::U8 | Dtype::U16 | Dtype::U32 | Dtype::U64);
        let holds = |array: &Self| {
            let is_alike = array.dtype.is_float() == dtype.is_float() && is_unsigned(array.dtype) == is_unsigned(dtype);
            let is_narrower = array.dtype.size() < dtype.size() && (is_alike || !is_unsigned(dtype));
            array.dtype == dtype || array.dtype == Dtype::Bool || is_narrower
        };
        let is_settled = !dtype.is_float() || arrays().any(|array| array.dtype.is_float());
        // To NumPy, bfloat16 is no float of its own, so a Python float makes it float32.
        let is_widened = dtype == Dtype::Bf16 && operands.iter().any(|each| each.dtype == Dtype::F32);
        (*op == Op::Cast || is_settled && !is_widened && arrays().all(holds))
            && operands.iter().all(Self::promotes_alike_in_cupy)
    }

    /// The shape of its result.
    #[inline]
    pub(crate) fn shape(&self) -> Result<Shape> {
        let mut shape = Shape::default();
        self.widen(&mut shape).map(|()| shape)
    }

    /// Broadcasts `shape` with each of its arrays.
    pub(super) fn widen(&self, shape: &mut Shape) -> Result<()> {
        let (op, operands) = match &self.node {
            Node::Tensor(tensor) => return shape.broadcast_with(&tensor.shape),
            Node::Number(_) => return Ok(()),
            Node::Apply(op, operands) => (*op, operands),
        };
        let is_refused = match op {
            Op::And | Op::Or | Op::Not => self.dtype.is_float(),
            Op::Sub | Op::Neg => operands.iter().any(|each| each.dtype == Dtype::Bool),
            Op::Where => operands[0].dtype != Dtype::Bool,
            _ => false,
        };
        if is_refused {
            return Err(invalid(format!("{op:?} is not defined for these element types")));
        }
        operands.iter().try_for_each(|operand| operand.widen(shape))
    }

    fn is_row_major(&self) -> bool {
        match &self.node {
            Node::Tensor(tensor) => tensor.is_contiguous(),
            Node::Number(_) => true,
            Node::Apply(_, operands) => operands.iter().all(Self::is_row_major),
        }
    }

    /// The shape and the strides of its result.
    pub(crate) fn layout(&self) -> Result<(Shape, Shape)> {
        let (shape, operands) = match &self.node {
            Node::Tensor(tensor) => return Ok((tensor.shape, tensor.strides)),
            Node::Number(_) => return Ok(Default::default()),
            Node::Apply(_, operands) => (self.shape()?, operands),
        };
        if self.is_row_major() {
            return Ok((shape, layout::row_major(&shape)));
        }
        let layouts = operands.iter().map(Self::layout).collect::<Result<Vec<_>>>()?;
        if layouts.iter().all(|(shape, strides)| layout::is_row_major(shape, strides)) {
            return Ok((shape, layout::row_major(&shape)));
        }
        let spread = |(own, strides): &(Shape, Shape)| {
            let mut spread = shape;
            for (axis, stride) in spread.iter_mut().enumerate() {
                let from = (axis + own.len()).checked_sub(shape.len()).filter(|&from| own[from] == shape[axis]);
                *stride = from.map_or(0, |from| strides[from]);
            }
            spread
        };
        Ok((shape, layout::ordered_like(&shape, &layouts.iter().map(spread).collect::<Vec<_>>())))
    }
}

impl DynTensor {
    /// The start of a chain such as `x.expr().exp()`.
    pub fn expr(&self) -> Expr {
        self.into()
    }
}

impl From<DynTensor> for Expr {
    fn from(tensor: DynTensor) -> Self {
        Self { dtype: tensor.dtype, weight: 1 + u8::from(tensor.ndim() > 0), node: Node::Tensor(tensor) }
    }
}

impl From<&DynTensor> for Expr {
    fn from(tensor: &DynTensor) -> Self {
        tensor.clone().into()
    }
}

macro_rules! numbers {
    ($($type:ty => $kind:ident),*) => {$(
        impl From<$type> for Expr {
            fn from(value: $type) -> Self {
                let number = Number::$kind(value);
                Self { dtype: number.dtype(), weight: 0, node: Node::Number(number) }
            }
        }
    )*};
}

macro_rules! methods {
    ($($name:ident => $op:ident $(($other:ident))?),*) => {
        #[allow(clippy::should_implement_trait)]
        impl Expr {$(
            pub fn $name(self $(, $other: impl Into<Self>)?) -> Self {
                Self::apply(Op::$op, vec![self $(, $other.into())?])
            }
        )*}
    };
}

macro_rules! operators {
    ($($trait:ident $method:ident => $op:ident),*) => {$(
        operators!($trait $method $op: <R> Expr, R);
        operators!($trait $method $op: <R> &DynTensor, R);
        operators!($trait $method $op: i64, Expr);
        operators!($trait $method $op: i64, &DynTensor);
        operators!($trait $method $op: f64, Expr);
        operators!($trait $method $op: f64, &DynTensor);
    )*};
    ($trait:ident $method:ident $op:ident: <$any:ident> $left:ty, $right:ty) => {
        operators!([$any: Into<Expr>] $trait $method $op $left, $right);
    };
    ($trait:ident $method:ident $op:ident: $left:ty, $right:ty) => {
        operators!([] $trait $method $op $left, $right);
    };
    ([$($generics:tt)*] $trait:ident $method:ident $op:ident $left:ty, $right:ty) => {
        impl<$($generics)*> ops::$trait<$right> for $left {
            type Output = Expr;

            fn $method(self, other: $right) -> Expr {
                Expr::apply(Op::$op, vec![self.into(), other.into()])
            }
        }
    };
}

numbers!(bool => Bool, i64 => Int, f64 => Float);
methods!(
    neg => Neg, not => Not, abs => Abs, exp => Exp, log => Log, sqrt => Sqrt, rsqrt => Rsqrt, tanh => Tanh,
    sigmoid => Sigmoid, pow => Pow(other), minimum => Minimum(other), maximum => Maximum(other), eq => Eq(other),
    ne => Ne(other), lt => Lt(other), le => Le(other), gt => Gt(other), ge => Ge(other)
);
operators!(Add add => Add, Sub sub => Sub, Mul mul => Mul, Div div => Div, BitAnd bitand => And, BitOr bitor => Or);

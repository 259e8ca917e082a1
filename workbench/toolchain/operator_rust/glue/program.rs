//! An expression as a program of `compute_kernel` or `combine_kernel`.
//! What does not fit one program goes through a temporary.

use std::array::from_fn;
use std::ptr;

use super::super::ops::{not_ported, Device, Dtype, DynTensor, Expr, Node, Number, Op, Result};
use super::{bits_of, for_each_launch, is_8_bit_float, is_same, placeholder, present, require_types, GlueKernels};

const MOST_STEPS: usize = 30;
const MOST_DEPTH: usize = 4;

/// In the order of `tileport_glue.py`. Those up to `Top` push a tile, and those from `Add` on take two or three.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
#[rustfmt::skip]
enum Step {
    A, B, C, Out, K0, K1, K2, K3, Top,
    Neg, Abs, ToBool, ToI8, ToI16, ToI32, ToF16, ToBf16, Exp, Log, Sqrt, Rsqrt, Tanh, Sigmoid,
    Add, Sub, Mul, Minimum, Maximum, Eq, Ne, Lt, Le, And, Or, Div, Pow, Where,
}

/// The type in which the kernels compute with elements of `dtype`.
pub(super) fn work_type(dtype: Dtype) -> Dtype {
    match dtype {
        Dtype::F64 => Dtype::F64,
        _ if dtype.is_float() => Dtype::F32,
        _ => Dtype::I64,
    }
}

fn is_comparison(op: Op) -> bool {
    matches!(op, Op::Eq | Op::Ne | Op::Lt | Op::Le | Op::Gt | Op::Ge)
}

/// The type in which an operation's operands meet.
fn meeting_type(op: Op, operands: &[Expr], result: Dtype) -> Dtype {
    if is_comparison(op) || op == Op::Cast && result == Dtype::Bool {
        return Expr::common_dtype(operands);
    }
    result
}

/// One expression, with those of its parts that have been computed.
pub(super) struct Chain<'a> {
    gpu: &'a dyn Device,
    kernels: &'a GlueKernels,
    computed: Vec<(&'a Expr, DynTensor)>,
}

impl<'a> Chain<'a> {
    pub fn new(gpu: &'a dyn Device, kernels: &'a GlueKernels) -> Self {
        Self { gpu, kernels, computed: Vec::new() }
    }

    /// An array of `value` shares memory with `out` only if it is `out`.
    pub fn write(&mut self, out: &DynTensor, value: &'a Expr) -> Result<()> {
        if let Some(program) = self.program(value, Some(out))? {
            return program.launch(out);
        }
        self.shorten(value)?;
        self.program(value, Some(out))?.expect("it was shortened").launch(out)
    }

    /// Computes parts of `value`, from the innermost, until the rest fits one program.
    fn shorten(&mut self, value: &'a Expr) -> Result<()> {
        for part in self.parts(value) {
            self.shorten(part)?;
        }
        while self.program(value, None)?.is_none() {
            let is_foreign = |part| self.work_of(part).is_some_and(|own| Some(own) != self.work_of(value));
            let part = self.parts(value).into_iter().max_by_key(|&part| (is_foreign(part), self.size(part)));
            let part = part.ok_or_else(|| not_ported("arithmetic on this mixture of element types"))?;
            let aside = self.gpu.empty(part.shape()?, part.dtype())?;
            self.write(&aside, part)?;
            self.computed.push((part, aside));
        }
        Ok(())
    }

    fn tensor<'t>(&'t self, value: &'t Expr) -> Option<&'t DynTensor> {
        match value.node() {
            Node::Tensor(tensor) => Some(tensor),
            _ => self.computed.iter().find(|(part, _)| ptr::eq(*part, value)).map(|(_, tensor)| tensor),
        }
    }

    fn operation<'e>(&self, value: &'e Expr) -> Option<(Op, &'e [Expr])> {
        match value.node() {
            Node::Apply(op, operands) if self.tensor(value).is_none() => Some((*op, operands)),
            _ => None,
        }
    }

    /// The operands that are still to be computed.
    fn parts(&self, value: &'a Expr) -> Vec<&'a Expr> {
        let operands = self.operation(value).map_or(&[][..], |(_, operands)| operands);
        operands.iter().filter(|operand| self.operation(operand).is_some()).collect()
    }

    fn size(&self, value: &Expr) -> usize {
        1 + self.operation(value).map_or(0, |(_, operands)| operands.iter().map(|each| self.size(each)).sum())
    }

    /// `None` if any will do, as for arrays, numbers and logic.
    fn work_of(&self, value: &Expr) -> Option<Dtype> {
        let (op, operands) = self.operation(value)?;
        match meeting_type(op, operands, value.dtype()) {
            Dtype::Bool => operands.iter().find_map(|operand| self.work_of(operand)),
            dtype => Some(work_type(dtype)),
        }
    }

    /// `None` if it does not fit. What fits without `out` fits with it.
    fn program<'p>(&'p self, value: &'p Expr, out: Option<&'p DynTensor>) -> Result<Option<Program<'p>>> {
        let mut program = Program {
            chain: self,
            out,
            work: self.work_of(value).unwrap_or(Dtype::I64),
            inputs: [None; 3],
            numbers: [None; 4],
            steps: [Step::A; MOST_STEPS],
            length: 0,
            depth: 0,
            reads_out: false,
            fits: true,
        };
        program.push(value, out.is_none_or(|out| out.dtype() != value.dtype()))?;
        Ok(program.fits.then_some(program))
    }
}

struct Program<'a> {
    chain: &'a Chain<'a>,
    out: Option<&'a DynTensor>,
    work: Dtype,
    /// The type of the first tells the kernel its work type.
    inputs: [Option<&'a DynTensor>; 3],
    numbers: [Option<i64>; 4],
    steps: [Step; MOST_STEPS],
    length: usize,
    depth: usize,
    reads_out: bool,
    fits: bool,
}

impl<'a> Program<'a> {
    fn step(&mut self, step: Step) {
        self.depth += usize::from(step <= Step::Top);
        self.depth = self.depth.saturating_sub(usize::from(step >= Step::Add) + usize::from(step == Step::Where));
        self.fits &= self.length < MOST_STEPS && self.depth <= MOST_DEPTH;
        if self.fits {
            self.steps[self.length] = step;
            self.length += 1;
        }
    }

    fn push_tensor(&mut self, tensor: &'a DynTensor) {
        let gpu = self.chain.gpu;
        if self.out.is_some_and(|out| is_same(gpu, out, tensor)) {
            self.reads_out = true;
            return self.step(Step::Out);
        }
        let is_it = |known: &DynTensor| known.shape() == tensor.shape() && is_same(gpu, known, tensor);
        let first = usize::from(work_type(tensor.dtype()) != self.work);
        let Some(slot) = (first..3).find(|&slot| self.inputs[slot].is_none_or(is_it)) else {
            self.fits = false;
            return;
        };
        self.inputs[slot] = Some(tensor);
        self.step([Step::A, Step::B, Step::C][slot]);
    }

    fn push_number(&mut self, number: Number) {
        let bits = bits_of(number, self.work);
        let Some(slot) = self.numbers.iter().position(|known| known.is_none_or(|known| known == bits)) else {
            self.fits = false;
            return;
        };
        self.numbers[slot] = Some(bits);
        self.step([Step::K0, Step::K1, Step::K2, Step::K3][slot]);
    }

    /// Leaves of the top tile what `dtype` can hold.
    fn round(&mut self, dtype: Dtype) {
        match dtype {
            Dtype::Bool => self.step(Step::ToBool),
            Dtype::I8 => self.step(Step::ToI8),
            Dtype::I16 => self.step(Step::ToI16),
            Dtype::I32 => self.step(Step::ToI32),
            Dtype::F16 => self.step(Step::ToF16),
            Dtype::Bf16 => self.step(Step::ToBf16),
            Dtype::U8 | Dtype::U16 | Dtype::U32 => {
                self.push_number(Number::Int((1 << (8 * dtype.size())) - 1));
                self.step(Step::And);
            }
            _ => {}
        }
    }

    /// Without `rounds`, the store will.
    fn push(&mut self, value: &'a Expr, rounds: bool) -> Result<()> {
        let Some((op, operands)) = self.chain.operation(value) else {
            match (self.chain.tensor(value), value.node()) {
                (Some(tensor), _) => self.push_tensor(tensor),
                (None, Node::Number(number)) => self.push_number(*number),
                _ => unreachable!("it is no operation"),
            }
            return Ok(());
        };
        let meeting = meeting_type(op, operands, value.dtype());
        if meeting == Dtype::U64 || is_8_bit_float(meeting) {
            return Err(not_ported(&format!("arithmetic in {}", meeting.name())));
        }
        if meeting != Dtype::Bool && work_type(meeting) != self.work {
            self.fits = false;
            return Ok(());
        }
        self.apply(op, operands, meeting)?;
        let is_exact = is_comparison(op) || matches!(op, Op::Minimum | Op::Maximum | Op::And | Op::Or | Op::Where);
        if rounds && !is_exact {
            self.round(value.dtype());
        }
        Ok(())
    }

    fn push_operand(&mut self, op: Op, operand: &'a Expr, meeting: Dtype) -> Result<()> {
        self.push(operand, true)?;
        // torch keeps a number's precision in these four.
        let stays = matches!((op, operand.node()), (Op::Add | Op::Sub | Op::Mul | Op::Div, Node::Number(_)));
        if op != Op::Cast && !stays && ![meeting, Dtype::Bool].contains(&operand.dtype()) {
            self.round(meeting);
        }
        Ok(())
    }

    fn apply(&mut self, op: Op, operands: &'a [Expr], meeting: Dtype) -> Result<()> {
        let exponent = match (op, operands.last().map(Expr::node)) {
            (Op::Pow, Some(Node::Number(number))) => number.as_float(),
            _ => f64::NAN,
        };
        // As in torch. They differ from a general power at -0 and at infinity.
        let special = [(2.0, &[Step::Top, Step::Mul][..]), (0.5, &[Step::Sqrt]), (-0.5, &[Step::Rsqrt])];
        if let Some((_, steps)) = special.iter().find(|(known, _)| *known == exponent) {
            self.push_operand(op, &operands[0], meeting)?;
            steps.iter().for_each(|&step| self.step(step));
            return Ok(());
        }
        if op == Op::Not {
            self.push_number(Number::Int(if meeting == Dtype::Bool { 1 } else { -1 }));
        }
        // With the longer operand first, the stack stays low.
        let is_turned = matches!(op, Op::Gt | Op::Ge)
            || matches!(op, Op::Add | Op::Mul) && self.chain.size(&operands[1]) > self.chain.size(&operands[0]);
        for at in 0..operands.len() {
            self.push_operand(op, &operands[if is_turned { 1 - at } else { at }], meeting)?;
        }
        self.step(match op {
            Op::Cast => return Ok(()),
            Op::Pow if !meeting.is_float() => return Err(not_ported("a power of integers other than a square")),
            Op::And if meeting == Dtype::Bool => Step::Minimum,
            Op::Or if meeting == Dtype::Bool => Step::Maximum,
            Op::Add => Step::Add,
            Op::Sub | Op::Not => Step::Sub,
            Op::Mul => Step::Mul,
            Op::Div => Step::Div,
            Op::Pow => Step::Pow,
            Op::Minimum => Step::Minimum,
            Op::Maximum => Step::Maximum,
            Op::Neg => Step::Neg,
            Op::Abs => Step::Abs,
            Op::Exp => Step::Exp,
            Op::Log => Step::Log,
            Op::Sqrt => Step::Sqrt,
            Op::Rsqrt => Step::Rsqrt,
            Op::Tanh => Step::Tanh,
            Op::Sigmoid => Step::Sigmoid,
            Op::Eq => Step::Eq,
            Op::Ne => Step::Ne,
            Op::Lt | Op::Gt => Step::Lt,
            Op::Le | Op::Ge => Step::Le,
            Op::And => Step::And,
            Op::Or => Step::Or,
            Op::Where => Step::Where,
        });
        Ok(())
    }

    /// The steps, if `combine_kernel` has them.
    fn as_pair(&self) -> Option<[i64; 3]> {
        let &[left, right, code @ (Step::Add | Step::Sub | Step::Mul | Step::Div)] = &self.steps[..self.length] else {
            return None;
        };
        let steps = [left, if right == Step::Top { left } else { right }, code];
        let is_operand = |step: &Step| matches!(step, Step::A | Step::B | Step::Out | Step::K0);
        steps[..2].iter().all(is_operand).then(|| steps.map(|step| step as i64))
    }

    fn launch(&self, out: &DynTensor) -> Result<()> {
        require_types(out, self.inputs.into_iter().flatten())?;
        let Chain { gpu, kernels, .. } = *self.chain;
        let dtype = if work_type(out.dtype()) == self.work { out.dtype() } else { self.work };
        let unread = self.inputs[0].is_none().then(|| placeholder(gpu, dtype)).transpose()?;
        let (steps, [k0, k1, k2, k3]) = (self.length as i64, self.numbers.map(Option::unwrap_or_default));
        let word = |ten: &[Step]| ten.iter().rev().fold(0, |word, &step| word << 6 | step as i64);
        let [first, second, last]: [i64; 3] = from_fn(|at| word(&self.steps[10 * at..][..10]));
        for_each_launch(out, self.inputs, &mut |grid, out, [a, b, c]| {
            let a = a.as_ref().or(unread.as_ref()).expect("one of them is there");
            let [b, c] = [b, c].map(|input| input.as_ref().unwrap_or(a));
            if let Some([left, right, code]) = self.as_pair() {
                return gpu.launch(grid, present(kernels.combine, "combine")?, &[a, b, out, &left, &right, &code, &k0]);
            }
            let kernel = present(kernels.compute, "compute")?;
            gpu.launch(
                grid,
                kernel,
                &[a, b, c, out, &self.reads_out, &steps, &first, &second, &last, &k0, &k1, &k2, &k3],
            )
        })
    }
}

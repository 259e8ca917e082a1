//! All of a call but its addresses. Each part starts with a word that says what follows, so keys cannot be confused.

use std::ops::Range;
use std::ptr;

use super::super::memory::{admit_storage, Loans};
use super::super::ops::{Argument, AsArgument, DynTensor, Expr, Kernel, Node, Number};
use crate::runtime::gpu::queue::Queue;
use crate::Gpu;

/// The most that a launcher can learn of an address.
const ALIGNMENT: u64 = 16;

enum Part {
    Launch,
    Hint,
    Operation,
    Array,
    Overlap,
    Bool,
    Int,
    Float,
}

/// A method gives `None` for a list, and for an array that this stream may not use.
pub(in super::super) struct Key<'a, 'k> {
    gpu: &'a Gpu,
    pub(super) words: &'k mut Vec<u64>,
    /// For each array, the addresses from its first element to the end of its last.
    pub(super) spans: &'k mut Vec<Range<u64>>,
    loans: Loans<'a>,
}

fn heading(part: Part, detail: u64) -> u64 {
    detail << 8 | part as u64
}

impl<'a, 'k> Key<'a, 'k> {
    pub(super) fn new(gpu: &'a Gpu, queue: Queue, words: &'k mut Vec<u64>, spans: &'k mut Vec<Range<u64>>) -> Self {
        words.clear();
        spans.clear();
        words.push(ptr::from_ref(queue.context) as u64);
        Self { gpu, words, spans, loans: Loans::new() }
    }

    pub fn launch(&mut self, kernel: Kernel, [x, y, z]: [i64; 3], arguments: &[&'a dyn AsArgument]) -> Option<()> {
        let Kernel { port, occupancy, num_ctas, num_worker_warps, opt_level } = kernel;
        self.words.extend([heading(Part::Launch, port.id as u64), x as u64, y as u64, z as u64]);
        for (which, hint) in (0..).zip([occupancy, num_ctas, num_worker_warps, opt_level]) {
            if let Some(value) = hint {
                self.words.extend([heading(Part::Hint, which), value as u64]);
            }
        }
        arguments.iter().try_for_each(|&argument| match argument.argument() {
            Argument::Tensor(tensor) => self.array(tensor),
            Argument::Number(number) => self.number(number),
            Argument::List(_) => None,
        })
    }

    pub fn expression(&mut self, value: &'a Expr) -> Option<()> {
        match value.node() {
            Node::Tensor(tensor) => self.array(tensor),
            Node::Number(number) => self.number(*number),
            Node::Apply(op, operands) => {
                let detail = (operands.len() as u64) << 16 | (*op as u64) << 8 | value.dtype() as u64;
                self.words.push(heading(Part::Operation, detail));
                operands.iter().try_for_each(|operand| self.expression(operand))
            }
        }
    }

    #[inline]
    pub fn array(&mut self, tensor: &'a DynTensor) -> Option<()> {
        let (start, is_read_only) = admit_storage(self.gpu, tensor.storage(), &mut self.loans).ok()?;
        let ((shape, strides), size) = (tensor.axes(), tensor.dtype().size());
        let address = start + (tensor.offset() * size) as u64;
        let detail = (shape.len() as u64) << 24 | (tensor.dtype() as u64) << 16 | (address % ALIGNMENT) << 8;
        self.words.push(heading(Part::Array, detail | u64::from(is_read_only)));
        // Only the strides of an empty array can overflow.
        let (mut last, mut is_empty) = (0i64, false);
        for (&extent, &stride) in shape.iter().zip(strides) {
            last = last.wrapping_add((extent - 1).wrapping_mul(stride));
            is_empty |= extent == 0;
            // Numbers of 32 bits take one word, which is never all ones.
            match (extent | stride) >> 31 {
                0 => self.words.push((extent << 32 | stride) as u64),
                _ => self.words.extend([u64::MAX, extent as u64, stride as u64]),
            }
        }
        let span = address..address + if is_empty { 1 } else { ((last + 1) * size) as u64 };
        for (number, other) in (0..).zip(&*self.spans) {
            if other.start < span.end && span.start < other.end {
                self.words.extend([heading(Part::Overlap, number), address.wrapping_sub(other.start)]);
            }
        }
        self.spans.push(span);
        Some(())
    }

    #[inline]
    fn number(&mut self, number: Number) -> Option<()> {
        let (part, bits) = match number {
            Number::Bool(value) => (Part::Bool, value.into()),
            Number::Int(value) => (Part::Int, value as u64),
            Number::Float(value) => (Part::Float, value.to_bits()),
        };
        self.words.extend([heading(part, 0), bits]);
        Some(())
    }
}

//! Copies, arithmetic and reductions as launches of the kernels in `tileport_glue.py`.

mod program;
mod reducing;
mod walk;

pub use reducing::reduce;

use super::ops::{not_ported, Device, Dtype, DynTensor, Expr, Kernel, Node, Number, Op, Result, Shape};
use program::{work_type, Chain};
use walk::for_each_launch;

/// The ports of the glue's kernels. Work that needs one which is missing is not ported.
#[derive(Debug, Clone, Copy, Default)]
pub struct GlueKernels {
    pub copy: Option<Kernel>,
    pub combine: Option<Kernel>,
    pub compute: Option<Kernel>,
    pub reduce: Option<Kernel>,
}

fn present(kernel: Option<Kernel>, name: &str) -> Result<Kernel> {
    let advice = "Add such a call to the operator's calls, then port and export again";
    kernel.ok_or_else(|| not_ported(&format!("no checked call needed tileport_glue:{name}_kernel. {advice}")))
}

/// As [`Device::enqueue_write`].
pub fn write(gpu: &dyn Device, kernels: &GlueKernels, out: &DynTensor, value: &Expr) -> Result<()> {
    if is_in_the_way(gpu, out, value) {
        let aside = gpu.empty_like(out)?;
        write(gpu, kernels, &aside, value)?;
        return copy(gpu, kernels, out, &aside);
    }
    // Storing casts anyway.
    let value = match value.node() {
        Node::Apply(Op::Cast, operands) if value.dtype() == out.dtype() => &operands[0],
        _ => value,
    };
    match value.node() {
        Node::Tensor(source) if is_same(gpu, out, source) => Ok(()),
        Node::Tensor(source) => copy(gpu, kernels, out, source),
        Node::Number(number) => fill(gpu, kernels, out, *number),
        Node::Apply(..) => Chain::new(gpu, kernels).write(out, value),
    }
}

fn copy(gpu: &dyn Device, kernels: &GlueKernels, out: &DynTensor, source: &DynTensor) -> Result<()> {
    if is_8_bit_float(out.dtype()) && source.dtype() == out.dtype() {
        return copy(gpu, kernels, &as_bytes(out)?, &as_bytes(source)?);
    }
    require_types(out, [source])?;
    let kernel = present(kernels.copy, "copy")?;
    for_each_launch(out, [Some(source)], &mut |grid, out, [source]| {
        gpu.launch(grid, kernel, &[source.as_ref().expect("it was given"), out, &false, &0])
    })
}

fn fill(gpu: &dyn Device, kernels: &GlueKernels, out: &DynTensor, number: Number) -> Result<()> {
    if is_8_bit_float(out.dtype()) && is_all_zeros(number, out.dtype()) {
        return fill(gpu, kernels, &as_bytes(out)?, Number::Int(0));
    }
    require_types(out, [])?;
    let number = if out.dtype() == Dtype::Bool { Number::Bool(number.as_float() != 0.0) } else { number };
    let (kernel, bits) = (present(kernels.copy, "copy")?, bits_of(number, work_type(out.dtype())));
    let source = placeholder(gpu, out.dtype())?;
    for_each_launch(out, [], &mut |grid, out, []| gpu.launch(grid, kernel, &[&source, out, &true, &bits]))
}

/// Whether an element of `dtype` with this value has no bit set.
pub fn is_all_zeros(number: Number, dtype: Dtype) -> bool {
    number.as_float().to_bits() == 0 && dtype != Dtype::F8E8M0Fnu
}

/// A number as the kernels take it.
fn bits_of(number: Number, work: Dtype) -> i64 {
    match number {
        _ if work.is_float() => number.as_float().to_bits() as i64,
        Number::Int(value) => value,
        _ => number.as_float() as i64,
    }
}

/// An input whose values do not matter.
fn placeholder(gpu: &dyn Device, dtype: Dtype) -> Result<DynTensor> {
    gpu.empty([1, 1, 1, 1, 16], dtype)
}

fn is_8_bit_float(dtype: Dtype) -> bool {
    dtype.is_float() && dtype.size() == 1
}

/// A GPU's casts to 8-bit floats saturate, where torch's may give NaN.
fn require_types<'a>(out: &DynTensor, inputs: impl IntoIterator<Item = &'a DynTensor>) -> Result<()> {
    if is_8_bit_float(out.dtype()) || inputs.into_iter().any(|input| input.dtype() == Dtype::F8E8M0Fnu) {
        return Err(not_ported("a cast to an 8-bit float, or from float8_e8m0fnu"));
    }
    Ok(())
}

fn as_bytes(tensor: &DynTensor) -> Result<DynTensor> {
    let storage = tensor.storage().clone();
    // SAFETY: its elements are single bytes.
    unsafe { DynTensor::from_storage(storage, tensor.offset(), tensor.shape(), tensor.strides(), Dtype::U8) }
}

/// # Safety
/// Each element must be one of `tensor`'s.
unsafe fn part_of(tensor: &DynTensor, offset: i64, shape: &[i64], strides: &[i64]) -> Result<DynTensor> {
    let (storage, offset) = (tensor.storage().clone(), tensor.offset() + offset);
    unsafe { DynTensor::from_storage(storage, offset, Shape::of(shape)?, Shape::of(strides)?, tensor.dtype()) }
}

/// Whether each element of `input` is the one of `out` that it is broadcast to.
fn is_same(gpu: &dyn Device, out: &DynTensor, input: &DynTensor) -> bool {
    let agrees =
        |(axis, &extent): (usize, &i64)| extent == 1 || walk::stride_in(out, axis, input) == out.strides()[axis];
    gpu.address(out) == gpu.address(input) && out.dtype() == input.dtype() && out.shape().iter().enumerate().all(agrees)
}

/// Whether writing `out` may change an element of `value` that another element still needs.
fn is_in_the_way(gpu: &dyn Device, out: &DynTensor, value: &Expr) -> bool {
    let bytes = |tensor: &DynTensor| {
        let (shape, strides) = (tensor.shape(), tensor.strides());
        let last: i64 = shape.iter().zip(&*strides).map(|(extent, stride)| (extent - 1) * stride).sum();
        gpu.address(tensor)..gpu.address(tensor) + ((last + 1) * tensor.dtype().size()) as u128
    };
    match value.node() {
        Node::Tensor(input) => {
            let (written, read) = (bytes(out), bytes(input));
            written.start < read.end && read.start < written.end && !is_same(gpu, out, input)
        }
        Node::Number(_) => false,
        Node::Apply(_, operands) => operands.iter().any(|operand| is_in_the_way(gpu, out, operand)),
    }
}

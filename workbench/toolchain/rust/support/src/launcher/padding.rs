//! Loads that leave their padding undetermined.
//!
//! Through TMA such padding is zero, and real kernels rest on that. Without TMA it is whatever the memory held. So a
//! cubin that is promised less than Python would promise, and may lose TMA by it, must ask for zeros.

use std::collections::HashSet;

use cutile_ir::bytecode::Opcode;
use cutile_ir::ir::{Module, PaddingValue, Type, ValueProducer};

fn padding_of(view: &mut Type) -> Option<&mut Option<PaddingValue>> {
    match view {
        Type::PartitionView(view) => Some(&mut view.padding_value),
        Type::StridedView(view) => Some(&mut view.padding_value),
        Type::GatherScatterView(view) => Some(&mut view.padding_value),
        Type::WithPointerAttribute(view, _) => padding_of(view),
        _ => None,
    }
}

/// The types of the views that such loads read.
pub(super) fn open_views(module: &Module) -> HashSet<Type> {
    let operations = module.values_since(0).filter_map(|(_, value)| match value.producer {
        ValueProducer::OpResult { op, .. } => Some(module.op(op)),
        ValueProducer::BlockArg { .. } => None,
    });
    let loads = operations.filter(|operation| operation.opcode == Opcode::LoadViewTko);
    let views = loads.map(|load| module.value_type(load.operands[0]).clone());
    views.filter(|view| padding_of(&mut view.clone()).is_some_and(|padding| padding.is_none())).collect()
}

/// Wherever they are written out, so that a view that passes through a branch or a loop keeps one type.
pub(super) fn pad_with_zeros(module: &mut Module, views: &HashSet<Type>) {
    let of_views = module.values_since(0).filter(|(_, value)| views.contains(&value.ty));
    for producer in of_views.map(|(_, value)| value.producer).collect::<Vec<_>>() {
        let written = match producer {
            ValueProducer::OpResult { op, result_index } => &mut module.op_mut(op).result_types[result_index as usize],
            ValueProducer::BlockArg { block, arg_index } => &mut module.block_mut(block).args[arg_index as usize].1,
        };
        if let Some(padding) = padding_of(written) {
            *padding = Some(PaddingValue::Zero);
        }
    }
}

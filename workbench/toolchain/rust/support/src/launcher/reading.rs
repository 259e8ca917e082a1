//! Reads an [`Entry`] from the source that cutile keeps. What it reads is kept for the life of the process.

use std::collections::{HashMap, HashSet};

use cutile::cutile_compiler::ast::{syn, Module};
use cutile::cutile_compiler::syn_utils::get_meta_list_by_last_segment;
use cutile::cutile_compiler::type_aliases::{collect_type_aliases, normalize_item_fn_param_type_aliases};
use quote::ToTokens;
use syn::{BinOp, Expr, FnArg, GenericArgument, GenericParam, Item, Lit, Pat, Stmt, Type};

use super::entry::{Dim, Entry, Extent, Kind, Parameter, Precondition};
use super::LaunchError;

impl Entry {
    pub fn read(module: &Module, name: &str) -> Result<Self, LaunchError> {
        let mismatch = |reason: &str| LaunchError::Mismatch(format!("entry `{name}`: {reason}"));
        let items = module.ast().content.as_ref().map_or(&[][..], |c| &c.1);
        let (function, attribute) = items
            .iter()
            .find_map(|item| match item {
                Item::Fn(f) if f.sig.ident == name => Some((f, get_meta_list_by_last_segment("entry", &f.attrs)?)),
                _ => None,
            })
            .ok_or_else(|| mismatch(&format!("not found in module `{}`", module.name())))?;
        let function = normalize_item_fn_param_type_aliases(function, &collect_type_aliases(items))
            .map_err(|reason| mismatch(&reason))?;

        let names = shape_names(&function.sig.generics, items);
        let parameters: Vec<Parameter> = function
            .sig
            .inputs
            .iter()
            .map(|input| read_parameter(input, &names))
            .collect::<Option<_>>()
            .ok_or_else(|| mismatch("parameters must be tensors, mapped partitions or scalars"))?;
        if let Some((taken, tensor)) = name_taken_twice(&parameters) {
            return Err(mismatch(&format!("cutile uses the name {taken} for a part of {tensor}; rename a parameter")));
        }
        let conditions: Vec<&Expr> = match attribute.parse_custom_expr("preconditions") {
            Some(Expr::Tuple(tuple)) => tuple.elems.iter().collect(),
            Some(Expr::Paren(inner)) => vec![&inner.expr],
            other => other.into_iter().collect(),
        };
        let preconditions: Vec<Precondition> = conditions
            .into_iter()
            .map(|condition| read_precondition(condition, &parameters))
            .collect::<Option<_>>()
            .ok_or_else(|| mismatch("a precondition cannot be read"))?;
        let path = module.absolute_path();
        Ok(Self {
            path: path.split_once("::").map_or(path, |(_, rest)| rest).to_string().leak(),
            module: module.name().to_string().leak(),
            name: name.to_string().leak(),
            is_unsafe: function.sig.unsafety.is_some(),
            parameters: parameters.leak(),
            preconditions: preconditions.leak(),
            needs_tile_for_each_block: uses_own_tile(module),
        })
    }
}

/// cutile's wrapper of an entry names a tensor's parts after it. A second use of such a name would silently give
/// the tensor a stride or an address that is not its own.
fn name_taken_twice(parameters: &[Parameter]) -> Option<(String, &'static str)> {
    const PARTS: [&str; 9] =
        ["ptr", "dims", "dims_shape", "strides", "strides_array", "token", "tensor", "partition", "partition_shape"];
    const AXIS_PARTS: [&str; 4] = ["dim", "stride", "partition_dim", "partition_stride"];
    const MOST_AXES: usize = 6;

    let mut taken: HashSet<String> = parameters.iter().map(|parameter| parameter.name.to_string()).collect();
    for &Parameter { name, .. } in parameters.iter().filter(|parameter| !matches!(parameter.kind, Kind::Scalar)) {
        let numbered = AXIS_PARTS.iter().flat_map(|part| (0..MOST_AXES).map(move |axis| format!("{part}_{axis}")));
        for part in PARTS.map(String::from).into_iter().chain(numbered) {
            let made = format!("{name}_{part}");
            if !taken.insert(made.clone()) {
                return Some((made, name));
            }
        }
    }
    None
}

/// Whether the module may reach an output through cutile's own functions, which trust that each block has a tile.
fn uses_own_tile(module: &Module) -> bool {
    let text = module.ast().to_token_stream().to_string();
    [". store (", ":: store (", ". load (", "partition_mut (", "store_tile (", "load_tile_mut ("]
        .iter()
        .any(|call| text.contains(call))
}

/// The names that a declared shape can use. An array generic takes a place in the plan for each element.
fn shape_names(generics: &syn::Generics, items: &[Item]) -> HashMap<String, Vec<Extent>> {
    let mut names = HashMap::new();
    for item in items {
        if let Item::Const(constant) = item {
            let value = integer(&constant.expr).map(Extent::Literal);
            names.extend(value.map(|value| (constant.ident.to_string(), vec![value])));
        }
    }
    let mut next = 0;
    for generic in &generics.params {
        match generic {
            GenericParam::Const(constant) => {
                let length = match &constant.ty {
                    Type::Array(array) => integer(&array.len).unwrap_or(0) as usize,
                    _ => 1,
                };
                let places = (next..next + length).map(Extent::Generic).collect();
                names.insert(constant.ident.to_string(), places);
                next += length;
            }
            GenericParam::Type(_) => next += 1,
            GenericParam::Lifetime(_) => {}
        }
    }
    names
}

fn read_parameter(input: &FnArg, names: &HashMap<String, Vec<Extent>>) -> Option<Parameter> {
    let FnArg::Typed(typed) = input else {
        return None;
    };
    let Pat::Ident(pattern) = &*typed.pat else {
        return None;
    };
    let kind = match &*typed.ty {
        Type::Reference(reference) if reference.mutability.is_some() => Kind::Output,
        Type::Reference(reference) => Kind::Array {
            dynamic: read_shape(&reference.elem, 1, names)
                .is_some_and(|shape| shape.iter().all(|n| *n == Extent::Literal(-1))),
        },
        Type::Path(ty) if ty.path.segments.last()?.ident == "MappedPartitionMut" => {
            Kind::Mapped { map: read_shape(&typed.ty, 2, names)?.leak() }
        }
        Type::Path(_) => Kind::Scalar,
        _ => return None,
    };
    let name = pattern.ident.to_string().leak();
    Some(Parameter { name, kind })
}

/// The shape that is generic argument `position` of `ty`.
fn read_shape(ty: &Type, position: usize, names: &HashMap<String, Vec<Extent>>) -> Option<Vec<Extent>> {
    let Type::Path(ty) = ty else { return None };
    let syn::PathArguments::AngleBracketed(generics) = &ty.path.segments.last()?.arguments else {
        return None;
    };
    let named = |path: &syn::Path| names.get(&path.get_ident()?.to_string());
    match generics.args.get(position)? {
        GenericArgument::Type(Type::Path(ty)) => named(&ty.path).cloned(),
        GenericArgument::Const(Expr::Block(block)) => {
            let [Stmt::Expr(Expr::Array(array), _)] = &block.block.stmts[..] else {
                return None;
            };
            let extent = |element: &Expr| match element {
                Expr::Path(name) => named(&name.path)?.first().copied(),
                other => integer(other).map(Extent::Literal),
            };
            array.elems.iter().map(extent).collect()
        }
        _ => None,
    }
}

fn read_precondition(condition: &Expr, parameters: &[Parameter]) -> Option<Precondition> {
    let dim = |expr: &Expr| -> Option<Dim> {
        let Expr::Call(call) = expr else { return None };
        let Expr::Path(tensor) = call.args.first()? else {
            return None;
        };
        let position = parameters.iter().position(|parameter| tensor.path.is_ident(parameter.name))?;
        Some((position, integer(call.args.get(1)?)?.try_into().ok()?))
    };
    let Expr::Binary(equality) = condition else {
        return None;
    };
    match &*equality.left {
        Expr::Binary(left) if matches!(left.op, BinOp::Rem(_)) => {
            let divisor = integer(&left.right).filter(|&divisor| divisor > 0)?;
            Some(Precondition::Multiple(dim(&left.left)?, divisor))
        }
        left => Some(Precondition::Equal(dim(left)?, dim(&equality.right)?)),
    }
}

fn integer(expr: &Expr) -> Option<i64> {
    match expr {
        Expr::Lit(literal) => match &literal.lit {
            Lit::Int(digits) => digits.base10_parse().ok(),
            _ => None,
        },
        Expr::Unary(unary) if matches!(unary.op, syn::UnOp::Neg(_)) => Some(-integer(&unary.expr)?),
        _ => None,
    }
}

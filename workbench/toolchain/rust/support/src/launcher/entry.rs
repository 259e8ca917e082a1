//! What a launch needs to know of its entry, read from the source that cutile keeps.

use std::collections::{HashMap, HashSet};

use cutile::cutile_compiler::ast::{syn, Module};
use cutile::cutile_compiler::syn_utils::get_meta_list_by_last_segment;
use cutile::cutile_compiler::type_aliases::{collect_type_aliases, normalize_item_fn_param_type_aliases};
use quote::ToTokens;
use syn::{BinOp, Expr, FnArg, GenericArgument, GenericParam, Item, Lit, Pat, Stmt, Type};

use super::plan::{check_grid, Argument, Plan};
use super::require::ensure;
use super::LaunchError;

#[derive(Debug)]
pub struct Entry {
    /// The module's path within its crate, and its own name.
    pub path: String,
    pub module: String,
    pub is_unsafe: bool,
    pub(super) parameters: Vec<Parameter>,
    preconditions: Vec<Precondition>,
    needs_tile_for_each_block: bool,
}

#[derive(Debug)]
pub(super) struct Parameter {
    pub name: String,
    pub kind: Kind,
}

#[derive(Debug)]
pub(super) enum Kind {
    /// `dynamic` if every extent is declared as `-1`.
    Array {
        dynamic: bool,
    },
    Output,
    Mapped {
        map: Vec<Extent>,
    },
    Scalar,
}

/// An element of a declared shape.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum Extent {
    Literal(i64),
    /// An index into the plan's generics.
    Generic(usize),
}

/// A parameter's position and an axis.
type Dim = (usize, usize);

/// The compiler takes these on trust, so the launcher must check them.
#[derive(Debug)]
enum Precondition {
    Equal(Dim, Dim),
    Multiple(Dim, i64),
}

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
        let preconditions = conditions
            .into_iter()
            .map(|condition| read_precondition(condition, &parameters))
            .collect::<Option<_>>()
            .ok_or_else(|| mismatch("a precondition cannot be read"))?;
        let path = module.absolute_path();
        Ok(Self {
            path: path.split_once("::").map_or(path, |(_, rest)| rest).into(),
            module: module.name().into(),
            is_unsafe: function.sig.unsafety.is_some(),
            parameters,
            preconditions,
            needs_tile_for_each_block: uses_own_tile(module),
        })
    }

    /// The checks that need no compiler: kinds of arguments, partitions, the grid and preconditions.
    pub fn check(&self, plan: &Plan) -> Result<(), LaunchError> {
        let (expected, given) = (self.parameters.len(), plan.arguments.len());
        if expected != given {
            return Err(LaunchError::Mismatch(format!(
                "entry `{}` takes {expected} arguments, but the launcher passes {given}",
                plan.entry
            )));
        }
        check_grid(plan.grid)?;
        for (parameter, argument) in self.parameters.iter().zip(&plan.arguments) {
            parameter.check(argument, plan)?;
            if self.needs_tile_for_each_block && matches!(argument, Argument::Output(_, cut) if cut.dealt) {
                return Err(LaunchError::Mismatch(format!(
                    "cutile's own accesses to a `&mut Tensor` need `.output(..)`, but {} is passed with `.pieces(..)`",
                    parameter.name
                )));
            }
        }
        let extent = |&(position, axis): &Dim| {
            let layout = plan.arguments[position].layout()?;
            layout.shape.get(axis).map(|&extent| i64::from(extent))
        };
        let name = |&(position, axis): &Dim| format!("axis {axis} of {}", self.parameters[position].name);
        self.preconditions.iter().try_for_each(|rule| match rule {
            Precondition::Equal(a, b) => ensure(extent(a).is_some() && extent(a) == extent(b), || {
                format!("{} must be as long as {}", name(a), name(b))
            }),
            Precondition::Multiple(a, divisor) => ensure(extent(a).is_some_and(|n| n % divisor == 0), || {
                format!("{} must be a multiple of {divisor}", name(a))
            }),
        })
    }
}

impl Parameter {
    fn check(&self, argument: &Argument, plan: &Plan) -> Result<(), LaunchError> {
        let name = &self.name;
        if let Some(layout) = argument.layout() {
            let mut numbers = layout.shape.iter().chain(&layout.strides);
            ensure(numbers.all(|&number| number >= 0), || format!("{name} must have no negative extent or stride"))?;
        }
        let wanted = match (&self.kind, argument) {
            (Kind::Array { .. }, Argument::Array(_) | Argument::List(..)) | (Kind::Scalar, Argument::Scalar(..)) => {
                return Ok(())
            }
            (Kind::Output, Argument::Output(layout, partition)) if partition.map.is_none() => {
                return partition.check(name, layout, plan.grid)
            }
            (Kind::Mapped { map }, Argument::Output(layout, partition))
                if partition.map.is_some() && resolve(map, plan) == partition.map =>
            {
                return partition.check(name, layout, plan.grid)
            }
            (Kind::Array { .. }, _) => "`.array(..)` or `.list(..)`",
            (Kind::Output, _) => "`.output(..)`",
            (Kind::Mapped { .. }, _) => "`.output(..).mapped(..)` and the map that it declares",
            (Kind::Scalar, _) => "`.scalar(..)`",
        };
        Err(LaunchError::Mismatch(format!("parameter {name} of entry `{}` must be passed with {wanted}", plan.entry)))
    }
}

/// cutile's wrapper of an entry names a tensor's parts after it. A second use of such a name would silently give
/// the tensor a stride or an address that is not its own.
fn name_taken_twice(parameters: &[Parameter]) -> Option<(String, &str)> {
    const PARTS: [&str; 9] =
        ["ptr", "dims", "dims_shape", "strides", "strides_array", "token", "tensor", "partition", "partition_shape"];
    const AXIS_PARTS: [&str; 4] = ["dim", "stride", "partition_dim", "partition_stride"];
    const MOST_AXES: usize = 6;

    let mut taken: HashSet<String> = parameters.iter().map(|parameter| parameter.name.clone()).collect();
    for Parameter { name, .. } in parameters.iter().filter(|parameter| !matches!(parameter.kind, Kind::Scalar)) {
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

fn resolve(shape: &[Extent], plan: &Plan) -> Option<Vec<i32>> {
    let value = |extent: &Extent| match *extent {
        Extent::Literal(value) => i32::try_from(value).ok(),
        Extent::Generic(index) => plan.generics.get(index)?.parse().ok(),
    };
    shape.iter().map(value).collect()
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
            Kind::Mapped { map: read_shape(&typed.ty, 2, names)? }
        }
        Type::Path(_) => Kind::Scalar,
        _ => return None,
    };
    let name = pattern.ident.to_string();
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
                Expr::Path(name) => named(&name.path)?.first().cloned(),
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
        let position = parameters.iter().position(|parameter| tensor.path.is_ident(&parameter.name))?;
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

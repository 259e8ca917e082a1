//! What the tile compiler is told about a launch, and the checks that follow from its answer.
//!
//! The launcher and the lowerer both use this, so the checks judge the very code that will run.

use std::borrow::Cow;

use cutile::cutile_compiler::specialization::{is_integer_scalar, DivHint, SpecializationBits};
use cutile::tile_kernel::{validate_launch_checks, CodegenMode, CompileOptions, ValidParamType, Validator};

use super::entry::{Entry, Kind};
use super::layout::elements_are_distinct;
use super::plan::{Argument, Hints, Layout, Plan};
use super::require::ensure;
use super::LaunchError;

/// Launches with equal specialisations share one compilation.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Specialization {
    generics: Vec<Cow<'static, str>>,
    facts: Vec<Fact>,
    hints: Hints,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
enum Fact {
    Tensor(SpecializationBits),
    Integer(DivHint),
    Nothing,
}

impl Specialization {
    /// `plan` must have passed [`Entry::check`].
    pub fn of(entry: &Entry, plan: &Plan) -> Self {
        let fact = |(argument, kind): (&Argument, &Kind)| match argument {
            Argument::Scalar(dtype, bits) if is_integer_scalar(dtype) => {
                Fact::Integer(DivHint::from_value(*bits as i32))
            }
            Argument::Scalar(..) => Fact::Nothing,
            Argument::Array(layout) | Argument::List(layout, _) | Argument::Output(layout, _) => {
                let dynamic = !matches!(kind, Kind::Array { dynamic: false });
                Fact::Tensor(tensor_facts(layout, dynamic))
            }
        };
        let kinds = entry.parameters.iter().map(|parameter| &parameter.kind);
        Self {
            generics: plan.generics.clone(),
            facts: plan.arguments.iter().zip(kinds).map(fact).collect(),
            hints: plan.hints,
        }
    }

    pub fn generics(&self) -> Vec<String> {
        self.generics.iter().map(|name| name.to_string()).collect()
    }

    pub fn tensors(&self, entry: &Entry) -> Vec<(String, SpecializationBits)> {
        self.named(entry, |fact| match fact {
            Fact::Tensor(bits) => Some(bits.clone()),
            _ => None,
        })
    }

    /// 1 for a unit stride, and -1 for one that is passed at run time.
    pub fn strides(&self, entry: &Entry) -> Vec<(String, Vec<i32>)> {
        let stride = |&unit: &bool| if unit { 1 } else { -1 };
        self.named(entry, |fact| match fact {
            Fact::Tensor(bits) => Some(bits.stride_one.iter().map(stride).collect()),
            _ => None,
        })
    }

    pub fn integers(&self, entry: &Entry) -> Vec<(String, DivHint)> {
        self.named(entry, |fact| match fact {
            Fact::Integer(hint) => Some(*hint),
            _ => None,
        })
    }

    /// The level is always named: left alone, cutile would follow the Cargo profile down to level 0.
    pub fn options(&self) -> CompileOptions {
        let mut options = CompileOptions::new();
        options.codegen = CodegenMode::RELEASE;
        options.occupancy = self.hints.occupancy;
        options.num_cta_in_cga = self.hints.num_ctas;
        options.num_worker_warps_per_cta = self.hints.num_worker_warps;
        options.opt_level(self.hints.opt_level.unwrap_or(3))
    }

    fn named<V>(&self, entry: &Entry, pick: impl Fn(&Fact) -> Option<V>) -> Vec<(String, V)> {
        let pairs = entry.parameters.iter().zip(&self.facts);
        pairs.filter_map(|(parameter, fact)| Some((parameter.name.clone(), pick(fact)?))).collect()
    }
}

/// cutile 0.5 gives the k-th *dynamic* extent or stride the k-th divisor, whichever axis that is of.
/// So the divisors are listed in the way that makes this true.
fn tensor_facts(layout: &Layout, all_extents_dynamic: bool) -> SpecializationBits {
    let divisor = |&value: &i32| DivHint::from_value(value);
    let mut shape_div: Vec<DivHint> = layout.shape.iter().map(divisor).collect();
    if !all_extents_dynamic {
        // The k-th dynamic extent is on axis k or a later one.
        for axis in (1..shape_div.len()).rev() {
            shape_div[axis - 1].divisor = shape_div[axis - 1].divisor.min(shape_div[axis].divisor);
        }
    }
    // As in Python, an axis of extent 1 is never declared the contiguous one.
    let stride_one: Vec<bool> =
        layout.strides.iter().zip(&layout.shape).map(|(&stride, &extent)| stride == 1 && extent != 1).collect();
    let dynamic_strides = layout.strides.iter().zip(&stride_one).filter(|(_, &is_one)| !is_one);
    SpecializationBits {
        shape_div,
        stride_div: dynamic_strides.map(|(stride, _)| divisor(stride)).collect(),
        stride_one,
        base_ptr_div: divisor(&layout.alignment),
        elements_disjoint: elements_are_distinct(&layout.shape, &layout.strides),
    }
}

impl Entry {
    /// Holds `plan` against the compiled entry's types, and the checks moved from the kernel to the host.
    pub fn validate(&self, plan: &Plan, compiled: &Validator) -> Result<(), LaunchError> {
        for ((parameter, argument), declared) in self.parameters.iter().zip(&plan.arguments).zip(&compiled.params) {
            validate_argument(&parameter.name, argument, declared)?;
        }
        if compiled.launch_checks.is_empty() {
            return Ok(());
        }
        let whole = |argument: &Argument| argument.layout().map_or(vec![], |l| l.shape.clone());
        let seen = |argument: &Argument| match argument {
            Argument::Output(_, partition) => partition.tile.clone(),
            other => whole(other),
        };
        let shapes: Vec<_> = plan.arguments.iter().map(whole).collect();
        let views: Vec<_> = plan.arguments.iter().map(seen).collect();
        validate_launch_checks(&compiled.launch_checks, &shapes, &views, plan.grid)
            .map_err(|error| LaunchError::Unsupported(error.to_string()))
    }
}

fn validate_argument(name: &str, argument: &Argument, declared: &ValidParamType) -> Result<(), LaunchError> {
    let mismatch = |what: &str, wanted: &dyn std::fmt::Debug, given: &dyn std::fmt::Debug| {
        Err(LaunchError::Mismatch(format!(
            "the entry declares the {what} of {name} as {wanted:?}, but the launcher passes {given:?}"
        )))
    };
    match (argument, argument.layout(), declared) {
        (Argument::Scalar(dtype, _), _, ValidParamType::Scalar(scalar)) => {
            if *dtype != scalar.element_type {
                return mismatch("type", &scalar.element_type, dtype);
            }
            Ok(())
        }
        (_, Some(layout), ValidParamType::Tensor(tensor)) => {
            if layout.dtype != tensor.element_type {
                return mismatch("element type", &tensor.element_type, &layout.dtype);
            }
            if let Argument::Output(_, partition) = argument {
                if partition.tile != tensor.shape {
                    return mismatch("tile", &tensor.shape, &partition.tile);
                }
                return Ok(());
            }
            let (wanted, given) = (&tensor.shape, &layout.shape);
            let fits = wanted.len() == given.len() && wanted.iter().zip(given).all(|(&w, &g)| w == -1 || w == g);
            ensure(fits, || format!("{name} must have the shape {wanted:?} (-1 is any), not {given:?}"))
        }
        _ => mismatch("kind", declared, argument),
    }
}

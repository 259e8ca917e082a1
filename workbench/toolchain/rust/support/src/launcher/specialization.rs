//! What the tile compiler is told about a launch, and what it answers.
//!
//! The launcher and the lowerer both use this, so the checks judge the very code that will run.

use cutile::cuda_async::predicate::{self, LaunchCheck, Predicate};
use cutile::cutile_compiler::compiler::{CUDATileFunctionCompiler, CUDATileModules};
use cutile::cutile_compiler::cuda_tile_runtime_utils::serialize_tile_ir_bytecode_for_version;
use cutile::cutile_compiler::error::JITError;
use cutile::cutile_compiler::specialization::{is_integer_scalar, DivHint, SpecializationBits};
use cutile::tile_kernel::{CodegenMode, CompileOptions, ValidParamType, Validator};
use cutile_ir::bytecode::BytecodeVersion;
use cutile_ir::capabilities::TargetCapabilities;

use super::entry::{Entry, Kind};
use super::instance::{is_unit, Atom, Check, Declared, Instance, Rule, Signature};
use super::layout::elements_are_distinct;
use super::padding::{open_views, pad_with_zeros};
use super::plan::{Argument, Hints, Layout, Plan};

/// That of the pinned assembler.
pub const BYTECODE_VERSION: BytecodeVersion = BytecodeVersion::V13_5;

/// How much of a launch's alignment the compiler is told. A cubin that was promised less serves more launches.
#[derive(Debug, Clone, Copy, Default, PartialEq, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Promises {
    #[default]
    All,
    /// Rows stay aligned, so vectors and TMA remain, but there may be any number of them.
    AlignedRows,
    Nothing,
}

impl Promises {
    /// A plan to compile for and not to run: each number that is to promise nothing has become odd.
    pub fn applied_to(self, plan: &Plan) -> Plan {
        const ODD: i32 = 3;

        let layouts = || plan.arguments.iter().filter_map(Argument::layout);
        // A statistic with an element for each row is contiguous along the very axis that varies.
        let counts_rows = |extent: i32, rank: usize| {
            let is_outer = |of: &Layout, axis: usize| of.shape[axis] == extent && !of.is_unit(axis);
            layouts().any(|of| of.shape.len() > rank && (0..of.shape.len()).any(|axis| is_outer(of, axis)))
        };
        let (mut loose, mut kept) = (plan.clone(), Vec::new());
        for argument in &mut loose.arguments {
            let (Argument::Array(layout) | Argument::Output(layout, _) | Argument::List(layout, _)) = argument else {
                continue;
            };
            let (given, rank) = (layout.clone(), layout.shape.len());
            let is_statistic = (0..rank).any(|axis| given.is_unit(axis) && counts_rows(given.shape[axis], rank));
            for axis in 0..rank {
                let (keeps_extent, keeps_stride) = match self {
                    Self::All => (true, true),
                    Self::AlignedRows if given.is_unit(axis) => (!is_statistic, true),
                    Self::AlignedRows => (false, !is_statistic),
                    Self::Nothing => (false, false),
                };
                // With an extent of 1, a stride of 1 promised nothing, and must not begin to.
                let keeps_stride = keeps_stride && (keeps_extent || given.is_unit(axis) || given.strides[axis] != 1);
                layout.shape[axis] = if keeps_extent { given.shape[axis] } else { ODD };
                layout.strides[axis] = if keeps_stride { given.strides[axis] } else { ODD };
            }
            kept.extend(layout.shape.iter().chain(&*layout.strides).copied());
            if matches!(self, Self::Nothing) {
                layout.alignment = 1;
            }
        }
        for argument in &mut loose.arguments {
            // An integer that repeats an extent or a stride is taken to vary with it.
            match argument {
                Argument::Scalar(_, bits) if !matches!(self, Self::All) && !kept.contains(&(*bits as i32)) => *bits = 1,
                _ => {}
            }
        }
        loose
    }
}

impl Layout {
    fn is_unit(&self, axis: usize) -> bool {
        is_unit(self.strides[axis], self.shape[axis])
    }
}

/// Launches with equal specialisations share one compilation.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Specialization {
    generics: Vec<String>,
    facts: Vec<Fact>,
    hints: Hints,
    pads_with_zeros: bool,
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
            generics: plan.generics.iter().map(ToString::to_string).collect(),
            facts: plan.arguments.iter().zip(kinds).map(fact).collect(),
            hints: plan.hints,
            pads_with_zeros: false,
        }
    }

    /// As [`of`](Self::of), for a cubin that is told only `promises`.
    pub fn promising(promises: Promises, entry: &Entry, plan: &Plan) -> Self {
        Self { pads_with_zeros: promises != Promises::All, ..Self::of(entry, &promises.applied_to(plan)) }
    }

    pub fn generics(&self) -> Vec<String> {
        self.generics.clone()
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

    /// The entry's bytecode. The compiler recurses deeply, and refuses some code by panicking.
    pub fn compile(
        &self,
        modules: &CUDATileModules,
        entry: &Entry,
        arch: &str,
    ) -> Result<(Vec<u8>, Signature), JITError> {
        fn borrowed<V>(pairs: &[(String, V)]) -> Vec<(&str, &V)> {
            pairs.iter().map(|(name, v)| (name.as_str(), v)).collect()
        }
        let strides = self.strides(entry);
        let strides: Vec<(&str, &[i32])> = strides.iter().map(|(n, s)| (&n[..], &s[..])).collect();
        let compiler = CUDATileFunctionCompiler::new(
            modules,
            entry.module,
            entry.name,
            &self.generics,
            &strides,
            &borrowed(&self.tensors(entry)),
            &borrowed(&self.integers(entry)),
            None,
            arch.to_string(),
            &self.options(),
        )?
        .with_target_capabilities(TargetCapabilities::new(BYTECODE_VERSION, arch))?;
        let mut module = compiler.compile()?;
        let open = open_views(&module);
        if self.pads_with_zeros {
            pad_with_zeros(&mut module, &open);
        }
        let (bytecode, _) = serialize_tile_ir_bytecode_for_version(&module, BYTECODE_VERSION)?;
        let has_open_padding = !self.pads_with_zeros && !open.is_empty();
        // Only now does the validator hold the launch checks.
        Ok((bytecode, Signature { has_open_padding, ..Signature::of(&compiler.get_validator()) }))
    }

    fn named<V>(&self, entry: &Entry, pick: impl Fn(&Fact) -> Option<V>) -> Vec<(String, V)> {
        let pairs = entry.parameters.iter().zip(&self.facts);
        pairs.filter_map(|(parameter, fact)| Some((parameter.name.to_string(), pick(fact)?))).collect()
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
    let stride_one: Vec<bool> = (0..layout.shape.len()).map(|axis| layout.is_unit(axis)).collect();
    let dynamic_strides = layout.strides.iter().zip(&stride_one).filter(|(_, &is_one)| !is_one);
    SpecializationBits {
        shape_div,
        stride_div: dynamic_strides.map(|(stride, _)| divisor(stride)).collect(),
        stride_one,
        base_ptr_div: divisor(&layout.alignment),
        elements_disjoint: elements_are_distinct(&layout.shape, &layout.strides),
    }
}

fn leaked<T>(items: impl Iterator<Item = T>) -> &'static [T] {
    items.collect::<Vec<_>>().leak()
}

impl Instance {
    /// What was compiled for `plan`. It is kept for the life of the process.
    pub fn of(entry: Entry, plan: &Plan, signature: Signature) -> Self {
        let generics = leaked(plan.generics.iter().map(|generic| &*generic.to_string().leak()));
        let promises = leaked(plan.arguments.iter().map(|argument| &*argument.listed_promises().leak()));
        Self { entry, generics, promises, hints: plan.hints, signature }
    }

    /// As an expression for a table of cubins.
    pub fn to_rust(&self) -> String {
        let (mut rust, mut in_string, mut escaped) = (String::new(), false, false);
        for letter in format!("{self:?}").chars() {
            rust.extend((letter == '[' && !in_string).then_some('&'));
            rust.push(letter);
            in_string ^= letter == '"' && !escaped;
            escaped = letter == '\\' && !escaped;
        }
        rust
    }
}

impl Signature {
    pub(super) fn of(validator: &Validator) -> Self {
        let declared = |parameter: &ValidParamType| match parameter.clone() {
            ValidParamType::Scalar(scalar) => Declared::Number(scalar.element_type.leak()),
            ValidParamType::Tensor(tensor) => Declared::Tensor(tensor.element_type.leak(), tensor.shape.leak()),
            ValidParamType::Pointer(_) => Declared::Pointer,
        };
        let parameters = leaked(validator.params.iter().map(declared));
        Self { parameters, checks: leaked(validator.launch_checks.iter().map(check_of)), has_open_padding: true }
    }
}

fn check_of(check: &LaunchCheck) -> Check {
    let (rule, term) = match &check.predicate {
        Predicate::Zero(term) => (Rule::Zero, term),
        Predicate::Nonzero(term) => (Rule::Nonzero, term),
        Predicate::Positive(term) => (Rule::Positive, term),
        Predicate::DivisibleBy { term, divisor } => (Rule::DivisibleBy(*divisor), term),
    };
    let atom_of = |atom: predicate::Atom| match atom {
        predicate::Atom::Dim { param, axis } => Atom::Length(param, axis),
        predicate::Atom::ViewExtent { param, axis } => Atom::SeenLength(param, axis),
        predicate::Atom::TileCount { param, axis, tile } => Atom::TileCount(param, axis, tile),
        predicate::Atom::NumTileBlocks(axis) => Atom::Blocks(axis),
        predicate::Atom::Iv(_) | predicate::Atom::TileBlockId(_) => Atom::Unknown,
    };
    let multiples = leaked(term.coeffs().iter().map(|(&atom, &factor)| (factor, atom_of(atom))));
    Check { rule, constant: term.constant_part(), multiples, cause: check.cause.clone().leak() }
}

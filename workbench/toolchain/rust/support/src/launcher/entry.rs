//! What a launch needs to know of its entry.

use super::plan::{check_grid, Argument, Generic, Plan};
use super::require::ensure;
use super::LaunchError;

#[derive(Debug, Clone, Copy)]
pub struct Entry {
    /// The module's path within its crate, and its own name.
    pub path: &'static str,
    pub module: &'static str,
    pub name: &'static str,
    pub is_unsafe: bool,
    pub parameters: &'static [Parameter],
    pub preconditions: &'static [Precondition],
    pub needs_tile_for_each_block: bool,
}

#[derive(Debug, Clone, Copy)]
pub struct Parameter {
    pub name: &'static str,
    pub kind: Kind,
}

#[derive(Debug, Clone, Copy)]
pub enum Kind {
    /// `dynamic` if every extent is declared as `-1`.
    Array {
        dynamic: bool,
    },
    Output,
    Mapped {
        map: &'static [Extent],
    },
    Scalar,
}

/// An element of a declared shape.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Extent {
    Literal(i64),
    /// An index into the plan's generics.
    Generic(usize),
}

/// A parameter's position and an axis.
pub(super) type Dim = (usize, usize);

/// The compiler takes these on trust, so the launcher must check them.
#[derive(Debug, Clone, Copy)]
pub enum Precondition {
    Equal(Dim, Dim),
    Multiple(Dim, i64),
}

impl Entry {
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
                    "with cutile's own `load` or `store` in the module, all outputs need `.output(..)`, but {} is \
                     passed with `.pieces(..)`. Or use `load_at` and `store_piece` instead",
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
    #[inline]
    fn check(&self, argument: &Argument, plan: &Plan) -> Result<(), LaunchError> {
        let name = self.name;
        if let Some(layout) = argument.layout() {
            let signs = layout.shape.bits() | layout.strides.bits();
            ensure(signs >= 0, move || format!("{name} must have no negative extent or stride"))?;
        }
        let wanted = match (&self.kind, argument) {
            (Kind::Array { .. }, Argument::Array(_) | Argument::List(..)) | (Kind::Scalar, Argument::Scalar(..)) => {
                return Ok(())
            }
            (Kind::Output, Argument::Output(layout, partition)) if partition.map.is_none() => {
                return partition.check(name, layout, plan.grid)
            }
            (Kind::Mapped { map }, Argument::Output(layout, partition))
                if partition.map.is_some_and(|given| is_declared(&given, map, plan)) =>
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

fn is_declared(given: &[i32], declared: &[Extent], plan: &Plan) -> bool {
    let value = |extent: &Extent| match *extent {
        Extent::Literal(value) => i32::try_from(value).ok(),
        Extent::Generic(index) => match plan.generics.get(index)? {
            &Generic::Integer(value) => Some(value),
            _ => None,
        },
    };
    declared.iter().map(value).eq(given.iter().copied().map(Some))
}

"""What a launcher asks for along one of its paths, for every launch that takes it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from workbench.model.launches import Grid, Launch
from workbench.model.programs import Binding, Pointer, Scalar
from workbench.toolchain.calls import LauncherSignature
from workbench.verify.proof.launcher.arguments import RECORD_NAMES, Arguments, text_for, values_of
from workbench.verify.proof.launcher.builder import PlanBuilder, Tensor
from workbench.verify.proof.launcher.running import LauncherRun, PathChoice
from workbench.verify.proof.launcher.rust_file import RustFile, read_file
from workbench.verify.proof.launcher.rust_numbers import RustNumber
from workbench.verify.proof.launcher.support import RESERVED
from workbench.verify.proof.symbolic.evaluating import Valuation, Values
from workbench.verify.proof.symbolic.terms import Formula, Terms


@dataclass(frozen=True)
class ConcretePlan:
    """A plan's value on one launch. The pointer of a placeholder names no array."""

    entry: str
    grid: Grid
    generics: tuple[str, ...]
    arguments: tuple[Binding, ...]

    def agrees_with(self, entry: str, grid: Grid, arguments: Sequence[Binding]) -> bool:
        if (self.entry, self.grid, len(self.arguments)) != (entry, grid, len(arguments)):
            return False
        # As text, since NaN equals nothing. Any pointer does for a placeholder.
        pairs = zip(self.arguments, arguments, strict=True)
        return all(modelled == Pointer("") or repr(modelled) == repr(real) for modelled, real in pairs)


@dataclass(frozen=True, eq=False)
class SymbolicPlan:
    """One path through a launcher. `builder` is None if the path ends in an error."""

    signature: LauncherSignature
    arguments: Arguments
    decisions: Sequence[PathChoice]
    builder: PlanBuilder | None
    ranks: dict[str, int]

    @cached_property
    def admits(self) -> Formula:
        """Holds for every launch that takes this path and is not refused."""
        terms = self.arguments.terms
        taken = [each.test if each.taken else ~each.test for each in self.decisions]
        return terms.all([*taken, self.builder.ok if self.builder else terms.false])

    @property
    def fine_print(self) -> Formula:
        """What the launcher also asks, and only an example has to heed."""
        terms, tensors = self.arguments.terms, self.builder.tensors if self.builder else []
        ranks = [each.array.rank.equals(self.ranks[each.array.name]) for each in tensors if each.array]
        return terms.all([*ranks, *(each.has_distinct_elements(terms) for each in tensors if each.cut)])

    @property
    def parameters(self) -> list[Tensor | RustNumber]:
        """One for each parameter of the compiled entry; a tensor stands for its pointer."""
        flat: list[Tensor | RustNumber] = []
        for argument in self.builder.arguments if self.builder else ():
            flat.append(argument)
            if isinstance(argument, Tensor):
                more = argument.tile + argument.strides if argument.cut else ()
                flat += [RustNumber(term, "i32") for term in argument.shape + argument.strides + more]
        return flat

    def on(self, launch: Launch, arch: str) -> ConcretePlan | None:
        """None if the launch is refused or takes another path."""
        value = Valuation(values_of(launch, self.signature, arch))
        if self.builder is None or not value(self.admits & self.fine_print):
            return None
        x, y, z = map(value, self.builder.grid)
        generics = tuple(
            text_for(value(each.term)) if each.type == "str" else str(value(each.term)).lower()
            for each in self.builder.generics
        )
        arguments = tuple(
            Scalar(RECORD_NAMES.get(each.type, each.type), value(each.term))
            if isinstance(each, RustNumber)
            else Pointer(each.array.name if each.array else "")
            for each in self.parameters
        )
        return ConcretePlan(text_for(value(self.builder.entry)), (x, y, z), generics, arguments)


def ranks_in(arguments: Arguments, values: Values) -> dict[str, int]:
    return {name: values[f"{name}.ndim"] for name in arguments.arrays}


def plan_along(
    file: RustFile, arguments: Arguments, values: Values, free: Collection[int] = ()
) -> SymbolicPlan:
    """The path that the launch with these values takes. The `free` generics pick no compilation."""
    ranks = ranks_in(arguments, values)
    run = LauncherRun(file, arguments, ranks, Valuation(values), free)
    builder = run.launch()
    return SymbolicPlan(file.signature, arguments, run.decisions, builder, ranks)


def symbolic_plan(rust: str, launch: Launch, arch: str, free: Collection[int] = ()) -> SymbolicPlan:
    """The path that `launch` takes, with nothing fixed. Raises NoProof outside the subset."""
    file = read_file(rust, RESERVED)
    return plan_along(file, Arguments(Terms(), launch, {}), values_of(launch, file.signature, arch), free)

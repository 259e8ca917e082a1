"""The launches that compile to one instance, and what each side's parameters then are."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from workbench.model.facts import KernelFacts, Parameter
from workbench.model.launches import ArraySpec, Launch
from workbench.model.programs import Program
from workbench.source.signature import specialise
from workbench.verify.proof.launcher.arguments import Arguments, SymbolicArray, in_place, paired, values_of
from workbench.verify.proof.launcher.builder import Tensor
from workbench.verify.proof.launcher.plans import SymbolicPlan, plan_along
from workbench.verify.proof.launcher.rust_file import read_file
from workbench.verify.proof.launcher.rust_numbers import INTEGERS, RustNumber, rounded
from workbench.verify.proof.launcher.support import RESERVED
from workbench.verify.proof.results import NONE_FREE, FreeConstants, NoProof
from workbench.verify.proof.symbolic.evaluating import Valuation, Values
from workbench.verify.proof.symbolic.terms import Bounds, Formula, Terms

# Both compilers specialise on the powers of two up to this.
_DIVISOR = 16
_MOST_SPECIALISED_AXES = 5
_LARGEST_FREE = 1 << 15

# None is a pointer that must not be used.
Passed = SymbolicArray | Formula | None


@dataclass(frozen=True, eq=False)
class ProofInstance:
    """The launches that the launcher admits and both compilers specialise like the given one: `domain`.

    `values` are those of the given launch. The `exclusive` arrays share memory with no other.
    `free` has the symbols of the constants that both sides take at run time.
    """

    plan: SymbolicPlan
    values: Values
    domain: Formula
    original: Sequence[Passed]
    port: Sequence[Passed]
    port_grid: tuple[Formula, ...]
    exclusive: frozenset[str]
    free: int


def instance_of(
    original: Program,
    port: Program | None,
    rust: str,
    launch: Launch,
    parameters: Sequence[Parameter],
    arch: str,
    free: FreeConstants = NONE_FREE,
) -> ProofInstance:
    """With no `port`, the domain is that of the original's bytecode alone."""
    file = read_file(rust, RESERVED)
    constraints, bindings = specialise(KernelFacts("", "", tuple(parameters), {}, {}, {}), launch)
    if (bindings, launch.grid, list(launch.args)) != (
        original.arguments,
        original.grid,
        [p.name for p in parameters],
    ):
        raise NoProof("the original is not bound to this launch")
    values = values_of(launch, file.signature, arch)
    arrays = [name for name, value in launch.args.items() if isinstance(value, ArraySpec)]
    fixed = {"the architecture", *(each.name for each in parameters if each.constant)}
    fixed |= {f"{name}.{part}" for name in arrays for part in ("dtype", "ndim", "given")}
    wide = [each.name for each in parameters if each.int64]
    ranges = {name: _range_around(values[name]) for name in free.names}
    while True:
        arguments = Arguments(Terms(), launch, {name: values[name] for name in fixed}, wide, ranges)
        plan = plan_along(file, arguments, values, free.generics)
        instance = _instance(plan, values, parameters, constraints, bool(port), free)
        if not Valuation(values)(instance.domain):
            raise NoProof("the proof reads the launcher as refusing this launch")
        # A variable with one value becomes a constant, which keeps the products with it linear.
        if not (pinned := set(_pinned(instance.domain))):
            break
        fixed |= pinned
    if port:
        _check_plan(instance.plan, port, launch, arch)
    return instance


def _range_around(value: int) -> Bounds:
    """Constants are folded without overflow, so large ones would only show what freeing them has changed."""
    most = max(abs(value), _LARGEST_FREE)
    return -most if value < 0 else 0, most


def _instance(
    plan: SymbolicPlan,
    values: Values,
    parameters: Sequence[Parameter],
    constraints: Sequence[Mapping[str, Any]],
    for_port: bool,
    free: FreeConstants,
) -> ProofInstance:
    arguments, terms, value = plan.arguments, plan.arguments.terms, Valuation(values)
    if plan.builder is None:
        raise NoProof("the proof reads the launcher as refusing this launch")
    conditions = [plan.admits, plan.builder.entry.equals(value(plan.builder.entry))]
    generics = {position: each.term for position, each in enumerate(plan.builder.generics)}
    passed = [generics.pop(position) for position in free.generics]
    conditions += [term.equals(value(term)) for term in generics.values() if for_port]
    for argument in plan.builder.arguments if for_port else ():
        conditions += _as_cutile_specialises(argument, value)
    shared = in_place(plan.signature, arguments.names)
    original: list[Passed] = []
    for parameter, constraint in zip(parameters, constraints, strict=True):
        if array := arguments.arrays.get(parameter.name):
            if not value(array.is_given) and array.name in shared:
                array = arguments.arrays[shared[array.name]]
            rank = array.rank.value
            original += [array if value(array.is_given) else None, *array.shape[:rank], *array.strides[:rank]]
            conditions += _as_python_specialises(array, parameter, constraint["array"])
        elif not parameter.constant:
            number = arguments.numbers[parameter.name]
            original.append(rounded(number, "f32") if number.sort == "Float" else number)
    port = [each.term if isinstance(each, RustNumber) else each.array for each in plan.parameters]
    exclusive = frozenset(
        name for name, each in paired(plan.signature, arguments.names).items() if each.is_output
    )
    symbols = sum(arguments.numbers[name].symbols for name in free.names)
    domain, grid = terms.all(conditions), plan.builder.grid
    return ProofInstance(plan, values, domain, original, [*port, *passed], grid, exclusive, symbols)


def _as_cutile_specialises(argument: Tensor | RustNumber, value: Valuation) -> Iterator[Formula]:
    if isinstance(argument, RustNumber):
        numbers = [argument.term] if argument.type in INTEGERS else []
    else:
        numbers = [*argument.shape, *argument.strides]
        for extent, stride in zip(argument.shape, argument.strides, strict=True):
            is_unit = stride.equals(1) & ~extent.equals(1)
            yield is_unit if value(is_unit) else ~is_unit
        if array := argument.array:
            yield array.is_aligned(math.gcd(value(array.offset) * array.item_bytes, _DIVISOR))
    yield from ((number % math.gcd(value(number), _DIVISOR)).equals(0) for number in numbers)


def _as_python_specialises(
    array: SymbolicArray, parameter: Parameter, constraint: Mapping[str, Any]
) -> Iterator[Formula]:
    yield array.is_aligned(constraint["base_addr_divisible_by"])
    for part, numbers, static in (
        ("shape", array.shape, parameter.static_shape_dims),
        ("stride", array.strides, parameter.static_stride_dims),
    ):
        pairs = zip(constraint[f"{part}_constant"], constraint[f"{part}_divisible_by"], strict=True)
        for number, (constant, divisor) in zip(numbers, pairs, strict=False):
            yield (number % divisor).equals(0) if constant is None else number.equals(constant)
            if constant is None and not static and constraint["ndim"] <= _MOST_SPECIALISED_AXES:
                yield ~number.equals(1)


def _pinned(domain: Formula) -> Iterator[str]:
    for condition in domain.conjuncts:
        if condition.op == "eq":
            (rest,) = condition.args
            first, *others = rest.args if rest.op == "sum" else (rest,)
            if first.op == "variable" and not others:
                yield first.data


def _check_plan(plan: SymbolicPlan, port: Program, launch: Launch, arch: str) -> None:
    """The model of the launcher is trusted, so at least it must give the real one's plan for this launch."""
    found = plan.on(launch, arch)
    if not (found and found.agrees_with(port.symbol.removesuffix("_entry"), port.grid, port.arguments)):
        raise NoProof("the proof reads the launcher as making another plan than it does")

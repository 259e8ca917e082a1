"""Turns a launcher's plan into bindings, in the order in which cutile passes arguments to the driver."""

from collections.abc import Iterable, Mapping
from typing import Any

from workbench.model.element_types import BY_RUST_NAME
from workbench.model.launches import ArraySpec, Launch
from workbench.model.programs import Binding, Pointer, Scalar, Table
from workbench.toolchain.answers import problem_in
from workbench.toolchain.results import Plan, Problem
from workbench.toolchain.scalars import SCALAR_TYPES, scalar_value


class _Unbindable(Exception):
    pass


def read_plan(
    answer: Mapping[str, Any], launch: Launch, line: int, entries: Mapping[str, Any]
) -> Plan | Problem:
    """`entries` is that part of the file's outline."""
    if problem := problem_in(answer, line):
        return problem
    plan = answer["plan"]
    bindings: list[Binding] = []
    scalars: list[Scalar] = []
    try:
        for argument in plan["arguments"]:
            match argument:
                case {"array": layout}:
                    bindings += [_pointer(layout, launch), *_extents(layout)]
                case {"output": [layout, partition]}:
                    bindings += [_pointer(layout, launch), *_extents(layout)]
                    bindings += _integers(partition["tile"] + layout["strides"])
                case {"list": [table, items]}:
                    bindings += [_table(items, launch), *_extents(table)]
                case {"scalar": [rust_type, bits]}:
                    if rust_type not in SCALAR_TYPES:
                        raise _Unbindable(f"a scalar of the type {rust_type}")
                    scalars.append(Scalar(BY_RUST_NAME[rust_type].name, scalar_value(rust_type, bits)))
                    bindings.append(scalars[-1])
    except _Unbindable as what:
        return Problem("failed", f"the launcher passes {what}, which the checks cannot follow", line)
    names = entries.get(plan["entry"], {})
    pairs = zip(names.get("parameters", ()), plan["arguments"], strict=False)
    scalar_names = [name for name, argument in pairs if "scalar" in argument]
    return Plan(
        entry=plan["entry"],
        grid=tuple(plan["grid"]),
        generics=tuple(plan["generics"]),
        arguments=tuple(bindings),
        hints={name: value for name, value in plan["hints"].items() if value is not None},
        named=dict(zip(names.get("generics", ()), plan["generics"], strict=False))
        | dict(zip(scalar_names, (str(scalar.value) for scalar in scalars), strict=False)),
        request=answer,
        by_arch={
            arch: read_plan(other, launch, line, entries) for arch, other in answer.get("by_arch", {}).items()
        },
    )


def _integers(numbers: Iterable[int]) -> list[Scalar]:
    return [Scalar("int32", number) for number in numbers]


def _extents(layout: Mapping[str, Any]) -> list[Scalar]:
    return _integers(layout["shape"] + layout["strides"])


def _pointer(layout: Mapping[str, Any], launch: Launch) -> Pointer:
    if layout["label"] is None and 0 in layout["shape"]:
        # A placeholder has no elements and claims no alignment, so any address does.
        return Pointer(next(name for name, value in launch.args.items() if isinstance(value, ArraySpec)))
    if not isinstance(launch.args.get(layout["label"]), ArraySpec):
        raise _Unbindable("an array that is not one of its own parameters")
    return Pointer(layout["label"])


def _table(items: list[Mapping[str, Any]], launch: Launch) -> Table:
    labels = [item["label"] for item in items]
    for name, value in launch.args.items():
        if isinstance(value, tuple) and labels == [f"{name}[{index}]" for index in range(len(value))]:
            return Table(name)
    raise _Unbindable("a list that is not one of its own parameters, whole and in order")

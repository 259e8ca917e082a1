"""The rules' words for the steps of a kernel's port."""

import ast
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from workbench.base.errors import Place
from workbench.base.python_syntax import parse_module
from workbench.model.facts import KernelFacts
from workbench.model.plans import PlanStep, Remark, listed, quoted
from workbench.workspace.plan.kernel_outline import KernelOutline, Read
from workbench.workspace.plan.rust_lines import function_lines, lines_with
from workbench.workspace.plan.statements import called_name, definition_of

GRID = "grid"
WORK_OUT_THE_GRID = "Work out the grid"

_MOST_NAMES, _MOST_LOOPS = 3, 3
_OPERATIONS = {
    **dict.fromkeys(("mma", "matmul", "mma_scaled"), "a matrix product"),
    **{"sum": "a sum", "prod": "a product", "cumsum": "a running sum", "max": "a maximum"},
    **{"min": "a minimum", "where": "a choice by element", "astype": "a change of type"},
    "truediv": "a division",
}
_UNREMARKABLE = ("", "range", "zeros", "ones", "full", "reshape", "expand_dims", "broadcast_to", "item")


@dataclass(frozen=True)
class _Source:
    """A kernel's facts as a key: each verdict wants the steps anew, and they change only with the code."""

    identity: tuple[object, ...]
    facts: KernelFacts = field(compare=False)


def kernel_steps(facts: KernelFacts, rust: str | None, is_safe: bool) -> list[PlanStep]:
    return _steps(_Source((facts.kernel, facts.fingerprint, *facts.files.items()), facts), rust, is_safe)


@lru_cache(maxsize=256)
def _steps(source: _Source, rust: str | None, is_safe: bool) -> list[PlanStep]:
    facts = source.facts
    outline, entry = KernelOutline(facts), definition_of(facts.functions[facts.entry])
    arguments = PlanStep(
        "arguments",
        "Take the arguments",
        "Give each parameter a Rust type. `launch` stands for `ct.launch`: it takes the same arguments, "
        "and returns an `Err` for any that the port does not serve.",
        python=entry.signature,
        rust=function_lines(rust, "launch"),
    )
    steps = [arguments, _indices(outline), _read(outline), _compute(outline), _write(outline, rust, is_safe)]
    return [*(step for step in steps if step.python), _grid(facts, rust)]


def _some(names: Iterable[str]) -> str:
    shown = [f"`{name}`" for name in names]
    more = len(shown) - _MOST_NAMES
    return listed(shown if more < 2 else [*shown[:_MOST_NAMES], f"{more} more"])


def _indices(outline: KernelOutline) -> PlanStep:
    part, loops = outline.indices, list(outline.loops)
    said = [f"Work out {_some(part.names)} from the block's ids and the arguments."] * bool(part.names)
    said += [f"Loop over {loop}." for loop in loops[:_MOST_LOOPS]]
    said += [f"There are {len(loops)} loops in all."] * (len(loops) > _MOST_LOOPS)
    what = " ".join(said) or "Follow the Python's conditions."
    return PlanStep("indices", "Find each block's share of the work", what, python=tuple(part.places))


def _read(outline: KernelOutline) -> PlanStep:
    part, remarks = outline.read, dict[tuple[str, bool], dict[str, None]]()
    for read in (each for each in outline.reads if each.array):
        remarks.setdefault(_at_the_edge(read), {})[read.array] = None
    said = (
        Remark(text.replace("{}", quoted(arrays), 1), is_risk=is_risk)
        for (text, is_risk), arrays in remarks.items()
    )
    what = f"Read the same elements as the Python's {quoted(part.functions)}."
    return PlanStep(
        "read", f"Read {_some(part.names) or 'the inputs'}", what, tuple(said), tuple(part.places)
    )


def _at_the_edge(read: Read) -> tuple[str, bool]:
    """What a read gives outside its array, with `{}` for the array, and whether that is a risk."""
    if read.keywords.get("check_bounds") == "False":
        return "The Python turns off the bounds check on {}, so the caller must keep it in range.", True
    if padding := read.keywords.get("padding_value") or read.keywords.get("padding_mode"):
        return f"Past the edge of {{}}, a read gives `{padding}`, as the Python asks.", False
    if read.function == "gather":
        return "Past the edge of {}, a read gives 0, as in Python.", False
    if read.function == "load" and "shape" in read.keywords and "" not in read.keywords:
        return "Past the edge of {}, the values are undefined, since the Python names no padding.", False
    return "Past the edge of {}, a read gives what it gives in Python.", False


def _compute(outline: KernelOutline) -> PlanStep:
    part = outline.compute
    named = (name for name in part.functions if name not in _UNREMARKABLE)
    operations = list(dict.fromkeys(_OPERATIONS.get(name, f"`{name}`") for name in named))
    what = "Translate the arithmetic statement for statement" + f", with {listed(operations)}" * bool(
        operations
    )
    what += ". Each conversion and broadcast that Python implies is written out."
    what += f" It goes through {_some(outline.helpers)}." * bool(outline.helpers)
    return PlanStep(
        "compute",
        f"Compute {quoted(list(part.names)[-_MOST_NAMES:]) or 'the result'}",
        what,
        python=tuple(part.places),
    )


def _write(outline: KernelOutline, rust: str | None, is_safe: bool) -> PlanStep:
    part = outline.write
    title, how = f"Write {_some(part.names) or 'the outputs'}", quoted(part.functions)
    places, lines = tuple(part.places), lines_with(rust, r"&mut (Tensor|Mapped)|\.(pieces|output)\w*\(")
    if rust is None:
        what = f"Write what the Python's {how} writes: in safe Rust, if each block keeps to its own piece."
        return PlanStep("write", title, what, python=places)
    if is_safe:
        what = (
            f"Write what the Python's {how} writes. Each block borrows only its own piece of an output, "
            "so the Rust counts indices from the start of that piece."
        )
        return PlanStep("write", f"{title} in safe Rust", what, python=places, rust=lines)
    what = f"Write what the Python's {how} writes, with the same indices into whole arrays."
    risk = "As in Python, nothing stops two blocks from writing one element. A caller must say `unsafe`."
    remarks, lines = (Remark(risk, is_risk=True),), lines_with(rust, r"\bunsafe fn\b")
    return PlanStep("write", f"{title} in unsafe Rust", what, remarks, places, lines)


def _grid(facts: KernelFacts, rust: str | None) -> PlanStep:
    file, lines = facts.place.file, function_lines(rust, "launch_auto")
    sites = _launch_lines(facts.files.get(file, ""), facts.functions[facts.entry].name)
    places = tuple(Place(file, line) for line in sites)
    if lines:
        what = "Add `launch_auto`, which works out the grid and the sizes, so that a caller need not."
        return PlanStep(GRID, WORK_OUT_THE_GRID, what, python=places, rust=lines)
    what = "A caller passes the grid and the sizes to `launch`, as to `ct.launch`. There is no `launch_auto`."
    return PlanStep(GRID, "Leave the grid to the caller", what, python=places)


@lru_cache(maxsize=32)
def _launch_lines(source: str, kernel: str) -> tuple[int, ...]:
    def lines() -> Iterator[int]:
        for node in ast.walk(parse_module(source)):
            is_launch = isinstance(node, ast.Call) and called_name(node) == "launch"
            if is_launch and any(getattr(each, "id", "") == kernel for each in ast.walk(node)):
                assert isinstance(node, ast.Call)
                yield from range(node.lineno, (node.end_lineno or 0) + 1)

    return tuple(lines())

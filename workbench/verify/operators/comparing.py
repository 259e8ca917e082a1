"""The first difference in meaning between the Python's trace and the Rust's."""

import ctypes
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from workbench.model.experiments import Experiment, Trace
from workbench.toolchain.operators.recording import Recording
from workbench.verify.operators import views
from workbench.verify.operators.kernels import Kernels
from workbench.verify.operators.meaning import Held, Meaning, Step, causes
from workbench.verify.operators.pairing import is_own, paired_steps
from workbench.verify.operators.paths import arrays_by_path, path_text
from workbench.verify.operators.results import Pair, has_forward_result, paired_results
from workbench.verify.operators.terms import Terms, rounded
from workbench.verify.operators.views import View, is_view
from workbench.verify.operators.wording import (
    TermWords,
    failure_text,
    layout_text,
    refusal_text,
    short_name,
    step_text,
)

ANY_TEXT = "…"


@dataclass(frozen=True)
class Parting:
    """A difference, with the index of each side's event that shows it. One past the last is the end.

    A side's `cause` is the earlier event that wrote other contents, if there is one.
    """

    message: str
    python_at: int
    rust_at: int
    python_cause: int | None = None
    rust_cause: int | None = None


class _Array(NamedTuple):
    name: str
    may_be_written: bool
    python: View
    rust: View


def first_difference(
    experiment: Experiment, python: Trace, rust: Recording, parameters: Sequence[str], kernels: Kernels
) -> Parting | None:
    """`experiment` has all the arguments that the Rust got, and `parameters` names a backward's results."""
    failure, refusal = python.failure, rust.refusal
    if parameters and failure and has_forward_result(python) != bool(rust.forward):
        wanted = "succeeds" if has_forward_result(python) else failure_text(failure)
        got = refusal_text(refusal) if refusal and not rust.forward else "succeeds"
        return Parting(
            f"the Python's forward {wanted}, and the Rust's {got}", len(python.events), len(rust.events)
        )
    # A library's words are its own, and a fused chain meets its error later than its steps would.
    if failure and refusal and failure.kind == "refused" and refusal.kind != "endless":
        return None
    # The Python's grid need not be one that a GPU can launch, if a fused kernel has another.
    if (
        failure
        and failure.kind == "refused"
        and "grid" in failure.message.lower()
        and any(map(is_own, rust.events))
    ):
        return None
    return next(_Comparison(experiment, python, rust, kernels).differences(parameters), None)


def _value_text(value: Any) -> str:
    if isinstance(value, Held):
        return layout_text(value.view)
    return f"a list of {len(value)}" if isinstance(value, list) else repr(value)


def _plain(value: Any) -> Any:
    return rounded(value) if isinstance(value, int | float) else value


def _narrow_alike(python: Any, rust: Any) -> bool:
    """A kernel takes every run-time float as a float32."""
    are_floats = isinstance(python, float) and isinstance(rust, float)
    return are_floats and ctypes.c_float(python).value == ctypes.c_float(rust).value


class _Comparison:
    def __init__(self, experiment: Experiment, python: Trace, rust: Recording, kernels: Kernels) -> None:
        self._arch, self._python, self._rust, self._kernels = experiment.arch, python, rust, kernels
        arrays = arrays_by_path(experiment.call)
        self._inputs = {path_text(path): vars(array) for path, array in arrays.items()}
        self._names = {view["buffer"]: name for name, view in reversed(self._inputs.items())}
        self._terms = Terms()
        self._wanted = Meaning(self._terms, python.events, self._names, kernels.only_read)
        self._first_foreign = len(self._terms.nodes)
        self._pairs = paired_steps(python.events, rust.events)
        partners = {second: first for first, second in self._pairs if first is not None}

        def numbers(position: int) -> int:
            return partners.get(position, -1 - position)

        self._got = Meaning(self._terms, rust.events, self._names, kernels.only_read, numbers)
        # The launches of the Rust's own kernels, and the Python's in their place.
        self._fused = {*map(numbers, range(len(self._got.steps))), *range(len(self._wanted.steps))}
        self._fused -= {
            numbers(second) if first is None and second is not None else first
            for first, second in self._pairs
        }
        self._at = self._ends = len(python.events), len(rust.events)

    def differences(self, parameters: Sequence[str]) -> Iterator[Parting]:
        """Only the first is sure to make sense."""
        failure, refusal = self._python.failure, self._rust.refusal
        for first, second in self._pairs:
            python = None if first is None else self._wanted.steps[first]
            rust = None if second is None else self._got.steps[second]
            # The Rust may raise sooner than the Python, but not later.
            if (refusal and not rust) or (failure and not python and not self._raise_alike()):
                break
            self._at = python.index if python else self._ends[0], rust.index if rust else self._ends[1]
            yield from self._steps(python, rust)
        self._at = self._ends
        if failure or refusal:
            if not self._raise_alike():
                wanted = failure_text(failure) if failure else "succeeds"
                yield self._found(
                    f"the Python {wanted}, and the Rust {refusal_text(refusal) if refusal else 'succeeds'}"
                )
            return
        for results in paired_results(self._python, self._rust, parameters):
            yield from self._results(results)
        for name, view in self._inputs.items():
            yield from self._contents(f"at the end, `{name}`", self._wanted.held(view), self._got.held(view))
        counts = {1, *(event["count"] for event in self._python.events if event["op"] == "choice")}
        for index, event in enumerate(self._rust.events):
            if event["op"] == "choice" and event["count"] not in counts:
                message = f"the Rust tunes among {event['count']} configurations, and the Python never does"
                yield Parting(message, self._ends[0], index)

    def _found(self, message: str) -> Parting:
        return Parting(message, *self._at)

    def _versus(self, subject: str, python: object, rust: object) -> Iterator[Parting]:
        if python != rust:
            yield self._found(f"{subject} {rust} in the Rust and {python} in the Python")

    def _raise_alike(self) -> bool:
        failure, refusal = self._python.failure, self._rust.refusal
        if not (failure and refusal and failure.kind == refusal.kind and failure.cls == refusal.cls):
            return False
        pattern = ".*".join(map(re.escape, refusal.message.split(ANY_TEXT)))
        return bool(re.fullmatch(pattern, failure.message, re.DOTALL))

    def _steps(self, python: Step | None, rust: Step | None) -> Iterator[Parting]:
        wanted, got = (step_text(step.event) if step else "has ended" for step in (python, rust))
        if not python or not rust or wanted != got or python.event.get("kernel") != rust.event.get("kernel"):
            yield self._found(f"the Rust {got} where the Python {wanted}")
            return
        event, is_launch = python.event, python.event["op"] == "launch"
        title = short_name(event["kernel"]) if is_launch else event.get("name", "the wait")
        yield from self._versus(f"the count of arguments of {title} is", len(python.args), len(rust.args))
        names = [f"argument {at}" if "name" in event else "the array" for at in range(len(python.args))]
        names = [f"`{name}`" for name in event["parameters"]] if is_launch else names
        run_time = self._kernels.run_time_parameters(event["kernel"]) if is_launch else set()
        for name, first, second in zip(names, python.args, rust.args, strict=True):
            if not (_narrow_alike(first, second) and name.strip("`") in run_time):
                yield from self._values(f"{name} of {title}", first, second, with_strides=is_launch)
        if event["op"] == "supplied" and any(self._is_fused(each) for each in (*python.args, *rust.args)):
            yield self._found(
                f"what an own kernel leaves goes to the supplied `{title}`, where nothing can check it"
            )
        if is_launch:
            yield from self._launches(title, names, python, rust)

    def _launches(self, title: str, names: Sequence[str], python: Step, rust: Step) -> Iterator[Parting]:
        kernel, wanted = python.event["kernel"], python.event["hints"]
        yield from self._versus(
            f"the grid of {title} is", tuple(python.event["grid"]), tuple(rust.event["grid"])
        )
        got = {**self._kernels.own_hints(kernel, self._arch), **rust.event["hints"]}
        for hint in sorted({*wanted, *got}):
            yield from self._versus(
                f"the hint `{hint}` of {title} is", wanted.get(hint, "unset"), got.get(hint, "unset")
            )
        only_read = self._kernels.only_read(kernel)
        arrays = [
            _Array(names[at], at not in only_read, first.view, second.view)
            for at, pair in enumerate(zip(python.args, rust.args, strict=True))
            for first, second in (zip(*pair, strict=True) if isinstance(pair[0], list) else [pair])
            if isinstance(first, Held)
        ]
        for name, _, first, second in arrays:
            if views.is_aligned(first) and not views.is_aligned(second):
                yield from self._versus(
                    f"{name} of {title} has the offset", first["offset"], second["offset"]
                )
        yield from self._sharing(arrays, f" of {title}")

    def _sharing(self, arrays: Sequence[_Array], owner: str) -> Iterator[Parting]:
        for one, other in itertools.combinations(arrays, 2):
            wanted, got = views.overlap(one.python, other.python), views.overlap(one.rust, other.rust)
            if wanted != got and (one.may_be_written or other.may_be_written):
                side = "Rust" if wanted is None else "Python"
                where = f"only in the {side}" if None in (wanted, got) else "in other ways"
                yield self._found(f"{one.name} and {other.name}{owner} share memory {where}")

    def _values(self, subject: str, python: Any, rust: Any, with_strides: bool) -> Iterator[Parting]:
        def layout(view: View) -> tuple[object, ...]:
            return view["dtype"], *view["shape"], with_strides and views.telling_strides(view)

        if isinstance(python, list) and isinstance(rust, list) and len(python) == len(rust):
            for index, (first, second) in enumerate(zip(python, rust, strict=True)):
                yield from self._values(f"item {index} of {subject}", first, second, with_strides)
        elif isinstance(python, Held) and isinstance(rust, Held):
            if layout(python.view) != layout(rust.view):
                yield from self._versus(f"{subject} is", _value_text(python), _value_text(rust))
            yield from self._contents(subject, python, rust)
        elif _plain(python) != _plain(rust):
            yield from self._versus(f"{subject} is", _value_text(python), _value_text(rust))

    def _contents(self, subject: str, python: Held, rust: Held) -> Iterator[Parting]:
        """Where the Python has not written yet, the Rust may hold anything. Numbers judge what is fused."""
        if python.contents not in (rust.contents, self._terms.nothing) and not self._is_fused([python, rust]):
            words = TermWords(self._terms, self._names, self._wanted.steps, self._kernels.parameters)
            contrast = words.contrast(python.contents, rust.contents)
            yield Parting(f"{subject} {contrast}", *self._at, *causes(python, rust, self._first_foreign))

    def _is_fused(self, value: Any) -> bool:
        if isinstance(value, list):
            return any(map(self._is_fused, value))
        return isinstance(value, Held) and self._terms.comes_from(value.contents, self._fused)

    def _results(self, results: Sequence[Pair]) -> Iterator[Parting]:
        arrays = []
        for name, python, rust in results:
            wanted = self._wanted.held(python) if is_view(python) else python
            got = self._got.held(rust) if is_view(rust) else rust
            yield from self._values(name, wanted, got, with_strides=True)
            if is_view(python) and not views.is_empty(python):
                arrays.append(_Array(name, True, python, rust))
                yield from self._versus(f"{name} is", self._owner(python), self._owner(rust))
        yield from self._sharing(arrays, "")

    def _owner(self, view: View) -> str:
        if name := self._names.get(view["buffer"]):
            return f"the memory of `{name}`" + f" from element {view['offset']}" * bool(view["offset"])
        return "new memory"

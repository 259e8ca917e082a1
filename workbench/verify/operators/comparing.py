"""The first difference in meaning between the Python's trace and the Rust's."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from workbench.model.element_types import item_size
from workbench.model.experiments import Experiment, Failure, Trace
from workbench.toolchain.operators.recording import Recording, Refusal
from workbench.verify.operators.kernels import Kernels
from workbench.verify.operators.meaning import Held, Meaning, Step, View, is_view
from workbench.verify.operators.paths import arrays_by_path, path_text
from workbench.verify.operators.terms import Terms, rounded
from workbench.verify.operators.wording import TermWords, layout_text, short_name, step_text

ANY_TEXT = "…"
# cuda.tile compiles for whether an array starts at a multiple of this.
_ALIGNMENT = 16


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


def refusal_text(refusal: Refusal) -> str:
    """Completes "The Rust ..."."""
    if refusal.kind == "raised":
        return f"raises {refusal.cls}({refusal.message!r})"
    lead = {"invalid": "fails: ", "panic": "panics: ", "not-ported": "has not ported ", "endless": ""}
    return lead[refusal.kind] + refusal.message


def failure_text(failure: Failure) -> str:
    """Completes "The Python ..."."""
    if failure.kind in ("raised", "refused"):
        return f"raises {failure.cls}({failure.message!r})"
    return (
        f"does what no port can: {failure.message}"
        if failure.kind == "outside"
        else f"stops: {failure.message}"
    )


def has_forward_result(trace: Trace) -> bool:
    """For the trace of a backward pass."""
    return bool(trace.gradients) or not trace.failure


def first_difference(
    experiment: Experiment, python: Trace, rust: Recording, parameters: Sequence[str], kernels: Kernels
) -> Parting | None:
    """`experiment` has all the arguments that the Rust got, and `parameters` names a backward's results."""
    return next(_Comparison(experiment, python, rust, parameters, kernels).differences(), None)


def _versus(subject: str, python: object, rust: object) -> str:
    return f"{subject} {rust} in the Rust and {python} in the Python"


def _flat(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict) and "fields" in value:
        for key, part in value["fields"].items():
            yield from _flat(f"{name}.{key}", part)
    elif isinstance(value, list | tuple):
        for index, part in enumerate(value):
            yield from _flat(f"{name}[{index}]", part)
    else:
        yield name, value


def _kind_text(value: Any) -> str:
    if isinstance(value, Held):
        return layout_text(value.view)
    return f"a list of {len(value)}" if isinstance(value, list) else repr(value)


def _bytes(view: View) -> tuple[int, int]:
    size = item_size(view["dtype"])
    reach = sum(
        (extent - 1) * abs(stride) for extent, stride in zip(view["shape"], view["strides"], strict=True)
    )
    return view["offset"] * size, (view["offset"] + reach + 1) * size


def _overlap(first: View, second: View) -> int | None:
    """How many bytes after the first array the second starts, if their spans meet."""
    if first["buffer"] != second["buffer"] or 0 in first["shape"] or 0 in second["shape"]:
        return None
    (start, end), (other_start, other_end) = _bytes(first), _bytes(second)
    return other_start - start if start < other_end and other_start < end else None


def _strides(view: View) -> list[int]:
    """Those that matter."""
    pairs = zip(view["shape"], view["strides"], strict=True)
    return [] if 0 in view["shape"] else [stride for extent, stride in pairs if extent > 1]


class _Comparison:
    def __init__(
        self,
        experiment: Experiment,
        python: Trace,
        rust: Recording,
        parameters: Sequence[str],
        kernels: Kernels,
    ) -> None:
        self._arch, self._python, self._rust = experiment.arch, python, rust
        self._parameters, self._kernels = parameters, kernels
        self._inputs = {
            path_text(path): vars(array) for path, array in arrays_by_path(experiment.call).items()
        }
        self._names = {view["buffer"]: name for name, view in reversed(self._inputs.items())}
        self._terms = Terms()
        self._at = len(python.events), len(rust.events)

    def differences(self) -> Iterator[Parting]:
        failure, refusal = self._python.failure, self._rust.refusal
        if self._parameters and failure and has_forward_result(self._python) != bool(self._rust.forward):
            endings = (
                ("succeeds", refusal_text(refusal))
                if refusal and not self._rust.forward
                else (failure_text(failure), "succeeds")
            )
            yield self._found(f"the Python's forward {endings[0]}, and the Rust's {endings[1]}")
        if failure and refusal and failure.kind == "refused" and refusal.kind != "endless":
            return
        self._wanted, self._got = (
            Meaning(self._terms, side.events, self._names, self._kernels.only_read)
            for side in (self._python, self._rust)
        )
        ends = self._at
        for python, rust in itertools.zip_longest(self._wanted.steps, self._got.steps):
            if (failure and not python and not refusal) or (refusal and not rust):
                break
            self._at = python.index if python else ends[0], rust.index if rust else ends[1]
            yield from self._steps(python, rust)
        self._at = ends
        if failure or refusal:
            yield from self._endings(failure, refusal)
            return
        for results in paired_results(self._python, self._rust, self._parameters):
            yield from self._returned(results)
        for name, view in self._inputs.items():
            yield from self._contents(f"at the end, `{name}`", self._wanted.held(view), self._got.held(view))
        counts = {1, *(event["count"] for event in self._python.events if event["op"] == "choice")}
        for index, event in enumerate(self._rust.events):
            if event["op"] == "choice" and event["count"] not in counts:
                message = f"the Rust tunes among {event['count']} configurations, and the Python never does"
                yield Parting(message, ends[0], index)

    def _found(self, message: str) -> Parting:
        return Parting(message, *self._at)

    def _endings(self, failure: Failure | None, refusal: Refusal | None) -> Iterator[Parting]:
        if failure and refusal and failure.kind == refusal.kind == "raised" and failure.cls == refusal.cls:
            pattern = ".*".join(map(re.escape, refusal.message.split(ANY_TEXT)))
            if re.fullmatch(pattern, failure.message, re.DOTALL):
                return
        python, rust = (
            failure_text(failure) if failure else "succeeds",
            refusal_text(refusal) if refusal else "succeeds",
        )
        yield self._found(f"the Python {python}, and the Rust {rust}")

    def _steps(self, python: Step | None, rust: Step | None) -> Iterator[Parting]:
        wanted, got = (step_text(step.event) if step else "has ended" for step in (python, rust))
        if not python or not rust or wanted != got or python.event.get("kernel") != rust.event.get("kernel"):
            yield self._found(f"the Rust {got} where the Python {wanted}")
            return
        event, is_launch = python.event, python.event["op"] == "launch"
        title = short_name(event["kernel"]) if is_launch else event.get("name", "the read")
        if len(python.args) != len(rust.args):
            yield self._found(
                _versus(f"the count of arguments of {title} is", len(python.args), len(rust.args))
            )
            return
        names = [f"`{name}`" for name in event["parameters"]] if is_launch else []
        names += [
            f"argument {at}" if event["op"] == "supplied" else "the array"
            for at in range(len(names), len(python.args))
        ]
        for name, first, second in zip(names, python.args, rust.args, strict=True):
            yield from self._values(f"{name} of {title}", first, second, is_launch)
        if is_launch:
            yield from self._launches(title, names, python, rust)

    def _launches(self, title: str, names: Sequence[str], python: Step, rust: Step) -> Iterator[Parting]:
        kernel = python.event["kernel"]
        if (grids := [tuple(step.event["grid"]) for step in (python, rust)])[0] != grids[1]:
            yield self._found(_versus(f"the grid of {title} is", *grids))
        wanted, got = (
            python.event["hints"],
            {**self._kernels.own_hints(kernel, self._arch), **rust.event["hints"]},
        )
        for hint in sorted({*wanted, *got}):
            if wanted.get(hint) != got.get(hint):
                yield self._found(
                    _versus(
                        f"the hint `{hint}` of {title} is", wanted.get(hint, "unset"), got.get(hint, "unset")
                    )
                )
        only_read = self._kernels.only_read(kernel)
        arrays = [
            (names[at], at not in only_read, first.view, second.view)
            for at, pair in enumerate(zip(python.args, rust.args, strict=True))
            for first, second in (zip(*pair, strict=True) if isinstance(pair[0], list) else [pair])
            if isinstance(first, Held)
        ]
        for name, _, first, second in arrays:
            aligned = [not (_bytes(view)[0] % _ALIGNMENT) for view in (first, second)]
            if aligned[0] and not aligned[1] and 0 not in first["shape"]:
                yield self._found(
                    _versus(f"{name} of {title} starts at the offset", first["offset"], second["offset"])
                )
        yield from self._sharing(arrays, f" of {title}")

    def _sharing(self, arrays: Sequence[tuple[str, bool, View, View]], owner: str) -> Iterator[Parting]:
        """Each array has its name, whether it may be written, and its view on each side."""
        for (name, written, python, rust), (other, also, python_2, rust_2) in itertools.combinations(
            arrays, 2
        ):
            if (written or also) and (wanted := _overlap(python, python_2)) != (
                got := _overlap(rust, rust_2)
            ):
                where = (
                    "only in the Rust"
                    if wanted is None
                    else "only in the Python"
                    if got is None
                    else "in other ways"
                )
                yield self._found(f"{name} and {other}{owner} share memory {where}")

    def _values(self, subject: str, python: Any, rust: Any, with_strides: bool) -> Iterator[Parting]:
        if isinstance(python, list) and isinstance(rust, list) and len(python) == len(rust):
            for index, pair in enumerate(zip(python, rust, strict=True)):
                yield from self._values(f"item {index} of {subject}", pair[0], pair[1], with_strides)
        elif isinstance(python, Held) and isinstance(rust, Held):
            layouts = [
                (view["dtype"], list(view["shape"]), with_strides and _strides(view))
                for view in (python.view, rust.view)
            ]
            if layouts[0] != layouts[1]:
                yield self._found(_versus(f"{subject} is", layout_text(python.view), layout_text(rust.view)))
            yield from self._contents(subject, python, rust)
        elif python != rust and not (
            isinstance(python, int | float)
            and isinstance(rust, int | float)
            and rounded(python) == rounded(rust)
        ):
            yield self._found(_versus(f"{subject} is", _kind_text(python), _kind_text(rust)))

    def _contents(self, subject: str, python: Held, rust: Held) -> Iterator[Parting]:
        """Where the Python has not written yet, the Rust may hold anything."""
        if python.contents not in (rust.contents, self._terms.nothing):
            words = TermWords(self._terms, self._names, self._wanted.steps, self._kernels.parameters)
            yield Parting(
                f"{subject} {words.contrast(python.contents, rust.contents)}",
                *self._at,
                *_causes(python, rust),
            )

    def _returned(self, results: Sequence[tuple[Any, ...]]) -> Iterator[Parting]:
        arrays = []
        for name, python, rust in results:
            wanted = self._wanted.held(python) if is_view(python) else python
            yield from self._values(
                name, wanted, self._got.held(rust) if is_view(rust) else rust, with_strides=True
            )
            if is_view(python) and is_view(rust) and 0 not in python["shape"]:
                arrays.append((name, True, python, rust))
                if (owners := [self._owner(python), self._owner(rust)])[0] != owners[1]:
                    yield self._found(_versus(f"{name} is", *owners))
        yield from self._sharing(arrays, "")

    def _owner(self, view: View) -> str:
        name = self._names.get(view["buffer"])
        return (
            f"the memory of `{name}`" + f" from element {view['offset']}" * bool(view["offset"])
            if name
            else "new memory"
        )


def paired_results(
    python: Trace, rust: Recording, parameters: Sequence[str]
) -> list[list[tuple[str, Any, Any]]]:
    """For each pass, each result's name and its value on both sides."""
    if not parameters:
        return [_paired("the result", python.result, rust.result)]
    wanted = python.result if isinstance(python.result, list | tuple) else [python.result]
    got = [value for _, value in _flat("", rust.result)]
    if isinstance(rust.result, dict) and "fields" in rust.result:
        fields = dict(rust.result["fields"])
        got = [*(fields.pop(name, None) for name in parameters), *fields.values()]
    rows = itertools.zip_longest(parameters, wanted, got)
    gradients = [
        (f"the gradient of `{name}`" if name else "a further gradient", first, second)
        for name, first, second in rows
    ]
    return [_paired("forward's result", python.forward_result, rust.forward[0]), gradients]


def _paired(name: str, python: Any, rust: Any) -> list[tuple[str, Any, Any]]:
    pairs = itertools.zip_longest(_flat(name, python), _flat(name, rust), fillvalue=("", None))
    return [(first[0] or second[0], first[1], second[1]) for first, second in pairs]


def _causes(python: Held, rust: Held) -> tuple[int | None, int | None]:
    """Each side's first write that the other lacks, followed back while the same operands differ."""
    while True:
        first, second = (
            next(
                (each for each in own.history if all(each.patch != its.patch for its in other.history)), None
            )
            for own, other in ((python, rust), (rust, python))
        )
        is_alike = first and second and len(first.operands) == len(second.operands)
        pairs = zip(first.operands, second.operands, strict=True) if first and second and is_alike else ()
        deeper = next(
            (
                pair
                for pair in pairs
                if pair[0].contents != pair[1].contents and pair[0].history and pair[1].history
            ),
            None,
        )
        if not deeper:
            return first.event if first else None, second.event if second else None
        python, rust = deeper

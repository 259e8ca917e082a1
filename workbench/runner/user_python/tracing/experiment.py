"""Runs one operator on one call."""

import dis
import inspect
import itertools
from collections.abc import Callable
from types import ModuleType
from typing import Any

from ..operators.describing import find_operator
from ..operators.values import fields_of, record_of
from ..unknowns import Undetermined, stop_at_all, watching
from .inputs import Inputs
from .library import library_named, view_of
from .recording import Recording, begin
from .state import ModuleState
from .watching import WATCH, Stop

_MOST_FLIPS = 8
_RAISE = dis.opmap["RAISE_VARARGS"]

Trace = dict[str, Any]
_Meaning = list[tuple[str, tuple[str, int] | None]]
Launcher = Callable[[dict[str, Any], dict[int, bytearray]], None]


class _Context:
    """What autograd gives a forward and its backward."""

    def __init__(self, needs_input_grad: tuple[bool, ...]) -> None:
        self.needs_input_grad = needs_input_grad
        self.saved_tensors: tuple[Any, ...] = ()

    def save_for_backward(self, *tensors: Any) -> None:
        self.saved_tensors = tensors

    def _note(self, *_: object) -> None:
        """These tell only autograd something."""

    mark_dirty = mark_non_differentiable = set_materialize_grads = save_for_forward = _note


class Operator:
    """An operator in one loading of its module. `files` define the functions that it reaches."""

    def __init__(self, module: ModuleType, name: str, files: set[str]) -> None:
        self._function, self._files = find_operator(module, name), files
        cls, _, self._pass = name.rpartition(".")
        self._cls = getattr(module, cls) if cls and self._pass in ("forward", "backward") else None
        self._signature = inspect.signature(self._cls.forward if self._cls else self._function)
        setup = getattr(self._cls, "setup_context", None)
        self._setup = setup if setup and WATCH.is_users(inspect.unwrap(setup).__code__.co_filename) else None
        if self._cls and not self._setup:
            self._signature = self._signature.replace(parameters=[*self._signature.parameters.values()][1:])
        self._paths: dict[frozenset[Any], int] = {}
        self._state = ModuleState()
        self._state.note(vars(module))

    def defaults(self) -> dict[str, Any]:
        given = (each for each in self._signature.parameters.values() if each.default is not each.empty)
        return {each.name: record_of(each.default, lambda _: None) for each in given}

    def trace(self, experiment: dict[str, Any]) -> Trace:
        first = trace = self._in_fresh_process(experiment)
        # With the seed 0, a test of the data that ends the call is given the other answer.
        for _ in range(0 if experiment["seed"] else _MOST_FLIPS):
            reads = [event["value"] for event in trace["events"] if event["op"] == "read"]
            if "failure" not in trace or len(reads) <= len(experiment["reads"]) or reads[-1] is not False:
                break
            experiment = {**experiment, "reads": [*reads[:-1], True]}
            trace = self._in_fresh_process(experiment)
        trace = first if "failure" in trace else trace
        # Most calls take the path of an earlier one, and then only its number is sent.
        steps, count = trace.pop("steps"), len(self._paths)
        trace["path"] = self._paths.setdefault(steps, count)
        return (
            trace | {"steps": [each for each in steps if each[0] in self._files]}
            if trace["path"] == count
            else trace
        )

    def run_for_real(self, experiment: dict[str, Any], launch: Launcher) -> Trace:
        recording, memory = Recording(experiment, object(), launch), experiment["memory"]
        WATCH.reset()
        try:
            trace = self._run(experiment, recording, memory)
        finally:
            self._state.restore()
        kept = memory.keys() | {
            view["buffer"] for view in _views_in([trace.get("result"), trace.get("forward_result")])
        }
        final = {n: recording.memory_of(buffer) for buffer, n in recording.numbers.items() if n in kept}
        return trace | {"memory": list(final.items())}

    def _in_fresh_process(self, experiment: dict[str, Any]) -> Trace:
        process = object()
        WATCH.reset()
        try:
            trace = self._run(experiment, Recording(experiment, process), {})
            if experiment["repeat"] and "failure" not in trace:
                again = self._run(experiment, Recording(experiment, process), {})
                trace |= _state_kept(*(_meaning(each, experiment["buffers"]) for each in (trace, again)))
        finally:
            self._state.restore()
        return trace | {"steps": frozenset(WATCH.arcs | WATCH.turns)}

    def _run(self, experiment: dict[str, Any], recording: Recording, memory: dict[int, bytearray]) -> Trace:
        library = library_named(experiment["library"])
        trace: Trace = {"events": begin(recording).events}
        inputs, error = Inputs(library, recording, memory), None
        with watching() as met:
            try:
                bound = inputs.bound(self._signature, experiment["args"])
                gradients = inputs.value(experiment["gradients"])
                with library.gradients(not self._cls), WATCH.following(self._state.note):
                    if self._cls:
                        result = self._passes(bound, gradients, inputs, recording, trace)
                    else:
                        result = self._function(*bound.args, **bound.kwargs)
                trace["result"] = recording.to_json(_result(result))
            except BaseException as raised:
                error = raised
        stop_at_all([gap for gap in met if gap.pending])
        if error := WATCH.stopped or (Undetermined(met[0]) if met and not error else error):
            trace.pop("result", None)
            trace["failure"] = _failure(error, recording)
        return trace

    def _passes(
        self,
        bound: inspect.BoundArguments,
        given: list[Any],
        inputs: Inputs,
        recording: Recording,
        trace: Trace,
    ) -> Any:
        assert self._cls
        bound.apply_defaults()
        context = _Context(tuple(bool(view_of(each) and each.requires_grad) for each in bound.args))
        result = self._cls.forward(*[context] * (not self._setup), *bound.args, **bound.kwargs)
        if self._setup:
            self._setup(context, bound.args, result)
        if self._pass == "forward":
            return result
        trace["forward_result"], trace["gradients"], gradients = recording.to_json(_result(result)), [], []
        for index, output in enumerate(map(view_of, result if isinstance(result, tuple) else (result,))):
            gradient = given[index] if index < len(given) else ...
            view = view_of(gradient)
            if output is None or gradient is None:
                gradient = record = None
            elif view and (view.dtype, view.shape) == (output.dtype, output.shape):
                record = "given"
            else:
                gradient = inputs.like(output)
                record = recording.to_json(view_of(gradient))
            gradients.append(gradient)
            trace["gradients"].append(record)
        return self._function(context, *gradients)


def _result(value: Any, depth: int = 0) -> Any:
    if view := view_of(value):
        return view
    if depth < 8 and isinstance(value, tuple | list) and not hasattr(value, "_asdict"):
        return [_result(each, depth + 1) for each in value]
    record = record_of(value, lambda _: None)
    if depth < 8 and isinstance(record, dict) and record.keys() & {"dict", "object"}:
        fields = value if isinstance(value, dict) else fields_of(value) or {}
        return {"fields": {name: _result(each, depth + 1) for name, each in fields.items()}}
    return float(value) if isinstance(value, float) else record


def _views_in(value: Any) -> list[dict[str, Any]]:
    if isinstance(value, dict):
        return (
            [value]
            if "strides" in value and "buffer" in value
            else _views_in([*value.get("fields", {}).values()])
        )
    return [view for each in value for view in _views_in(each)] if isinstance(value, list) else []


def _state_kept(first: _Meaning, second: _Meaning) -> Trace:
    """The place is that of the last event in which the two runs differ."""
    for (one, here), (other, there) in itertools.zip_longest(first, second, fillvalue=("", None)):
        if one != other:
            return {"keeps_state": True, "state_place": here if len(first) >= len(second) else there}
    return {}


def _meaning(trace: Trace, first_new: int) -> _Meaning:
    """As text, in which NaN equals itself. A cached search is not made again, nor are its trial arrays."""
    numbers: dict[int, int] = {}

    def renumbered(value: Any) -> Any:
        if not isinstance(value, dict):
            return [renumbered(each) for each in value] if isinstance(value, list) else value
        if "strides" in value and value.get("buffer", 0) >= first_new:
            return {**value, "buffer": numbers.setdefault(value["buffer"], -1 - len(numbers))}
        return {key: renumbered(part) for key, part in value.items()}

    ends = [renumbered(trace.get(key)) for key in ("result", "forward_result", "failure")]
    kept: _Meaning = []
    for event in reversed(trace["events"]):
        out = event["out"]["buffer"] if event["op"] in ("write", "reduce") else -1
        if event["op"] != "choice" and (out < first_new or out in numbers):
            kept.append((repr(renumbered({**event, "file": "", "line": 0})), (event["file"], event["line"])))
    return [*kept, (repr(ends), None)]


def _failure(error: BaseException, recording: Recording) -> dict[str, Any]:
    place, kind, step = {"file": "", "line": 0}, "refused", error.__traceback__
    while step:
        code = step.tb_frame.f_code
        is_users = WATCH.is_users(code.co_filename)
        kind = "raised" if is_users and code.co_code[step.tb_lasti] == _RAISE else "refused"
        place = {"file": code.co_filename, "line": step.tb_lineno} if is_users else place
        step = step.tb_next
    if isinstance(error, Undetermined) or str(error).startswith("tileport's stand-in"):
        failure = error.gap.failure if isinstance(error, Undetermined) else None
        why = failure.reply["cause"].replace("A kernel", "It", 1) if failure else str(error)
        error = Stop("outside", f"a value that cannot be had here. {why}".rstrip(". "))
        recording.events.append({"op": "outside", "name": str(error), **place})
    if isinstance(error, MemoryError | RecursionError) or "can't allocate memory" in str(error):
        error = Stop("limit", "It needs too much of the host's memory.")
    if isinstance(error, Stop):
        return {"kind": error.kind, "cls": "", "message": str(error), **place}
    message = error.args[0] if len(error.args) == 1 and isinstance(error.args[0], str) else str(error)
    return {"kind": kind, "cls": type(error).__name__, "message": message, **place}

"""Runs operators in a child under the user's Python, on arrays without data or on a few real numbers."""

import base64
import functools
import json
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from workbench.base.errors import BadInput, Place
from workbench.base.jobs import Job
from workbench.base.workers import WorkerEnded
from workbench.model.calls import Call, CallArray, CallValue, Foreign, arrays_of, map_call_arrays
from workbench.model.experiments import Arc, Event, Experiment, Failure, Trace, Turn
from workbench.model.facts import KernelFacts, KernelRef
from workbench.model.launches import Argument, ArraySpec, Fill, Launch
from workbench.model.operators import SUPPLIED, library_of
from workbench.runner.user_python.journal import FOLDER_VARIABLE
from workbench.source.call_records import value_from_json, value_to_json
from workbench.source.children import UserChild
from workbench.source.module_paths import module_known_as
from workbench.source.reply_cache import ReplyCache
from workbench.source.worker_client import error_of, import_seconds

# Steps bound the user's Python. This is for a wait, or a loop inside a library.
EXPERIMENT_SECONDS = 30.0

_MOST_DEATHS = 3
_MOST_CONTENTS = 4096
_VARIABLES = {"CUDA_VISIBLE_DEVICES": "-1", "TORCHDYNAMO_DISABLE": "1", "PYTHONHASHSEED": "0"}
_VARIABLES |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}

Memory = dict[int, bytearray]
Launcher = Callable[[Event, Memory], None]
_Path = tuple[frozenset[Arc], frozenset[Turn]]


def launch_of(event: Event) -> Launch:
    """A launch event as a record without contents. Its `source` is the kernel's file."""
    numbers: dict[int, int] = {}

    def argument(value: Any) -> Any:
        if isinstance(value, dict):
            buffer = numbers.setdefault(value["buffer"], len(numbers))
            return ArraySpec(
                value["dtype"], tuple(value["shape"]), tuple(value["strides"]), buffer, value["offset"]
            )
        return tuple(map(argument, value)) if isinstance(value, list) else value

    args: dict[str, Argument] = dict(zip(event["parameters"], map(argument, event["args"]), strict=True))
    return Launch(event["kernel"], tuple(event["grid"]), args, event["hints"], source=event["source"])


class Tracer:
    """For any thread. Its child starts at the first question, and again when a module of the user's changes.

    What concerns one call is its trace's `failure`. An operator that cannot be loaded raises BadInput.
    """

    def __init__(self, python: str) -> None:
        self._python, self._stamps = python, ReplyCache(python)
        self._lock = threading.Lock()
        self._child = UserChild(python, "tracing.serve", prepare=_prepare)
        self._sources: dict[str, str] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """The next question starts a new child."""
        with self._lock:
            self._stop()

    def trace(
        self, facts: KernelFacts, experiments: Sequence[Experiment], job: Job | None = None
    ) -> list[Trace]:
        # Modules that ask about the GPU at their import are loaded for each.
        order = sorted(
            range(len(experiments)), key=lambda at: (experiments[at].arch, experiments[at].sm_count)
        )
        asked = [(experiments[at].call, _experiment(facts, experiments[at])) for at in order]
        traces = dict(zip(order, self._ask(facts, asked, job or Job()), strict=True))
        return [traces[at] for at in range(len(experiments))]

    def run(
        self,
        facts: KernelFacts,
        experiment: Experiment,
        memory: Memory,
        launch: Launcher,
        job: Job | None = None,
        blank: int = 0,
    ) -> Trace:
        """On real numbers. `memory` has the bytes of the call's buffers, and gets those of the result's too.

        `launch` carries out a launch event, and changes its buffers in place. A new buffer is all the byte
        `blank`. An event `supplied` has the bytes of its result as `data`.
        """
        request = _experiment(facts, experiment) | {"memory": _encoded(memory), "blank": blank}
        return self._ask(facts, [(experiment.call, request)], job or Job(), (memory, launch))[0]

    def _ask(
        self,
        facts: KernelFacts,
        asked: list[tuple[Call, dict[str, Any]]],
        job: Job,
        real: tuple[Memory, Launcher] | None = None,
    ) -> list[Trace]:
        while not self._lock.acquire(timeout=0.05):
            job.raise_if_cancelled()
        try:
            if not self._stamps.are_unchanged(self._sources):
                self._stop()
            traces: list[Trace] = []
            for _ in range(_MOST_DEATHS):
                if len(traces) < len(asked):
                    self._exchange(facts, asked[len(traces) :], traces, job, real)
            rest = Failure(
                "crashed", "", f"It was not run, since {_MOST_DEATHS} calls before it hung or crashed."
            )
            return traces + [Trace(failure=rest)] * (len(asked) - len(traces))
        finally:
            self._lock.release()

    def _exchange(
        self,
        facts: KernelFacts,
        asked: list[tuple[Call, dict[str, Any]]],
        traces: list[Trace],
        job: Job,
        real: tuple[Memory, Launcher] | None,
    ) -> None:
        """Adds to `traces`, up to and with that of the experiment in which the child dies."""
        child = self._child.running or self._child.start()
        ref, calls = KernelRef(facts.kernel, facts.root), iter(call for call, _ in asked)
        request = {"root": ref.root, "module": ref.module, "name": ref.name, "files": list(facts.files)}
        child.tell(request | {"experiments": [experiment for _, experiment in asked]})
        defaults: dict[str, CallValue] | None = None
        paths: dict[int, _Path] = {}
        try:
            while "sources" not in (
                reply := child.hear(
                    job=job, timeout=import_seconds() if defaults is None else EXPERIMENT_SECONDS
                )
            ):
                if "trace" in reply:
                    traces.append(_trace(reply["trace"], next(calls), defaults or {}, paths))
                    if real:
                        real[0].update(_decoded(reply["trace"]["memory"]))
                elif "launch" in reply and real:
                    real[1](_event(reply["launch"]), memory := _decoded(reply["memory"]))
                    child.tell({"memory": _encoded(memory)})
                else:
                    defaults = _defaults(reply["defaults"]) if "defaults" in reply else None
        except WorkerEnded as ended:
            self._stop()
            if defaults is None:
                how = f"took over {import_seconds():g} s" if ended.finished.timed_out else str(ended)
                advice = "Check that it can be imported. If it is only slow, raise TILEPORT_IMPORT_SECONDS."
                raise BadInput(
                    f"{self._python} {how} while it loaded {facts.kernel}.", advice, facts.place
                ) from None
            if next(calls, None):
                hung = Failure("limit", "", f"It did not end within {EXPERIMENT_SECONDS:g} s.")
                crashed = Failure("crashed", "", f"Python {ended}")
                traces.append(Trace(failure=hung if ended.finished.timed_out else crashed, defaults=defaults))
            return
        except BaseException:
            self._stop()
            raise
        self._sources = reply["sources"]
        if "refusal" in reply:
            raise error_of(reply["refusal"])

    def _stop(self) -> None:
        self._child.stop()
        self._sources = {}


def _prepare(folder: str) -> dict[str, str]:
    Path(folder, "settings.json").write_text(json.dumps({"arch": Experiment.arch, "supplied": SUPPLIED}))
    return {**_VARIABLES, FOLDER_VARIABLE: folder}


def _experiment(facts: KernelFacts, experiment: Experiment) -> dict[str, Any]:
    def readable(array: CallArray) -> CallArray:
        """Contents serve only for reads."""
        data = array.fill.data if len(array.fill.data or ()) <= _MOST_CONTENTS else None
        return replace(array, fill=Fill() if experiment.seed else Fill(array.fill.constant, data))

    call = map_call_arrays(experiment.call, readable)
    return {
        "library": library_of(facts, call),
        "args": {name: value_to_json(value) for name, value in call.args.items()},
        "gradients": [value_to_json(each) for each in call.gradients],
        "buffers": max((array.buffer + 1 for array in arrays_of(call)), default=0),
        "device": [experiment.arch, experiment.sm_count],
        **{key: getattr(experiment, key) for key in ("seed", "choices", "reads", "repeat", "most_events")},
    }


def _encoded(memory: Memory) -> list[tuple[int, str]]:
    return [(number, base64.b64encode(data).decode()) for number, data in memory.items()]


def _decoded(memory: list[tuple[int, str]]) -> Memory:
    return {number: bytearray(base64.b64decode(text)) for number, text in memory}


def _defaults(records: dict[str, Any]) -> dict[str, CallValue]:
    defaults = {}
    for name, record in records.items():
        try:
            defaults[name] = value_from_json(record, name)
        except BadInput:
            defaults[name] = Foreign("a value of an unknown type")
    return defaults


@functools.lru_cache(1024)
def _module_name(name: str, file: str) -> str:
    return module_known_as(name, Path(file)).name


def _event(event: Event) -> Event:
    if event["op"] == "launch":
        home = event["kernel"]
        event.update(
            kernel=f"{_module_name(home['module'], home['file'])}:{home['name']}", source=home["file"]
        )
    elif "data" in event:
        event["data"] = base64.b64decode(event["data"])
    return event


def _gradient(made: Any, given: CallValue) -> CallValue:
    if not isinstance(made, dict):
        return made and given
    layout: dict[str, Any] = made | {key: tuple(made[key]) for key in ("shape", "strides")}
    is_alike = isinstance(given, CallArray) and given.dtype == made["dtype"] and given.fill.data is None
    return CallArray(**layout, fill=given.fill if is_alike and isinstance(given, CallArray) else Fill())


def _trace(
    reply: dict[str, Any], call: Call, defaults: dict[str, CallValue], paths: dict[int, _Path]
) -> Trace:
    """`paths` are those that the child has sent, by their numbers."""
    if "steps" in reply:
        arcs, turns = (frozenset(tuple(each) for each in reply["steps"] if len(each) == n) for n in (3, 4))
        paths[reply["path"]] = arcs, turns
    (arcs, turns), failure = paths.get(reply.get("path", -1), (frozenset(), frozenset())), None
    if failed := reply.get("failure"):
        place = Place(failed["file"], failed["line"]) if failed["file"] else None
        failure = Failure(failed["kind"], failed["cls"], failed["message"], place)
    given = dict(enumerate(call.gradients))
    return Trace(
        events=tuple(map(_event, reply["events"])),
        result=reply.get("result"),
        failure=failure,
        forward_result=reply.get("forward_result"),
        gradients=tuple(_gradient(each, given.get(at)) for at, each in enumerate(reply.get("gradients", ()))),
        defaults=defaults,
        arcs=arcs,
        turns=turns,
        keeps_state=reply.get("keeps_state", False),
        state_place=Place(*reply["state_place"]) if reply.get("state_place") else None,
    )

"""Guesses a call of an operator that has none, from its signature and from its kernels' launches."""

import ast
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from workbench.base.errors import BadInput
from workbench.base.jobs import Job
from workbench.model.calls import Ambient, Call, CallArray, CallValue, DtypeValue, Items, map_call_arrays
from workbench.model.element_types import FLOATS
from workbench.model.experiments import Experiment, Trace
from workbench.model.launches import Argument, ArraySpec, Fill, Launch, contiguous_strides
from workbench.model.operators import OperatorFacts, library_of
from workbench.model.sharing import arrays_in
from workbench.runner.user_python.fingerprint import parse_definition
from workbench.source.tracer import Tracer, launch_of

_MOST_EXPERIMENTS = 400
_MOST_CANDIDATES = 16
_FLAG = re.compile(r"(^|_)(is|use|has|with)_|causal|training|in_?place")
_FRACTIONS = {"eps": 1e-5, "scal": 0.125, "alpha": 0.5, "beta": 0.5, "factor": 2.0, "prob": 0.25}

Known = Mapping[str, Sequence[Launch]]
# Whether it can be kept, whether it returned, how like the known launches it is, and how far it came.
_Merit = tuple[bool, bool, float, int]


def guess_calls(facts: OperatorFacts, launches: Known, tracer: Tracer, job: Job) -> tuple[list[Call], str]:
    """`launches` are by kernel. With no call, the text says why."""
    known = [launch for kernel in facts.kernels for launch in launches.get(kernel, ())[:1]]
    if not known:
        return [], "None of its kernels has a launch to go by."
    bare = Call(facts.kernel, {}, guessed=True)
    bare = replace(bare, library=library_of(facts, bare))
    try:
        return _guess(facts, bare, known, launches, tracer, job)
    except BadInput:
        if bare.library == "cupy" or any(re.search(r"\btorch\b", text) for text in facts.files.values()):
            raise
    # Code that names no library takes CuPy's arrays too, which need no package.
    return _guess(facts, replace(bare, library="cupy"), known, launches, tracer, job)


def _guess(
    facts: OperatorFacts, bare: Call, known: list[Launch], launches: Known, tracer: Tracer, job: Job
) -> tuple[list[Call], str]:
    defaults = tracer.trace(facts, [Experiment(bare)], job)[0].defaults
    options = {p.name: _options(p.name, facts, known) for p in facts.parameters if p.name not in defaults}
    tried: dict[str, tuple[_Merit, Call, Trace]] = {}
    best, waiting = None, [{name: values[0] for name, values in options.items()}]
    while calls := [_numbered(bare, args, facts.is_backward) for args in waiting]:
        calls = [*{repr(call): call for call in calls if repr(call) not in tried}.values()]
        calls = calls[: _MOST_EXPERIMENTS - len(tried)]
        for call, trace in zip(calls, tracer.trace(facts, [*map(Experiment, calls)], job), strict=True):
            tried[repr(call)] = _merit(trace, launches), call, trace
        former, best = best, max(tried.values(), key=lambda each: each[0])
        is_done = best is former or best[0][:3] == (True, True, 1)
        waiting = [] if is_done else list(_neighbours(best[1].args, options))
    assert best
    merit, call, trace = best
    return ([replace(call, gradients=trace.gradients)], "") if merit[0] else ([], _obstacle(trace, launches))


def _options(name: str, facts: OperatorFacts, known: Sequence[Launch]) -> list[CallValue]:
    """The likeliest first."""
    nodes = [node for each in facts.functions.values() for node in ast.walk(parse_definition(each.source))]
    notes = (node.annotation for node in nodes if isinstance(node, ast.arg) and node.arg == name)
    annotation, word = (
        next((ast.unparse(each) for each in notes if each), "").lower(),
        name.lower().strip("_"),
    )
    is_array = re.search("tensor|array", annotation) or any(
        isinstance(node, ast.Attribute) and ast.unparse(node.value) == name for node in nodes
    )
    passed = [value for launch in known for value in _by_likeness(word, launch.args)]
    passed = [value for launch in known for key, value in launch.args.items() if key.lower() == word] + passed
    specs = [spec for value in passed for spec in arrays_in(value)]
    arrays: list[CallValue] = [_array(spec, spec.shape) for spec in specs]
    arrays += [_array(spec, shape) for spec in specs for shape in _other_shapes(spec.shape)]
    if re.search("list|sequence", annotation) and is_array:
        arrays = [Items("list", (each, each)) for each in arrays]
    tests = (node for node in nodes if isinstance(node, ast.Compare) and ast.unparse(node.left) == name)
    literals = [part.value for test in tests for part in ast.walk(test) if isinstance(part, ast.Constant)]
    others: list[CallValue] = [each for each in literals if isinstance(each, str)]
    others += [
        value
        for launch in known
        for key, value in launch.args.items()
        if key.lower() == word and isinstance(value, int | float)
    ]
    if word.endswith(("stream", "device")):
        return [Ambient("stream" if word.endswith("stream") else "device")]
    if "dtype" in word + annotation:
        return [DtypeValue(each) for each in dict.fromkeys(spec.dtype for spec in specs)] or [None]
    others += [False, True] * bool(annotation == "bool" or _FLAG.search(word))
    others += [value for part, value in _FRACTIONS.items() if part in word] + [0.5] * ("float" in annotation)
    others += [1, 2, *(extent for spec in specs[:1] for extent in spec.shape)] * (annotation == "int")
    rest: list[CallValue] = [None, 1, 2, 0.5, -1]
    chosen = arrays if is_array or not others else []
    return [*{repr(each): each for each in [*chosen[:_MOST_CANDIDATES], *others, *rest]}.values()]


def _by_likeness(word: str, args: Mapping[str, Argument]) -> list[Argument]:
    """As `w` and `weight_ptr` are like `weight`."""

    def likeness(key: str) -> tuple[bool, bool]:
        return word in key.lower() or key.lower() in word, key.lower()[:1] == word[:1]

    return [args[key] for key in sorted(args, key=likeness, reverse=True)]


def _other_shapes(shape: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
    """An operator often flattens what it is given."""
    if shape and shape[0] % 2 == 0:
        yield (2, shape[0] // 2, *shape[1:])
    yield from ((1, *shape), (1, 1, *shape), shape[-1:])


def _array(spec: ArraySpec, shape: tuple[int, ...]) -> CallArray:
    """Indices stay valid. A float's contents may have been those of an output."""
    keeps_fill = spec.dtype not in FLOATS and (
        spec.fill.data is None or shape[-1:] != shape or shape == spec.shape
    )
    return CallArray(spec.dtype, shape, contiguous_strides(shape), 0, 0, spec.fill if keeps_fill else Fill())


def _neighbours(
    args: Mapping[str, CallValue], options: Mapping[str, list[CallValue]]
) -> Iterator[dict[str, CallValue]]:
    """Arrays often have to change together."""
    arrays = {name: value for name, value in args.items() if isinstance(value, CallArray)}
    for model in arrays.values():
        for shape in (model.shape, *_other_shapes(model.shape)):
            alike = (name for name, each in arrays.items() if each.shape == model.shape)
            yield {**args, **{name: _array(arrays[name], shape) for name in alike}}
        yield {**args, **{name: model for name, each in arrays.items() if each.dtype in FLOATS}}
    for rank in range(max(map(len, options.values()), default=0)):
        yield from ({**args, name: values[rank]} for name, values in options.items() if rank < len(values))


def _numbered(bare: Call, args: Mapping[str, CallValue], is_backward: bool) -> Call:
    buffers = itertools.count()

    def own(array: CallArray) -> CallArray:
        return replace(array, buffer=next(buffers), requires_grad=is_backward and array.dtype in FLOATS)

    return map_call_arrays(replace(bare, args=args), own)


def _likeness(launch: Launch, model: Launch) -> float:
    """From 0 to 1, or -1 if its ranks or types are others. A guessed model's widths are only guesses."""
    points = []
    for name, value in launch.args.items():
        own, theirs = arrays_in(value)[:1], arrays_in(model.args.get(name, 0))[:1]
        if len(own) != len(theirs):
            return -1
        for a, b in zip(own, theirs, strict=True):
            is_near = model.guessed and (a.dtype in FLOATS) == (b.dtype in FLOATS)
            if len(a.shape) != len(b.shape) or not (a.dtype == b.dtype or is_near):
                return -1
            points += [a.dtype == b.dtype, a.shape == b.shape]
    return sum(points) / len(points) if points else 1


def _fits(trace: Trace, launches: Known) -> dict[str, float]:
    made = [launch_of(event) for event in trace.events if event["op"] == "launch"]
    return {
        launch.kernel: max(
            (_likeness(launch, model) for model in launches.get(launch.kernel, ())), default=-1
        )
        for launch in made
    }


def _merit(trace: Trace, launches: Known) -> _Merit:
    fits = _fits(trace, launches).values()
    has_returned = bool(fits) and not trace.failure
    return (
        has_returned and min(fits) >= 0,
        has_returned,
        sum(fits) / len(fits) if fits else -2,
        len(trace.lines),
    )


def _obstacle(trace: Trace, launches: Known) -> str:
    if failure := trace.failure:
        what = (
            f"stops at {failure.message}"
            if failure.kind == "outside"
            else f"ends with {failure.cls or 'this'}: {failure.message}"
        )
        where = f" ({failure.place})" if failure.place else ""
        return f"The nearest guess {what.splitlines()[0].rstrip(':. ')}{where}."
    if unfit := [kernel for kernel, likeness in _fits(trace, launches).items() if likeness < 0]:
        return f"No guess gives {unfit[0]} the ranks and types of a launch that it has."
    return "No guess makes it launch a kernel."

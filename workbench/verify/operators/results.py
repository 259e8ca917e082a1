"""Which result of the Rust stands for which of the Python."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from workbench.model.experiments import Trace
from workbench.toolchain.operators.recording import Recording
from workbench.translate.operators.parameters import rust_names

# A result's name, and its value in the Python and in the Rust.
Pair = tuple[str, Any, Any]


def has_forward_result(trace: Trace) -> bool:
    """For the trace of a backward pass."""
    return bool(trace.gradients) or not trace.failure


def paired_results(python: Trace, rust: Recording, parameters: Sequence[str]) -> list[list[Pair]]:
    """Those of each pass. Only a backward pass has `parameters`, after which its gradients are named."""
    if not parameters:
        return [_paired("the result", python.result, rust.result)]
    wanted = python.result if isinstance(python.result, list) else [python.result]
    got = [value for _, value in _flat("", rust.result)]
    if fields := _fields(rust.result):
        got = [*(fields.pop(name, None) for name in parameters), *fields.values()]
    gradients = [
        (f"the gradient of `{name}`" if name else "a further gradient", first, second)
        for name, first, second in itertools.zip_longest(parameters, wanted, got)
    ]
    return [_paired("forward's result", python.forward_result, rust.forward[0]), gradients]


def _fields(value: Any) -> dict[str, Any]:
    return dict(value.get("fields", {})) if isinstance(value, dict) else {}


def _flat(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if fields := _fields(value):
        for key, part in fields.items():
            yield from _flat(f"{name}.{key}", part)
    elif isinstance(value, list):
        for index, part in enumerate(value):
            yield from _flat(f"{name}[{index}]", part)
    else:
        yield name, value


def _paired(name: str, python: Any, rust: Any) -> list[Pair]:
    """By name where both sides have names, else in order. None stands for what a side lacks."""
    wanted, got = _fields(python), _fields(rust)
    if wanted and got:
        keys = {own: key for key, own in rust_names(wanted).items()}
        names = dict.fromkeys([*keys, *got])
        parts = (_paired(f"{name}.{own}", wanted.get(keys.get(own, "")), got.get(own)) for own in names)
        return [pair for part in parts for pair in part]
    pairs = itertools.zip_longest(_flat(name, python), _flat(name, rust), fillvalue=("", None))
    return [(first[0] or second[0], first[1], second[1]) for first, second in pairs]

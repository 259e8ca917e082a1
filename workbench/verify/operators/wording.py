"""Arrays, events and contents in plain words."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from workbench.model.calls import Ambient, Call, CallArray, CallValue, DtypeValue, Fields, Foreign, Items
from workbench.model.experiments import Event, Failure
from workbench.model.launches import contiguous_strides
from workbench.toolchain.operators.recording import Refusal
from workbench.verify.operators.meaning import Step
from workbench.verify.operators.terms import Term, Terms
from workbench.verify.operators.views import View, is_view

_SIGNS = {"add": "+", "sub": "-", "mul": "*", "div": "/", "eq": "==", "ne": "!=", "lt": "<", "le": "<="}
_SIGNS |= {"gt": ">", "ge": ">=", "and": "&", "or": "|"}
_DEPTH = 4


def short_name(kernel: str) -> str:
    return kernel.partition(":")[2]


def layout_text(view: View) -> str:
    shape, strides = tuple(view["shape"]), tuple(view["strides"])
    text = f"{view['dtype']}{list(shape)}"
    text += f" strides {list(strides)}" * (strides != contiguous_strides(shape))
    return text + f" offset {view['offset']}" * bool(view["offset"])


def value_text(value: CallValue) -> str:
    match value:
        case CallArray():
            return layout_text(vars(value)) + " with requires_grad" * value.requires_grad
        case Items(_, items):
            return f"[{', '.join(map(value_text, items))}]"
        case Fields(_, values):
            return "{" + ", ".join(f"{key}: {value_text(part)}" for key, part in values.items()) + "}"
        case DtypeValue(text) | Foreign(text) | Ambient(text):
            return text
    return repr(value)


def call_text(call: Call) -> str:
    text = ", ".join(f"{name}={value_text(value)}" for name, value in call.args.items())
    return text + f"; gradients {', '.join(map(value_text, call.gradients))}" * bool(call.gradients)


def step_text(event: Event) -> str:
    """Completes "The Python ..."."""
    if event["op"] == "launch":
        return f"launches {short_name(event['kernel'])}"
    return (
        f"calls the supplied `{event['name']}`"
        if event["op"] == "supplied"
        else "waits for a number from the device"
    )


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
    lead = "needs what no port has" if failure.kind == "outside" else "stops"
    return f"{lead}: {failure.message}"


def _applied(operation: str, operands: Sequence[str]) -> str:
    return (
        f"({f' {_SIGNS[operation]} '.join(operands)})"
        if operation in _SIGNS
        else f"{operation}({', '.join(operands)})"
    )


class EventWords:
    """One side's events as rows. The caller's buffers go by `names`, and new ones are t1, t2 and so on."""

    def __init__(self, names: Mapping[int, str], parameters: Callable[[str], Sequence[str]]) -> None:
        self._names, self._given, self._parameters = dict(names), len(names), parameters

    def value(self, value: Any) -> str:
        if is_view(value):
            name = self._names.setdefault(value["buffer"], f"t{len(self._names) - self._given + 1}")
            return f"{name}: {layout_text(value)}"
        if isinstance(value, list | tuple):
            return f"[{', '.join(map(self.value, value))}]"
        if not isinstance(value, dict):
            return repr(value)
        if "fields" in value:
            return (
                "{" + ", ".join(f"{name}={self.value(part)}" for name, part in value["fields"].items()) + "}"
            )
        if "op" not in value:
            return str(*value.values())
        operands = list(map(self.value, value["args"]))
        return _applied(value["dtype"] if value["op"] == "cast" else value["op"], operands)

    def event(self, event: Event) -> str:
        match event["op"]:
            case "launch":
                names = [
                    *(f"{name}=" for name in event.get("parameters") or self._parameters(event["kernel"])),
                    *[""] * len(event["args"]),
                ]
                args = ", ".join(
                    name + self.value(each) for name, each in zip(names, event["args"], strict=False)
                )
                hints = "".join(f", {name} {value}" for name, value in sorted(event["hints"].items()))
                return f"launch {short_name(event['kernel'])}({args}), grid {tuple(event['grid'])}{hints}"
            case "write":
                return f"{self.value(event['out'])} = {self.value(event['value'])}"
            case "reduce":
                reduced = f"{event['kind']}({self.value(event['input'])}, axes {event['axes']})"
                return f"{self.value(event['out'])} = {reduced}"
            case "read":
                return f"wait for {self.value(event['input'])}, which is {event['value']}"
            case "supplied":
                called = _applied(event["name"], list(map(self.value, event["args"])))
                return f"{self.value(event['out'])} = {called}"
            case "choice":
                return f"tune: configuration {event['choice']} of {event['count']}"
        return f"{event['name']}, which no port can do"


class TermWords:
    def __init__(
        self,
        terms: Terms,
        names: Mapping[int, str],
        steps: Sequence[Step],
        parameters: Callable[[str], Sequence[str]],
    ) -> None:
        self._nodes, self._names, self._steps, self._parameters = terms.nodes, names, steps, parameters

    def contrast(self, python: Term, rust: Term) -> str:
        """Completes "The array ..."."""
        wanted, got = self._text(python, _DEPTH), self._text(rust, _DEPTH)
        if wanted == got:
            return f"holds {got} on both sides, but of other elements, or in another order or precision"
        return f"holds {got} in the Rust and {wanted} in the Python"

    def _text(self, term: Term, depth: int) -> str:
        kind, *parts = self._nodes[term]

        def inner(part: Term) -> str:
            return self._text(part, depth - 1) if depth else "..."

        match kind:
            case "number":
                return str(parts[0])
            case "input":
                return self._names[parts[0]]
            case "at":
                return self._text(parts[0], depth)
            case "cast":
                return f"{parts[0]}({inner(parts[2])})"
            case "apply":
                return _applied(parts[0], list(map(inner, parts[2])))
            case "reduce":
                return f"the {parts[0]} of each {parts[3]} of {inner(parts[2])}"
            case "patched":
                pieces = [inner(value) for _, value in parts[1][-3:]]
                return f"({', then '.join(pieces)}, in parts)"
            case "supplied":
                return f"the result of {self._steps[parts[0]].event['name']}"
            case "left":
                kernel, position = self._steps[parts[0]].event["kernel"], parts[1][0]
                name = "".join(self._parameters(kernel)[position : position + 1]) or f"argument {position}"
                return f"what {short_name(kernel)} left in `{name}`"
        return "nothing yet"

"""The values of a function's outside names, from the description that the user's Python gave."""

import ast
import math
from dataclasses import replace
from typing import Any

from workbench.base.python_syntax import parse_excerpt
from workbench.model.calls import DtypeValue
from workbench.translate.operators import kinds
from workbench.translate.operators.branches import branch
from workbench.translate.operators.builder import Builder
from workbench.translate.operators.containers import key_of
from workbench.translate.operators.conversions import type_of
from workbench.translate.operators.kinds import Type
from workbench.translate.operators.spelling import DTYPES, constant
from workbench.translate.operators.tree import binary, code, literal
from workbench.translate.operators.values import (
    Apply,
    Closure,
    Dyn,
    Items,
    Known,
    Library,
    Partial,
    PlainClass,
    Ref,
    Struct,
    Unusable,
    Value,
)

_DTYPE_ALIASES = {
    **{"half": "float16", "double": "float64", "single": "float32", "bool_": "bool"},
    **{"long": "int64", "short": "int16"},
}
_TORCH_ALIASES = {"float": "float32", "int": "int32"}
_NUMBERS = {"inf": math.inf, "nan": math.nan, "pi": math.pi, "e": math.e, "newaxis": None}
_ARRAY_LIBRARIES = ("torch", "cupy", "numpy", "cuda.tile")


def library(name: str) -> Value:
    """What a dotted name of Python's or of an array library stands for."""
    home, _, last = name.rpartition(".")
    dtype = _DTYPE_ALIASES.get(last) or (home == "torch" and _TORCH_ALIASES.get(last)) or last
    if home in _ARRAY_LIBRARIES and dtype in DTYPES:
        return Known(DtypeValue(dtype))
    return (
        Known(_NUMBERS[last]) if home in ("math", *_ARRAY_LIBRARIES) and last in _NUMBERS else Library(name)
    )


class Outside:
    def __init__(self, b: Builder, definitions: dict[str, ast.FunctionDef]) -> None:
        self._b, self._definitions = b, definitions

    def named(self, key: str, name: str) -> Value | None:
        """A number keeps its name, as a constant of the file."""
        described = self._b.facts.scopes[key]["names"]
        if name not in described:
            return None
        value = self._b.usable(self.value(described[name]))
        if isinstance(value, Known) and (type := type_of(value)) and type in (kinds.INT, kinds.FLOAT):
            return Known(value.value, self._b.constant((name, value), name, type, constant(value.value)))
        return replace(value, alias=name.rpartition(".")[2]) if isinstance(value, Closure) else value

    def closure(self, key: str) -> Closure:
        if key not in self._definitions:
            function = self._b.facts.functions[key]
            [node] = parse_excerpt(function.source, function.first_line).body
            assert isinstance(node, ast.FunctionDef)
            self._definitions[key] = node
        defaults = self._b.facts.scopes[key]["defaults"]
        return Closure(
            self._definitions[key], key, None, {name: self.value(each) for name, each in defaults.items()}
        )

    def value(self, described: Any) -> Value:
        if not isinstance(described, dict):
            return Known(described)
        match described["form"]:
            case "tuple" | "list" as flavour:
                return Items(tuple(map(self.value, described["values"])), flavour)
            case "dict" if not described["keys"]:
                return Ref(described["number"], "cache")
            case "dict" | "object" as form:
                keys = [key_of(self._b, self.value(key)) for key in described["keys"]]
                if None not in keys:
                    fields = dict(zip(keys, map(self.value, described["values"]), strict=True))
                    return Struct(fields, "dict" * (form == "dict"))
            case "dtype" if described["name"] in DTYPES:
                return Known(DtypeValue(described["name"]))
            case "library":
                return library(described["name"])
            case "function":
                return self.closure(described["key"])
            case "apply" if "key" in described.get("forward", ()):
                return Apply(self.closure(described["forward"]["key"]), "setup_context" not in described)
            case "partial":
                args, keywords = described["args"]["values"], described["keywords"]
                bound = dict(zip(keywords["keys"], map(self.value, keywords["values"]), strict=True))
                return Partial(self.value(described["function"]), tuple(map(self.value, args)), bound)
            case "class":
                defaults = {name: self.value(each) for name, each in described["defaults"].items()}
                return PlainClass(tuple(described["fields"]), defaults)
            case "kernel":
                return self._kernel(list(self._b.facts.kernels)[described["index"]], described["hints"])
        return Unusable(
            self._b.error(described.get("why", "this value of the module").strip().removesuffix("."))
        )

    def _kernel(self, name: str, hints: dict[str, dict[str, int]]) -> Value:
        b, type = self._b, Type("kernel", names=(name,))
        if name not in b.kernels:
            return Unusable(b.error(f"a launch of {name}, which has no port"))
        value = Dyn(type, b.constant(name, name.rpartition(":")[2], type, None))
        for hint in dict.fromkeys(hint for each in hints.values() for hint in each):
            by_target: dict[str, Value] = {
                target: Known(each[hint]) for target, each in hints.items() if hint in each
            }
            value = Dyn(
                type, code(f"{{}}.{hint}({{}})", value.code, hint_code(b, by_architecture(b, by_target)))
            )
        return value


def hint_code(b: Builder, value: Value) -> Any:
    return b.integer(value) if b.fits(value, kinds.INT) else b.owned_as(value, Type("option", (kinds.INT,)))


def by_architecture(b: Builder, choices: dict[str, Value]) -> Value:
    """`ByTarget`."""
    default = choices.get("default", Known(None))
    for arch, value in choices.items():
        if arch != "default" and value != default:
            capability = literal(str(divmod(int(arch.removeprefix("sm_").rstrip("af")), 10)))
            is_it = Dyn(kinds.BOOL, binary(code("{}.capability()", b.gpu), "==", capability))
            others = {name: each for name, each in choices.items() if name != arch}
            return branch(b, is_it, lambda: value, lambda: by_architecture(b, others))  # noqa: B023
    return default

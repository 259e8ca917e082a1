"""Rust's words for types and constants."""

import math

from workbench.model.calls import DtypeValue
from workbench.translate.operators.kinds import Type
from workbench.translate.operators.parameters import rust_names
from workbench.translate.operators.tree import Code, literal
from workbench.translate.rust import names

DTYPES = {
    "bool": "Bool",
    **{
        f"{sign}int{bits}": f"{(sign or 'i').upper()}{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
    },
    **{"float16": "F16", "bfloat16": "Bf16", "float32": "F32", "float64": "F64"},
    **{"float8_e4m3fn": "F8E4M3Fn", "float8_e5m2": "F8E5M2", "float8_e8m0fnu": "F8E8M0Fnu"},
}
_PLAIN = {
    **{"bool": "bool", "int": "i64", "float": "f64", "dtype": "Dtype", "kernel": "Kernel", "shape": "Shape"},
    **{"tensor": "DynTensor", "expr": "Expr", "literal": "&'static str", "str": "&str", "string": "String"},
}
_TAKEN = "Device Dtype DynTensor Expr Kernel Number Op Option Reduction Result Shape String Tuned Vec Self"


def constant(value: bool | int | float | str | DtypeValue | None) -> Code:
    if isinstance(value, DtypeValue):
        return literal(f"Dtype::{DTYPES[value.name]}")
    if isinstance(value, str):
        return literal(names.string(value))
    if value is None or isinstance(value, bool):
        return literal("()" if value is None else str(value).lower())
    if isinstance(value, float) and not math.isfinite(value):
        return literal(f"f64::{'NAN' if math.isnan(value) else 'INFINITY' if value > 0 else 'NEG_INFINITY'}")
    return literal(
        f"{value:_}" if isinstance(value, int) and abs(value) > 99_999 else repr(value), loose=True
    )


def field_names(record: Type) -> list[str]:
    return list(rust_names(record.names).values())


class TypeSpeller:
    """Gives each kind of record a struct. `structs` has them by name."""

    def __init__(self) -> None:
        self.structs: dict[str, Type] = {}
        self._by_fields: dict[tuple[object, ...], str] = {}

    def owned(self, type: Type) -> str:
        parts = [self.owned(part) for part in type.parts]
        if type.kind == "record":
            return self._struct(type, parts)
        if type.kind == "array":
            return f"[i64; {len(parts)}]"
        if type.kind == "function":
            return f"&dyn Fn({', '.join(map(self.borrowed, type.parts[:-1]))}) -> Result<{parts[-1]}>"
        if type.is_optional or type.kind == "list":
            return f"{'Option' if type.is_optional else 'Vec'}<{parts[0]}>"
        return _PLAIN.get(type.kind) or f"({', '.join(parts)}{',' * (len(parts) == 1)})"

    def borrowed(self, type: Type) -> str:
        if type.is_copy:
            return self.owned(type)
        if type.is_optional:
            return f"Option<{self.borrowed(type.inner)}>"
        if type.kind == "list":
            return f"&[{self.owned(type.inner)}]"
        return "&str" if type.kind == "string" else f"&{self.owned(type)}"

    def _struct(self, type: Type, parts: list[str]) -> str:
        key = (*type.names, *parts)
        if key not in self._by_fields:
            name = names.unique(
                names.pascal(type.flavour.removeprefix("dict") or "config"),
                [*self.structs, *_TAKEN.split()],
                "",
            )
            self._by_fields[key], self.structs[name] = name, type
        return self._by_fields[key]

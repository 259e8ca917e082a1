"""The types of an operator's run-time values, and the type that can hold either of two."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

Kind = Literal[
    "bool", "int", "float", "dtype", "kernel", "shape", "tensor", "expr", "function",
    "literal", "str", "string", "option", "maybe", "list", "tuple", "array", "record",
    "none", "absent", "never", "undecided",
]  # fmt: skip

MOST_AXES = 8
_NUMBERS = ("bool", "int", "float")
_TEXTS = ("literal", "str", "string")
_SEQUENCES = ("tuple", "array", "shape", "list")


@dataclass(frozen=True)
class Type:
    """An `option` may be None, and a `maybe` may be absent: an unbound name, or a missing key.

    Text is a `literal` of the source, a borrowed `str`, or the `string` that an aggregate owns.
    `names` has a record's fields, the kernels that it may be, or the parameter that is `undecided`.
    `flavour` is what a tensor holds, what Python calls a sequence, or a name for a record's struct,
    after `dict` if it is one.
    """

    kind: Kind
    parts: tuple["Type", ...] = ()
    names: tuple[str, ...] = ()
    flavour: str = field(default="", compare=False)

    @property
    def inner(self) -> "Type":
        return INT if self.kind == "shape" else self.parts[0]

    @property
    def is_number(self) -> bool:
        return self.kind in _NUMBERS

    @property
    def is_text(self) -> bool:
        return self.kind in _TEXTS

    @property
    def is_optional(self) -> bool:
        return self.kind in ("option", "maybe")

    @property
    def is_copy(self) -> bool:
        owns = self.kind in ("tensor", "expr", "string", "list")
        return self.kind == "function" or (not owns and all(part.is_copy for part in self.parts))

    def has(self, kind: Kind) -> bool:
        return self.kind == kind or any(part.has(kind) for part in self.parts)


BOOL, INT, FLOAT, DTYPE = Type("bool"), Type("int"), Type("float"), Type("dtype")
# It gives infinity or NaN where Python's own floats raise.
NUMPY_FLOAT = Type("float", flavour="numpy")
TENSOR, EXPR, SHAPE = Type("tensor"), Type("expr"), Type("shape", flavour="size")
LITERAL, STR, NONE, ABSENT, NEVER = Type("literal"), Type("str"), Type("none"), Type("absent"), Type("never")


def stored(type: Type) -> Type:
    """As an aggregate or a function's result holds it, with no lifetime."""
    return Type("string") if type.kind == "str" else replace(type, parts=tuple(map(stored, type.parts)))


def list_of(item: Type) -> Type:
    return Type("list", (stored(item),), flavour="list")


def join_all(types: Iterable[Type | None]) -> Type | None:
    joined: Type | None = NEVER
    for type in types:
        joined = joined and type and join(joined, type)
    return joined


def join(a: Type, b: Type) -> Type | None:
    if "never" in (a.kind, b.kind):
        return b if a.kind == "never" else a
    for empty, wrapper in ((ABSENT, "maybe"), (NONE, "option")):
        if a != b and {a.kind, b.kind} & {empty.kind, wrapper}:
            inner = join_all(each.inner if each.kind == wrapper else each for each in (a, b) if each != empty)
            return inner and Type("maybe" if empty == ABSENT else "option", (inner,))
    for ladder in (_NUMBERS, _TEXTS):
        if a.kind in ladder and b.kind in ladder:
            return max(a, b, key=lambda each: ladder.index(each.kind))
    if a.kind in _SEQUENCES and b.kind in _SEQUENCES:
        return _join_sequences(a, b)
    if a.kind != b.kind:
        return None
    if a.kind == "kernel":
        return Type("kernel", names=tuple(sorted({*a.names, *b.names})))
    if a.kind == "record":
        return _join_records(a, b)
    return None if a != b else a if a.flavour == b.flavour else replace(a, flavour="")


def holds(wide: Type, narrow: Type) -> bool:
    def plain(type: Type) -> Type:
        return replace(
            type, kind="tuple" if type.kind == "array" else type.kind, parts=tuple(map(plain, type.parts))
        )

    wide = plain(stored(wide))
    return join(wide, plain(stored(narrow))) == wide


def _join_sequences(a: Type, b: Type) -> Type | None:
    if {a.kind, b.kind} <= {"tuple", "array"} and len(a.parts) == len(b.parts):
        parts = [join(*pair) for pair in zip(a.parts, b.parts, strict=True)]
        is_array = "array" in (a.kind, b.kind) and all(part == INT for part in parts)
        return None if None in parts else Type("array" if is_array else "tuple", tuple(filter(None, parts)))
    item = join_all(part for each in (a, b) for part in ((INT,) if each.kind == "shape" else each.parts))
    if item == INT and "list" not in (a.kind, b.kind) and max(len(a.parts), len(b.parts)) <= MOST_AXES:
        return Type("shape", flavour=a.flavour or b.flavour)
    return item and list_of(item)


def _join_records(a: Type, b: Type) -> Type | None:
    first, second = (dict(zip(each.names, each.parts, strict=True)) for each in (a, b))
    fields = {name: join(first.get(name, ABSENT), second.get(name, ABSENT)) for name in first | second}
    if None in fields.values():
        return None
    return Type("record", tuple(filter(None, fields.values())), tuple(fields), a.flavour or b.flavour)

"""The text of errors, with values in it as Python prints them."""

from collections.abc import Sequence

from workbench.model.calls import DtypeValue
from workbench.translate.operators.builder import Builder
from workbench.translate.operators.kinds import Type
from workbench.translate.operators.spelling import constant
from workbench.translate.operators.tree import Expression, code
from workbench.translate.operators.values import Dyn, Items, Known, Message, Value

# Stands for a value that the Rust cannot print. The checks let it match any text.
OMITTED = Known("…")


def joined(parts: Sequence[Known | Message]) -> Known | Message:
    if all(isinstance(part, Known) for part in parts):
        return Known("".join(str(part.value) for part in parts if isinstance(part, Known)))
    whole = [p if isinstance(p, Message) else Message(_escaped(str(p.value)), ()) for p in parts]
    return Message(
        "".join(part.template for part in whole), tuple(arg for part in whole for arg in part.args)
    )


def _escaped(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


def printed(b: Builder, value: Value, quoted: bool = False) -> Known | Message:
    """`str(value)`, or `repr(value)`."""
    value, prefix = b.freeze(value), "torch." * b.is_torch
    if isinstance(value, Known) and isinstance(value.value, DtypeValue):
        return Known(prefix + value.value.name)
    if isinstance(value, Known | Message):
        return Known(repr(value.value) if quoted else str(value.value)) if isinstance(value, Known) else value
    if isinstance(value, Items):
        parts = [part for item in value.values for part in (Known(", "), printed(b, item, True))][1:]
        opening, closing = ("[", "]") if value.flavour == "list" else ("(", ",)" if len(parts) == 1 else ")")
        return joined([Known(opening), *parts, Known(closing)])
    if not isinstance(value, Dyn):
        return OMITTED
    type = value.type
    if type.kind == "dtype":
        return Message(prefix + "{}", (code("{}.name()", value.code),))
    if type.kind in ("shape", "list") and _is_printable(type.inner):
        is_size = type.flavour == "size" and b.is_torch
        function = "list_text" if is_size or type.flavour == "list" else "tuple_text"
        return Message("torch.Size({})" if is_size else "{}", (code(f"{function}(&{{}})", value.code),))
    if type.kind == "int" or (type.is_text and not quoted):
        return Message("{}", (value.code,))
    if _is_printable(type):
        return Message("{}", (code(f"{'repr' if quoted else 'py'}({{}})", value.code),))
    return OMITTED


def _is_printable(type: Type) -> bool:
    return (
        _is_printable(type.inner) if type.is_optional else type.is_number or type.kind in ("str", "literal")
    )


def as_argument(message: Known | Message) -> Expression:
    if isinstance(message, Known):
        return constant(message.value)
    return code(f"format!({{}}{', {}' * len(message.args)})", constant(message.template), *message.args)

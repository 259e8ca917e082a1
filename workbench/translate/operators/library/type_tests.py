"""Tests of a value's class. The Rust's types answer them, so each answer is an assumption."""

from workbench.translate.operators.branches import Presence, as_flag, branch
from workbench.translate.operators.builder import Builder
from workbench.translate.operators.comparisons import among
from workbench.translate.operators.kinds import BOOL, Type
from workbench.translate.operators.library.registry import handles
from workbench.translate.operators.spelling import constant
from workbench.translate.operators.tree import binary, code
from workbench.translate.operators.values import NOTHING, Dyn, Items, Known, Library, Value

# The kinds of value that each class has.
_CLASSES = {
    **{"int": ("int", "bool"), "float": ("float",), "bool": ("bool",), "str": ("str", "literal")},
    **{"Tensor": ("tensor",), "ndarray": ("tensor",), "dtype": ("dtype",), "Size": ("shape",)},
    **{"tuple": ("tuple", "array", "shape"), "list": ("list",), "dict": ("record",)},
    **{"Number": ("int", "bool", "float"), "Real": ("int", "bool", "float"), "Integral": ("int", "bool")},
}
# What each kind of number takes in without a trace.
_NARROWER: dict[str, type] = {"float": int, "int": bool}


@handles("builtins.isinstance")
def is_instance(b: Builder, value: Value, classes: Value) -> Value:
    each_class = classes.values if isinstance(classes, Items) else [classes]
    names = [each.name.rpartition(".")[2] if isinstance(each, Library) else "" for each in each_class]
    if not set(names) <= _CLASSES.keys():
        b.refuse("`isinstance` with this class")
    accepted = {kind for name in names for kind in _CLASSES[name]}
    type = b.type_of(b.usable(value)) or Type("never")
    inner = type.inner if type.is_optional else type
    is_sequence = inner.kind in ("shape", "list") and inner.flavour in ("list", "tuple")
    kind = inner.flavour if is_sequence else inner.kind
    is_one = kind in accepted and (kind != "record" or inner.flavour[:4] == "dict")
    if not isinstance(value, Dyn):
        return Known(is_one)
    name = getattr(value.code, "origin", "") or getattr(value.code, "name", "")
    narrower = _NARROWER.get(kind)
    if narrower and name in b.decided.parameters and (narrower.__name__ in accepted) != is_one:
        _tell_apart(b, value, name, narrower)
    spelled = "one kind of object" if type.has("record") else f"`{b.types.borrowed(type)}`"
    b.assumptions.append(f"takes {f'`{name}`' if name else 'a value'} only as {spelled}")
    if is_one and type.is_optional:
        return as_flag(Presence(value))
    return Known(is_one, assumption=b.assumptions[-1])


@handles("torch.is_tensor")
def is_array(b: Builder, value: Value) -> Value:
    return is_instance(b, value, Library("torch.Tensor"))


def _tell_apart(b: Builder, value: Dyn, name: str, narrower: type) -> None:
    """If the default or a call is of the narrower kind, the Rust declines each value that may be."""
    own = "a float" if narrower is int else "an integer"
    b.notes[f"The Python asks for the class of `{name}`, which the Rust takes for {own}."] = None
    default = b.facts.defaults.get(name)
    if not any(isinstance(each, narrower) for each in (default, *(call.args.get(name) for call in b.calls))):
        return
    what = f"a value of `{name}` that may stand for the Python's `{narrower.__name__}`"
    if value.type.is_optional:
        b.refuse(what)
    is_whole = Dyn(BOOL, binary(code("f64::fract({})", value.code), "==", constant(0.0)))
    is_unclear = is_whole if narrower is int else among(b, value, [Known(0), Known(1)])
    branch(b, is_unclear, lambda: b.refuse(what), lambda: NOTHING)

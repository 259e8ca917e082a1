"""The types of an operator's parameters, from its calls, its defaults and its annotations."""

import ast
import re
from collections.abc import Iterable, Sequence

from workbench.model import calls
from workbench.model.calls import Call, CallValue
from workbench.translate.operators import kinds
from workbench.translate.operators.conversions import type_of
from workbench.translate.operators.kinds import Type
from workbench.translate.operators.values import Known, Value

_ANNOTATED = {
    **{"int": kinds.INT, "float": kinds.FLOAT, "bool": kinds.BOOL, "str": kinds.STR, "dtype": kinds.DTYPE},
    **dict.fromkeys(("Tensor", "LongTensor", "FloatTensor", "IntTensor", "ndarray"), kinds.TENSOR),
}


def type_of_argument(value: CallValue, name: str) -> Type | None:
    """None for what the Rust cannot be given."""
    if isinstance(value, calls.CallArray):
        return Type("tensor", flavour=next(kind for kind in ("bool", "int", "float") if kind in value.dtype))
    if isinstance(value, calls.Items):
        item = kinds.join_all(type_of_argument(each, name.removesuffix("s")) for each in value.values)
        flavour: str = value.kind
        return item and Type(
            "list", (kinds.stored(kinds.INT if item == kinds.NEVER else item),), flavour=flavour
        )
    if isinstance(value, calls.Fields):
        found = {key: type_of_argument(each, key) for key, each in value.values.items()}
        parts = {key: kinds.stored(_or_array(type)) for key, type in found.items() if type}
        flavour = value.cls.rpartition(":")[2].rpartition(".")[2] if value.cls else f"dict {name}"
        return Type("record", tuple(parts.values()), tuple(parts), flavour) if parts else None
    if isinstance(value, calls.Ambient | calls.Foreign):
        return None
    return kinds.STR if isinstance(value, str) else type_of(Known(value))


def _or_array(type: Type) -> Type:
    return Type("option", (kinds.TENSOR,)) if type == kinds.NONE else type


def widest(types: Iterable[Type | None]) -> Type:
    """Of those that fit the ones before them. The others' calls are then outside the port's domain."""
    result = kinds.NEVER
    for type in filter(None, types):
        result = kinds.join(result, type) or result
    return result


def annotated_type(annotation: ast.expr | None) -> Type | None:
    words = re.findall(r"\w+(?![\w.])", ast.unparse(annotation)) if annotation else []
    named = [_ANNOTATED[word] for word in words if word in _ANNOTATED]
    if len(named) != 1 or {"dict", "Dict"} & set(words):
        return None
    type = (
        kinds.list_of(named[0]) if {"list", "List", "tuple", "Tuple", "Sequence"} & set(words) else named[0]
    )
    return kinds.join(type, kinds.NONE) if {"Optional", "None"} & set(words) else type


def parameter_type(
    name: str, given: Sequence[Call], default: Value | None, annotation: ast.expr | None
) -> Type:
    """`never` if nothing is known, and `undecided` inside an option if it has only been None."""
    seen = [type_of_argument(call.args[name], name) for call in given if name in call.args]
    is_sequence = getattr(default, "flavour", "") in ("tuple", "list")
    usual = type_of(default) if default else None
    usual = kinds.join(kinds.list_of(kinds.NEVER), usual) if usual and is_sequence else usual
    type = widest([*seen, kinds.STR if usual == kinds.LITERAL else usual, annotated_type(annotation)])
    return Type("option", (Type("undecided", names=(name,)),)) if type == kinds.NONE else type


def is_used_as_float(name: str, function: ast.FunctionDef | ast.Lambda) -> bool:
    """Whether the function makes a float of this parameter, and otherwise only tests it."""
    is_converted = False
    for statement in function.body if isinstance(function, ast.FunctionDef) else ():
        for node in ast.walk(statement):
            parts = (each for each in ast.iter_child_nodes(node) if isinstance(each, ast.Name))
            for use in (each for each in parts if each.id == name and isinstance(each.ctx, ast.Load)):
                is_converted |= _makes_float(node)
                is_test = isinstance(node, ast.Compare) or use is getattr(node, "test", None)
                if not (is_test or _makes_float(node)):
                    return False
        if isinstance(statement, ast.Assign) and ast.unparse(statement.targets[0]) == name:
            return is_converted and _makes_float(statement.value)
    return is_converted


def _makes_float(node: ast.AST) -> bool:
    match node:
        case ast.Call(func=ast.Name("float")) | ast.BoolOp(ast.Or(), [_, ast.Constant(float())]):
            return True
    return False


def gradient_type(at: int, given: Sequence[Call]) -> Type:
    seen = (type_of_argument(call.gradients[at], "") for call in given if at < len(call.gradients))
    return _or_array(widest(seen))

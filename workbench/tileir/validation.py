"""The rules of form and type that the interpreter and the comparison rely on."""

from collections.abc import Iterable

from workbench.tileir.errors import MalformedBytecode
from workbench.tileir.ir import (
    ACCESSES,
    LOADS,
    TERMINATORS,
    Bits,
    Entry,
    Operation,
    Predicate,
    Region,
    TensorView,
    Tile,
    TiledView,
    Token,
    Type,
    Value,
)

# Operands and result all have one type.
_UNIFORM = frozenset(
    {
        *("absf", "addf", "atan2", "ceil", "cos", "cosh", "divf", "exp", "exp2", "floor"),
        *("fma", "log", "log2", "maxf", "minf", "mulf", "negf", "pow", "remf", "rsqrt", "sin", "sinh"),
        *("sqrt", "subf", "tan", "tanh", "absi", "addi", "andi", "divi", "maxi", "mini", "mulhii", "muli"),
        *("negi", "ori", "remi", "shli", "shri", "subi", "xori"),
    }
)
ELEMENTWISE = _UNIFORM | {
    *("bitcast", "cmpf", "cmpi", "exti", "fpowi", "ftof", "ftoi", "int_to_ptr", "itof", "offset"),
    *("ptr_to_int", "ptr_to_ptr", "select", "trunci"),
}

_Exits = dict[str, list[Type]]


def validate(entry: Entry) -> None:
    _check_region(entry.body, {"return": []})


def _types(values: Iterable[Value]) -> list[Type]:
    return [value.type for value in values]


def _check_region(region: Region, exits: _Exits) -> None:
    """`exits` gives the terminators that may end the region, with the types that each must pass on."""
    for operation in region.operations:
        if operation.name in TERMINATORS:
            fits = operation is region.terminator and exits.get(operation.name) == _types(operation.operands)
        else:
            try:
                fits = _fits_regions(operation, exits) and _fits(operation)
            except (IndexError, ValueError):
                fits = False
        if not fits:
            raise MalformedBytecode(
                f"The operands or results of `{operation.name}` do not fit it.", place=operation.place
            )


def _fits_regions(operation: Operation, exits: _Exits) -> bool:
    name, results = operation.name, _types(operation.results)
    carried = _types(operation.groups.get("values", ()))
    if name == "if":
        arguments, inner = [], {**exits, "yield": results}
        fits = operation.operand("condition").type == Tile("i1")
    elif name == "for":
        counter = operation.operand("start").tile
        arguments, inner = [counter, *carried], {"continue": carried}
        fits = results == carried and not counter.shape and _types(operation.operands[:3]) == [counter] * 3
    elif name == "loop":
        arguments, inner = carried, {"continue": carried, "break": results, "return": []}
        fits = True
    elif name in ("reduce", "scan"):
        scalars: list[Type] = [Tile(value.tile.element) for value in operation.operands]
        arguments, inner = [scalar for scalar in scalars for _ in range(2)], {"yield": scalars}
        fits = True
    else:
        return True
    for region in operation.regions:
        _check_region(region, inner)
    count = 2 if name == "if" else 1
    return fits and [_types(region.arguments) for region in operation.regions] == [arguments] * count


def _fits(operation: Operation) -> bool:
    name, operands, attributes = operation.name, operation.operands, operation.attributes
    if name in _UNIFORM:
        return all(value.type == operation.result.tile for value in operands)
    if name in ELEMENTWISE:
        return all(value.tile.shape == operation.result.tile.shape for value in operands)
    if name in ACCESSES:
        return _fits_access(operation)
    if name in ("reduce", "scan"):
        return _fits_reduction(operation)
    if name == "assume":
        return isinstance(attributes["predicate"], Predicate) and operands[0].type == operation.result.type
    if name == "reshape":
        return operands[0].tile.size == operation.result.tile.size
    if name == "broadcast":
        pairs = zip(operands[0].tile.shape, operation.result.tile.shape, strict=True)
        return all(before in (1, after) for before, after in pairs)
    if name == "permute":
        shape, axes = operands[0].tile.shape, attributes["axes"]
        permuted = tuple(shape[axis] for axis in axes)
        return sorted(axes) == list(range(len(shape))) and permuted == operation.result.tile.shape
    if name == "make_tensor_view":
        view = operation.result.type
        return isinstance(view, TensorView) and (view.shape.count(None), view.strides.count(None)) == (
            len(operation.groups["shape"]),
            len(operation.groups["strides"]),
        )
    if name in ("make_partition_view", "make_strided_view", "make_gather_scatter_view"):
        return operation.result.view.tensor == operands[0].type
    if name == "join_tokens":
        return set(_types((*operands, operation.result))) == {Token()}
    return True


def _fits_access(operation: Operation) -> bool:
    groups = operation.groups
    if "view" in groups:
        view: TiledView = operation.operand("view").view
        tile = Tile(view.tensor.element, view.tile_shape)
        wanted = [(n,) if axis == view.sparse_axis else () for axis, n in enumerate(view.tile_shape)]
        if [value.tile.shape for value in groups["index"]] != wanted:
            return False
    else:
        pointers = operation.operand("pointers").tile
        tile = Tile(pointers.pointee, pointers.shape)
    roles = {
        "mask": Tile("i1", tile.shape),
        "token": Token(),
        "value": tile,
        "padding": tile,
        "expected": tile,
    }
    gives_tile = operation.name in LOADS or operation.name in ("atomic_rmw_tko", "atomic_cas_tko")
    return _types(operation.results) == ([tile, Token()] if gives_tile else [Token()]) and all(
        operation.operand(role).type == kind for role, kind in roles.items() if role in groups
    )


def _fits_reduction(operation: Operation) -> bool:
    shape, axis = operation.operands[0].tile.shape, operation.attributes["axis"]
    left = shape if operation.name == "scan" else shape[:axis] + shape[axis + 1 :]
    rows = zip(operation.operands, operation.results, operation.attributes["identities"], strict=True)
    return axis < len(shape) and all(
        (element := _element_of(identity))
        and (operand.type, result.type) == (Tile(element, shape), Tile(element, left))
        for operand, result, identity in rows
    )


def _element_of(identity: object) -> str | None:
    return identity.element if isinstance(identity, Bits) else "i1" if isinstance(identity, bool) else None

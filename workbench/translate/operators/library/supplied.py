"""What the caller supplies: products, sorts, indexing by arrays and their kin."""

from collections.abc import Callable, Mapping, Sequence

from workbench.model.operators import SUPPLIED
from workbench.translate.operators import containers, kinds
from workbench.translate.operators.builder import Builder
from workbench.translate.operators.kinds import INT, TENSOR, Type
from workbench.translate.operators.library.elementwise import assign, operand
from workbench.translate.operators.library.registry import HANDLERS, handles
from workbench.translate.operators.tree import Effect, Statement, Var, code
from workbench.translate.operators.values import (
    NOTHING,
    Dyn,
    Items,
    Known,
    Struct,
    Unusable,
    Value,
    is_tensor,
)

_INDICES = Type("tensor", flavour="int")
_KEEPING_TYPE = ("index", "index_select", "gather", "masked_select", "sort", "topk")
_IN_PLACE = ("addmm", "baddbmm", "cumsum", "tril", "triu", "index_add", "scatter_add", "cos", "sin", "erf")


def supply(
    b: Builder, name: str, args: Sequence[Value], keywords: Mapping[str, Value], *results: Type
) -> list[Dyn]:
    given = [b.contents(each) for each in (*args, *keywords.values()) if each != NOTHING]
    for value in given:
        b.decide(value, TENSOR)
    types = tuple(_parameter_type(b, name, value) for value in given)
    lent = [b.lent_as(value, each) for value, each in zip(given, types, strict=True)]
    type = Type("function", (*types, Type("tuple", results) if results[1:] else results[0]))
    # Rust has no keywords, so `alpha=2` and `beta=2` must not reach one function.
    meaning = frozenset(keywords.keys() - {"dim", "axis"}) and tuple(keywords)
    function = b.constant((name, type, meaning), name, type, None)
    named = (key for key, each in keywords.items() if each != NOTHING)
    b.supplied_slots.setdefault(function, (*(None if each == NOTHING else "" for each in args), *named))
    call = code(f"{{}}({', '.join(['{}'] * len(lent))})?", function, *lent, effect=Effect.WRITES)
    made = [Var(each) for each in results]
    pattern = f"({', '.join(['{}'] * len(made))})" if made[1:] else "{}"
    b.emit(Statement("let", b.place, call, made, pattern))
    return [Dyn(var.type, var) for var in made]


def _parameter_type(b: Builder, name: str, value: Value) -> Type:
    type = b.type_of(value) or kinds.NONE
    if type.is_number or type in (TENSOR, Type("option", (TENSOR,))):
        return type
    if not (type.is_text or b.fits(value, kinds.list_of(INT))):
        b.refuse(f"`{name}` with this argument", value)
    return kinds.STR if type.is_text else kinds.list_of(INT)


def supplier(name: str) -> Callable[..., Value]:
    def supplied(b: Builder, *args: Value, out: Value = NOTHING, **keywords: Value) -> Value:
        holds = b.tensor(args[0]).type if args and name in _KEEPING_TYPE else TENSOR
        results = [_INDICES] if name.startswith("arg") else [holds, *[_INDICES] * (name == "topk")]
        first, *others = supply(b, name, args, keywords, *results)
        if out != NOTHING:
            return assign(b, out, first)
        if name not in ("sort", "topk") or not b.is_torch:
            return first
        indices = others[0] if others else Unusable(b.error("the indices of `sort`; `argsort` is ported"))
        return Struct({"values": first, "indices": indices})

    return supplied


def _in_place(name: str) -> Callable[..., Value]:
    return lambda b, x, *args, **keywords: supplier(name)(b, x, *args, out=x, **keywords)


@handles("torch.ops.aten.convolution_backward")
def convolution_gradients(b: Builder, *args: Value) -> Value:
    """Its last argument says which of three gradients are wanted."""
    wanted = containers.items_of(b, args[-1], "gradients that are chosen by")
    if Known(True) not in wanted or not all(isinstance(each, Known) for each in wanted):
        b.need_constant("gradients that are chosen at run time")
    made = iter(supply(b, "convolution_backward", args, {}, *[TENSOR] * wanted.count(Known(True))))
    return Items(tuple(next(made) if each == Known(True) else NOTHING for each in wanted))


def _as_indices(b: Builder, indices: Sequence[Value], takes_masks: bool) -> list[Dyn]:
    template = "{}.as_index()?" if takes_masks else "{}.as_positions()?"
    return [b.let(x.type, code(template, x.code)) for x in map(b.tensor, indices)]


def picked(b: Builder, x: Dyn, indices: Sequence[Value]) -> Value:
    """`x[i, j]`, where all are arrays."""
    if not b.is_torch and "bool" in (b.tensor(each).type.flavour for each in indices):
        b.refuse("the elements that a mask selects from a CuPy array")
    return supply(b, "index", [x, *_as_indices(b, indices, b.is_torch)], {}, x.type)[0]


def put(b: Builder, x: Dyn, indices: Sequence[Value], value: Value) -> None:
    """`x[i, j] = value`, where all are arrays."""
    first, value = b.tensor(indices[0]), b.given(value, kinds.FLOAT)
    if indices[1:] or first.type.flavour == "int" or is_tensor(value):
        arrays = _as_indices(b, indices, b.is_torch and (len(indices) > 1 or is_tensor(value)))
        assign(b, x, supply(b, "index_put", [x, *arrays, value], {}, x.type)[0])
    else:
        mask = b.lent_as(first, TENSOR)
        b.do(code("{}.fill_where({}, {}, {})?", x.code, b.gpu, mask, operand(b, value), effect=Effect.WRITES))


HANDLERS.update(
    {f"array.{name}": supplier(name) for name in SUPPLIED if name not in ("index", "index_put")}
    | {f"array.{name}_": _in_place(name) for name in _IN_PLACE}
    | {f"array.{name}": supplier("matmul") for name in ("mm", "bmm")}
    | {"array.dot": lambda b, x, y: b.refuse("`dot`") if b.is_torch else supplier("matmul")(b, x, y)}
)

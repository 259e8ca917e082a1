"""The Rust for each operation of the typed tree that touches an array or a token."""

import math

from workbench.translate.opcodes import VIEWS, Opcode
from workbench.translate.rust import text
from workbench.translate.rust.broadcasts import narrowed
from workbench.translate.rust.spelling import Speller, as_argument, as_scalar, as_tile, shape_of, spells
from workbench.translate.rust.text import Text
from workbench.translate.symbols import I32, ONE, ZERO
from workbench.translate.tree import Op
from workbench.translate.tree_walks import is_plain_addition

_SHORT_NAMES = {"load_checked": "load_at", "store_own": "store_in_piece"}
_SCOPE = {"NONE": "TileBlock", "BLOCK": "TileBlock", "DEVICE": "Device", "SYS": "System"}


def _operands(s: Speller, op: Op) -> tuple[list[Op], list[Text]]:
    """The operation's own operands, and the token that it waits for, if any."""
    return (op.args[:-1], [s.spell(op.args[-1])]) if op.options.get("after") else (op.args, [])


def _camel_case(member: str) -> str:
    return member.title().replace("_", "")


def _optional(values: list[Text]) -> str:
    return f"Some({values[0]})" if values else "None"


def _index(s: Speller, index: Op, array: Op) -> str:
    parts = [as_scalar(s, part) if not part.shape else s.spell(part) for part in index.args]
    if index.code == Opcode.MIXED_INDEX:
        return f"({', '.join(map(str, parts))})"
    # The tile compiler types a bare literal by its neighbours, but not for a tensor made in the kernel.
    if array.type.form == "array":
        typed = next((position for position, part in enumerate(parts) if part.bare is None), 0)
        parts = [part if position == typed else part.unsuffixed() for position, part in enumerate(parts)]
    return f"[{', '.join(map(str, parts))}]"


def _axes(op: Op) -> list[str]:
    return [f"const_array!{list(op.options['axes'])}"] if op.options.get("axes") else []


def _function(op: Op, *endings: str) -> str:
    """The option "safe" says which of the support crate's safe forms is meant."""
    return "_".join(filter(None, [op.code.value, op.options.get("safe"), *endings]))


def _is_plain(how: Op) -> bool:
    """Whether an access has Python's default options."""
    return (
        how.code == Opcode.HOW
        and (how.options["padding"], how.options["sym"]) == ("UNDETERMINED", ZERO)
        and all(flag.options.get("value") is True for flag in how.args)
    )


def _is_zero(op: Op) -> bool:
    op = narrowed(op)
    return (
        op.code == Opcode.LITERAL and op.options["value"] == 0 and math.copysign(1, op.options["value"]) > 0
    )


def _is_one_index(op: Op) -> bool:
    """Whether every lane has the same index, which can be spelled as an `i32`."""
    return op.dtype == I32 and not narrowed(op).shape


def _is_first_element(lanes: Op) -> bool:
    is_own = lanes.code in (Opcode.OWN_AT, Opcode.OWN_ROW)
    return is_own and set(lanes.shape) == {ONE} and all(map(_is_zero, lanes.args[1:]))


@spells(Opcode.HOW)
def _how(s: Speller, op: Op) -> Text:
    padding = op.options["padding"]
    how = Text("PLAIN" if padding == "UNDETERMINED" else f"PAD_{padding}")
    methods = "allow_tma", "padded" if op.options.get("is_masked") else "check_bounds"
    for method, flag in zip(methods, op.args, strict=True):
        if method == "padded" and flag.options.get("value") is False:
            how = Text("UNPADDED")
        elif flag.options.get("value") is not True:
            how = how.method(f"{method}({as_scalar(s, flag)})")
    if (hint := op.options["sym"]) == ZERO:
        return how
    name = op.options.get("names", {}).get(hint)
    latency = s.constant(name, text.number(hint.value, "i32"), "i32") if name else s.generic(hint)
    # Last, because the tile compiler cannot call a method on its result.
    return how.method(f"latency::<{latency}>()")


@spells(Opcode.LOAD, Opcode.STORE)
def _transfer(s: Speller, op: Op) -> Text:
    (array, index, *value, how), after = _operands(s, op)
    function = _function(op, "permuted" if _axes(op) else "", "after" if after else "")
    tile = as_tile(s, value[0]) if value else shape_of(s, op.shape)
    if op.options.get("safe") == "mapped":
        turn = as_scalar(s, index.args[0]).unsuffixed()
        return s.call(function, f"&mut {s.spell(array)}", turn, tile, s.spell(how), *after)
    is_whole = all(map(_is_zero, index.args)) and not op.options.get("is_one_of_several")
    if function == "store_own" and _is_plain(how) and is_whole:
        return s.call("store_piece", s.spell(array), tile)
    if function in _SHORT_NAMES and _is_plain(how):
        return s.call(_SHORT_NAMES[function], s.spell(array), _index(s, index, array), tile)
    return s.call(function, s.spell(array), _index(s, index, array), tile, *_axes(op), s.spell(how), *after)


@spells(Opcode.AT, Opcode.AT_OFFSETS)
def _lanes(s: Speller, op: Op) -> Text:
    array, *indices = op.args
    if op.code == Opcode.AT and array.type.form == "array":
        if not op.shape and len(indices) <= 3 and all(map(_is_one_index, indices)):
            return s.call("at_element", s.spell(array), _index(s, Op(Opcode.INDEX, indices, op.type), array))
        if len(indices) == 2 and op.shape and _is_one_index(indices[0]):
            return s.call(
                "at_row", s.spell(array), as_scalar(s, narrowed(indices[0])), as_tile(s, indices[1])
            )
    function = f"at{len(indices)}" if op.code == Opcode.AT else "at_offsets"
    return s.call(function, s.spell(array), *(as_tile(s, index) for index in indices))


@spells(Opcode.BOXED)
def _boxed(s: Speller, op: Op) -> Text:
    """A scalar as a tile, for a call on a tensor that the kernel made, where it needs a `let` of its own."""
    return as_tile(s, op.args[0])


@spells(Opcode.OWN_AT, Opcode.OWN_ROW)
def _own_lanes(s: Speller, op: Op) -> Text:
    array, *indices = op.args
    if short := _short_own_lanes(s, op):
        return s.call(short[0], s.spell(array), *short[1:])
    turns = [_index(s, indices.pop(0), array)] if indices[0].code == Opcode.INDEX else []
    function = "own_row" if op.code == Opcode.OWN_ROW else f"own{len(indices)}{'_in_turn' if turns else ''}"
    return s.call(function, s.spell(array), *turns, *(as_tile(s, index) for index in indices))


def _short_own_lanes(s: Speller, op: Op) -> tuple[str, *tuple[Text, ...]] | None:
    """The function for a common pattern of indices, and its arguments after the output."""
    match op.args[1:]:
        case indices if not op.shape and all(map(_is_zero, indices)):
            return ("own_element",)
        case [Op(code=Opcode.INDEX, args=[turn, across]), row, columns] if _is_zero(across) and _is_zero(row):
            if not op.shape and _is_zero(columns):
                return "own_element_in_turn", as_scalar(s, turn)
            return "own_row_in_turn", as_scalar(s, turn), as_tile(s, columns)
        case [Op(code=Opcode.INDEX, args=[down, turn]), rows, column] if _is_zero(down) and _is_zero(column):
            return "own_column_in_turn", as_scalar(s, turn), as_tile(s, rows)
        case [first, second, third] if first.code != Opcode.INDEX and op.shape and _is_one_index(first):
            plane = as_scalar(s, narrowed(first)).unsuffixed()
            if _is_one_index(second):
                return "own_row3", plane, as_scalar(s, narrowed(second)).unsuffixed(), as_tile(s, third)
            if _is_one_index(third):
                return "own_column3", plane, as_tile(s, second), as_scalar(s, narrowed(third)).unsuffixed()
        case [row, columns] if row.code != Opcode.INDEX and op.shape and _is_one_index(row):
            return "own_in_row", as_scalar(s, narrowed(row)), as_tile(s, columns)
        case [rows, column] if rows.code != Opcode.INDEX and _is_zero(column):
            return "own_column", as_tile(s, rows)
    return None


@spells(Opcode.MAPPED_TILE)
def _mapped_tile(s: Speller, op: Op) -> Text:
    return s.call("mapped_tile", f"&{s.spell(op.args[0])}", as_scalar(s, op.args[1]).unsuffixed())


@spells(Opcode.COORDINATE)
def _coordinate(s: Speller, op: Op) -> Text:
    return Text(f"{s.spell(op.args[0])}[{op.options['axis']}]", is_scalar=True)


@spells(Opcode.MASKED)
def _masked(s: Speller, op: Op) -> Text:
    if safe := op.options.get("safe"):
        return s.call("only_own" if safe == "own" else "only", s.spell(op.args[0]), as_tile(s, op.args[1]))
    if op.args[2].options.get("value") is True:
        return s.call("only", s.spell(op.args[0]), as_tile(s, op.args[1]))
    is_checked = f"/* check_bounds */ {as_scalar(s, op.args[2])}"
    return s.call("masked", s.spell(op.args[0]), as_tile(s, op.args[1]), is_checked)


@spells(Opcode.GATHER)
def _gather(s: Speller, op: Op) -> Text:
    (lanes, padding, how), after = _operands(s, op)
    if _is_plain(how) and not after:
        given = [] if _is_zero(padding) else [as_scalar(s, padding)]
        return s.spell(lanes).call("gather_or" if given else "gather", *given)
    if op.options.get("safe") and _is_zero(padding) and not after:
        return s.spell(lanes).call("gather_with", s.spell(how))
    if op.options.get("safe") and _is_zero(padding) and _is_plain(how):
        return s.spell(lanes).call("gather_after", *after)
    function = _function(op, "after" if after else "")
    return s.call(function, s.spell(lanes), as_scalar(s, padding), s.spell(how), *after)


@spells(Opcode.SCATTER)
def _scatter(s: Speller, op: Op) -> Text:
    (lanes, values, how), after = _operands(s, op)
    if op.options.get("safe") and _is_plain(how):
        method = "scatter_after" if after else "scatter"
        if _is_first_element(lanes):
            element = s.call("own_element", s.spell(lanes.args[0]))
            return element.call(method, as_scalar(s, narrowed(values)), *after)
        return s.spell(lanes).call(method, as_argument(s, values), *after)
    function = _function(op, "after" if after else "")
    return s.call(function, s.spell(lanes), as_tile(s, values), s.spell(how), *after)


@spells(Opcode.MASK_OF, Opcode.TILE_OF)
def _part_of(s: Speller, op: Op) -> Text:
    return s.call(op.code.value, s.spell(op.args[0]))


@spells(Opcode.TOKEN_OF)
def _token_of(s: Speller, op: Op) -> Text:
    return s.spell(op.args[0]).method("1")


@spells(Opcode.NEW_TOKEN)
def _new_token(s: Speller, op: Op) -> Text:
    return s.call("new_token_unordered")


@spells(Opcode.JOIN)
def _join(s: Speller, op: Op) -> Text:
    return s.call("join_tokens", f"&[{', '.join(str(s.spell(arg)) for arg in op.args)}]")


def _order(op: Op) -> list[str]:
    return [f"ordering::{_camel_case(op.options['access'].order)}", f"scope::{_SCOPE[op.options['scope']]}"]


@spells(Opcode.ATOMIC)
def _atomic(s: Speller, op: Op) -> Text:
    (lanes, *values), after = _operands(s, op)
    if is_plain_addition(op):
        how = "PLAIN" if op.options["masked"] else "PLAIN.check_bounds(false)"
        function, token = f"atomic_{op.options['mode'].lower()}", after or [s.call("new_token_unordered")]
        return s.call(function, s.spell(lanes), as_tile(s, values[0]), how, *token)
    is_exchange = op.options["mode"] == "Cas"
    return s.call(
        "atomic_cas_tko" if is_exchange else "atomic_rmw_tko",
        s.call("pointers_of", s.spell(lanes)),
        *(as_tile(s, value) for value in values),
        *([] if is_exchange else [f"atomic::{op.options['mode']}"]),
        *_order(op),
        _optional([s.call("mask_of", s.spell(lanes))] if op.options["masked"] else []),
        _optional(after),
    )


@spells(Opcode.ATOMIC_TILE)
def _atomic_tile(s: Speller, op: Op) -> Text:
    (view, index, value), after = _operands(s, op)
    args = s.spell(view), as_tile(s, value), _index(s, index, view), f"atomic::{op.options['mode']}"
    return s.call("atomic_red_view_raw", *args, *_order(op), _optional(after))


@spells(Opcode.DEPENDENCY)
def _dependency(s: Speller, op: Op) -> Text:
    return s.call(f"gdc_{op.options['kind']}_tko", _optional(_operands(s, op)[1]))


@spells(*VIEWS)
def _view(s: Speller, op: Op) -> Text:
    padding = _camel_case(op.options["padding"]).replace("Undetermined", "None")
    args = s.spell(op.args[0]), shape_of(s, op.shape), f"padding::{padding}"
    if op.code == Opcode.VIEW:
        return s.call(
            "make_partition_view", *args, *(_axes(op) or ["dim_map::Identity"]), s.call("new_token_unordered")
        )
    return s.call(
        "make_strided_view" if op.code == Opcode.STRIDED_VIEW else "make_gather_scatter_view", *args
    )


@spells(Opcode.RAW_LOAD, Opcode.RAW_STORE)
def _raw(s: Speller, op: Op) -> Text:
    (view, index, *value), after = _operands(s, op)
    tma, latency, checked = (op.options[hint] for hint in ("tma", "latency", "checked"))
    rest = (
        _index(s, index, view),
        _optional(after),
        *_order(op),
        "tma::Enabled" if tma else "tma::Disabled",
        f"Some({latency})" if latency else "None",
        f"[{', '.join(['false' if checked else 'true'] * len(index.args))}]",
    )
    if value:
        return s.call("store_view_raw", s.spell(view), as_tile(s, value[0]), *rest)
    return s.call("load_view_raw", s.spell(view), *rest, shape_of(s, op.shape))


def _axis(op: Op) -> str:
    return str(op.options["axis"]) + ("i32" if op.args[0].type.form == "tensor" else "")


@spells(Opcode.EXTENT)
def _extent(s: Speller, op: Op) -> Text:
    return Text(f"{s.var(op.args[0].options['var'])}.shape()[{op.options['axis']}]", is_scalar=True)


@spells(Opcode.STRIDE)
def _stride(s: Speller, op: Op) -> Text:
    return s.call("stride", s.spell(op.args[0]), _axis(op), is_scalar=True)


@spells(Opcode.NUM_TILES)
def _num_tiles(s: Speller, op: Op) -> Text:
    return s.call(
        "count_tiles", s.spell(op.args[0]), _axis(op), shape_of(s, op.options["sizes"]), is_scalar=True
    )


@spells(Opcode.SLICE)
def _slice(s: Speller, op: Op) -> Text:
    array, start, *extents = op.args
    listed = ", ".join(str(as_scalar(s, extent)) for extent in extents)
    if op.options["axis"] is None:
        return s.call("slice_from", s.spell(array), as_scalar(s, start), f"[{listed}]")
    return s.call("slice", s.spell(array), f"{op.options['axis']}i32", as_scalar(s, start), f"[{listed}]")


@spells(Opcode.LIST_ITEM)
def _list_item(s: Speller, op: Op) -> Text:
    operands = [str(as_scalar(s, arg)) for arg in op.args[1:]]
    # A slice of the item has an offset and extents too.
    kind, rest = ("part", [operands[2], f"[{', '.join(operands[3:])}]"]) if operands[2:] else ("item", [])
    function = f"list_{kind}{len(op.shape)}::<{s.generic(op.dtype)}>"
    return s.call(function, s.spell(op.args[0]), *operands[:2], *rest)


@spells(Opcode.LIST_STRIDE)
def _list_stride(s: Speller, op: Op) -> Text:
    item, aligned = (as_scalar(s, arg) for arg in op.args[1:])
    place = (f"{op.options[name]}i32" for name in ("axis", "rank"))
    return s.call("list_stride", s.spell(op.args[0]), item, aligned, *place, is_scalar=True)

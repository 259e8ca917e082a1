"""The Rust for each operation of the typed tree that works on a whole tile."""

from workbench.translate.conversions import is_float, literal
from workbench.translate.opcodes import (
    Opcode,
)
from workbench.translate.rust.spelling import (
    Speller,
    all_tiles,
    as_scalar,
    as_tile,
    is_scalar,
    shape_of,
    sizes,
    spells,
)
from workbench.translate.rust.text import Text
from workbench.translate.symbols import I32, ONE
from workbench.translate.tree import Op

_REDUCTIONS = {Opcode.ADD: "sum", Opcode.MUL: "product", Opcode.MAX: "max", Opcode.MIN: "min"}


@spells(Opcode.BROADCAST)
def _broadcast(s: Speller, op: Op) -> Text:
    source = op.args[0]
    if source.code == Opcode.REDUCE and not source.shape and set(op.shape) == {ONE}:
        return s.spell(Op(Opcode.RESHAPE, [source], op.type))
    if source.shape:
        return s.spell(source).call("broadcast", shape_of(s, op.shape))
    return s.call("splat", as_scalar(s, source), shape_of(s, op.shape))


@spells(Opcode.RESHAPE, Opcode.REDUCE)
def _reshape_or_reduce(s: Speller, op: Op) -> Text:
    """A reduction takes the shape of its result, so it needs no reshape after it."""
    inner = op.args[0] if op.code == Opcode.RESHAPE else op
    if inner.code != Opcode.REDUCE:
        return _reshape(s, op)
    kind = _REDUCTIONS[inner.options["kind"]]
    if is_scalar(op.type) and len(inner.args[0].shape) == 1 and kind != "product":
        return s.call(f"{kind}_all", *all_tiles(s, inner), is_scalar=True)
    return s.call(f"{kind}_along", *all_tiles(s, inner), inner.options["axis"], shape_of(s, op.shape))


def _reshape(s: Speller, op: Op) -> Text:
    tile, before = as_tile(s, op.args[0]), op.args[0].shape
    if is_scalar(op.type):
        return tile.call("item", is_scalar=True)
    if len(before) == 1 and op.shape in ((ONE, *before), (*before, ONE)):
        return tile.call("as_row" if op.shape[0] == ONE else "as_column")
    return tile.call("reshape", shape_of(s, op.shape))


@spells(Opcode.CUMSUM)
def _cumsum(s: Speller, op: Op) -> Text:
    direction = "reverse::Reverse" if op.options["reverse"] else "reverse::Forward"
    zero = s.spell(literal(0, op.dtype))
    return s.call("scan_sum", *all_tiles(s, op), "0i32", direction, zero)


@spells(Opcode.IOTA)
def _iota(s: Speller, op: Op) -> Text:
    if op.dtype == I32:
        return s.call(f"arange::<{sizes(s, op.shape)}>")
    return s.call("iota", shape_of(s, op.shape))


@spells(Opcode.PERMUTE)
def _permute(s: Speller, op: Op) -> Text:
    if len(op.shape) == 2:
        return s.spell(op.args[0]).method("transpose()")
    return s.call("permute", *all_tiles(s, op), f"const_array!{list(op.options['axes'])}")


@spells(Opcode.CAT)
def _cat(s: Speller, op: Op) -> Text:
    return s.call("cat", *all_tiles(s, op), f"{op.options['axis']}i32")


@spells(Opcode.EXTRACT, Opcode.INSERT)
def _part(s: Speller, op: Op) -> Text:
    args, count = all_tiles(s, op), 1 if op.code == Opcode.EXTRACT else 2
    return s.call(op.code.value, *args[:count], f"[{', '.join(map(str, args[count:]))}]")


@spells(Opcode.MMA, Opcode.MMA_SCALED)
def _mma(s: Speller, op: Op) -> Text:
    args = all_tiles(s, op)
    if not is_float(op.dtype):
        signs = [
            "signedness::" + ("Signed" if arg.dtype.value == "i8" else "Unsigned") for arg in op.args[:2]
        ]
        if signs[0] != signs[1]:
            args[1] = args[1].method(f"reinterpret::<{op.args[0].dtype}>()")
        return s.call("mmai", *args, *signs)
    if op.options["fast"]:
        return s.call("mmaf_with_fast_acc", *args, "fast_acc::Enabled")
    return s.call(
        "mmaf_scaled" if op.code == Opcode.MMA_SCALED else "mma" if len(op.shape) == 2 else "mmaf", *args
    )

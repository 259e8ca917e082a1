"""Gives the tile and the token of a load a name each: `let (x, x_read) = ..`.

To the tile compiler, such a tile has its type in the names of the support function's generics. Only a method
works out the true one. So a tile that has any other use stays in its pair, and is taken with `tile_of`.
"""

from workbench.translate.conversions import is_float
from workbench.translate.opcodes import Opcode
from workbench.translate.tree import TOKEN, Block, Function, Op, Set, Type, Var, read
from workbench.translate.tree_walks import blocks_in, functions_under, ops_in, targets_in


def unpack_loads(entry: Function) -> None:
    for function in list(functions_under(entry)):
        for block in blocks_in(function.body):
            for load in [each for each in block if isinstance(each, Set)]:
                if load.targets and load.value.type.form == "loaded":
                    _unpack(load, block, function.body)


def _unpack(load: Set, block: Block, body: Block) -> None:
    (pair,) = load.targets
    parts = [op for op in ops_in(body) if op.args and op.args[0].var is pair]
    uses = [op for op in parts if op.code == Opcode.TILE_OF]
    tile = Var(pair.name.removesuffix("_read"), Type(pair.type.dtype, pair.type.shape), temporary=True)
    naming = next((each for each in block if isinstance(each, Set) and [each.value] == uses), None)
    if naming:
        tile = naming.targets[0].root
        uses = [op for op in ops_in(body) if op.var and op.var.root is tile]
    converted = [op.args[0] for op in ops_in(body) if _is_float_cast(op)]
    if tile.escapes or targets_in(body).count(tile) > 1 or any(use not in converted for use in uses):
        return
    load.targets = [tile, token := Var(pair.name, TOKEN, temporary=True)]
    for op in parts:
        op.become(read(tile if op.code == Opcode.TILE_OF else token))
    if naming:
        block.remove(naming)


def _is_float_cast(op: Op) -> bool:
    is_cast = op.code == Opcode.CAST and not op.options.get("rounding")
    return is_cast and bool(op.shape) and is_float(op.dtype) and is_float(op.args[0].dtype)

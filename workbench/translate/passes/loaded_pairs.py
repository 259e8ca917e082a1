"""Gives the tile and the token of a load a name each: `let (x, x_read) = ..`."""

from workbench.translate.opcodes import Opcode
from workbench.translate.tree import TOKEN, Block, Function, Set, Type, Var, read
from workbench.translate.tree_walks import blocks_in, functions_under, ops_in, targets_in


def unpack_loads(entry: Function) -> None:
    for function in list(functions_under(entry)):
        for block in blocks_in(function.body):
            for load in [each for each in block if isinstance(each, Set)]:
                if load.targets and load.value.type.form == "loaded":
                    _unpack(load, block, function)


def _unpack(load: Set, block: Block, function: Function) -> None:
    (pair,) = load.targets
    tile = Var(pair.name.removesuffix("_read"), Type(pair.type.dtype, pair.type.shape), temporary=True)
    token = Var(pair.name, TOKEN, temporary=True)
    for op in [op for op in ops_in(function.body) if op.args and op.args[0].var is pair]:
        op.become(read(tile if op.code == Opcode.TILE_OF else token))
    uses = [op for op in ops_in(function.body) if op.var is tile]
    for copy in [each for each in block if isinstance(each, Set) and [each.value] == uses and each.targets]:
        named = copy.targets[0].root
        if not named.escapes and targets_in(function.body).count(named) == 1:
            block.remove(copy)
            tile = named
    load.targets = [tile, token]

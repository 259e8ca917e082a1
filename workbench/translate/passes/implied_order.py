"""Takes the tokens off an output's accesses, where the output's own token gives them the same order.

cutile does not carry that one out of a loop or an arm. So this is for tile loads, then stores, in one block.
"""

from workbench.translate.opcodes import Opcode
from workbench.translate.passes.dead_code import remove_dead_code
from workbench.translate.tree import NOTHING, TOKEN, Access, Block, Function, If, Op, Set, Statement, Type
from workbench.translate.tree_walks import accesses_in, blocks_of, ops_in, ops_of


def imply_order(entry: Function) -> None:
    for array in dict.fromkeys(access.array for access in accesses_in(entry.body)):
        for block, accesses in _runs(entry.body, array) or ():
            for access in accesses:
                access.options["is_one_of_several"] = sum(op.code == Opcode.STORE for op in accesses) > 1
                _take_token_off(access, block)
    remove_dead_code(entry)


def _reaches(statement: Statement, array: str | None) -> bool:
    return any(_is_ordered_in(access, array) for access in accesses_in([statement]))


def _is_ordered_in(access: Access | None, array: str | None) -> bool:
    return access is not None and access.array == array and access.is_ordered


def _runs(block: Block, array: str | None) -> list[tuple[Block, list[Op]]] | None:
    """The blocks that reach the array, of which at most one runs. None if one needs its tokens."""
    using = [each for each in block if _reaches(each, array)]
    if len(using) == 1 and isinstance(using[0], If):
        then, otherwise = (_runs(arm, array) for arm in blocks_of(using[0]))
        return None if then is None or otherwise is None else then + otherwise
    if not all(isinstance(each, Set) for each in using):
        return None
    accesses = [op for each in using for op in ops_of(each) if _is_ordered_in(op.access, array)]
    is_store = [op.code == Opcode.STORE for op in accesses]
    if len(accesses) != len(using) or is_store != sorted(is_store) or not all(map(_has_plain_form, accesses)):
        return None
    return [(block, accesses)]


def _has_plain_form(access: Op) -> bool:
    is_plain_load = access.code == Opcode.LOAD and not access.options.get("axes")
    return access.options.get("safe") == "own" and (is_plain_load or access.code == Opcode.STORE)


def _take_token_off(access: Op, block: Block) -> None:
    if access.options.pop("after", None):
        del access.args[-1]
    statement = next(each for each in block if isinstance(each, Set) and access in ops_of(each))
    if access.code == Opcode.STORE:
        access.type = NOTHING
        for done in statement.targets:
            block.insert(block.index(statement), Set(statement.place, [done], _new_token()))
        statement.targets = []
    elif access.type.form == "loaded":
        (pair,) = statement.targets
        access.options["safe"] = "for_update"
        access.type = pair.type = Type(access.dtype, access.shape)
        for op in [op for op in ops_in(block) if op.args and op.args[0].var is pair]:
            op.args[0].type = pair.type
            op.become(op.args[0] if op.code == Opcode.TILE_OF else _new_token())


def _new_token() -> Op:
    """Stands for a token that nothing waits for any more, until it goes with the dead code."""
    return Op(Opcode.NEW_TOKEN, [], TOKEN)

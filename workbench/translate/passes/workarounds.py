"""Says why the Rust takes a detour round a fault of cutile, so that a reader can tell when to retire it."""

from workbench.translate.opcodes import Opcode
from workbench.translate.tree import Comment, For, Function, Statement
from workbench.translate.tree_walks import ahead_of, blocks_in, functions_under, ops_of, ops_under

CUTILE = "cutile 0.5.0"
_SCAN = f" {CUTILE} scans along axis 0 whatever it is told, so the axes are swapped there and back."
_HIDDEN = f" `loop_end` hides the start too: {CUTILE}'s bounds on the index would {{}}."


def explain_workarounds(entry: Function) -> None:
    for function in list(functions_under(entry)):
        for block in blocks_in(function.body):
            for statement in list(block):
                if text := _reason(statement):
                    block.insert(ahead_of(block, block.index(statement)), Comment(statement.place, text))


def _reason(statement: Statement) -> str:
    if isinstance(statement, For) and statement.start.code == Opcode.LOOP_END:
        must_unroll = any(op.code in (Opcode.EXTRACT, Opcode.INSERT) for op in ops_under(statement.body))
        return _HIDDEN.format("stop the unrolling" if must_unroll else "cost registers")
    return _SCAN * any(
        op.code == Opcode.CUMSUM and op.options.get("is_turned", False) for op in ops_of(statement)
    )

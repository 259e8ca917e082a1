"""Hides a count of chunks from folding where it is made, so that the loops over it need no `loop_end`."""

from workbench.translate.opcodes import Opcode
from workbench.translate.tree import Function, Op, Set
from workbench.translate.tree_walks import functions_under, ops_in, statements_in, targets_in


def hide_chunk_counts(entry: Function) -> None:
    for function in list(functions_under(entry)):
        ops, assigned = list(ops_in(function.body)), targets_in(function.body)
        ends = [op for op in ops if op.code == Opcode.LOOP_END]
        for count in (each for each in statements_in(function.body) if isinstance(each, Set)):
            if (
                count.value.code != Opcode.CDIV
                or not count.value.options.get("constant")
                or not count.targets
            ):
                continue
            var = count.targets[0].root
            own = [end for end in ends if end.args and end.args[0].var and end.args[0].var.root is var]
            reads = [op for op in ops if op.var and op.var.root is var]
            if own and len(own) == len(reads) and assigned.count(var) == 1:
                count.value.become(Op(Opcode.LOOP_END, [count.value.copy()], count.value.type))
                for end in own:
                    end.become(end.args[0])

"""Gives every load and store the latency and the use of TMA that the plan has tuned."""

from workbench.translate.conversions import literal
from workbench.translate.opcodes import Opcode
from workbench.translate.symbols import BOOL, known
from workbench.translate.tree import Function
from workbench.translate.tree_walks import ops_under
from workbench.translate.tuned_settings import TunedSettings


def tune_accesses(function: Function, tuned: TunedSettings) -> None:
    for op in ops_under(function.body):
        for how in (arg for arg in op.args if arg.code is Opcode.HOW):
            tma = {Opcode.LOAD: tuned.load_tma, Opcode.STORE: tuned.store_tma}.get(op.code)
            if tma is not None:
                how.args = [literal(tma, BOOL), *how.args[1:]]
            if tuned.latency and op.code in (Opcode.LOAD, Opcode.GATHER):
                how.options = {**how.options, "sym": known(tuned.latency)}

"""Gives every load and store the latency and the use of TMA that the plan has tuned."""

from workbench.translate.operands import in_kernel
from workbench.translate.symbols import known
from workbench.translate.tree import Function, ops_under
from workbench.translate.tuned_settings import TunedSettings
from workbench.translate.values import Const


def tune_accesses(function: Function, tuned: TunedSettings) -> None:
    for op in ops_under(function.body):
        for how in (arg for arg in op.args if arg.name == "how"):
            tma = tuned.load_tma if op.name == "load" else tuned.store_tma if op.name == "store" else None
            if tma is not None:
                how.args = [in_kernel(Const(known(tma))), *how.args[1:]]
            if tuned.latency and op.name in ("load", "gather"):
                how.options = {**how.options, "sym": known(tuned.latency)}

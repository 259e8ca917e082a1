"""`if`: evaluating both arms, or the one that the constants leave."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from workbench.base.errors import Place, Unsupported
from workbench.translate import symbols
from workbench.translate.builder import Builder, NotPorted, Rejected
from workbench.translate.conversions import Operand, in_kernel, shape_of
from workbench.translate.evaluate.arm_types import as_read
from workbench.translate.evaluate.frames import CallFrame
from workbench.translate.evaluate.merging import ArmMerge, ArmOutcome
from workbench.translate.symbols import Sym, negate
from workbench.translate.tree import Block, If
from workbench.translate.values import (
    Const,
    Unusable,
    Value,
)

Thunk = Callable[[], Value]
_CHOICE = "$choice"


@dataclass(frozen=True)
class Arm:
    run: Callable[[], object]
    lines: frozenset[Place] = frozenset()


def branch(
    b: Builder, frame: CallFrame, condition: Operand, then: Arm, otherwise: Arm, live: Collection[str]
) -> None:
    if shape_of(condition):
        raise b.refuse("a condition must be a scalar", "Use ct.where to choose element by element.")
    constant = condition.sym if isinstance(condition, Const) else None
    if constant and (decided := b.decide(constant)) is not None:
        b.findings.elsewhere |= (otherwise if decided else then).lines
        (then if decided else otherwise).run()
        return
    before, mark = frame.env, len(frame.defined)
    outcomes = [
        _evaluate(b, frame, before, then, constant),
        _evaluate(b, frame, before, otherwise, constant and negate(constant)),
    ]
    kept = [outcome for outcome in outcomes if isinstance(outcome, ArmOutcome)]
    if not kept:
        raise next(error for error in outcomes if isinstance(error, Unsupported))
    if len(kept) == 1:
        b.block += kept[0].block
        frame.env = kept[0].env
        return
    b.block.append(If(b.place, in_kernel(condition), kept[0].block, kept[1].block, constant))
    ArmMerge(b, frame, kept, mark).variables(before, live)


def choose(b: Builder, frame: CallFrame, condition: Operand, yes: Thunk, no: Thunk) -> Value:
    """`yes() if condition else no()`"""

    def arm(thunk: Thunk) -> Arm:
        def run() -> None:
            frame.env[_CHOICE] = thunk()

        return Arm(run)

    branch(b, frame, condition, arm(yes), arm(no), [_CHOICE])
    chosen = frame.env.pop(_CHOICE)
    if isinstance(chosen, Unusable):
        raise chosen.error
    return as_read(b, _CHOICE, chosen)


def _evaluate(
    b: Builder, frame: CallFrame, before: dict[str, Value], arm: Arm, condition: Sym | None
) -> ArmOutcome | Unsupported:
    """An arm that cannot be translated is left out of the port's domain, if no launch takes it."""
    frame.env = dict(before)
    block: Block = []
    translated = set(b.findings.translated)
    try:
        with b.into(block, condition):
            arm.run()
            return ArmOutcome(block, frame.env, condition, b.place)
    except Unsupported as error:
        if condition is None:
            raise
        reached = symbols.all_of([*b.path, condition])
        if any(symbols.holds(reached, launch) for launch in b.variant.launches):
            raise
        b.findings.translated = translated
        where = f"line {error.place.line}" if error.place else "a branch"
        if isinstance(error, Rejected):
            b.require(negate(condition), f"the original rejects {condition} at {where}")
        else:
            reason = f"{where} is not ported, and {condition} needs it: {error.cause}"
            b.require(negate(condition), NotPorted(reason))
            b.findings.left_out |= arm.lines or {b.place}
        return error

"""Removes what no result depends on: statements, and the parameters and results of helpers."""

from workbench.translate.opcodes import Opcode
from workbench.translate.passes.comments import drop_comments_on
from workbench.translate.tree import Block, Comment, For, Function, If, Op, Set, Statement, Var, While
from workbench.translate.tree_walks import callee, has_effect, operands_of


def remove_dead_code(function: Function) -> None:
    _scan(function.body, set(), sweep=True)


def _scan(block: Block, after: set[Var], sweep: bool) -> tuple[set[Var], bool]:
    """What must be alive on entering `block`, and whether any of it is needed. `sweep` removes the rest."""
    live, gone, any_needed = set(after), set[Statement](), False
    for statement in reversed(block):
        needed = False
        match statement:
            case Set():
                needed = _set(statement, live, sweep)
            case If():
                arms = [_scan(arm, live, sweep) for arm in (statement.then, statement.otherwise)]
                if needed := any(arm_needed for _, arm_needed in arms):
                    live = arms[0][0] | arms[1][0] | statement.condition.reads()
            case For() | While():
                live, needed = _loop(statement, live, sweep)
        any_needed |= needed
        if not (needed or isinstance(statement, Comment)):
            gone.add(statement)
    if sweep:
        drop_comments_on(block, gone)
        block[:] = [each for each in block if each not in gone]
    return live, any_needed


def _loop(loop: For | While, after: set[Var], sweep: bool) -> tuple[set[Var], bool]:
    header = {var for operand in operands_of(loop) for var in operand.reads()}

    def one_round(top: set[Var], sweeping: bool) -> tuple[set[Var], bool]:
        live, needed = _scan(loop.body, top, sweeping)
        if isinstance(loop, While):
            return _scan(loop.test, live | after | header, sweeping)[0], True
        return live | after, needed

    top = set(after)
    while not (entering := one_round(top, False)[0]) <= top:
        top |= entering
    needed = one_round(top, sweep)[1]
    return (top | header if needed else after), needed


def _set(statement: Set, live: set[Var], sweep: bool) -> bool:
    value = statement.value
    used = [var.root in live for var in statement.targets]
    if not any(used) and value.code != Opcode.RETURN and not has_effect(value):
        return False
    if value.var and value.var.root is statement.targets[0].root:
        return False
    live -= {var.root for var in statement.targets}
    if helper := callee(value):
        used = [is_used or helper.keeps_results for is_used in used]
        value = _call(statement, helper, used, sweep)
    live |= value.reads()
    if sweep:
        statement.targets = [var for var, is_used in zip(statement.targets, used, strict=True) if is_used]
    return True


def _call(statement: Set, helper: Function, used: list[bool], sweep: bool) -> Op:
    """The call with only the arguments that the used results and the helper's effects need."""
    results = [result for result, is_used in zip(helper.results, used, strict=True) if is_used]
    body = helper.body[:-1]
    needed, _ = _scan(body, {var for result in results for var in result.reads()}, sweep)
    pairs = [pair for pair in zip(helper.params, statement.value.args, strict=True) if pair[0] in needed]
    call = statement.value if sweep else statement.value.copy()
    call.args = [argument for _, argument in pairs]
    if sweep:
        helper.results[:] = results
        helper.body[:-1] = body
        helper.params = [param for param, _ in pairs]
    return call

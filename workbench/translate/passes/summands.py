"""Lets a product travel to its sum as one value, the support crate's `Summand`, under the Python's name."""

from dataclasses import replace

from workbench.translate.arithmetic import spelled
from workbench.translate.opcodes import Opcode
from workbench.translate.passes.product_uses import Definition, definitions_of, factors_in
from workbench.translate.symbols import TRUE, all_of
from workbench.translate.tree import Block, Comment, Function, If, Op, Set, Statement, Type, Var, read
from workbench.translate.tree_walks import (
    blocks_of,
    callee,
    functions_under,
    insert_before,
    ops_under,
    rename,
    statements_in,
    targets_in,
)

SAME_FORMULA = " One formula, rounded in each case as Python does it, so that results are equal bit for bit."


def can_travel(op: Op) -> bool:
    """Whether a summand can hold each product that `op` may be. It has no modes, and no conversions."""
    if op.var:
        return all(map(_can_hold, definitions_of(op)))
    return op.code == Opcode.MUL and not any(op.options.values())


def _can_hold(definition: Definition) -> bool:
    if not definition.products or definition.value.var:
        return not definition.products or can_travel(definition.value)
    return bool(factors_in(definition.value)) and not any(definition.products[0].product.modes.values())


def as_summand(op: Op) -> Op:
    """`carry_summands` must follow."""
    factors = factors_in(op) if op.code == Opcode.MUL else None
    return Op(Opcode.PRODUCT if factors else Opcode.SUMMAND, factors or [op.copy()], _held(op.type))


def _held(type: Type) -> Type:
    return replace(type, form="summand")


def carry_summands(entry: Function, definitions: list[Definition]) -> None:
    """Each variable that a sum wants as a summand becomes one. Its other readers take the plain value."""
    variables = _summand_variables(entry, definitions)
    before: dict[Statement, list[Statement]] = {}
    for definition, var in variables.items():
        at, setting = _redefine(definition, var)
        before.setdefault(at, []).append(setting)
    insert_before(entry, lambda statement: before.get(statement, []))
    for op in reversed(list(ops_under(entry.body))):
        if (reaching := definitions_of(op)) and reaching[0] in variables:
            op.become(_value_of(variables[reaching[0]]))
        elif op.code == Opcode.SUMMAND and op.args[0].code == Opcode.VALUE_OF:
            op.become(op.args[0].args[0])
    for function in functions_under(entry) if variables else ():
        _keep_out_of_branches(function)


def _value_of(var: Var) -> Op:
    return Op(Opcode.VALUE_OF, [read(var)], replace(var.type, form="tile"))


def _summand_variables(entry: Function, definitions: list[Definition]) -> dict[Definition, Var]:
    """Definitions that reach the same read share a variable."""
    ops = list(ops_under(entry.body))
    meetings = [reaching for op in ops if (reaching := definitions_of(op))[1:]]
    wanted = [each for op in ops if op.code == Opcode.SUMMAND for each in definitions_of(op.args[0])]
    found: dict[Definition, Var] = {}
    for definition in wanted:
        if definition not in found:
            old = definition.var.root
            found[definition] = replace(old, type=_held(old.type))
            wanted += [each for meeting in meetings if definition in meeting for each in meeting]
            wanted += definitions_of(definition.value) if definition.products else []
            wanted += [each for each in definitions if _are_same_result(each, definition)]
    for first, *others in (meeting for meeting in meetings if meeting[0] in found):
        for other in others:
            if found[other].root is not found[first].root:
                found[other].root.merged_into = found[first].root
    return {definition: var.root for definition, var in found.items()}


def _are_same_result(one: Definition, other: Definition) -> bool:
    """All calls of a helper give a summand if one does, so that they stay one Rust function."""
    helpers = [each.result_of for each in (one, other) if each.result_of and each.products]
    places = [each.place for each in helpers if len(each.results) == 1]
    return len(places) == 2 and places[0] == places[1]


def _redefine(definition: Definition, var: Var) -> tuple[Statement, Statement]:
    """Gives a statement, and the one that must go before it."""
    statement, helper = definition.statement, callee(definition.statement.value)
    if helper is None:
        setting = _setting(definition, var, statement)
        definition.value.become(_value_of(var))
        if definition.arm is not None:
            definition.arm.append(statement)
        return statement, setting
    passed = Var(var.name, var.type, temporary=True)
    if definition.result_of:
        helper.results.append(read(passed))
        statement.targets.append(var)
        return helper.body[-1], _setting(definition, passed, helper.body[-1])
    helper.params.append(var)
    statement.value.args.append(read(passed))
    return statement, _setting(definition, passed, statement)


def _setting(definition: Definition, var: Var, at: Statement) -> Statement:
    value = definition.value
    plain = Set(at.place, [var], Op(Opcode.SUMMAND, [value.copy()], var.type))
    factors = factors_in(value) if definition.products and _can_hold(definition) else None
    if not factors:
        return plain
    product = Set(at.place, [var], Op(Opcode.PRODUCT, factors, var.type))
    when = all_of(sorted(definition.products[0].guard - definition.path, key=str))
    var.escapes |= when != TRUE
    then: Block = [Comment(at.place, SAME_FORMULA), product]
    return product if when == TRUE else If(at.place, spelled(when), then, [plain], when)


def _keep_out_of_branches(function: Function) -> None:
    """cutile cannot carry a struct out of a run-time `if`, so an arm changes only a copy."""
    branches = [each for each in statements_in(function.body) if isinstance(each, If) and not each.constant]
    for branch, arm in ((each, arm) for each in branches for arm in blocks_of(each)):
        inside, everywhere = targets_in(arm), targets_in(function.body)
        for var in dict.fromkeys(inside):
            if var.type.form == "summand" and inside.count(var) < everywhere.count(var):
                rename(arm, var, own := replace(var))
                arm.insert(0, Set(branch.place, [own], read(var)))

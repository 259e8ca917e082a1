"""Splits a `for` loop at its one `if` that compares the index with a fixed bound.

Python's compiler does this and cutile does not. It keeps the branch out of the assembler's pipelined loop.
"""

import copy
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from workbench.translate import symbols
from workbench.translate.arithmetic import spelled
from workbench.translate.builder import Findings
from workbench.translate.conversions import literal
from workbench.translate.opcodes import LOGICAL, Opcode
from workbench.translate.passes.loop_helpers import LoopHelper, is_worth_a_helper
from workbench.translate.symbols import BOOL, I32, TRUE, Sym, negate
from workbench.translate.tree import Block, Comment, For, Function, If, Op, Set, Type, Var, read
from workbench.translate.tree_walks import (
    assigned_in,
    blocks_in,
    callee,
    functions_under,
    operands_of,
    ops_in,
    statements_in,
    through_constants,
)

_MIRRORED = {Opcode.LT: Opcode.GT, Opcode.LE: Opcode.GE, Opcode.GT: Opcode.LT, Opcode.GE: Opcode.LE}
_SPOKEN = {Opcode.LT: "before", Opcode.LE: "up_to", Opcode.GT: "after", Opcode.GE: "from"}
_Span = tuple[Op, Op]
_REASON = " A loop for each part is faster than a branch in each round. `min` and `max` keep both in range."
_ONE_PART = " One part has nothing to do, so the loop runs only the other."
_DIFFERENCE = "Python's compiler splits this loop where its test of the index changes, and so does the Rust"


@dataclass(frozen=True)
class _SplitPoint:
    """A loop's `test` of the form `index RELATION bound`, which is made when the constants meet `guard`."""

    test: Op
    relation: Opcode
    bound: Op
    guard: Sym
    # None if the Python has no variable for the bound.
    bound_name: str | None

    @property
    def holds_first(self) -> bool:
        return self.relation in (Opcode.LT, Opcode.LE)

    def in_words(self, index: Var) -> str:
        name, sign = index.name, symbols.COMPARISONS[self.relation.value]
        return f"`{name} {sign} {self.bound_name}`" if self.bound_name else f"on `{name}`"


def split_loops(entry: Function, findings: Findings) -> None:
    for function in list(functions_under(entry)):
        for block in blocks_in(function.body):
            for loop in [each for each in block if isinstance(each, For) and each.step is None]:
                if len(turns := list(_SplitSearch(loop).turns(loop.body))) == 1:
                    _split(function, block, loop, turns[0])
                    findings.differences[loop.place, _DIFFERENCE] = None


def explain_lone_parts(entry: Function) -> None:
    """For a split of which one loop has gone with the dead code."""
    for block in (each for function in functions_under(entry) for each in blocks_in(function.body)):
        notes = [each for each in block if isinstance(each, Comment) and each.text == _REASON]
        loops = Counter(each.place for each in statements_in(block) if isinstance(each, For))
        splits = Counter(each.place for each in notes)
        for note in (each for each in notes if loops[each.place] == splits[each.place]):
            note.text = _ONE_PART


class _SplitSearch:
    def __init__(self, loop: For) -> None:
        self.index, self.changing = loop.index, {loop.index, *assigned_in(loop.body)}
        sets = [each for each in statements_in(loop.body) if isinstance(each, Set) and len(each.targets) == 1]
        self.values = {each.targets[0].root: each.value for each in sets if not each.targets[0].root.escapes}
        self.reads = Counter(op.var.root for op in ops_in(loop.body) if op.var)

    def turns(self, body: Block) -> Iterator[_SplitPoint]:
        for branch, _, path in through_constants(body):
            if isinstance(branch, If):
                yield from self._in_condition(branch.condition, path)

    def _in_condition(self, test: Op, path: list[Sym]) -> Iterator[_SplitPoint]:
        value = self._behind(test)
        if value.code in LOGICAL and not (path and self._is_shared(test)):
            first = value.options.get("constants", (None,))[0]
            if first:
                yield from self._in_condition(
                    value.args[1], [*path, first if value.code == Opcode.AND else negate(first)]
                )
            else:
                yield from self._in_condition(value.args[0], path)
        elif value.code in _MIRRORED:
            readings = {value.code: value.args, _MIRRORED[value.code]: value.args[::-1]}
            for relation, (index, bound) in readings.items():
                if self._behind(index).var is self.index and (fixed := self._outside(bound)):
                    name = bound.var.name if bound.var and not bound.var.temporary else None
                    # Other readers of its variable may run where the guard does not hold.
                    yield _SplitPoint(test if path else value, relation, fixed, symbols.all_of(path), name)

    def needs(self, condition: Op, test: Op) -> bool:
        value = self._behind(condition)
        terms = value.args if value.code == Opcode.AND else []
        return test in (condition, value) or any(self.needs(term, test) for term in terms)

    def _is_shared(self, op: Op) -> bool:
        var = op.var and op.var.root
        return var in self.values and (self.reads[var] > 1 or self._is_shared(self.values[var]))

    def _behind(self, op: Op) -> Op:
        while op.var and op.var.root in self.values:
            op = self.values[op.var.root]
        return op

    def _outside(self, op: Op) -> Op | None:
        """The same value as it can be computed before the loop, if it can."""
        op = self._behind(op)
        if (op.var and op.var.root in self.changing) or op.access or callee(op):
            return None
        args = [fixed for arg in op.args if (fixed := self._outside(arg))]
        return Op(op.code, args, op.type, dict(op.options)) if len(args) == len(op.args) else None


def _split(function: Function, block: Block, loop: For, turn: _SplitPoint) -> None:
    place, integer = loop.place, loop.index.type
    early, late = ("true", "false") if turn.holds_first else ("false", "true")
    note = f" The test {turn.in_words(loop.index)} is {early} in the first rounds and {late} in the rest."
    before: Block = [Comment(place, note), Comment(place, _REASON)]

    def held(role: str, value: Op) -> Op:
        if not value.args and not value.reads() & assigned_in(loop.body):
            return value
        before.append(Set(place, [var := Var(f"{loop.index.name}_{role}", integer)], value))
        return read(var)

    point = turn.bound
    if turn.relation in (Opcode.LE, Opcode.GT):
        below_limit = Op(Opcode.MIN, [point, literal(2**31 - 2, I32)], integer)
        point = Op(Opcode.ADD, [below_limit, literal(1, I32)], integer)
    start, stop = (end.args[0] if end.code == Opcode.LOOP_END else end for end in (loop.start, loop.stop))
    start, stop = held("start", start), held("stop", stop)
    first = Op(Opcode.LOOP_END, [start], integer) if loop.start.code == Opcode.LOOP_END else start
    # Outside its guard, the bound may divide by zero.
    point = held("bound", point) if turn.guard == TRUE else point
    middle = Op(Opcode.MIN, [stop.copy(), point.copy()], integer)
    if turn.guard != TRUE:
        var = Var(f"{loop.index.name}_split", integer, escapes=True)
        arms: list[Block] = [[Set(place, [var], value)] for value in (middle, stop.copy())]
        before.append(If(place, spelled(turn.guard), arms[0], arms[1], turn.guard))
        middle = read(var)
    block[block.index(loop) : block.index(loop)] = before
    # Either loop may have no rounds.
    spans = [(first.copy(), middle), (Op(Opcode.MAX, [start, point], integer), stop)]
    (_as_calls if is_worth_a_helper(loop) else _as_copies)(function, block, loop, turn, spans)


def _as_calls(function: Function, block: Block, loop: For, turn: _SplitPoint, spans: list[_Span]) -> None:
    """A const generic stands for the test, so cutile decides the `if` in each call."""
    index = loop.index
    start, stop = (Var(f"{index.name}_{role}", index.type) for role in ("start", "stop"))
    name = _effect(loop, turn)
    if not name or name in (
        op.options["sym"].name for op in ops_in(function.body) if op.code == Opcode.GENERIC
    ):
        name = f"{_SPOKEN[turn.relation]}_{turn.bound_name or 'split'}".upper()
    outcome = Sym("helper", "bool", name=name)
    turn.test.become(Op(Opcode.GENERIC, [], Type(BOOL), {"sym": outcome}))
    for op in list(ops_in(loop.body)) if not turn.holds_first else ():
        # Only the second call sets the flag, and that is made only where the guard holds.
        if (
            op.code == Opcode.AND
            and op.args[1] is turn.test
            and op.options.get("constants", (None,))[0] == turn.guard
        ):
            op.become(turn.test)
    loop.start, loop.stop = read(start), Op(Opcode.LOOP_END, [read(stop)], index.type)
    note = f"Set `{outcome.name}` for a range in which the test {turn.in_words(index)} holds."
    helper = LoopHelper(function, loop, [start, stop], note)
    first, second = (
        helper.run(list(span), {outcome: symbols.known(holds)})
        for span, holds in zip(spans, (turn.holds_first, not turn.holds_first), strict=True)
    )
    block[block.index(loop) : block.index(loop) + 1] = [*first, *_guarded(second, turn.guard)]
    for run in [first, second] if turn.guard == TRUE else [first]:
        helper.bind_anew(block, run)


def _effect(loop: For, turn: _SplitPoint) -> str | None:
    """`APPLY_MASK`, if all that the test decides is whether a step with a `mask` of its own is taken."""
    search = _SplitSearch(loop)
    for branch in (each for each in statements_in(loop.body) if isinstance(each, If) and not each.otherwise):
        steps: Block = [each for each in branch.then if not isinstance(each, Comment)]
        if steps and isinstance(last := steps[-1], Set) and search.needs(branch.condition, turn.test):
            own = (last.value.reads() & assigned_in(steps[:-1])) - assigned_in([last])
            names = {var.name for var in own if not var.temporary}
            return f"apply_{names.pop()}".upper() if len(names) == 1 else None
    return None


def _as_copies(function: Function, block: Block, loop: For, turn: _SplitPoint, spans: list[_Span]) -> None:
    second, second_test = _copy(function, loop, turn.test)
    for each, (start, stop) in zip((loop, second), spans, strict=True):
        each.start, each.stop = start, Op(Opcode.LOOP_END, [stop], stop.type)
    _decide(loop, turn.test, turn.holds_first, TRUE)
    _decide(second, second_test, not turn.holds_first, turn.guard)
    block[block.index(loop) : block.index(loop) + 1] = [loop, *_guarded([second], turn.guard)]


def _guarded(block: Block, guard: Sym) -> Block:
    return block if guard == TRUE else [If(block[0].place, spelled(guard), block, [], guard)]


def _copy(function: Function, loop: For, test: Op) -> tuple[For, Op]:
    """With variables of its own, apart from those that also live outside the loop."""
    inside = set(statements_in([loop]))
    others = [each for each in statements_in(function.body) if each not in inside]
    shared = {var for each in others for operand in operands_of(each) for var in operand.reads()}
    shared |= {var.root for each in others if isinstance(each, Set) for var in each.targets}
    own = {loop.index, *assigned_in(loop.body)} - shared
    own |= {each.index for each in inside if isinstance(each, For)}
    kept = {op.var for op in ops_in([loop]) if op.var and op.var.root not in own} | shared
    return copy.deepcopy((loop, test), {id(var): var for var in kept})


def _decide(loop: For, test: Op, outcome: bool, guard: Sym) -> None:
    test.become(literal(outcome, BOOL))
    for op in list(ops_in(loop.body)):
        if op.code == Opcode.AND and op.options.get("constants", (None,))[0] == guard:
            op.args[0] = literal(True, BOOL)
    values = _SplitSearch(loop).values
    for branch, block, _ in list(through_constants(loop.body)):
        if isinstance(branch, If) and (is_taken := _settle(branch.condition, values)) is not None:
            position = block.index(branch)
            block[position : position + 1] = branch.then if is_taken else branch.otherwise


def _settle(condition: Op, values: dict[Var, Op]) -> bool | None:
    """The condition's value if it is known. If not, its known terms are dropped."""
    if condition.var and condition.var.root in values:
        return _settle(values[condition.var.root], values)
    if condition.code == Opcode.LITERAL:
        return bool(condition.options["value"])
    if condition.code not in LOGICAL:
        return None
    terms, decisive = [_settle(term, values) for term in condition.args], condition.code == Opcode.OR
    if decisive in terms or None not in terms:
        return decisive if decisive in terms else not decisive
    if terms != [None, None]:
        condition.become(condition.args[terms.index(None)])
    return None

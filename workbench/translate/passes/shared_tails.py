"""Writes once the statements that were split on a condition, where the copies differ only in idle axes.

`[1, n]` and `[n]` hold the same elements and broadcast alike. So one arm reshapes what it has made, and the
other arm's statements follow the `if`.
"""

from dataclasses import dataclass, field

from workbench.translate import opcodes
from workbench.translate.conditions import Given, with_values
from workbench.translate.conversions import reshape
from workbench.translate.opcodes import Opcode
from workbench.translate.passes.equal_arms import options_of
from workbench.translate.symbols import ONE, Sym, negate
from workbench.translate.tree import Block, Comment, Function, If, Op, Set, Shape, Var, read
from workbench.translate.tree_walks import assigned_in, blocks_in, functions_under, ops_in, targets_in

_MOVES = (Opcode.RESHAPE, Opcode.BROADCAST)
_BY_ELEMENT = (
    *(*opcodes.OPERATORS, *opcodes.DIVISIONS, *opcodes.COMPARISONS, *opcodes.FLOAT_FUNCTIONS, *_MOVES),
    *(Opcode.MIN, Opcode.MAX, Opcode.FMA, Opcode.SELECT, Opcode.NEG, Opcode.ABS, Opcode.CAST),
)


def share_tails(entry: Function) -> None:
    for function in list(functions_under(entry)):
        for block in blocks_in(function.body):
            for branch in [each for each in block if isinstance(each, If) and each.is_split]:
                if condition := branch.constant:
                    tail = _shared(branch.then, branch.otherwise, negate(condition), function)
                    tail = tail or _shared(branch.otherwise, branch.then, condition, function)
                    is_left = any(not isinstance(each, Comment) for each in (*branch.then, *branch.otherwise))
                    at = block.index(branch)
                    block[at : at + 1] = [*[branch] * is_left, *tail]


def _shared(kept: Block, other: Block, given: Sym, function: Function) -> Block:
    """Takes the tail off both arms and gives that of `kept`, if it serves where `given` holds too."""
    lines = [{each.place for each in arm if isinstance(each, Set)} for arm in (kept, other)]
    starts = [
        next((at for at, each in enumerate(arm) if each.place in lines[0] & lines[1]), len(arm))
        for arm in (kept, other)
    ]
    tail, rival = kept[starts[0] :], other[starts[1] :]
    ours, theirs = ([each for each in part if isinstance(each, Set)] for part in (tail, rival))
    is_plain = all(isinstance(each, Set | Comment) for each in (*tail, *rival))
    if not (ours and is_plain and len(ours) == len(theirs)):
        return []
    own, others = _only_in(kept, function), _only_in(other, function)
    match = _Match((given,), own - assigned_in(tail), assigned_in(rival))
    for mine, twin in zip(ours, theirs, strict=True):
        if not match.same(mine.value, twin.value) or len(mine.targets) != len(twin.targets):
            return []
        for var, counterpart in zip(mine.targets, twin.targets, strict=True):
            if var.root is not counterpart.root and not (var.root in own and counterpart.root in others):
                return []
            match.made[var.root] = counterpart.root
    del kept[starts[0] :], other[starts[1] :]
    for var, source in match.inputs.items():
        var.escapes = True
        other.append(Set((other or rival)[-1].place, [var], reshape(read(source), var.type.shape)))
    return tail


def _only_in(arm: Block, function: Function) -> set[Var]:
    """The variables that nothing outside the arm sets or reads."""

    def mentions(block: Block) -> list[Var]:
        return [*targets_in(block), *(op.var.root for op in ops_in(block) if op.var)]

    inside, everywhere = mentions(arm), mentions(function.body)
    return {var for var in assigned_in(arm) if inside.count(var) == everywhere.count(var)}


@dataclass
class _Match:
    """Pairs the kept arm's variables with the other's: those `made` in the tails, and their `inputs`."""

    given: Given
    candidates: set[Var]
    changed: set[Var]
    made: dict[Var, Var] = field(default_factory=dict)
    inputs: dict[Var, Var] = field(default_factory=dict)

    def same(self, mine: Op, twin: Op) -> bool:
        mine, twin = self._without_idle(mine), self._without_idle(twin)
        if len({(op.dtype, op.type.form, self._essential(op.shape)) for op in (mine, twin)}) > 1:
            return False
        if mine.var and twin.var:
            return self._same_variable(mine.var.root, twin.var.root)
        if (mine.code, len(mine.args), options_of(mine)) != (twin.code, len(twin.args), options_of(twin)):
            return False
        pairs = list(zip(mine.args, twin.args, strict=True))
        is_exact = all(self._sizes(a.shape) == self._sizes(b.shape) for a, b in [(mine, twin), *pairs])
        return (is_exact or mine.code in _BY_ELEMENT) and all(self.same(*pair) for pair in pairs)

    def _same_variable(self, mine: Var, twin: Var) -> bool:
        if mine in self.made or twin in self.made.values():
            return self.made.get(mine) is twin
        if mine in self.candidates and mine.type.form == "tile" and twin not in self.changed:
            return self.inputs.setdefault(mine, twin) is twin
        return mine is twin

    def _without_idle(self, op: Op) -> Op:
        while op.code in _MOVES and self._essential(op.shape) == self._essential(op.args[0].shape):
            op = op.args[0]
        return op

    def _sizes(self, shape: Shape) -> Shape:
        sizes = (with_values(size, self.given) for size in shape)
        return tuple(
            size.args[1 - size.args.index(ONE)] if size.op == "max" and ONE in size.args else size
            for size in sizes
        )

    def _essential(self, shape: Shape) -> Shape:
        """Without the leading axes of one element."""
        sizes = self._sizes(shape)
        return sizes[next((axis for axis, size in enumerate(sizes) if size != ONE), len(sizes)) :]

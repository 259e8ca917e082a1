"""The accesses of a literal entry, each with the elements that it reaches and where its index comes from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from workbench.translate.contract.duties import Variable
from workbench.translate.opcodes import COMPARISONS, Opcode
from workbench.translate.ownership import ranges, swizzles
from workbench.translate.ownership.polynomials import ONE, ZERO, Atom, Poly
from workbench.translate.ownership.survey import Survey
from workbench.translate.symbols import FALSE, TRUE, Sym, all_of, known, negate
from workbench.translate.tree import Block, For, Function, If, Op, Set, Var, While
from workbench.translate.tree_walks import blocks_of, callee, functions_under, ops_in, ops_of, statements_in

_SAME_VALUES = (Opcode.BROADCAST, Opcode.RESHAPE, Opcode.PERMUTE, Opcode.CAST)
_BY_LANES = (Opcode.GATHER, Opcode.SCATTER, Opcode.ATOMIC)


@dataclass(frozen=True)
class Index:
    """It counts tiles of `size`, which is 1 for lanes."""

    op: Op
    poly: Poly
    position: int
    size: Poly = ONE

    @property
    def element(self) -> Poly:
        if self.size == ONE:
            return self.poly
        lane = Atom("lanes", (self.position, self.size), (ZERO,), (self.size - 1,))
        return self.poly * self.size + Poly.of(lane)


@dataclass(frozen=True)
class Reach:
    """An access, which runs if the constants meet `path`. Each of `facts` is then at least zero.

    If it `is_direct`, `indices` go by the array's own axes. Else they are offsets, or count within a part.
    """

    op: Op
    array: str
    writes: bool
    path: Sym
    facts: tuple[Poly, ...]
    indices: tuple[Index, ...]
    is_direct: bool
    unchecked_when: Sym

    @property
    def is_tile(self) -> bool:
        return self.op.code not in _BY_LANES

    @property
    def is_atomic(self) -> bool:
        """Also towards other blocks."""
        return self.op.options.get("scope") in ("DEVICE", "SYS") and self.op.options["access"].order != "WEAK"


class Reaches:
    def __init__(self, entry: Function, found: Survey) -> None:
        self.found = found
        self.order = swizzles.grouped_order(found)
        # All that is assigned to each variable.
        self._values: dict[Var, list[Op]] = {}
        for function in functions_under(entry):
            self._note_values(function)
        # The operations that run only after a test which gives no facts.
        self._guarded: set[Op] = set()
        self._note_guards(entry.body, is_guarded=False)
        self.all = [self._reach(op) for op in found.sites if op.access and op.access.array]
        self.can_wait = self._can_wait(entry)

    def _can_wait(self, entry: Function) -> bool:
        """Whether a block may take turns with others: an atomic acquires, and what one gives is read."""
        atomics = {each.op: each.op.options["access"].order for each in self.all if each.is_atomic}
        statements = (each for own in functions_under(entry) for each in statements_in(own.body))
        unread = {each.value for each in statements if isinstance(each, Set) and not each.targets}
        return bool({"ACQUIRE", "ACQ_REL"} & set(atomics.values()) and atomics.keys() - unread)

    def _note_values(self, function: Function) -> None:
        pairs: list[tuple[Var, Op]] = []
        for statement in statements_in(function.body):
            if isinstance(statement, For):
                pairs += [(statement.index, statement.start), (statement.index, statement.stop)]
            elif isinstance(statement, Set):
                helper = callee(statement.value)
                pairs += zip(statement.targets, helper.results if helper else [statement.value], strict=False)
        for op in ops_in(function.body):
            if helper := callee(op):
                pairs += zip(helper.params, op.args, strict=True)
        for var, value in pairs:
            self._values.setdefault(var.root, []).append(value)

    def _note_guards(self, block: Block, is_guarded: bool) -> None:
        for statement in block:
            for op in ops_of(statement):
                self._guarded.update([op] * is_guarded)
                if helper := callee(op):
                    self._note_guards(helper.body, is_guarded)
            for inner in blocks_of(statement):
                is_hidden = isinstance(statement, While)
                if isinstance(statement, If) and not statement.constant:
                    is_hidden = not self._is_followed(statement.condition, inner is statement.then)
                self._note_guards(inner, is_guarded or is_hidden)
            is_guarded |= any(op.code == Opcode.RETURN for op in ops_in([statement]))

    def _is_followed(self, test: Op, outcome: bool, seen: frozenset[Op] = frozenset()) -> bool:
        """Whether facts say all that this outcome of the test does."""
        if (number := self.found.numbers.get(test)) is None or test.code == Opcode.GENERIC:
            return True
        if test.code in COMPARISONS:
            return bool(number.if_true if outcome else number.if_false)
        is_joined = outcome and test.code in (Opcode.AND, Opcode.BITAND)
        if test in seen or not (test.var or is_joined or test.code in _SAME_VALUES):
            return False
        parts = self._values.get(test.var.root, []) if test.var else test.args
        return bool(parts) and all(self._is_followed(each, outcome, seen | {test}) for each in parts)

    def sees_all(self, reach: Reach, indices: Sequence[Index]) -> bool:
        """Whether the bounds on these indices take in every mask and test around the access."""
        target = self._behind(reach.op.args[0])
        if reach.op in self._guarded:
            return False
        if target.code == Opcode.MASKED and not self._is_followed(target.args[1], True):
            return False
        own = {atom for index in indices for atom in ranges.atoms_in(index.poly)}
        tests = (set(ranges.atoms_in(fact)) for fact in reach.facts)
        return not any(atoms & own and any(each.kind == "value" for each in atoms - own) for atoms in tests)

    def poly(self, op: Op) -> Poly:
        return self._ordered(self.found.numbers[op].poly)

    def facts(self, op: Op) -> tuple[Poly, ...]:
        return tuple(map(self._ordered, self.found.sites[op].facts))

    def path(self, op: Op) -> Sym:
        return all_of(list(self.found.sites[op].path))

    def _ordered(self, poly: Poly) -> Poly:
        return self.order.applied(poly) if self.order else poly

    def _behind(self, op: Op) -> Op:
        """Lanes and views are held in temporaries, each of which is set once."""
        while op.var and op.type.form in ("lanes", "view"):
            op = self._values[op.var.root][0]
        return op

    def _reach(self, op: Op) -> Reach:
        target, facts = self._behind(op.args[0]), self.facts(op)
        if op.code in _BY_LANES:
            is_checked = known(bool(op.options["masked"])) if op.code == Opcode.ATOMIC else _flag(op.args[-1])
            if target.code == Opcode.MASKED:
                facts += tuple(map(self._ordered, self.found.numbers[target.args[1]].if_true))
                target, is_checked = self._behind(target.args[0]), _flag(target)
            is_only_element = target.options.get("is_only_element", False)
            is_direct = target.code == Opcode.AT or is_only_element
            indices = [Index(each, self.poly(each), at) for at, each in enumerate(target.args[1:])]
            indices = [] if is_only_element else indices
            is_checked = is_checked if is_direct else FALSE
        else:
            is_plain = op.code in (Opcode.LOAD, Opcode.STORE)
            is_checked = _flag(op.args[-1]) if is_plain else known(bool(op.options.get("checked", True)))
            is_direct = (is_plain or target.code == Opcode.VIEW) and (
                (target if is_plain else target.args[0]).type.form == "array"
            )
            shape = (op.args[2] if op.code == Opcode.STORE else op if is_plain else target).shape
            parts = op.args[1].args
            order = list((op if is_plain else target).options.get("axes") or range(len(parts)))
            positions = map(order.index, range(len(parts)))
            indices = [Index(parts[at], self.poly(parts[at]), at, Poly.of(shape[at])) for at in positions]
        access = op.options["access"]
        return Reach(
            op,
            access.array,
            access.writes,
            self.path(op),
            facts,
            tuple(indices),
            is_direct,
            negate(is_checked),
        )

    def variable(self, index: Op) -> Variable:
        behind = list(self._behind_value(index))
        return Variable(
            tuple(sorted({op.options["access"].array for op in behind if op.access})),
            all(op.var or op.access or op.code in (*_SAME_VALUES, Opcode.TILE_OF) for op in behind),
        )

    def _behind_value(self, index: Op) -> Iterator[Op]:
        """The operations that it is computed from, as far back as the loads."""
        pending, seen = [index], set[Op]()
        while pending:
            if (op := pending.pop()) not in seen:
                seen.add(op)
                yield op
                if not op.access:
                    pending += self._values.get(op.var.root, []) if op.var else op.args

    def grid_steps(self, reach: Reach) -> Iterator[Poly]:
        """The step of each grid-stride counter behind its index, less the grid's size."""
        behind = (op for index in reach.indices for op in self._behind_value(index.op))
        for var in dict.fromkeys(op.var.root for op in behind if op.var):
            match self._values.get(var):
                case [Op(Opcode.BID) as first, Op(Opcode.ADD, [own, step])] if own.reads() == {var}:
                    if step in self.found.numbers and self.poly(step).on_host:
                        yield self.poly(step) - ranges.blocks(first.options["axis"])

    def lookup(self, index: Poly) -> tuple[Reach, int] | None:
        """The gather from a flat input of which `index` is the result, and its padding."""
        if len(atoms := list(index.atoms)) != 1 or index != Poly.of(atoms[0]):
            return None
        result = Poly.of(ranges.origin(atoms[0]))
        for each in (each for each in self.all if each.op.code == Opcode.GATHER and each.is_direct):
            lanes, padding = each.op.args[:2]
            is_plain = lanes.code == Opcode.AT and padding.code == Opcode.LITERAL and len(each.indices) == 1
            is_input = not any(other.writes for other in self.all if other.array == each.array)
            if is_plain and is_input and self.poly(each.op) == result:
                return each, int(padding.options["value"])
        return None


def _flag(op: Op) -> Sym:
    """When the last operand, which asks for a bounds check, is sure to be true."""
    flag = op.args[-1]
    if flag.code in (Opcode.LITERAL, Opcode.NAMED):
        return TRUE if flag.options["value"] else FALSE
    if flag.code == Opcode.GENERIC:
        sym: Sym = flag.options["sym"]
        return sym
    if flag.code == Opcode.INVERT and flag.args[0].code == Opcode.GENERIC:
        return negate(_flag(flag))
    return FALSE

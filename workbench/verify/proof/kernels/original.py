"""Runs the original's block. What it needs to be defined becomes a fact, and what it does is recorded."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from workbench.tileir import ir
from workbench.tileir.analysis import address_of
from workbench.verify.proof.kernels.execution import Execution
from workbench.verify.proof.kernels.instance import ProofInstance
from workbench.verify.proof.kernels.loops import Round, SymbolicLoop
from workbench.verify.proof.kernels.memory import SymbolicAccess, indices_of, is_effect, is_inside, masked
from workbench.verify.proof.kernels.side import Combination, SymbolicBlock, Value, site_of
from workbench.verify.proof.kernels.tiles import SymbolicTile, unknown
from workbench.verify.proof.results import NoProof
from workbench.verify.proof.symbolic.evaluating import TermBounds
from workbench.verify.proof.symbolic.solver import Solver
from workbench.verify.proof.symbolic.terms import Bounds, Formula


@dataclass(frozen=True, eq=False)
class Accessed:
    """An access, with what it finds in memory, what its masked lanes give, and the version after it."""

    access: SymbolicAccess
    found: SymbolicTile
    padding: SymbolicTile
    version: str


@dataclass(frozen=True, eq=False)
class Looped:
    """A loop: its round of number `number` from `heads`, and the versions of memory in and after it."""

    loop: SymbolicLoop
    number: Formula
    heads: Mapping[int, SymbolicTile]
    round: Round
    results: Sequence[Value]
    scope: "RecordedScope"
    version_inside: str
    version: str


@dataclass(eq=False)
class RecordedScope:
    """What the kernel or one round of a loop does. `effects` are in order, and the rest have none."""

    outer: "RecordedScope | None" = None
    effects: list[Accessed | Looped] = field(default_factory=list)
    loads: list[Accessed] = field(default_factory=list)
    loops: list[Looped] = field(default_factory=list)

    def walk(self) -> Iterator[Accessed | Looped]:
        for each in (*self.loads, *self.effects, *self.loops):
            yield each
            yield from each.scope.walk() if isinstance(each, Looped) else ()


class Original(Execution):
    """The Python kernel's block. `reach` has the bounds of its terms on the given launch."""

    def __init__(
        self, solver: Solver, block: SymbolicBlock, reach: TermBounds, instance: ProofInstance
    ) -> None:
        flow = block.flow
        effects = [operation for operation in flow.operations if is_effect(operation)]
        super().__init__(solver, block, flow.slice([*effects, *flow.named(["assume", "assert", "loop"])]))
        self._reach, self._free, exclusive = reach, instance.free, instance.exclusive
        self._indexing = flow.slice(flow.named([*ir.ACCESSES, "for"]), _for_addresses)
        self._producers = {result: operation for operation in flow.operations for result in operation.results}
        self.scope = RecordedScope()
        self.zero_divisors: list[Formula] = []
        self.combinations: dict[str, Combination] = {}
        self.names: dict[object, str] = {}
        passed = dict(zip(block.entry.body.arguments, block.arguments, strict=True))
        self.written = {getattr(passed[value], "name", "") for value, _ in flow.parameters_behind(effects)}
        if self.written - exclusive:
            # Arrays that the launcher takes as `&` may share memory.
            self.written |= {getattr(each, "name", "") for each in block.arguments} - exclusive

    def step(self, operation: ir.Operation) -> None:
        if (divisor := self.divisor(operation)) is not None:
            self.zero_divisors.append(self.guard & divisor.equals(0))
            # Nobody compiles a kernel with a constant divisor of 0.
            if divisor.symbols and not divisor.symbols & ~self._free:
                self.solver.assume(~divisor.equals(0), self.guard)
        super().step(operation)

    def unproved(self, reason: str, operation: ir.Operation) -> NoProof:
        return NoProof(reason, original=site_of(operation))

    def promise(self, claim: Formula | None, operation: ir.Operation, words: str) -> None:
        if claim is self.terms.false:
            raise self.unproved(f"the original is not defined, since it is false that {words}", operation)
        if claim is not None:
            self.solver.assume(claim, self.guard)

    def takes_to_fit(self, operation: ir.Operation, term: Formula, bounds: Bounds, guard: Formula) -> bool:
        """Overflow in an index is a fault. A hash wraps on purpose, and so on the given launch too."""
        low, high = self._reach(term)
        if fits := operation in self._indexing and bounds[0] <= low and high <= bounds[1]:
            self.solver.assume(term.within(*bounds), guard)
        return fits

    def access(self, access: SymbolicAccess) -> SymbolicTile | None:
        terms, element, shape = self.terms, access.element, access.offsets.shape
        padding = access.padding or unknown(terms, terms.new_name("undetermined"), element, shape)
        if not access.is_effect:
            self.scope.loads.append(done := Accessed(access, access.contents(), padding, self.version))
        elif access.array.name in self.written:
            self.version = terms.new_name("version")
            done = Accessed(access, unknown(terms, self.version, element, shape), padding, self.version)
            self.scope.effects.append(done)
        else:
            raise self.unproved("the proof cannot tell which array is written", access.operation)
        return masked(access.mask, done.found, padding) if len(access.operation.results) > 1 else None

    def stays_inside(self, access: SymbolicAccess, offset: Formula) -> Formula:
        """What Python asks of a gather or scatter that it does not check: each index is within its axis.

        A raw offset may run on into the next row. So where there are rows, this is asked only of an offset
        that is made as a gather's is: a sum of 64-bit products, one for each axis, with the array's strides.
        """
        array, indices = access.array, indices_of(offset, access.array)
        moved = self._producer(address_of(access.operation))
        if indices is None or moved is None or moved.name != "offset":
            return self.terms.true
        long = [array.strides[axis] for axis in range(len(indices)) if array.shape[axis].high > 1]
        if [stride for stride in long if stride.is_constant] not in ([], [self.terms.of(1)]):
            return self.terms.true
        if len(indices) > 1 and long not in ([], [self.terms.of(1)]):
            has_strides = any(offset.symbols & stride.symbols for stride in array.strides)
            if not has_strides or self._products_in(moved.operand("y")) != len(indices):
                return self.terms.true
        return is_inside(offset, array)

    def _producer(self, value: ir.Value) -> ir.Operation | None:
        while (producer := self._producers.get(value)) and producer.name in (
            "assume",
            "reshape",
            "broadcast",
        ):
            value = producer.operands[0]
        return producer

    def _products_in(self, total: ir.Value) -> int:
        self.terms.spend(1)
        if (producer := self._producer(total)) is None or total.tile.element != "i64":
            return 0
        return (
            sum(map(self._products_in, producer.operands))
            if producer.name == "addi"
            else int(producer.name == "muli")
        )

    def combine(self, combination: Combination) -> str:
        key = combination.kind, *(tile.anywhere for tile in combination.operands)
        name = self.names.setdefault(key, self.terms.new_name(combination.operation.name))
        self.combinations.setdefault(name, combination)
        return name

    def loop(self, operation: ir.Operation) -> Sequence[Value]:
        loop, terms, outer = SymbolicLoop(self, operation), self.terms, self.scope
        if loop.never_runs:
            return loop.first
        most = max(loop.range.rounds.high, 1) if loop.range else 1
        number = terms.variable(terms.new_name("round"), "Int", (0, most - 1))
        if loop.range:
            self._reach.known[number] = 0, max(self._reach(loop.range.rounds)[1] - 1, 0)
        self.scope = scope = RecordedScope(outer)
        self.version = inside = terms.new_name("version") if loop.has_effects else self.version
        heads = {
            position: loop.anything(loop.variables[position], first)
            for position, first in loop.unknown.items()
        }
        round_ = loop.run(number, self.guard, heads)
        self.scope, self.version = outer, terms.new_name("version") if loop.has_effects else inside
        done = Looped(loop, number, heads, round_, loop.results(round_, {}), scope, inside, self.version)
        if loop.has_effects:
            outer.effects.append(done)
        else:
            outer.loops.append(done)
        return done.results


def _for_addresses(operation: ir.Operation) -> Sequence[ir.Value]:
    if operation.name not in ir.ACCESSES:
        return operation.operands
    return [
        value for role in ("pointers", "view", "index", "mask") for value in operation.groups.get(role, ())
    ]

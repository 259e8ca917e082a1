"""Proves one instance of a port equal to its original."""

import itertools
from collections.abc import Sequence

from workbench.base.errors import TileportError
from workbench.model.facts import Parameter
from workbench.model.launches import Launch
from workbench.model.programs import Program
from workbench.tileir.ir import Entry
from workbench.tileir.reader import read_entry
from workbench.toolchain.toolchain import DEFAULT_ARCH
from workbench.verify.proof.candidates import Candidates
from workbench.verify.proof.kernels.differences import CaseSplit, Differs
from workbench.verify.proof.kernels.instance import ProofInstance, instance_of
from workbench.verify.proof.kernels.ordering import check_order
from workbench.verify.proof.kernels.original import Original
from workbench.verify.proof.kernels.port import Port
from workbench.verify.proof.kernels.side import SymbolicBlock
from workbench.verify.proof.launcher.arguments import LARGEST_GRID
from workbench.verify.proof.launcher.examples import integers_of
from workbench.verify.proof.results import (
    NONE_FREE,
    UNDEFINED,
    FreeConstants,
    NoProof,
    NotProved,
    Proved,
    Suspect,
)
from workbench.verify.proof.symbolic.evaluating import TermBounds, Valuation
from workbench.verify.proof.symbolic.solver import STEPS, Solver
from workbench.verify.proof.symbolic.terms import Formula

_STEPS_WITH_FREE_CONSTANTS = 2_000_000


def prove(
    original: Program,
    port: Program,
    rust: str,
    launch: Launch,
    parameters: Sequence[Parameter],
    arch: str = DEFAULT_ARCH,
    steps: int = STEPS,
    free: FreeConstants = NONE_FREE,
    wants_examples: bool = True,
) -> Proved | NotProved:
    """Both programs are those of `launch` on `arch`. `parameters` are the Python kernel's."""
    try:
        instance = instance_of(original, port, rust, launch, free.among(parameters), arch, free)
        steps = min(steps, _STEPS_WITH_FREE_CONSTANTS) if free.names else steps
        entries = read_entry(original.bytecode, original.symbol), read_entry(port.bytecode, port.symbol)
        cases, spent = [instance.domain], 0
        while cases:
            case = _Case(instance, cases.pop(), steps - spent)
            try:
                case.prove(*entries)
            except CaseSplit as split:
                cases += [case.domain & ~split.test, case.domain & split.test]
            except Differs as failure:
                found = case.candidates(failure, arch) if wants_examples else ()
                return NotProved(failure.reason, failure.original, failure.port, found)
            spent += case.solver.spent
        return Proved(spent)
    except NoProof as failure:
        return NotProved(failure.reason, failure.original, failure.port)
    except TileportError as error:
        return NotProved(error.cause)
    except RecursionError:
        return NotProved("the kernel or its launcher nests too deeply for a proof")


class _Case:
    """The proof for the launches in `domain`. It follows any one block on each side."""

    def __init__(self, instance: ProofInstance, domain: Formula, steps: int) -> None:
        self._instance, self._arguments, self.domain = instance, instance.plan.arguments, domain
        self._terms = terms = self._arguments.terms
        self._value, self._reach = Valuation(instance.values), TermBounds()
        self._given = {term: self._value(term) for term in integers_of(self._arguments)}
        self._reach.known |= {term: (value, value) for term, value in self._given.items()}
        self.solver = Solver(terms, steps)
        self.solver.assume(domain)
        self._ids: list[Formula] = []
        self._port_ids: list[Formula] = []
        self._original: Original | None = None

    def prove(self, original: Entry, port: Entry) -> None:
        instance, solver, terms = self._instance, self.solver, self._terms
        self._match_blocks()
        block = SymbolicBlock(original, instance.original, self._ids, self._arguments.grid)
        self._original = first = Original(solver, block, self._reach, instance)
        first.run()
        launch = sum(term.symbols for term in self._given) if self.domain is instance.domain else 0
        second = Port(SymbolicBlock(port, instance.port, self._port_ids, instance.port_grid), first, launch)
        second.run()
        check_order(original, port, second.racing(), second.exclude_each_other)
        given = terms.all(term.equals(value) for term, value in self._given.items())
        if self._value(self.domain) and solver.is_impossible(given):
            raise NoProof(UNDEFINED)

    def _any_block(self, grid: Sequence[Formula]) -> list[Formula]:
        ids = []
        for axis, size in enumerate(grid):
            most = min(size.high, LARGEST_GRID[axis])
            ids.append(
                self._terms.variable(f"block {axis}", "Int", (0, most - 1)) if most > 1 else self._terms.of(0)
            )
            self._reach.known[ids[-1]] = 0, self._value(size) - 1
            self.solver.assume(ids[-1] < size)
        return ids

    def _match_blocks(self) -> None:
        """Any one-to-one map of blocks will do. Each axis of the original's grid may be cut into several."""
        terms, grid, port_grid = self._terms, self._arguments.grid, self._instance.port_grid
        allowed = terms.all(size.within(1, most) for size, most in zip(port_grid, LARGEST_GRID, strict=True))
        for sources in [(0, 1, 2), *itertools.product(range(3), repeat=3)]:
            groups = [[own for own in range(3) if sources[own] == axis] for axis in range(3)]
            sizes = [terms.product(port_grid[own] for own in group) for group in groups]
            covers = terms.all(map(Formula.equals, sizes, grid))
            if self._value(covers) and self.solver.proves(covers & allowed, terms.true):
                self._port_ids = self._any_block(port_grid)
                for group, size in zip(groups, grid, strict=True):
                    number = terms.of(0)
                    for own in reversed(group):
                        number = number * port_grid[own] + self._port_ids[own]
                    self._ids.append(number)
                    self.solver.assume(number.within(0, size - 1))
                return
        self._ids = self._port_ids = [size - 1 for size in grid]
        same = terms.all(map(Formula.equals, port_grid, grid))
        raise Differs("the port may launch other blocks than the original", (None, None), ~same)

    def candidates(self, failure: Differs, arch: str) -> tuple[Suspect, ...]:
        ids = [*self._ids, *self._port_ids]
        return Candidates(self._instance, self.solver, ids, self._original, arch).of(failure)

"""Finds other tile sizes and grids under which the Python kernel does the same work.

Nothing says which constants are tile sizes, so each is changed on trial. It is one if the tiles change
while the launch stores and computes as much as before. That only spares the compilers: a tiling counts once
its results have been compared with those of the recorded launch.
"""

import contextlib
import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

from workbench.base.errors import BadInput, TileportError
from workbench.model.facts import KernelFacts
from workbench.model.launches import Grid, Launch
from workbench.model.programs import Program
from workbench.runner.numbers.seeded_data import named_arrays
from workbench.runner.tuning.candidates import Tiling
from workbench.source.problems import OriginalFails
from workbench.tileir.census import Census, products, take_census
from workbench.tileir.compiler import tile_size
from workbench.tileir.ir import ACCESSES, Operation
from workbench.tileir.reader import read_entry
from workbench.translate.choices import read_choices
from workbench.translate.entries import roles_of
from workbench.translate.host.formulas import Formulas, find_formulas, read_formulas, value_for
from workbench.translate.symbols import Sym
from workbench.verify.cpu.seeded_memory import SeededMemory

_MOST_RESIZED = 7
_LARGEST_SIZE = 1 << 16
# Elements in the largest tile of a kernel that is bound by memory.
_GOOD_TILES = (1024, 2048, 4096)
# The sides of a product's result, and the depth of one step.
_GOOD_SIDES, _GOOD_DEPTH = (128, 64, 256), 64
_MOST_PERSISTENT_BLOCKS = 2048

Sizes = Mapping[str, int]


@dataclass(frozen=True)
class Resized:
    """A launch with other sizes, and the Python kernel compiled for it."""

    launch: Launch
    original: Program


def host_formulas(facts: KernelFacts, launch: Launch, plan: str | None) -> Formulas:
    """The plan's, or else those of the Python host code; they need only hold for this launch."""
    with contextlib.suppress(TileportError):
        roles = roles_of(facts, [launch])
        formulas = read_formulas(read_choices(plan or "", roles).host, roles, [launch])
        return formulas if formulas.grid else find_formulas(facts, roles, [launch])
    return Formulas()


class Resizer:
    def __init__(
        self, facts: KernelFacts, launch: Launch, formulas: Formulas, compile: Callable[[Launch], Program]
    ) -> None:
        self._launch, self._formulas, self._compile = launch, formulas, compile
        self._original = compile(launch)
        self._inputs = SeededMemory(launch, 0).inputs
        self._constants = {
            parameter.name: value
            for parameter in facts.parameters
            if parameter.constant and type(value := launch.args[parameter.name]) is int
            if 0 < value <= _LARGEST_SIZE and value.bit_count() == 1
        }
        self._census = take_census(self._original, self._inputs)
        self._known: dict[tuple[tuple[str, int], ...], Resized | None] = {}

    def tilings(self) -> dict[Tiling, Resized]:
        """The launch's own comes first."""
        found = [Resized(self._launch, self._original)]
        # A launcher cannot tell one list of arrays from another as simply as it can an array.
        if self._census and not any(isinstance(value, tuple) for value in self._launch.args.values()):
            free = {name: other for name in self._constants if (other := self._one_step(name))}
            wanted = self._for_products(free) if self._census.flops else self._for_memory(free)
            found += itertools.islice(filter(None, map(self._resized, wanted)), _MOST_RESIZED)
            found += [wider for each in found for wider in self._with_more_blocks(each)]
        return {self._tiling(each.launch): each for each in found}

    def _tiling(self, launch: Launch) -> Tiling:
        changed = (
            (name, value) for name, value in launch.args.items() if value is not self._launch.args[name]
        )
        sizes = ((name, value) for name, value in changed if value != self._launch.args[name])
        return Tiling(launch.grid, tuple((name, value) for name, value in sizes if isinstance(value, int)))

    def _one_step(self, name: str) -> Resized | None:
        value = self._constants[name]
        return (value > 1 and self._resized({name: value // 2})) or self._resized({name: value * 2})

    def _for_memory(self, free: Mapping[str, Resized]) -> Iterator[Sizes]:
        largest = max(map(tile_size, _accesses(self._original)), default=1)
        nearby = [2 * largest, *([largest // 2] if largest >= _GOOD_TILES[0] else [])]
        for target in dict.fromkeys([*nearby, *(size for size in _GOOD_TILES if size > largest)]):
            for name in free:
                if value := self._constants[name] * target // largest:
                    yield {name: value}

    def _for_products(self, free: Mapping[str, Resized]) -> Iterator[Sizes]:
        def results(program: Program) -> list[tuple[int, ...]]:
            return [operation.result.tile.shape for operation in products(program)]

        depths = [name for name, other in free.items() if results(other.original) == results(self._original)]
        sides = [name for name in free if name not in depths]
        deep = {name: max(self._constants[name], _GOOD_DEPTH) for name in depths}
        choices = sorted(itertools.product(_GOOD_SIDES, repeat=len(sides)), key=lambda v: v.count(256))
        for values in choices:
            if 256 not in values or sorted(values)[:-1] == [128] * (len(sides) - 1):
                yield deep | dict(zip(sides, values, strict=True))
        yield from ({name: _GOOD_SIDES[0]} for name in sides)
        yield from ({name: 2 * value} for name, value in deep.items())

    def _with_more_blocks(self, resized: Resized) -> Iterator[Resized]:
        """For a kernel that shares its work among however many blocks there are."""
        x, y, z = resized.launch.grid
        asks = any(op.name == "get_num_tile_blocks" for op in _operations(resized.original))
        for factor in (2, 4) if asks and x * y * z <= _MOST_PERSISTENT_BLOCKS else ():
            wider = _on_grid(resized, (factor * x, y, z))
            if self._does_the_same_work(wider.original, in_other_steps=False):
                yield wider

    def _resized(self, sizes: Sizes) -> Resized | None:
        """None if these sizes change no tile, do not compile, or fit no grid."""
        changed = tuple(
            sorted((name, value) for name, value in sizes.items() if value != self._constants[name])
        )
        if changed and changed not in self._known:
            self._known[changed] = None
            with contextlib.suppress(OriginalFails, BadInput):
                launch = self._with_dependents(dict(changed))
                resized = Resized(launch, self._compile(launch))
                if _tile_sizes(resized.original) != _tile_sizes(self._original):
                    options = (
                        _on_grid(resized, grid) for grid in dict.fromkeys(self._grids(launch, changed))
                    )
                    self._known[changed] = next(
                        (o for o in options if self._does_the_same_work(o.original)), None
                    )
        return self._known.get(changed)

    def _with_dependents(self, sizes: Sizes) -> Launch:
        launch = replace(self._launch, args={**self._launch.args, **sizes})
        for name, formula in self._formulas.sizes.items():
            if name not in sizes and (value := _evaluated(formula, launch)) is not None:
                kind = bool if isinstance(launch.args[name], bool) else int
                launch = replace(launch, args={**launch.args, name: kind(value)})
        return launch

    def _grids(self, launch: Launch, changed: tuple[tuple[str, int], ...]) -> Iterator[Grid]:
        """By the formulas; as it was; or with each axis that counted some length's tiles counted again."""
        x, y, z = old = self._launch.grid
        by_formula = [_evaluated(formula, launch) for formula in self._formulas.grid] + [None] * 3
        yield by_formula[0] or x, by_formula[1] or y, by_formula[2] or z
        yield old
        lengths = {extent for spec in named_arrays(launch).values() for extent in spec.shape}
        lengths |= {value for value in self._launch.args.values() if type(value) is int}
        # An axis whose formula has a tile size in it has had its say.
        explained = [
            axis
            for axis, formula in enumerate(self._formulas.grid)
            if any(part.op == "param" and part.name in self._constants for part in formula.walk())
        ]
        grid, axes = list(old), [axis for axis in range(3) if old[axis] > 1 and axis not in explained]
        for name, value in changed:
            for axis, length in itertools.product(axes, sorted(lengths)):
                if grid[axis] == old[axis] == -(-length // self._constants[name]):
                    grid[axis] = -(-length // value)
                    break
        yield grid[0], grid[1], grid[2]

    def _does_the_same_work(self, original: Program, in_other_steps: bool = True) -> bool:
        """Padding, masks and reuse move the counts a little; a wrong size halves or doubles one."""
        before, after = self._census, take_census(original, self._inputs)
        if not (before and after) or (in_other_steps and before.accesses == after.accesses):
            return False
        return all(map(_near, _work(before), _work(after)))


def _work(census: Census) -> tuple[int, int]:
    return census.stored, census.flops or census.loaded


def _near(first: int, second: int) -> bool:
    return min(first, second) >= 0.6 * max(first, second)


def _evaluated(formula: Sym, launch: Launch) -> int | None:
    """None also for a formula that needs the number of multiprocessors."""
    value = value_for(formula, launch)
    return int(value) if value is not None and math.isfinite(value) else None


def _on_grid(resized: Resized, grid: Grid) -> Resized:
    return Resized(replace(resized.launch, grid=grid), replace(resized.original, grid=grid))


def _operations(program: Program) -> Iterator[Operation]:
    return read_entry(program.bytecode, program.symbol).body.walk()


def _accesses(program: Program) -> list[Operation]:
    return [operation for operation in _operations(program) if operation.name in ACCESSES]


def _tile_sizes(program: Program) -> set[int]:
    return set(map(tile_size, _accesses(program)))

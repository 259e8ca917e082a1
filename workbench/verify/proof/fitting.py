"""Has the solver fit a launch's sizes together, where the search could only guess which belong together.

Nothing here is trusted: the real launcher and the interpreter judge each launch that comes of it.
"""

import itertools
import random
from collections.abc import Mapping, Sequence

from workbench.model.facts import Parameter
from workbench.model.launches import Launch
from workbench.model.programs import Program
from workbench.tileir.reader import read_entry
from workbench.verify.proof.kernels.instance import instance_of
from workbench.verify.proof.kernels.memory import reaches_its_array
from workbench.verify.proof.kernels.original import Accessed, Looped, Original
from workbench.verify.proof.kernels.side import SymbolicBlock
from workbench.verify.proof.launcher.arguments import Arguments, values_of
from workbench.verify.proof.launcher.examples import Example, integers_of
from workbench.verify.proof.launcher.plans import plan_along, ranks_in
from workbench.verify.proof.launcher.rust_file import read_file
from workbench.verify.proof.launcher.support import RESERVED
from workbench.verify.proof.symbolic.evaluating import TermBounds, Valuation, Values
from workbench.verify.proof.symbolic.solver import Solver
from workbench.verify.proof.symbolic.terms import Formula, Terms

_STEPS = 6_000_000
_LIMITS = (8, 64, 200, 1024, 1 << 14)


def with_constants(
    rust: str, parameters: Sequence[Parameter], like: Launch, arch: str, wishes: Mapping[str, Sequence[int]]
) -> Launch | None:
    """A launch on the launcher's path of `like`, with no extent of 1 and the first wishes that it admits."""
    file = read_file(rust, RESERVED)
    values = values_of(like, file.signature, arch)
    free = (".shape[", ".strides[", "grid[")
    fixed = {n: v for n, v in values.items() if n not in wishes and not any(part in n for part in free)}
    arguments = Arguments(Terms(), like, fixed, [each.name for each in parameters if each.int64])
    plan = plan_along(file, arguments, values)
    example = Example(Solver(arguments.terms, _STEPS), plan.admits, integers_of(arguments))
    if example.found is None:
        return None
    extents = _extents(arguments, values)
    example.wish_for_most([size.within(1, 1 << 20) for size in (*extents, *arguments.grid)])
    example.wish_for_most([size > 1 for size in extents])
    for name, wanted in wishes.items():
        example.wish(arguments.numbers[name].equals(each) for each in (*wanted, values[name]))
    example.wish_for_most([(size % 2).equals(1) for size in extents])
    example.wish(arguments.terms.all(size <= limit for size in extents) for limit in _LIMITS)
    return arguments.launch(example.values(values), file.signature)


def with_sizes(
    rust: str,
    parameters: Sequence[Parameter],
    launch: Launch,
    arch: str,
    original: Program,
    ties: Sequence[Sequence[str]],
    chooser: random.Random,
) -> Launch | None:
    """The same constants, with several blocks and rounds of each loop that all stay inside the arrays.

    The variables in each of the `ties` are kept equal. With none, no tile of an input is padded at will.
    """
    instance = instance_of(original, None, rust, launch, parameters, arch)
    arguments, values = instance.plan.arguments, instance.values
    terms, solver, reach = arguments.terms, Solver(arguments.terms, _STEPS), TermBounds()
    reach.known |= {term: (Valuation(values)(term),) * 2 for term in integers_of(arguments)}
    solver.assume(instance.domain)
    entry, grid = read_entry(original.bytecode, original.symbol), arguments.grid
    block = SymbolicBlock(entry, instance.original, [size - 1 for size in grid], grid)
    (last := Original(solver, block, reach, instance)).run()
    scalars = [term for term in arguments.numbers.values() if term.sort == "Int" and not term.is_constant]
    sizes = [*_extents(arguments, values), *scalars]
    bounded = terms.all(size.within(0, _LIMITS[-1]) for size in (*sizes, *grid))
    example = Example(solver, bounded, integers_of(arguments))
    if example.found is None:
        return None

    accesses, loops = [], []
    for each in last.scope.walk():
        accesses += [each.access] if isinstance(each, Accessed) else []
        loops += (
            [(each.number, each.loop.range.rounds)] if isinstance(each, Looped) and each.loop.range else []
        )
    ids = block.flow.named(["get_tile_block_id"])
    axes = [any(each.results[axis] in last.live for each in ids) for axis in range(3)]
    numbers = {
        **{name: terms.of(n) for name, n in values.items() if isinstance(n, int)},
        **arguments.variables,
    }
    for wishes in (
        [size > 0 for size in sizes],
        [size.within(1, 64 if is_used else 1) for size, is_used in zip(grid, axes, strict=True)],
        [number.equals(rounds - 1) for number, rounds in loops],
        [each.guard.implies(reaches_its_array(each, 0)) for each in accesses],
        [each.guard for each in accesses if each.is_effect],
        [size > 1 for size, is_used in zip(grid, axes, strict=True) if is_used],
        [rounds.within(2, 5) for _, rounds in loops],
        [numbers[a].equals(numbers[b]) for a, *others in ties for b in others],
        [reaches_its_array(each, -1) for each in accesses if not (ties or each.padding or each.is_effect)],
        [size > 1 for size in sizes],
        [~a.equals(b) for a, b in itertools.combinations(scalars, 2)],
    ):
        example.wish_for_most(wishes)
    _choose_values(example, [*sizes, *grid], chooser)
    return arguments.launch(example.values(values), instance.plan.signature)


def _choose_values(example: Example, sizes: Sequence[Formula], chooser: random.Random) -> None:
    """Left to itself, the solver takes the ends of ranges, and makes many sizes equal."""
    terms = sizes[0].terms
    example.wish(terms.all(size <= limit for size in sizes) for limit in _LIMITS[1:])
    for size in (each for each in sizes if not each.is_constant):
        if (found := (example.found or {})[size]) > 1:
            lows = chooser.randint(3, 7), found // 3, chooser.randint(found // 2, found)
            example.wish(size.within(low, low + low // 4 + 1) for low in lows if low > 2 and low != found)
        example.keep([size])


def _extents(arguments: Arguments, values: Values) -> list[Formula]:
    ranks = ranks_in(arguments, values)
    shapes = (
        array.shape[: ranks[name]] for name, array in arguments.arrays.items() if values[f"{name}.given"]
    )
    return [extent for shape in shapes for extent in shape if not extent.is_constant]

"""Makes one entry safe, or says which line prevents that."""

import contextlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from workbench.base.errors import Place
from workbench.model.launches import ArraySpec, Launch
from workbench.model.sharing import has_distinct_elements
from workbench.translate.conversions import literal
from workbench.translate.opcodes import Opcode
from workbench.translate.ownership import costs, grids, ranges, rewriting
from workbench.translate.ownership.integer_facts import measure
from workbench.translate.ownership.output_uses import LauncherConditions, OutputUse, use_of, with_a_whole_axis
from workbench.translate.ownership.pieces import Cut, Cutter
from workbench.translate.ownership.scopes import Scope, Unproved, scopes_under
from workbench.translate.ownership.survey import OperationSite, Survey, survey
from workbench.translate.ownership.swizzles import find_walk, require_walk
from workbench.translate.passes.dead_code import remove_dead_code
from workbench.translate.symbols import BOOL, I32, TRUE, ZERO, Sym, all_of, any_of, apply, known, product
from workbench.translate.tree import For, Function, Op, Set, Type, Var
from workbench.translate.tree_walks import (
    assigned_in,
    functions_under,
    is_unsafe,
    ops_in,
    statements_in,
)

WHOLE = known(-1)
_USUAL_BAND = known(8)
_SPLIT_GRID_COST = 3
_RAW_ACCESS = "cutile has a memory order, traversal steps and advanced indexing only as `unsafe`"
_WITHOUT_SAFE_FORM = {
    Opcode.ATOMIC: "an atomic operation needs memory that the blocks share",
    Opcode.ATOMIC_TILE: "an atomic operation needs memory that the blocks share",
    Opcode.RAW_LOAD: _RAW_ACCESS,
    Opcode.RAW_STORE: _RAW_ACCESS,
    Opcode.INSERT: "cutile has `insert` only as `unsafe`",
    Opcode.AT_OFFSETS: "nothing keeps raw offsets inside the array",
    Opcode.SLICE: "nothing keeps a slice inside its array",
    Opcode.LIST_ITEM: "the arrays of a list are reached through raw pointers",
}


@dataclass(frozen=True)
class OwnedOutput:
    """How the launcher cuts an array. With a `band` it is a `MappedPartitionMut`, and `piece` is its tile."""

    piece: tuple[Sym, ...]
    splits: Sequence[tuple[int, Sym]] = ()
    groups: Sequence[Sequence[int]] | None = None
    band: Sym | None = None


@dataclass
class Ownership:
    """What a safe entry asks of its launcher: a `grid` in place of the caller's, and `measures` to pass.

    `cost` names a line at which this form is known to be slower than the literal one.
    """

    outputs: dict[str, OwnedOutput]
    needs: dict[Sym, str]
    grid: tuple[Sym, ...] | None = None
    measures: dict[Var, Sym] = field(default_factory=dict)
    cost: Unproved | None = None
    differences: dict[tuple[Place, str], None] = field(default_factory=dict)


def make_safe(
    entry: Function,
    scalars: Mapping[Var, Sym],
    constants: Collection[str],
    launches: Sequence[Launch],
    occupancies: Collection[int],
    has_lone_blocks: bool,
) -> Ownership:
    """Rewrites `entry`, whose run-time integer parameters are `scalars`. After Unproved it is of no use."""
    remove_dead_code(entry)
    found = survey(entry, scalars, has_lone_blocks=has_lone_blocks)
    accesses = [op for op in found.sites if op.access]
    written = {op.options["access"].array for op in accesses if op.options["access"].writes}
    unhinted = [] if occupancies else costs.drop_lowest_latency(accesses)
    cost = costs.of_masks(found.sites, written, has_all_registers=1 in occupancies)
    for op, site in found.sites.items():
        _make_operation_safe(op, site, written)
    uses: dict[str, list[OutputUse]] = {}
    for op in accesses:
        if (name := op.options["access"].array) in written:
            uses.setdefault(name, []).append(use_of(op, found))
    conditions = LauncherConditions(launches)
    for step, site in found.steps:
        for sym in sorted((sym for sym in step.syms if sym.op != "blocks"), key=str):
            conditions.require(apply("gt", sym, ZERO), f"{sym} must be positive, as the loop's step", [site])
    for axis, site in found.lone_blocks:
        is_lone = apply("eq", ranges.blocks(axis).sym, known(1))
        conditions.require(
            is_lone, f"axis {axis} of the grid must be 1, since its blocks would do the same", [site]
        )
    for name, own in uses.items():
        for launch in conditions.reaching([use.site for use in own]):
            spec = launch.args[name]
            assert isinstance(spec, ArraySpec)
            if not spec.shape:
                cause = f"`{name}` has rank 0, so it cannot be cut into pieces"
                raise Unproved(cause, own[0].site.place, is_plain=True)
            if not has_distinct_elements(spec):
                cause = f"in one launch, elements of `{name}` share their memory"
                raise Unproved(cause, own[0].site.place, is_plain=True)
    ownership = _deal_pieces(entry, uses, found, constants, conditions)
    if isinstance(ownership, Unproved):
        if found.forks and find_walk(next(iter(uses.values()))[0], found) is None:
            raise Fork(ownership, found.forks[0])
        ownership = _map_tiles(entry, uses, found, constants, conditions, otherwise=ownership)
    _retype(entry, ownership)
    pieces = {name: output.piece for name, output in ownership.outputs.items()}
    ownership.cost = cost or costs.of_addresses(found.sites, pieces)
    ownership.differences = {(found.sites[op].place, costs.WITHOUT_HINT): None for op in unhinted}
    return ownership


class Fork(Unproved):
    """A failed proof that may succeed on each side of a condition on constants."""

    def __init__(self, why: Unproved, condition: Sym) -> None:
        super().__init__(why.cause, why.place)
        self.condition = condition


def _make_operation_safe(op: Op, site: OperationSite, written: Collection[str]) -> None:
    if op.code in (Opcode.LOAD, Opcode.STORE, Opcode.GATHER, Opcode.SCATTER):
        op.options["safe"] = "own" if op.options["access"].array in written else "checked"
        if op.code == Opcode.GATHER:
            op.args[-1].options["is_masked"] = True
        else:
            op.args[-1].args[1] = literal(True, BOOL)
    elif op.options.get("is_only_element"):
        # The launcher passes an array of rank 0 as one of a single element.
        op.code = Opcode.AT
    elif op.code == Opcode.MASKED:
        op.options["safe"] = "own" if op.args[0].args[0].dtype.name in written else "checked"
    elif op.code == Opcode.ASSUME and op.type != Type(I32):
        op.become(op.args[0])
    elif op.code in (Opcode.ASSUME, Opcode.POWI) or (
        op.code in (Opcode.EXP, Opcode.TANH) and op.options.get("rounding") == "APPROX"
    ):
        op.options["safe"] = True
    elif is_unsafe(op):
        cause = _WITHOUT_SAFE_FORM.get(op.code, "cutile has one of the operations only as `unsafe`")
        raise Unproved(cause, site.place, is_plain=True)


def _deal_pieces(
    entry: Function,
    uses: Mapping[str, list[OutputUse]],
    found: Survey,
    constants: Collection[str],
    start: LauncherConditions,
) -> Ownership | Unproved:
    """Where the outputs cannot be cut, it gives the reason and leaves the tree as it was."""
    asked = {op.options["axis"] for op in found.sites if op.code == Opcode.BID}
    ways, failures = [], []
    for is_last_resort in (False, True):
        for grid in grids.candidates(asked, [use for own in uses.values() for use in own]):
            conditions, cuts = start.copy(), {}
            try:
                if grids.is_split(grid):
                    grids.require_split(grid, conditions, OperationSite(entry.place, Scope(entry)))
                for name, own in uses.items():
                    cuts[name] = _cut(Cutter(name, own, grid, constants), conditions, is_last_resort)
                    conditions = cuts[name].conditions
            except Unproved as failure:
                failures.append(failure)
                continue
            cost = sum(cut.cost for cut in cuts.values()) + len(conditions.needs)
            ways.append((cost + _SPLIT_GRID_COST * grids.is_split(grid), grid, cuts, conditions))
        if ways:
            break
    else:
        return failures[0]
    _, grid, cuts, conditions = min(ways, key=lambda way: way[0])
    for cut in cuts.values():
        for use in cut.uses:
            (rewriting.own_tile if use.is_tile else rewriting.own_lanes)(use, cut, found)
    for loop in found.loops.values():
        rewriting.count_turns(loop, found.scalars)
    ownership = Ownership({name: _output(cut) for name, cut in cuts.items()}, conditions.needs)
    if grids.is_split(grid):
        rewriting.follow_grid(entry, grid, found)
        ownership.grid = tuple(digit.count.sym if digit else known(1) for digit in grid)
    return ownership


def _cut(cutter: Cutter, conditions: LauncherConditions, is_last_resort: bool) -> Cut:
    try:
        return cutter.cut(conditions)
    except Unproved:
        for uses in with_a_whole_axis(cutter.uses) if is_last_resort else ():
            with contextlib.suppress(Unproved):
                return replace(cutter, uses=uses).cut(conditions)
        raise


def _output(cut: Cut) -> OwnedOutput:
    is_plain = cut.groups == [[axis] for axis in range(len(cut.runs))]
    piece = tuple(WHOLE if run.slot is None else run.piece.sym for run in cut.runs)
    return OwnedOutput(piece, cut.numbered_splits, None if is_plain else cut.groups)


def _map_tiles(
    entry: Function,
    uses: Mapping[str, list[OutputUse]],
    found: Survey,
    constants: Collection[str],
    conditions: LauncherConditions,
    otherwise: Unproved,
) -> Ownership:
    every = [use for own in uses.values() for use in own]
    walk = find_walk(every[0], found)
    if walk is None or any(find_walk(use, found) != walk or use.site.scope.parent for use in every):
        raise otherwise
    band = walk.band.sym if walk.band.is_made_of(constants) else _USUAL_BAND
    outputs = {}
    for name, own in uses.items():
        # A mapped output cannot be empty, so it must be there in every launch.
        is_always_there = any_of([all_of(list(use.site.path)) for use in own]) == TRUE
        if len({tuple(index.size for index in use.indices) for use in own}) > 1 or not is_always_there:
            raise otherwise
        require_walk(walk, name, own, conditions)
        outputs[name] = OwnedOutput(tuple(index.size.sym for index in own[0].indices), band=band)
    if walk.loop and _carries_values(walk.loop.statement, entry):
        raise Unproved(
            "a value is carried from one tile to the next, so their order matters", walk.loop.statement.place
        )
    numbering = walk.loop and walk.loop.statement.index
    allowed = rewriting.follow_walk(entry, walk, every, found)
    remove_dead_code(entry)
    for op in (op for each in functions_under(entry) for op in ops_in(each.body)):
        if (op.code in (Opcode.BID, Opcode.NUM_BLOCKS) and op not in allowed) or (
            op.var and op.var is numbering
        ):
            place = found.sites[op].place if op in found.sites else entry.place
            raise Unproved("the block's number is used for more than finding its tile", place)
    blocks = product([ranges.blocks(axis).sym for axis in (0, walk.batch_axis or 0)])
    return Ownership(outputs, conditions.needs, (blocks, known(1), known(1)) if walk.batch_axis else None)


def _carries_values(loop: For, entry: Function) -> bool:
    inside = list(statements_in([loop]))
    outside = [each for each in statements_in(entry.body) if isinstance(each, Set) and each not in inside]
    return bool(assigned_in([loop]) & assigned_in([*outside]))


def _retype(entry: Function, ownership: Ownership) -> None:
    """An output that the entry sees under other axes cannot be measured there."""
    measures: dict[Sym, Var] = {}
    remove_dead_code(entry)
    for scope in scopes_under(Scope(entry)):
        for op in list(ops_in(scope.function.body)):
            name = op.args[0].dtype.name if op.args and op.args[0].type.form == "array" else ""
            output = ownership.outputs.get(name)
            if output and (output.groups or output.splits or output.band) and (sym := measure(op)):
                var = Var(f"{name}_{op.code.value.removeprefix('num_')}_{op.options['axis']}", op.type)
                op.become(scope.reach(measures.setdefault(sym, var)))
            elif output and output.band and op.code == Opcode.STORE:
                op.options["safe"] = "mapped"
    ownership.measures = {var: sym for sym, var in measures.items()}
    remove_dead_code(entry)
    for function in functions_under(entry):
        owned = [
            p for p in function.params if p.type.form == "array" and p.type.dtype.name in ownership.outputs
        ]
        if len({param.type.dtype for param in owned}) < len(owned):
            raise Unproved("a helper is given one output twice", function.place)
        for param in owned:
            output = ownership.outputs[param.type.dtype.name]
            band = (output.band,) if output.band else ()
            param.type = Type(param.type.dtype, (*output.piece, *band), "mapped" if band else "output")

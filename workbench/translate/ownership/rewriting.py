"""Changes the tree once a proof stands: accesses count from the block's piece, and loops count turns."""

import functools
from collections.abc import Collection, Sequence

from workbench.translate import symbols
from workbench.translate.conversions import broadcast, literal, reshape
from workbench.translate.opcodes import Opcode
from workbench.translate.ownership import ranges
from workbench.translate.ownership.grids import Grid
from workbench.translate.ownership.output_uses import OutputUse
from workbench.translate.ownership.pieces import Cut, FoldedAxis
from workbench.translate.ownership.polynomials import ONE, Poly, divide, on_host
from workbench.translate.ownership.scopes import Unproved
from workbench.translate.ownership.survey import Loop, Survey
from workbench.translate.ownership.swizzles import TileWalk
from workbench.translate.symbols import I32, Sym
from workbench.translate.tree import NOTHING, Comment, For, Function, Op, Set, Type, Var, read
from workbench.translate.tree_walks import (
    assigned_in,
    blocks_in,
    mentioned_in,
    operands_of,
    ops_in,
    ops_under,
    statements_in,
)

_INDEX = Type(I32)
_SPLITTING = (Opcode.FLOORDIV, Opcode.MOD, Opcode.SUB)
_BY_DIVISION = " Where an inner loop scatters loaded tiles, dividing is faster than a loop that counts turns."


def _arithmetic(code: Opcode, left: Op, right: Op) -> Op:
    return Op(code, [left, right], _INDEX)


def _along(code: Opcode, axis: int) -> Op:
    return Op(code, [], _INDEX, {"axis": axis})


def _local(use: OutputUse, run: FoldedAxis) -> Op | None:
    index = None if run.carrier is None else use.indices[run.carrier]
    try:
        return index.number.part(index.op, index.dropped) if index else None
    except Unproved as failure:
        raise Unproved(failure.cause, use.site.place) from None


def _turn(use: OutputUse, run: FoldedAxis, found: Survey) -> Op | None:
    if run.carrier is None or (turn := use.indices[run.carrier].turn) is None:
        return None
    return use.site.scope.reach(found.loops[turn].counter, found.loops[turn].scope)


def own_lanes(use: OutputUse, cut: Cut, found: Survey) -> None:
    parts, turns = [_local(use, run) for run in cut.runs], [_turn(use, run, found) for run in cut.runs]
    op, zero = use.op, literal(0, I32)
    indices = [part or broadcast(zero.copy(), op.shape) for part in parts]
    if any(turns):
        indices.insert(0, Op(Opcode.INDEX, [turn or zero.copy() for turn in turns], NOTHING))
    is_row = len(parts) == 2 and parts[0] is None and parts[1] is not None and not any(turns)
    op.code = Opcode.OWN_ROW if is_row else Opcode.OWN_AT
    op.args = [op.args[0], *indices[is_row:]]
    # Whether the Rust has an index that is a part of Python's.
    carriers = (use.indices[run.carrier] for run in cut.runs if run.carrier is not None)
    op.options["is_shifted"] = any(index.local and index.local != index.number.poly for index in carriers)


def own_tile(use: OutputUse, cut: Cut, found: Survey) -> None:
    op, axes = use.op, []
    for axis, run in enumerate(cut.runs):
        index = None if run.carrier is None else use.indices[run.carrier]
        size = (index.size if index else ONE) * run.widening
        part, turn = _local(use, run), _turn(use, run, found)
        if turn and (tiles := divide(run.piece, size) or on_host("cdiv", run.piece, size)) != ONE:
            turn = _arithmetic(Opcode.MUL, turn, Op(Opcode.GENERIC, [], _INDEX, {"sym": tiles.sym}))
        part = _arithmetic(Opcode.ADD, turn, part) if turn and part else turn or part or literal(0, I32)
        axes.append((index.position if index else -1, axis, size, part))
    as_python = sorted(axes, key=lambda each: each[:2])
    # Sizes of 1 can move freely, but the last axis is the one that vectors and TMA run along.
    kept = [
        [axis for _, axis, size, _ in each[:-1] if size != ONE] + [each[-1][1]] for each in (axes, as_python)
    ]
    axes = axes if kept[0] == kept[1] else as_python
    order, shape = tuple(each[1] for each in axes), tuple(each[2].sym for each in axes)
    op.args[1] = Op(Opcode.INDEX, [each[3] for each in axes], NOTHING)
    op.options["axes"] = None if list(order) == sorted(order) else order
    if op.code == Opcode.STORE:
        op.args[2] = reshape(op.args[2], shape)
    elif shape != op.shape:
        _reshape_after(op, shape, use.site.scope.function)


def _reshape_after(load: Op, shape: tuple[symbols.Sym, ...], function: Function) -> None:
    """Gives the load this shape, and its users the one that it had."""
    statement = next(each for each in statements_in(function.body) if load in operands_of(each))
    assert isinstance(statement, Set)
    (target,), wanted = statement.targets, load.type
    load.type = target.type = Type(load.dtype, shape)
    for user in list(ops_in(function.body)):
        for position, arg in enumerate(user.args):
            if arg.var is target and user.code == Opcode.RESHAPE:
                user.args[position] = read(target)
    for op in list(ops_in(function.body)):
        if op.var is target and op.type == wanted:
            op.become(reshape(read(target), wanted.shape))
        elif op.code == Opcode.RESHAPE and op.args[0].shape == op.shape:
            op.become(op.args[0])


def count_turns(loop: Loop, scalars: Collection[Sym]) -> None:
    """`for i in range(a, b, c)` becomes `for turn in range(cdiv(b - a, c))` if the turn is needed.

    A counter beside Python's index was measured to cost up to 11%.
    """
    statement = loop.statement
    block = next((each for each in blocks_in(loop.scope.function.body) if statement in each), None)
    if block is None or loop.counter is statement.index or loop.counter not in mentioned_in(statement):
        return

    def steady(value: Op, role: str) -> Op:
        if not value.reads() & assigned_in([statement]):
            return value
        var = Var(f"{statement.index.name}_{role}", value.type)
        block.insert(block.index(statement), Set(statement.place, [var], value))
        return read(var)

    start, step = steady(statement.start, "start"), statement.step and steady(statement.step, "step")
    if step and _scatters_loaded_tiles(statement):
        done = _arithmetic(Opcode.SUB, read(statement.index), start.copy())
        turn = _arithmetic(Opcode.FLOORDIV, done, step.copy())
        statement.body[:0] = [
            Comment(statement.place, _BY_DIVISION),
            Set(statement.place, [loop.counter], turn),
        ]
        return
    stop = statement.stop
    if not any(_is_free_of(low, scalars) for low in ranges.least(loop.stop)):
        # A run-time value may be so far below zero that the difference would wrap around.
        stop = _arithmetic(Opcode.MAX, stop, start.copy())
    advance, span = read(loop.counter), _arithmetic(Opcode.SUB, stop, start.copy())
    if step:
        advance, span = _arithmetic(Opcode.MUL, advance, step.copy()), _arithmetic(Opcode.CDIV, span, step)
    statement.body.insert(0, Set(statement.place, [statement.index], _arithmetic(Opcode.ADD, start, advance)))
    statement.index, statement.start = loop.counter, literal(0, I32)
    statement.stop, statement.step = span, None


def _scatters_loaded_tiles(loop: For) -> bool:
    """Whether an inner loop does. Only then was it faster to keep Python's loop, and divide for the turn."""
    for inner in (each for each in statements_in(loop.body) if isinstance(each, For)):
        codes = {op.code for op in ops_under(inner.body) if any(size != symbols.ONE for size in op.shape)}
        if Opcode.LOAD in codes and any(op.code == Opcode.SCATTER for op in ops_under(inner.body)):
            return True
    return False


def _is_free_of(poly: Poly, scalars: Collection[Sym]) -> bool:
    return poly.on_host and not any(part in scalars for sym in poly.syms for part in sym.walk())


def follow_grid(entry: Function, grid: Grid, found: Survey) -> None:
    """What the kernel divides out of a block's id is an id of the split grid. Other uses get the whole."""
    parts = {digit.value: slot for slot, digit in enumerate(grid) if digit}
    for op in list(ops_under(entry.body)):
        number = found.numbers.get(op)
        if op.type == _INDEX and op.code in _SPLITTING and number and number.poly in parts:
            op.become(_along(Opcode.BID, parts[number.poly]))
        elif op.code in (Opcode.BID, Opcode.NUM_BLOCKS):
            slots = [slot for slot, digit in enumerate(grid) if digit and digit.axis == op.options["axis"]]
            if op.code == Opcode.NUM_BLOCKS:
                counts = [_along(Opcode.NUM_BLOCKS, slot) for slot in slots] or [literal(1, I32)]
                op.become(functools.reduce(functools.partial(_arithmetic, Opcode.MUL), counts))
                continue
            value = _along(Opcode.BID, slots[-1])
            for slot in reversed(slots[:-1]):
                outer = _arithmetic(Opcode.MUL, value, _along(Opcode.NUM_BLOCKS, slot))
                value = _arithmetic(Opcode.ADD, outer, _along(Opcode.BID, slot))
            op.become(value)


def follow_walk(entry: Function, walk: TileWalk, uses: Sequence[OutputUse], found: Survey) -> list[Op]:
    """Takes the tile's coordinates from the first output. Gives the operations that may ask for the grid."""
    loop, allowed = walk.loop, []
    body, turn = (loop.statement.body, read(loop.counter)) if loop else (entry.body, literal(0, I32))
    own = Var("own_tile", Type(I32, (symbols.ONE,) * len(walk.coordinates), "coordinates"))

    def coordinate(poly: Poly) -> Op:
        return Op(Opcode.COORDINATE, [read(own)], _INDEX, {"axis": walk.coordinates.index(poly)})

    for op in list(ops_in(body)):
        number = found.numbers.get(op)
        if op.type == _INDEX and not op.var and number and number.poly in walk.coordinates:
            op.become(coordinate(number.poly))
    for call, block, var, poly in found.returned:
        if var.type == _INDEX and poly in walk.coordinates:
            block.insert(block.index(call) + 1, Set(call.place, [var], coordinate(poly)))
    for use in uses:
        use.op.args[1] = Op(Opcode.INDEX, [turn.copy()], NOTHING)
    body.insert(
        0, Set(uses[0].site.place, [own], Op(Opcode.MAPPED_TILE, [uses[0].op.args[0].copy(), turn], own.type))
    )
    if loop:
        allowed = [_along(Opcode.BID, 0), _along(Opcode.NUM_BLOCKS, 0)]
        statement = loop.statement
        statement.stop = _arithmetic(
            Opcode.CDIV, _arithmetic(Opcode.SUB, statement.stop, allowed[0]), allowed[1]
        )
        statement.index, statement.start, statement.step = loop.counter, literal(0, I32), None
    return allowed

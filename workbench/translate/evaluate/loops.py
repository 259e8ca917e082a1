"""`for` and `while`: the variables that a loop carries become mutable ones."""

import ast
from collections.abc import Callable

from workbench.translate import arithmetic
from workbench.translate.builder import Builder
from workbench.translate.conversions import cast, conform, dtype_of, in_kernel, is_float
from workbench.translate.evaluate import picked_arrays
from workbench.translate.evaluate.arm_types import narrowed
from workbench.translate.evaluate.frames import CallFrame
from workbench.translate.evaluate.jumps import GuardedFor
from workbench.translate.evaluate.liveness import assigned
from workbench.translate.evaluate.merging import require_same_layout, share_variable
from workbench.translate.opcodes import Opcode
from workbench.translate.operands import operand, tile
from workbench.translate.symbols import BOOL, I32, I64, ONE, known
from workbench.translate.tree import Block, For, Op, Type, Var, While, read
from workbench.translate.tree_walks import ops_under
from workbench.translate.typed_constants import after_branch, known_of, with_typed_parts
from workbench.translate.values import (
    Array,
    Const,
    Picked,
    Span,
    Unusable,
    Value,
    are_alike,
    is_number,
    map_parts,
    parts_of,
)
from workbench.translate.variants import Restart


class _Carried:
    """The loop's variables at the top of a round; `close` leaves the next round's values in them."""

    def __init__(self, b: Builder, frame: CallFrame, node: ast.For | ast.While) -> None:
        self.b, self.frame, self.line = b, frame, node.lineno
        self.names = sorted(assigned([node]) & frame.source.liveness.at(node))
        self.top = dict(frame.env)
        self.initial: dict[str, Const | Op] = {}
        for name in self.names:
            if name in frame.env:
                frame.env[name] = self._open(name, narrowed(b, frame.env[name]))
        self.top = dict(frame.env)
        self.mark, self.outer = len(frame.defined), frame.carried
        frame.carried = (*self.outer, *self.names)

    def _open(self, name: str, value: Value) -> Value:
        if isinstance(value, Array | Picked) and (self.line, name) in self.b.variant.carried:
            value = self._picked(name, value)
        if parts_of(value):
            return map_parts(value, lambda key, part: self._open(name + key, part))
        if not is_number(value):
            return value
        self.initial[name] = value
        var = self.frame.own_var(name, value)
        if var is None:
            initial = tile(self.b, value).copy()
            self.b.emit(initial, var := self.frame.new_var(name, initial.type))
        var.escapes = var.root.escapes = True
        return read(var.root)

    def _learn(self, name: str, first: Array | Picked, last: Array | Picked) -> None:
        """The top of the loop must already allow for each array that a round can leave."""
        origins = frozenset(each.origin for each in picked_arrays.sources_in((first, last)))
        needed = origins, picked_arrays.is_sliced(first) or picked_arrays.is_sliced(last)
        if self.b.variant.carried.get((self.line, name)) != needed:
            self.b.variant.carried[self.line, name] = needed
            raise Restart

    def _picked(self, name: str, value: Array | Picked) -> Picked:
        origins, sliced = self.b.variant.carried[self.line, name]
        visible: list[Value] = [value]
        frame: CallFrame | None = self.frame
        while frame:
            visible, frame = [*visible, *frame.env.values(), *self.top.values()], frame.parent
        found = [each for each in picked_arrays.sources_in(tuple(visible)) if each.origin in origins]
        sources = picked_arrays.common_sources(self.b, found)
        if (
            not sources
            or len(sources) != len(origins)
            or not set(picked_arrays.sources_in(value)) <= set(sources)
        ):
            raise self.b.refuse(f"`{name}` changes its type from one round of the loop to the next")
        return picked_arrays.as_picked(self.b, value, sources, sliced or picked_arrays.is_sliced(value))

    def close(self) -> None:
        for name in self.names:
            last = self.frame.env.get(name)
            if name in self.top:
                self.top[name] = with_typed_parts(self._close(name, self.top[name], last))
            elif name in self.frame.env:
                self.top[name] = last
        self.frame.env, self.frame.carried = self.top, self.outer

    def _close(self, name: str, first: Value, last: Value) -> Value:
        require_same_layout(first, last)
        if isinstance(first, Array | Picked) and isinstance(last, Array | Picked) and first != last:
            self._learn(name, first, last)
            last = self._picked(name, last)
        if are_alike(first, last):
            others = parts_of(last)
            return map_parts(first, lambda key, part: self._close(name + key, part, others[key]))
        if (
            isinstance(first, Op)
            and first.var
            and isinstance(last, Const | Op)
            and conform(self.b, last, first.type)
        ):
            share_variable(self.b, self.frame, name, last, first.var, self.mark)
            return self._after(self.initial[name], last, first.var)
        if isinstance(first, Unusable) or isinstance(last, Unusable):
            return first if isinstance(first, Unusable) else last
        if first != last:
            raise self.b.refuse(f"`{name}` changes its type from one round of the loop to the next")
        return first

    def _after(self, initial: Const | Op, last: Const | Op, var: Var) -> Value:
        """A constant that each round sets again is one after the loop, although not inside it."""
        if isinstance(initial, Const) and initial == last:
            return Const(initial.sym)
        result = read(var)
        if found := after_branch(None, known_of(initial), known_of(last)):
            result.options["known"] = found
        return result


def for_range(
    b: Builder, frame: CallFrame, node: ast.For, span: Span, run_body: Callable[[Value], None]
) -> None:
    start, stop, step = bounds = [operand(b, part) for part in span.parts]
    if any(is_float(dtype_of(bound)) for bound in bounds):
        raise b.refuse("a range needs integers")
    if isinstance(step, Const) and step.sym.known and step.sym.value <= 0:
        raise b.refuse("a range's step must be positive")
    dtype = I64 if any(dtype_of(bound) in (I64, known("u64")) for bound in bounds) else I32
    name = node.target.id if isinstance(node.target, ast.Name) else "index"
    first, end, stride = (cast(b, bound, dtype) for bound in bounds)
    if isinstance(node, GuardedFor) or dtype == I64:
        b.differs("cutile's `for` has 32-bit bounds and no early exit, so this loop is a `while`")
        _counted_while(b, frame, node, Var(name, Type(dtype)), [first, end, stride], run_body)
        return
    last = end
    is_hidden = _may_fold_to_nothing(b, start, stop)
    if is_hidden:
        end = Op(Opcode.LOOP_END, [end], end.type)
    carried = _Carried(b, frame, node)
    unit = isinstance(step, Const) and step.sym == ONE
    loop = For(b.place, Var(name, Type(I32)), first, end, None if unit else stride, [])
    with b.into(loop.body):
        b.inside_fixed_loop |= isinstance(start, Const) and isinstance(stop, Const) and not is_hidden
        run_body(read(loop.index))
        carried.close()
    if any(op.code in (Opcode.EXTRACT, Opcode.INSERT) for op in ops_under(loop.body)):
        b.differs(
            "cutile's bounds on this loop's index would keep it from unrolling, so both ends are hidden"
        )
        loop.start, loop.stop = (Op(Opcode.LOOP_END, [bound], bound.type) for bound in (first, last))
    b.block.append(loop)


def _may_fold_to_nothing(b: Builder, start: Const | Op, stop: Const | Op) -> bool:
    """cutile bounds the index by what it knows of both ends, and an empty bound does not assemble."""
    if isinstance(start, Const) and isinstance(stop, Const):
        return not (start.sym.known and stop.sym.known and start.sym.value < stop.sym.value)
    # An outer loop between plain numbers gives its index bounds, which reach whatever is computed from it.
    return b.inside_fixed_loop


def _counted_while(
    b: Builder,
    frame: CallFrame,
    node: ast.For,
    index: Var,
    bounds: list[Op],
    run_body: Callable[[Value], None],
) -> None:
    limits = [Var(f"{index.name}_{role}", index.type) for role in ("stop", "step")]
    for var, value in zip([index, *limits], bounds, strict=True):
        b.emit(value, var)
    index.escapes = True
    carried = _Carried(b, frame, node)
    condition = Op(Opcode.LT, [read(index), read(limits[0])], Type(BOOL))
    if isinstance(node, GuardedFor):
        condition = Op(Opcode.AND, [tile(b, frame.env[node.guard]).copy(), condition], Type(BOOL))
    loop = While(b.place, [], condition, [])
    with b.into(loop.body):
        run_body(read(index))
        carried.close()
        b.emit(Op(Opcode.ADD, [read(index), read(limits[1])], index.type), index)
    b.block.append(loop)


def while_loop(
    b: Builder, frame: CallFrame, node: ast.While, test: Callable[[], Value], run_body: Callable[[], None]
) -> None:
    carried = _Carried(b, frame, node)
    before: Block = []
    with b.into(before):
        condition = arithmetic.truth(b, test())
    loop = While(b.place, before, in_kernel(condition), [])
    with b.into(loop.body):
        run_body()
        carried.close()
    b.block.append(loop)

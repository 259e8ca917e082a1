"""Follows the integers of an entry and its helpers, to give each access to memory its indices."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, partial

from workbench.errors import Place
from workbench.translate import symbols
from workbench.translate.operands import broadcast
from workbench.translate.ownership import induction, ranges
from workbench.translate.ownership.induction import Advance
from workbench.translate.ownership.polynomials import ONE, ZERO, Atom, Poly, on_host
from workbench.translate.ownership.scopes import Scope, Unproved, position_of
from workbench.translate.symbols import BOOL, I32, I64, Sym, known, negate
from workbench.translate.tree import (
    Block,
    For,
    Function,
    If,
    Op,
    Set,
    Var,
    While,
    assigned_in,
    callee,
    read,
)

Dropped = frozenset[Atom]
_MOVES = ("broadcast", "reshape", "permute")
# For `a OP b`: the factor and the number for which `factor * (b - a) + number` is at least zero.
_FACTS = {
    "lt": [(1, -1)],
    "le": [(1, 0)],
    "gt": [(-1, -1)],
    "ge": [(-1, 0)],
    "eq": [(1, 0), (-1, 0)],
    "ne": [],
}


@dataclass(frozen=True)
class Number:
    """What is known of a value.

    `without` computes it again with some atoms set to zero; it is asked only where that changes it and leaves
    something. For a condition, `if_true` and `if_false` hold polynomials that are then at least zero.
    """

    poly: Poly
    without: Callable[[Dropped], Op] | None = None
    if_true: tuple[Poly, ...] = ()
    if_false: tuple[Poly, ...] = ()

    def part(self, op: Op, dropped: Collection[Atom]) -> Op | None:
        """`op`, which has this value, with `dropped` set to zero. None stands for zero."""
        if not self.poly.without(dropped):
            return None
        if not (changing := frozenset(self.poly.atoms.intersection(dropped))):
            return op.copy()
        if self.without is None:
            raise Unproved("the block's share of an index cannot be taken out of it")
        return self.without(changing)

    def rest(self, op: Op, dropped: Dropped) -> Op:
        """As `part`, where something is known to be left."""
        part = self.part(op, dropped)
        assert part is not None
        return part


@dataclass(frozen=True)
class Site:
    """Where an operation stands. `path` holds the conditions on constants under which it runs."""

    place: Place
    scope: Scope
    facts: tuple[Poly, ...] = ()
    path: tuple[Sym, ...] = ()


@dataclass(frozen=True, eq=False)
class Loop:
    """`counter` counts its rounds from zero. Unless it is the index, the rewriting must set it."""

    statement: For
    scope: Scope
    counter: Var
    start: Poly
    stop: Poly
    step: Poly


@dataclass
class Survey:
    numbers: dict[Op, Number] = field(default_factory=dict)
    sites: dict[Op, Site] = field(default_factory=dict)
    loops: dict[Atom, Loop] = field(default_factory=dict)
    # The conditions on constants on which a block's share of an index, or a mask, depends.
    forks: list[Sym] = field(default_factory=list)
    # What helpers give back to the entry: the call, its block, the variable and its value.
    returned: list[tuple[Set, Block, Var, Poly]] = field(default_factory=list)
    # The steps of the `while` loops that became `for` loops, which mean the same only if they are positive.
    steps: list[tuple[Poly, Site]] = field(default_factory=list)


def survey(entry: Function, scalars: Mapping[Var, Sym]) -> Survey:
    found = Survey()
    known_at_start = {var: Number(Poly.of(sym)) for var, sym in scalars.items()}
    _Walker(found, Site(entry.place, Scope(entry))).block(entry.body, known_at_start)
    return found


def _anything(op: Op | Var) -> Number:
    return Number(Poly.of(ranges.unknown(kind="lanes" if op.type.shape else "value")))


def _carried(number: Number, op: Op, carry: Callable[[Op], Var]) -> Number:
    """The value of `op` as it is read elsewhere; `carry` takes a part of it there, once that is needed."""
    variable = cache(lambda dropped: carry(number.rest(op, dropped)))
    return replace(number, without=lambda dropped: read(variable(dropped)))


def _shadow(block: Block, statement: Set, var: Var, part: Op) -> Var:
    if part.var and not part.var.root.escapes:
        return part.var
    shadow = Var(f"own_{var.name}", var.type, temporary=var.temporary)
    block.insert(position_of(statement, block), Set(statement.place, [shadow], part))
    return shadow


def _advanced(first: Number, advance: Advance, step: Poly, counter: Atom, count: Var) -> Number:
    """At the top of a round. `count` holds `counter`."""
    var = advance.var

    def without(dropped: Dropped) -> Op:
        # Unless a part of it is dropped, the first value has no variable that outlasts the first round.
        if not first.poly.atoms & dropped or (counter not in dropped and var.type.dtype != I32):
            raise Unproved("the block's share of an index cannot be taken out of it")
        if counter in dropped:
            return first.rest(read(var), dropped)
        start = first.part(read(var), dropped)
        way = Op("mul", [broadcast(read(count), var.type.shape), advance.step.copy()], var.type)
        return Op("add", [start, way], var.type) if start else way

    return Number(first.poly + Poly.of(counter) * step, without)


@dataclass(frozen=True)
class _Walker:
    found: Survey
    here: Site

    def _with(self, facts: tuple[Poly, ...], condition: Sym | None = None) -> "_Walker":
        path = (*self.here.path, *([condition] if condition else []))
        return _Walker(self.found, replace(self.here, facts=self.here.facts + facts, path=path))

    def block(self, block: Block, env: dict[Var, Number]) -> None:
        for statement in list(block):
            walker = _Walker(self.found, replace(self.here, place=statement.place))
            match statement:
                case Set():
                    walker._set(statement, block, env)
                case If():
                    walker._if(statement, env)
                case For():
                    walker._for(statement, env)
                case While():
                    walker._while(statement, block, env)

    def _set(self, statement: Set, block: Block, env: dict[Var, Number]) -> None:
        op, number = statement.value, self.value(statement.value, env)
        if helper := callee(op):
            self._call(statement, helper, block, env)
            return
        for var in statement.targets:
            env[var.root] = _carried(number, op, partial(_shadow, block, statement, var))

    def _call(self, statement: Set, helper: Function, block: Block, env: dict[Var, Number]) -> None:
        scope, numbers = Scope(helper, statement.value, self.here.scope), self.found.numbers

        def give_back(part: Op) -> Var:
            helper.results.append(part)
            statement.targets.append(Var(part.var.name if part.var else "own_index", part.type))
            return statement.targets[-1]

        inner = {
            param: _carried(numbers[arg], arg, partial(scope.take, f"own_{param.name}"))
            for param, arg in zip(helper.params, statement.value.args, strict=True)
        }
        _Walker(self.found, replace(self.here, scope=scope)).block(helper.body, inner)
        for var, result in zip(statement.targets, helper.results, strict=True):
            env[var.root] = _carried(numbers[result], result, give_back)
            if self.here.scope.parent is None:
                self.found.returned.append((statement, block, var, env[var.root].poly))

    def _if(self, branch: If, env: dict[Var, Number]) -> None:
        test, constant = self.value(branch.condition, env), branch.constant
        arms = dict(env), dict(env)
        self._with(test.if_true, constant).block(branch.then, arms[0])
        self._with(test.if_false, constant and negate(constant)).block(branch.otherwise, arms[1])
        for var in assigned_in([branch]):
            yes, no = (arm.get(var) or _anything(var) for arm in arms)
            poly = yes.poly if yes.poly == no.poly else _anything(var).poly
            if constant and yes.poly.on_host and no.poly.on_host:
                poly = Poly.of(symbols.choose(constant, yes.poly.sym, no.poly.sym))
            has_share = ranges.block_ids(yes.poly) or ranges.block_ids(no.poly)
            is_lost = (has_share and yes.poly != no.poly) or yes.if_true != no.if_true
            if constant and is_lost and all(var in arm for arm in arms):
                self.found.forks.append(constant)
            env[var] = Number(poly, if_true=tuple(fact for fact in yes.if_true if fact in no.if_true))

    def _forget(self, loop: For | While, env: dict[Var, Number]) -> None:
        env.update({var: _anything(var) for var in assigned_in([loop])})

    def _for(self, loop: For, env: dict[Var, Number]) -> None:
        first, last = self.value(loop.start, env), self.value(loop.stop, env)
        step = self.value(loop.step, env).poly if loop.step else ONE
        span = last.poly - first.poly
        rounds = [on_host("cdiv", most, step) for most in ranges.most(span, self.here.facts) if step.on_host]
        counter = ranges.unknown(lows=[ZERO], highs=[each - 1 for each in rounds], kind="counter")
        count = Var("turn" if loop.step else f"own_{loop.index.name}", loop.index.type)
        count = count if first.poly or loop.step else loop.index
        self.found.loops[counter] = Loop(loop, self.here.scope, count, first.poly, last.poly, step)

        def without(dropped: Dropped) -> Op:
            if counter in dropped or first.poly.without(dropped):
                raise Unproved("a loop starts in the middle of the block's piece")
            return Op("mul", [read(count), loop.step.copy()], count.type) if loop.step else read(count)

        index = first.poly + Poly.of(counter) * step
        at_top = {loop.index: Number(index, without)}
        for advance in induction.advances(loop):
            if advance.var in env and (by := self.value(advance.step, env).poly).on_host:
                at_top[advance.var] = _advanced(env[advance.var], advance, by, counter, count)
        self._forget(loop, env)
        self._with((last.poly - index - 1,)).block(loop.body, env | at_top)
        self._forget(loop, env)

    def _while(self, loop: While, block: Block, env: dict[Var, Number]) -> None:
        if advance := induction.counting(loop, block, self.here.scope.function):
            start, step = (self.value(each, env).poly for each in (read(advance.var), advance.step))
            # Only a grid-stride loop, whose turns must be counted.
            if ranges.block_ids(start) and step.on_host and step.sign > 0:
                self.found.steps.append((step, self.here))
                self._for(induction.replace_with_for(loop, advance, block), env)
                return
        self._forget(loop, env)
        self.block(loop.test, env)
        self._with(self.value(loop.condition, env).if_true).block(loop.body, env)
        self._forget(loop, env)

    def value(self, op: Op, env: Mapping[Var, Number]) -> Number:
        args = [self.value(arg, env) for arg in op.args]
        self.found.sites[op] = self.here
        number = env.get(op.var.root) if op.var else None
        if op.type.form == "tile" and op.dtype == BOOL and not op.var:
            number = _condition(op, args)
        elif op.type.form == "tile" and op.dtype in (I32, I64) and not op.var:
            number = _integer(op, args)
        self.found.numbers[op] = number = number or _anything(op)
        return number


def _move_of(op: Op) -> tuple[object, ...]:
    return op.name, op.args[0].shape, op.shape, str(op.options.get("axes"))


def _condition(op: Op, args: list[Number]) -> Number:
    facts: list[list[Poly]] = [[], []]
    if op.name in _FACTS and op.args[0].dtype in (I32, I64):
        gap = args[1].poly - args[0].poly
        sides = op.name, symbols.OPPOSITE[op.name]
        facts = [[gap * factor + number for factor, number in _FACTS[side]] for side in sides]
    elif op.name in ("and", "bitand"):
        facts[0] = [fact for arg in args for fact in arg.if_true]
    elif op.name in ("or", "bitor"):
        facts[1] = [fact for arg in args for fact in arg.if_false]
    elif op.name == "invert":
        facts = [list(args[0].if_false), list(args[0].if_true)]
    elif op.name in _MOVES:
        facts = [
            [ranges.moved(f, _move_of(op)) for f in side] for side in (args[0].if_true, args[0].if_false)
        ]
    return replace(_anything(op), if_true=tuple(facts[0]), if_false=tuple(facts[1]))


def measure(op: Op) -> Sym | None:
    """The value of an operation that only measures a parameter."""
    if op.name not in ("extent", "stride", "num_tiles") or op.args[0].type.form != "array":
        return None
    axis, kind = op.options["axis"], "stride_of" if op.name == "stride" else "extent_of"
    sym = Sym(kind, "int", (known(axis),), op.args[0].dtype.name)
    return symbols.apply("cdiv", sym, op.options["sizes"][axis]) if op.name == "num_tiles" else sym


def _integer(op: Op, args: list[Number]) -> Number | None:
    if sym := measure(op):
        return Number(Poly.of(sym))
    match op.name, [arg.poly for arg in args]:
        case "literal" | "named", _:
            return Number(Poly.of(int(op.options["value"])))
        case "generic", _ if op.options["sym"].kind == "int":
            return Number(Poly.of(op.options["sym"]))
        case "bid", _:
            return Number(Poly.of(ranges.block_id(op.options["axis"])))
        case "num_blocks", _:
            return Number(ranges.blocks(op.options["axis"]))
        case "iota", _:
            return Number(
                Poly.of(ranges.unknown(lows=[ZERO], highs=[Poly.of(op.shape[0]) - 1], kind="lanes"))
            )
        case "loop_end" | "assume", [only]:
            return Number(only, partial(args[0].rest, op.args[0]))
        case "cast", [only] if op.args[0].dtype in (I32, I64):
            poly = only
        case "broadcast" | "reshape" | "permute", [only]:
            poly = ranges.moved(only, _move_of(op))
        case "add", [left, right]:
            poly = left + right
        case "sub", [left, right] if rest := ranges.as_remainder(left, right):
            return Number(rest)
        case "sub", [left, right]:
            poly = left - right
        case "neg", [only]:
            poly = only * -1
        case "mul", [left, right] if left.on_host or right.on_host:
            poly = left * right
        case "shl", [left, right] if right.number in range(31):
            poly = left * (1 << int(right.sym.value))
        case name, [left, right]:
            return _nonlinear(name, left, right)
        case _:
            return None
    return Number(poly, lambda dropped: _rebuilt(op, args, dropped))


def _nonlinear(name: str, left: Poly, right: Poly) -> Number | None:
    if name == "shr" and right.number in range(31):
        name, right = "floordiv", Poly.of(1 << int(right.sym.value))
    elif name == "bitand" and right.number and symbols.FUNCTIONS["is_power_of_2"](right.number + 1):
        name, right = "mod", right + 1
    if name == "cdiv" and right:
        both_known = left.on_host and right.on_host
        return Number(on_host(name, left, right) if both_known else ranges.quotient(left + right - 1, right))
    if name in ("min", "max"):
        return Number(ranges.extreme(name, left, right))
    if name in ("floordiv", "mod"):
        return Number((ranges.quotient if name == "floordiv" else ranges.remainder)(left, right))
    return None


def _rebuilt(op: Op, args: list[Number], dropped: Dropped) -> Op:
    parts = [number.part(arg, dropped) for number, arg in zip(args, op.args, strict=True)]
    kept = [part for part in parts if part is not None]
    if len(kept) == len(parts):
        return Op(op.name, kept, op.type, dict(op.options))
    return Op("neg", kept, op.type) if op.name == "sub" and parts[0] is None else kept[0]

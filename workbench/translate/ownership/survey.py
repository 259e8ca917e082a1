"""Follows the integers of an entry and its helpers, to give each access to memory its indices."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, partial

from workbench.base.errors import Place
from workbench.translate import symbols
from workbench.translate.conversions import broadcast
from workbench.translate.opcodes import Opcode
from workbench.translate.ownership import induction, ranges
from workbench.translate.ownership.induction import Advance
from workbench.translate.ownership.integer_facts import Dropped, Number, anything, result_of
from workbench.translate.ownership.polynomials import ONE, ZERO, Atom, Poly, on_host
from workbench.translate.ownership.scopes import Scope, Unproved
from workbench.translate.passes.equal_arms import summary
from workbench.translate.symbols import I32, Sym, negate
from workbench.translate.tree import Block, For, Function, If, Op, Set, Var, While, read
from workbench.translate.tree_walks import assigned_in, blocks_of, callee, targets_in


@dataclass(frozen=True)
class OperationSite:
    """Where an operation stands. `path` holds the conditions on constants under which it runs."""

    place: Place
    scope: Scope
    facts: tuple[Poly, ...] = ()
    path: tuple[Sym, ...] = ()


@dataclass(frozen=True, eq=False)
class Loop:
    """A `for` loop. `counter` counts its rounds from zero; unless it is the index, the rewriting sets it."""

    statement: For
    scope: Scope
    counter: Var
    start: Poly
    stop: Poly
    step: Poly


@dataclass
class Survey:
    # The run-time integer parameters.
    scalars: frozenset[Sym]
    # The conditions on constants that are taken to hold.
    case: tuple[Sym, ...] = ()
    # Whether it may ask for `lone_blocks`: axes of the grid that must be 1 wherever a site is reached.
    has_lone_blocks: bool = False
    lone_blocks: list[tuple[int, OperationSite]] = field(default_factory=list)
    numbers: dict[Op, Number] = field(default_factory=dict)
    sites: dict[Op, OperationSite] = field(default_factory=dict)
    loops: dict[Atom, Loop] = field(default_factory=dict)
    # The conditions on constants on which a block's share of an index, or a mask, depends.
    forks: list[Sym] = field(default_factory=list)
    # What helpers give back to the entry: the call, its block, the variable and its value.
    returned: list[tuple[Set, Block, Var, Poly]] = field(default_factory=list)
    # The steps of the `while` loops that became `for` loops, which mean the same only if they are positive.
    steps: list[tuple[Poly, OperationSite]] = field(default_factory=list)


def survey(
    entry: Function, scalars: Mapping[Var, Sym], case: tuple[Sym, ...] = (), has_lone_blocks: bool = False
) -> Survey:
    found = Survey(frozenset(scalars.values()), case, has_lone_blocks)
    known_at_start = {var: Number(Poly.of(sym)) for var, sym in scalars.items()}
    _Walker(found, OperationSite(entry.place, Scope(entry))).block(entry.body, known_at_start)
    return found


def _carried(number: Number, op: Op, carry: Callable[[Op], Var]) -> Number:
    """The value of `op` as it is read elsewhere; `carry` takes a part of it there, once that is needed."""
    variable = cache(lambda dropped: carry(number.rest(op, dropped)))
    return replace(number, without=lambda dropped: read(variable(dropped)))


def _shadow(block: Block, statement: Set | If, var: Var, part: Op) -> Var:
    if part.var and not part.var.root.escapes:
        return part.var
    shadow = Var(f"own_{var.name}", var.type, temporary=var.temporary)
    block.insert(block.index(statement), Set(statement.place, [shadow], part))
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
        way = Op(Opcode.MUL, [broadcast(read(count), var.type.shape), advance.step.copy()], var.type)
        return Op(Opcode.ADD, [start, way], var.type) if start else way

    return Number(first.poly + Poly.of(counter) * step, without)


@dataclass(frozen=True)
class _Walker:
    found: Survey
    here: OperationSite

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
                    walker._if(statement, block, env)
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

    def _if(self, branch: If, block: Block, env: dict[Var, Number]) -> None:
        test, constant = self.value(branch.condition, env), branch.constant
        if constant and {constant, negate(constant)}.intersection(self.found.case):
            self.block(branch.then if constant in self.found.case else branch.otherwise, env)
            return
        arms = dict(env), dict(env)
        self._with(test.if_true, constant).block(branch.then, arms[0])
        self._with(test.if_false, constant and negate(constant)).block(branch.otherwise, arms[1])
        for var in dict.fromkeys(targets_in([branch])):
            if self.found.has_lone_blocks and (number := self._as_in_first_block(branch, block, var)):
                env[var] = number
                continue
            yes, no = (arm.get(var) or anything(var) for arm in arms)
            poly = yes.poly if yes.poly == no.poly else anything(var).poly
            if constant and yes.poly.on_host and no.poly.on_host:
                poly = Poly.of(symbols.choose(constant, yes.poly.sym, no.poly.sym))
                # To the launcher, an input that is left out has its output's measures anyway.
                poly = no.poly if constant.op == "in_place" else poly
            has_share = ranges.block_ids(yes.poly) or ranges.block_ids(no.poly)
            is_lost = (has_share and yes.poly != no.poly) or yes.if_true != no.if_true
            if constant and is_lost and all(var in arm for arm in arms):
                self.found.forks.append(constant)
            env[var] = Number(poly, if_true=tuple(fact for fact in yes.if_true if fact in no.if_true))

    def _as_in_first_block(self, branch: If, block: Block, var: Var) -> Number | None:
        """One arm sets `offsets + bid * n` and the other `offsets`, which is the same in a lone block."""
        arms = [[each for each in arm if var in assigned_in([each])] for arm in blocks_of(branch)]
        values = [arm[0].value for arm in arms if len(arm) == 1 and isinstance(arm[0], Set)]
        if (
            not branch.constant
            or len(values) != 2
            or any(op.reads() & assigned_in([branch]) for op in values)
        ):
            return None
        yes, no = values
        for shifted, plain, when in ((yes, no, negate(branch.constant)), (no, yes, branch.constant)):
            number = self.found.numbers[shifted]
            ids = ranges.block_ids(number.poly)
            rest = number.part(shifted, ids) if len(ids) == 1 else None
            if rest and [*map(summary, rest.walk())] == [*map(summary, plain.walk())]:
                self.found.lone_blocks.append((ranges.block_of(ids[0])[0], self._with((), when).here))
                return _carried(number, shifted, partial(_shadow, block, branch, var))
        return None

    def _forget(self, loop: For | While, env: dict[Var, Number]) -> None:
        env.update({var: anything(var) for var in assigned_in([loop])})

    def _advances(self, loop: For | While, env: dict[Var, Number]) -> Iterator[tuple[Advance, Poly]]:
        for advance in induction.advances(loop):
            if advance.var in env and (by := self.value(advance.step, env).poly).on_host:
                yield advance, by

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
            if loop.step and loop.step.reads() & assigned_in([loop]):
                raise Unproved("the loop's body changes the variable that gave its step")
            return Op(Opcode.MUL, [read(count), loop.step.copy()], count.type) if loop.step else read(count)

        index = first.poly + Poly.of(counter) * step
        at_top = {loop.index: Number(index, without)}
        for advance, by in self._advances(loop, env):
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
        # Nothing counts these rounds, so no block's share can be taken out of such a value.
        rounds = Poly.of(ranges.unknown(lows=[ZERO]))
        at_top = {
            advance.var: Number(env[advance.var].poly + rounds * by)
            for advance, by in self._advances(loop, env)
            if not ranges.block_ids(env[advance.var].poly)
        }
        self._forget(loop, env)
        env |= at_top
        self.block(loop.test, env)
        self._with(self.value(loop.condition, env).if_true).block(loop.body, env)
        self._forget(loop, env)

    def value(self, op: Op, env: Mapping[Var, Number]) -> Number:
        args = [self.value(arg, env) for arg in op.args]
        self.found.sites[op] = self.here
        number = env.get(op.var.root) if op.var else result_of(op, args)
        self.found.numbers[op] = number = number or anything(op)
        return number

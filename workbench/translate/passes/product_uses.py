"""Follows each float product to its uses, as Python's compiler sees them.

There, helpers are inlined, constant branches are decided and a conversion to the same type is nothing.
So whether a value is a product, and whether it has other uses, can depend on the constants.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from workbench.model.launches import Launch
from workbench.translate import symbols
from workbench.translate.conditions import resolved
from workbench.translate.conversions import is_float
from workbench.translate.evaluate.frames import OpaqueVar
from workbench.translate.opcodes import Opcode
from workbench.translate.passes.guards import ALWAYS, Guard, can_hold
from workbench.translate.symbols import Sym, negate
from workbench.translate.tree import Block, For, Function, If, Op, Set, Statement, Var, While, read
from workbench.translate.tree_walks import assigned_in, blocks_of, callee, operands_of

CONVERSIONS = (Opcode.CAST, Opcode.RESHAPE, Opcode.BROADCAST)
# The option that `Products` gives each read, so that copies of it have it too.
DEFINITIONS = "definitions"


@dataclass(eq=False)
class Product:
    modes: dict[str, object]
    uses: list[Guard] = field(default_factory=list)


@dataclass(frozen=True)
class Origin:
    """A `product` that a value is under `guard`. It is `hidden` behind a run-time branch or a loop."""

    product: Product
    guard: Guard
    hidden: bool = False


@dataclass(eq=False)
class Definition:
    """A place where `var` gets `value`: the assignment or the call that `statement` is."""

    var: Var
    value: Op
    statement: Set
    # Whether `value` would still come out the same, at the point that the search has reached.
    is_current: bool = True
    result_of: Function | None = None
    # For an arm that sets no value of its own: `statement` is an idle copy, which could end this arm.
    arm: Block | None = None
    path: Guard = ALWAYS
    # Those that are not hidden.
    products: list[Origin] = field(default_factory=list)


def definitions_of(op: Op) -> list[Definition]:
    """All that a variable's read can come from. None are known behind a run-time branch or a loop."""
    return list(op.options.get(DEFINITIONS, ()))


def factors_in(op: Op) -> list[Op] | None:
    """Copies of a product's factors, each with the conversions that are around the product."""
    if op.code == Opcode.MUL:
        return [arg.copy() for arg in op.args]
    inner = factors_in(op.args[0]) if op.code in CONVERSIONS else None
    return inner and [Op(op.code, [each], op.type, op.options) for each in inner]


@dataclass(frozen=True)
class Sum:
    op: Op
    statement: Statement
    path: Guard
    sides: tuple[list[Origin], ...]


@dataclass(frozen=True)
class _Held:
    origins: list[Origin]
    definitions: list[Definition]


_Scope = dict[Var, _Held]
_NO_PRODUCT = _Held([], [])


class Products:
    """An entry's sums of products, inner ones first, and its variables' definitions."""

    def __init__(self, entry: Function, launches: Sequence[Launch]) -> None:
        self.launches = launches
        self.sums: list[Sum] = []
        self.definitions: list[Definition] = []
        self.repeatable: set[Op] = set()
        self._block(entry.body, {}, ALWAYS)

    def _block(self, block: Block, scope: _Scope, path: Guard) -> None:
        for statement in block:
            if isinstance(statement, Set):
                self._set(statement, scope, path)
            elif isinstance(statement, If):
                self._consume(statement.condition, statement, scope, path)
                self._branch(statement, scope, path)
            elif isinstance(statement, For | While):
                self._loop(statement, scope, path)

    def _set(self, statement: Set, scope: _Scope, path: Guard) -> None:
        value = statement.value
        if helper := callee(value):
            inner: _Scope = {}
            for param, argument in zip(helper.params, value.args, strict=True):
                self._define(Definition(param, argument, statement, False), statement, scope, inner, path)
            self._block(helper.body[:-1], inner, path)
            for target, result in zip(statement.targets, helper.results, strict=True):
                definition = Definition(target, result, statement, False, helper)
                self._define(definition, helper.body[-1], inner, scope, path)
        elif len(statement.targets) == 1:
            self._define(Definition(statement.targets[0], value, statement), statement, scope, scope, path)
        else:
            self._consume(value, statement, scope, path)
            scope.update({var.root: _NO_PRODUCT for var in statement.targets})
        _outdate(scope, assigned_in([statement]))

    def _define(
        self, definition: Definition, at: Statement, scope: _Scope, into: _Scope, path: Guard
    ) -> None:
        origins = self._origins(definition.value, at, scope, path)
        if isinstance(definition.var, OpaqueVar):
            into[definition.var.root] = _Held(_hidden(origins), [])
            return
        for conditions in definition.var.root.given_back:
            _use(origins, path.union(conditions))
        definition.path, definition.products = path, [each for each in origins if not each.hidden]
        definition.is_current &= bool(definition.products)
        self.definitions.append(definition)
        into[definition.var.root] = _Held(origins, [definition])

    def _branch(self, branch: If, scope: _Scope, path: Guard) -> None:
        guards = [ALWAYS, ALWAYS]
        if branch.constant:
            guards = [frozenset([side]) for side in (branch.constant, negate(branch.constant))]
        arms = [dict(scope), dict(scope)]
        for block, arm, guard in zip(blocks_of(branch), arms, guards, strict=True):
            self._block(block, arm, path | guard)
        for var in assigned_in([branch]):
            ends = [arm.get(var, _NO_PRODUCT) for arm in arms]
            origins = [
                each for end, guard in zip(ends, guards, strict=True) for each in _under(end.origins, guard)
            ]
            definitions = list(dict.fromkeys(each for end in ends for each in end.definitions))
            for block, arm in zip(blocks_of(branch), arms, strict=True):
                if definitions and var in arm and not arm[var].definitions:
                    idle = Set(branch.place, [var], read(var))
                    definitions.append(Definition(var, idle.value, idle, False, arm=block))
            scope[var] = _Held(origins, definitions) if branch.constant else _Held(_hidden(origins), [])

    def _loop(self, loop: For | While, scope: _Scope, path: Guard) -> None:
        for operand in operands_of(loop) if isinstance(loop, For) else ():
            self._consume(operand, loop, scope, path)
        changed = assigned_in([loop])
        _outdate(scope, changed)
        # Stands for what the previous round left, and so finds out whether that is used.
        carried = {var: Product({}) for var in changed}
        inner = scope | {
            var: _Held([Origin(stand_in, ALWAYS, True)], []) for var, stand_in in carried.items()
        }
        if isinstance(loop, While):
            self._block(loop.test, inner, path)
            self._consume(loop.condition, loop, inner, path)
        self._block(loop.body, inner, path)
        for var, stand_in in carried.items():
            origins = [*scope.get(var, _NO_PRODUCT).origins, *inner[var].origins]
            origins = [each for each in origins if each.product is not stand_in]
            for use in list(stand_in.uses):
                _use(origins, use)
            scope[var] = _Held(_hidden(origins), [])

    def _consume(self, op: Op, at: Statement, scope: _Scope, path: Guard) -> list[Origin]:
        origins = self._origins(op, at, scope, path)
        _use(origins, path)
        return origins

    def _origins(self, op: Op, at: Statement, scope: _Scope, path: Guard) -> list[Origin]:
        if op.var:
            held = scope.get(op.var.root, _NO_PRODUCT)
            op.options = {**op.options, DEFINITIONS: held.definitions}
            if len(held.definitions) == 1 and held.definitions[0].is_current:
                self.repeatable.add(op)
            return _under(held.origins, path)
        if op.options.get("is_idle") or _is_settled_as_idle(op, path):
            return self._origins(op.args[0], at, scope, path)
        if op.code in CONVERSIONS and (idle := self._changes_nothing(op, path)):
            origins = self._origins(op.args[0], at, scope, path)
            _use(origins, path | {negate(idle)})
            return _under(origins, frozenset([idle]))
        operands = tuple(self._consume(arg, at, scope, path) for arg in op.args)
        if op.code in (Opcode.ADD, Opcode.SUB) and any(operands):
            self.sums.append(Sum(op, at, path, operands))
        is_product = op.code == Opcode.MUL and is_float(op.dtype)
        return [Origin(Product(op.options), path)] if is_product else []

    def _changes_nothing(self, op: Op, path: Guard) -> Sym | None:
        """When a conversion is idle. None if no launch has that, to spare most ports a case for it."""
        source = op.args[0]
        if len(source.shape) != len(op.shape):
            return None
        pairs = zip((source.dtype, *source.shape), (op.dtype, *op.shape), strict=True)
        same = [
            symbols.apply("eq", *sorted(pair, key=lambda sym: sym.known))
            for pair in pairs
            if len(set(pair)) > 1
        ]
        idle = symbols.all_of(same)
        reached = symbols.all_of([*path, idle])
        return idle if same and any(symbols.holds(reached, launch) for launch in self.launches) else None


def _is_settled_as_idle(op: Op, path: Guard) -> bool:
    """Whether it converts to a type that constants choose, in an arm where that is the operand's type."""
    if op.code != Opcode.CAST or op.dtype == op.args[0].dtype:
        return False
    given = tuple(sorted(path, key=str))
    return resolved(op.dtype, given) == resolved(op.args[0].dtype, given)


def _under(origins: list[Origin], guard: Guard) -> list[Origin]:
    narrowed = [replace(each, guard=each.guard | guard) for each in origins]
    return [each for each in narrowed if can_hold(each.guard)]


def _hidden(origins: list[Origin]) -> list[Origin]:
    return list(dict.fromkeys(replace(each, hidden=True) for each in origins))


def _use(origins: list[Origin], path: Guard) -> None:
    for origin in _under(origins, path):
        origin.product.uses.append(origin.guard)


def _outdate(scope: _Scope, changed: set[Var]) -> None:
    for held in scope.values():
        for definition in held.definitions:
            if definition.is_current and definition.value.reads() & changed:
                definition.is_current = False

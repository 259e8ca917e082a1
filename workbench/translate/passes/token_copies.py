"""Shortens the chains of tokens to what a person would write. The order of the accesses stays the same.

A read of a token gives way to the token that it is a copy of. One that comes after nothing is not waited for.
The assignments that this leaves unread go with the dead code.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from workbench.base.errors import Place
from workbench.translate.opcodes import Opcode
from workbench.translate.passes.dead_code import remove_dead_code
from workbench.translate.tree import TOKEN, Block, For, Function, If, Op, Set, Var, While, read
from workbench.translate.tree_walks import (
    callee,
    functions_under,
    ops_in,
    statements_in,
    targets_in,
)


@dataclass
class _Known:
    """A token is named by the variable that holds it: a token, or a loaded tile. None is a new token."""

    copies: dict[Var, Var | None] = field(default_factory=dict)
    # For a loaded tile, the token that its load waited for.
    awaited: dict[Var, Var] = field(default_factory=dict)

    def copy(self) -> "_Known":
        return _Known(dict(self.copies), dict(self.awaited))

    def sources(self, token: Op) -> list[Var]:
        """The fewest tokens whose join comes after all that `token` does."""
        found = dict.fromkeys(self.copies.get(op.var.root, op.var.root) for op in token.walk() if op.var)
        implied = {self.awaited.get(var) for var in found if var}
        return [var for var in found if var and var not in implied]

    def assign(self, var: Var, sources: list[Var] | None) -> None:
        if sources == [var]:
            return
        self.copies = {each: source for each, source in self.copies.items() if var not in (each, source)}
        self.awaited = {each: source for each, source in self.awaited.items() if var not in (each, source)}
        if sources is not None and len(sources) < 2:
            self.copies[var] = sources[0] if sources else None


def _merged(first: _Known, second: _Known, tokens: Iterable[Var]) -> _Known:
    """What holds where two ways meet. Tokens that are equal on each way stay equal."""
    merged = _Known({}, dict(first.awaited.items() & second.awaited.items()))
    leaders: dict[tuple[Var | None, Var | None], Var] = {}
    for var in tokens:
        pair = first.copies.get(var, var), second.copies.get(var, var)
        source = pair[0] if pair[0] is pair[1] else leaders.setdefault(pair, var)
        if source is not var:
            merged.copies[var] = source
    return merged


def shorten_token_chains(entry: Function) -> None:
    calls = Counter(function.place for function in functions_under(entry))
    _Shortener(entry, calls).block(entry.body, _Known(), rewrite=True)
    remove_dead_code(entry)
    for function in list(functions_under(entry)):
        _tidy_loads(function)


class _Shortener:
    def __init__(self, function: Function, calls: Counter[Place]) -> None:
        variables = dict.fromkeys([*function.params, *targets_in(function.body)])
        self.tokens = [var for var in variables if var.type == TOKEN]
        self.calls = calls

    def block(self, block: Block, known: _Known, rewrite: bool) -> _Known:
        known = known.copy()
        for statement in block:
            match statement:
                case Set():
                    self._set(statement, known, rewrite)
                case If():
                    then = self.block(statement.then, known, rewrite)
                    known = _merged(then, self.block(statement.otherwise, known, rewrite), self.tokens)
                case For() | While():
                    known = self._loop(statement, known, rewrite)
        return known

    def _loop(self, loop: For | While, top: _Known, rewrite: bool) -> _Known:
        test = loop.test if isinstance(loop, While) else []

        def one_round(rewriting: bool) -> _Known:
            return self.block(loop.body, self.block(test, top, rewriting), rewriting)

        while (again := _merged(top, one_round(False), self.tokens)) != top:
            top = again
        after = _merged(top, self.block(test, top, False), self.tokens)
        if rewrite:
            one_round(True)
        return after

    def _set(self, statement: Set, known: _Known, rewrite: bool) -> None:
        op, targets = statement.value, [var.root for var in statement.targets]
        waits = known.sources(op.args[-1]) if op.options.get("after") else []
        copied = {targets[0]: known.sources(op)} if _is_plumbing(op) else {}
        if (helper := callee(op)) and any(var.type == TOKEN for var in targets):
            copied = self._results(helper, statement, known)
        if rewrite:
            self._rewrite(op, known)
        for var in (var for var in targets if var.type.form in ("token", "loaded")):
            known.assign(var, copied.get(var))
            if var.type.form == "loaded" and len(waits) == 1:
                known.awaited[var] = waits[0]

    def _results(self, helper: Function, call: Set, known: _Known) -> dict[Var, list[Var]]:
        """The tokens that a helper gives back twice."""
        inside = self._inside(helper, call.value, known)
        end = _Shortener(helper, self.calls).block(helper.body, inside, rewrite=False)
        leaders: dict[tuple[Var, ...], Var] = {}
        return {
            var.root: [leader]
            for var, result in zip(call.targets, helper.results, strict=True)
            if var.type == TOKEN
            and (leader := leaders.setdefault(tuple(end.sources(result)), var.root)) is not var.root
        }

    def _rewrite(self, op: Op, known: _Known) -> None:
        if helper := callee(op):
            _Shortener(helper, self.calls).block(helper.body, self._inside(helper, op, known), rewrite=True)
        elif _is_plumbing(op):
            is_awaited = op.options.get("awaited")
            op.become(_token(known.sources(op)))
            op.options["awaited"] = is_awaited
            return
        for arg in op.args:
            self._rewrite(arg, known)
        if _is_first(op) and op.code not in (Opcode.LOAD, Opcode.GATHER):
            _stop_waiting(op)

    def _inside(self, helper: Function, call: Op, known: _Known) -> _Known:
        """A helper with several calls should stay one function, so it learns nothing from any of them."""
        inside = _Known()
        leaders: dict[tuple[Var, ...], Var | None] = {(): None}
        for param, argument in zip(helper.params, call.args, strict=True):
            if param.type == TOKEN and self.calls[helper.place] == 1:
                leader = leaders.setdefault(tuple(known.sources(argument)), param)
                inside.copies |= {} if leader is param else {param: leader}
        return inside


def _is_plumbing(op: Op) -> bool:
    return op.type == TOKEN and not op.access and not callee(op)


def _token(sources: list[Var]) -> Op:
    each = [read(var) if var.type == TOKEN else Op(Opcode.TOKEN_OF, [read(var)], TOKEN) for var in sources]
    return each[0] if len(each) == 1 else Op(Opcode.JOIN if each else Opcode.NEW_TOKEN, each, TOKEN)


def _stop_waiting(access: Op) -> None:
    del access.args[-1], access.options["after"]


def _is_first(access: Op) -> bool:
    return bool(access.options.get("after")) and access.args[-1].code == Opcode.NEW_TOKEN


def _tidy_loads(function: Function) -> None:
    """A load needs its `_after` form only if it waits, or is waited for. Then it is named after its tile."""
    ops = list(ops_in(function.body))
    awaited = {op.args[0].var for op in ops if op.code == Opcode.TOKEN_OF}
    sets = [each for each in statements_in(function.body) if isinstance(each, Set) and len(each.targets) == 1]
    loads = {each.targets[0]: each.value for each in sets if each.value.type.form == "loaded"}
    for tile in (op for op in ops if op.code == Opcode.TILE_OF):
        pair = tile.args[0]
        load = loads[pair.var] if pair.var else pair
        if pair.var not in awaited and _is_first(load):
            _stop_waiting(load)
            load.type = tile.type
            if pair.var:
                pair.var.type = tile.type
            tile.become(pair)
    for user in (each for each in sets if not each.targets[0].root.temporary):
        pairs = [op.args[0].var for op in user.value.walk() if op.code == Opcode.TILE_OF]
        if len(pairs) == 1 and pairs[0]:
            pairs[0].name = f"{user.targets[0].root.name}_read"

"""Threads ordering tokens through the memory operations, by Python's rules.

Per array, a load waits for the last store, and a store for all earlier loads and stores. An operation that
releases also waits for every other array, and one that acquires is waited for by every later operation.
Like Python, this takes two parameters never to share memory.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from workbench.base.errors import Place
from workbench.translate.opcodes import Opcode
from workbench.translate.passes.guards import ALWAYS, Guard, can_hold
from workbench.translate.tree import TOKEN, Access, Block, For, Function, If, Op, Set, Var, While, read
from workbench.translate.tree_walks import (
    accesses_in,
    blocks_of,
    callee,
    ops_of,
    ops_under,
    through_constants,
)

_ACQUIRING, _RELEASING = ("ACQUIRE", "ACQ_REL"), ("RELEASE", "ACQ_REL")
# Operations with any ordering also follow one another, whatever their arrays.
_ATOMICS = "$atomics"


@dataclass(frozen=True)
class _Chain:
    """An array's tokens for its last store and for all accesses. They are one if it is never read."""

    written: Var
    accessed: Var

    @property
    def vars(self) -> list[Var]:
        return list(dict.fromkeys([self.written, self.accessed]))


def thread_tokens(entry: Function) -> None:
    accesses = list(accesses_in(entry.body))
    crosses_arrays = any(access.order in _ACQUIRING + _RELEASING for access in accesses)
    ordered = dict.fromkeys(each.array for each in accesses if each.array and (each.writes or crosses_arrays))
    if not crosses_arrays:
        _free_lone_loads(entry)
    loaded = {each.array for each in accesses_in(entry.body) if each.is_ordered and not each.writes}
    if len({each.array for each in accesses if each.order == "RELAXED"}) > 1:
        ordered[_ATOMICS] = None
    threader = _Threader({name: name in loaded for name in ordered})
    for name in loaded - {each.array for each in accesses if each.writes}:
        if name in threader.chains:
            threader.chains[name].written.name = f"{name}_ready"
    start: Block = []
    for chain in threader.chains.values():
        start += [Set(entry.place, [var], Op(Opcode.NEW_TOKEN, [], TOKEN)) for var in chain.vars]
    entry.body = start + threader.block(entry.body, set())


def _free_lone_loads(entry: Function) -> None:
    """A load needs no order if the constants that lead to it rule out every store to its array."""
    sites = list(_sites(entry.body, ALWAYS))
    for op, access, guard in sites:
        writes = [other for _, each, other in sites if each.writes and each.array in (access.array, None)]
        is_plain = op.code in (Opcode.LOAD, Opcode.GATHER) and access.order == "WEAK"
        if is_plain and writes and not any(can_hold(guard | other) for other in writes):
            op.options |= {"access": replace(access, is_ordered=False), "is_lone": True}


def _sites(block: Block, guard: Guard) -> Iterator[tuple[Op, Access, Guard]]:
    for statement, _, path in through_constants(block):
        here = guard.union(path)
        for op in ops_of(statement):
            if helper := callee(op):
                yield from _sites(helper.body, here)
            elif op.access:
                yield op, op.access, here
        for inner in blocks_of(statement):
            yield from _sites(inner, here)


class _Threader:
    def __init__(self, is_loaded: Mapping[str, bool]) -> None:
        self.is_loaded = is_loaded
        self.chains = {name: self._new_chain(name) for name in is_loaded}
        # For a loop's store that waits only for what came before the loop: that token.
        self.parallel: dict[Op, Var] = {}

    def _new_chain(self, name: str) -> _Chain:
        written = Var(f"{name}_written", TOKEN)
        return _Chain(written, Var(f"{name}_accessed", TOKEN) if self.is_loaded[name] else written)

    def _affected(self, access: Access) -> list[str]:
        if not access.is_ordered:
            return []
        if access.array is None or access.order in _ACQUIRING + _RELEASING:
            return list(self.chains)
        names = [access.array, *([_ATOMICS] if access.order != "WEAK" else [])]
        return [name for name in names if name in self.chains]

    def block(self, block: Block, touched: set[str]) -> Block:
        """`touched` holds the arrays that may have been accessed so far, and is updated."""
        result: Block = []
        for statement in block:
            if isinstance(statement, Set):
                result += self._set(statement, touched)
                continue
            if isinstance(statement, For):
                result += self._find_parallel_stores(statement)
            inside = {name for access in accesses_in([statement]) for name in self._affected(access)}
            for inner in blocks_of(statement):
                inner[:] = self.block(
                    inner, touched | inside if isinstance(statement, For | While) else set(touched)
                )
            touched |= inside
            result.append(statement)
        return result

    def _find_parallel_stores(self, loop: For) -> Block:
        """A loop's only access to an array needs no order if it stores the tile that the index names."""
        before: Block = []
        if any(access.order != "WEAK" for access in accesses_in(loop.body)):
            return before
        for name, chain in self.chains.items():
            stores = self._lone_stores(loop.body, name, loop.index)
            # Without a chain, the assembler made half again as much code of one such loop.
            lone = (op.access.array for op in ops_under(loop.body) if op.access and op.options.get("is_lone"))
            if stores and name not in lone:
                token = Var(f"{name}_ready", TOKEN)
                before.append(Set(loop.place, [token], read(chain.accessed)))
                self.parallel |= dict.fromkeys(stores, token)
        return before

    def _lone_stores(self, block: Block, name: str, index: Var) -> list[Op] | None:
        """At most one on any way through constant branches; None if the array has other accesses."""
        using = [
            each for each in block if any(name in self._affected(access) for access in accesses_in([each]))
        ]
        if len(using) != 1:
            return None if using else []
        if isinstance(only := using[0], If) and only.constant:
            then, otherwise = (self._lone_stores(arm, name, index) for arm in blocks_of(only))
            return None if then is None or otherwise is None else then + otherwise
        if not isinstance(only, Set) or only.value.code != Opcode.STORE:
            return None
        return [only.value] if any(part.var is index for part in only.value.args[1].args) else None

    def _set(self, statement: Set, touched: set[str]) -> Block:
        op = statement.value
        if helper := callee(op):
            return self._call(statement, helper, touched)
        if (access := op.access) is None:
            return [statement]
        names = self._affected(access)
        is_plain_load = op.code in (Opcode.LOAD, Opcode.GATHER)
        if is_plain_load and not names:
            return [statement]
        own = self.chains.get(access.array or "")
        waits = [own.accessed if access.writes else own.written] if own else []
        for name in names:
            if access.order in _RELEASING or name == _ATOMICS:
                waits.append(self.chains[name].accessed)
        waits = [self.parallel[op]] if op in self.parallel else list(dict.fromkeys(waits))
        if waits and (touched & set(names) or is_plain_load):
            op.args.append(_joined([read(var) for var in waits]))
            op.options["after"] = op.args[-1].options["awaited"] = True
        touched |= set(names)
        token, statements = _with_token(statement)
        return statements + self._advance(statement.place, access, op in self.parallel, names, own, token)

    def _advance(
        self, place: Place, access: Access, is_parallel: bool, names: list[str], own: _Chain | None, token: Op
    ) -> Block:
        statements: Block = []

        def put(var: Var, *tokens: Op) -> None:
            statements.append(Set(place, [var], _joined([each.copy() for each in tokens])))

        for name in names:
            chain = self.chains[name]
            follows_all = access.order == "ACQ_REL" or name == _ATOMICS or (chain is own and access.writes)
            if follows_all:
                put(chain.written, *([read(chain.accessed)] if is_parallel else []), token)
                put(chain.accessed, read(chain.written))
            elif access.order in _ACQUIRING:
                for var in chain.vars:
                    put(var, read(var), token)
            elif chain is own:
                put(chain.accessed, read(chain.accessed), token)
        return statements

    def _call(self, statement: Set, helper: Function, touched: set[str]) -> Block:
        inner = _Threader(self.is_loaded)
        start: Block = []
        after: Block = []
        body = inner.block(helper.body, touched)
        for name, chain in self.chains.items():
            for outer_var, inner_var in zip(chain.vars, inner.chains[name].vars, strict=True):
                helper.params.append(Var(inner_var.name, TOKEN))
                statement.value.args.append(read(outer_var))
                start.append(Set(helper.place, [inner_var], read(helper.params[-1])))
                if any(name in self._affected(access) for access in accesses_in(body)):
                    helper.results.append(read(inner_var))
                    statement.targets.append(Var(outer_var.name, TOKEN, temporary=True))
                    after.append(Set(statement.place, [outer_var], read(statement.targets[-1])))
        helper.body = start + body
        return [statement, *after]


def _joined(tokens: list[Op]) -> Op:
    return tokens[0] if len(tokens) == 1 else Op(Opcode.JOIN, tokens, TOKEN)


def _with_token(statement: Set) -> tuple[Op, Block]:
    """The operation's own token, and the statements that take its place."""
    op = statement.value
    if op.type.form != "tile":
        done = Var("done", TOKEN, temporary=True)
        return read(done), [Set(statement.place, [done], replace(op, type=TOKEN))]
    access = op.options["access"]
    pair = Var(
        f"{access.array}_{'updated' if access.writes else 'read'}",
        replace(op.type, form="loaded"),
        temporary=True,
    )
    statements: Block = [Set(statement.place, [pair], replace(op, type=pair.type))]
    statements += [
        Set(statement.place, [var], Op(Opcode.TILE_OF, [read(pair)], op.type)) for var in statement.targets
    ]
    return Op(Opcode.TOKEN_OF, [read(pair)], TOKEN), statements

"""What can be told about an entry without running it."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from workbench.tileir.ir import ACCESSES, LOADS, TERMINATORS, Entry, Operation, Region, Tile, Token, Value

Node = Value | Operation
Needs = Callable[[Operation], Iterable[Value]]


def address_of(operation: Operation) -> Value:
    return operation.optional("view") or operation.operand("pointers")


@dataclass(frozen=True)
class _RegionScope:
    owner: Operation | None
    receivers: dict[str, list[tuple[Value, ...]]]
    targets: dict[str, Operation | None]


class ValueOrigins:
    """Where each value comes from, through loops and branches."""

    def __init__(self, entry: Entry) -> None:
        self.entry = entry
        self.operations = list(entry.body.walk())
        self._producer: dict[Value, Operation] = {}
        self._passed: defaultdict[Value, list[Value]] = defaultdict(list)
        self._owner: dict[Operation, Operation | None] = {}
        self._leavers: defaultdict[Operation | None, list[Operation]] = defaultdict(list)
        self._visit(entry.body, _RegionScope(None, {"return": []}, {"return": None}))

    def _visit(self, region: Region, scope: _RegionScope) -> None:
        for operation in region.operations:
            self._owner[operation] = scope.owner
            self._producer.update(dict.fromkeys(operation.results, operation))
            if operation.name in TERMINATORS:
                self._leavers[scope.targets[operation.name]].append(operation)
                self._pass(operation.operands, scope.receivers[operation.name])
            for inner in operation.regions:
                self._producer.update(dict.fromkeys(inner.arguments, operation))
                receivers = self._receivers(operation, inner)
                targets = {**scope.targets, **dict.fromkeys(receivers, operation)}
                self._visit(inner, _RegionScope(operation, {**scope.receivers, **receivers}, targets))

    def _receivers(self, operation: Operation, region: Region) -> dict[str, list[tuple[Value, ...]]]:
        results, arguments = operation.results, region.arguments
        if operation.name == "for":
            # A result is its variable at the end, and the interpreter keeps them as one.
            self._pass(operation.groups["values"], [arguments[1:]])
            self._pass(arguments[1:], [results])
            return {"continue": [arguments[1:]]}
        if operation.name == "loop":
            self._pass(operation.operands, [arguments])
            return {"continue": [arguments], "break": [results]}
        return {"yield": [results]}

    def _pass(self, sources: Iterable[Value], receivers: list[tuple[Value, ...]]) -> None:
        for targets in receivers:
            for source, target in zip(sources, targets, strict=True):
                self._passed[target].append(source)

    def slice(
        self, roots: Iterable[Operation], needs: Needs = lambda operation: operation.operands
    ) -> set[Node]:
        """The operations and values that the roots depend on, for their operands or for being run at all."""
        live: set[Node] = set()
        pending: list[Node] = [*roots, *self._leavers[None]]
        while pending:
            node = pending.pop()
            if node in live:
                continue
            live.add(node)
            if isinstance(node, Value):
                pending += self._passed.get(node, ())
                pending += [self._producer[node]] if node in self._producer else []
                continue
            if owner := self._owner[node]:
                pending.append(owner)
            pending += self._leavers.get(node, ())
            if node.name in ("for", "if"):
                pending += node.operands[:3]
            elif node.name in ("reduce", "scan"):
                pending += [*node.operands, *node.results]
            elif node.name != "loop" and node.name not in TERMINATORS:
                pending += needs(node)
        return live

    def parameters_behind(self, operations: Iterable[Operation]) -> set[tuple[Value, bool]]:
        """The parameters that these accesses' addresses come from, and whether by way of a number."""
        seen: set[tuple[Value, bool]] = set()
        pending = [(address_of(operation), False) for operation in operations]
        while pending:
            value, as_integer = pending.pop()
            if (value, as_integer) in seen:
                continue
            seen.add((value, as_integer))
            pending += [(source, as_integer) for source in self._passed.get(value, ())]
            producer = self._producer.get(value)
            if producer and not producer.regions:
                # An address that was a number may have come from anywhere, a table of arrays above all.
                as_integer |= producer.name in ("int_to_ptr", "bitcast")
                pending += [(x, as_integer) for x in producer.operands if as_integer or _is_address(x)]
        return {(value, as_integer) for value, as_integer in seen if value not in self._producer}

    def named(self, names: Iterable[str]) -> list[Operation]:
        wanted = set(names)
        return [operation for operation in self.operations if operation.name in wanted]

    def effects(self) -> list[Operation]:
        return self.named(ACCESSES - LOADS | {"assert", "print_tko"})


def _is_address(value: Value) -> bool:
    return bool(value.type.pointee) if isinstance(value.type, Tile) else not isinstance(value.type, Token)

"""Finds the pairs of memory accesses that no token is certain to order.

Each access has two bits: one for the last time it ran, one for all times before. A token is described by
the bits of the accesses that it may not come after.
"""

from collections.abc import Collection, Sequence

from workbench.tileir.ir import TERMINATORS, Entry, Operation, Region, Token, Value

# None has the bits of all accesses so far, which is what a new token does not come after.
_State = dict[Value | None, int]
_Ends = dict[str, tuple[_State, list[int]]]


def unordered_pairs(entry: Entry, accesses: Collection[Operation]) -> set[tuple[Operation, Operation]]:
    """(earlier, later), among the given accesses. An access in a loop may be paired with itself."""
    analysis = OrderingAnalysis(list(accesses))
    analysis.region(entry.body, {None: 0})
    return {
        (earlier, later)
        for later, missed in analysis.missed.items()
        for earlier, latest in analysis.bits.items()
        if missed & (latest | latest << 1)
    }


def _tokens(values: Sequence[Value]) -> list[Value]:
    return [value for value in values if isinstance(value.type, Token)]


def _add(ends: _Ends, kind: str, state: _State, passed: list[int]) -> None:
    if kind in ends:
        known, before = ends[kind]
        state = {token: bits | state[token] for token, bits in known.items() if token in state}
        passed = [first | second for first, second in zip(before, passed, strict=True)]
    ends[kind] = dict(state), passed


class OrderingAnalysis:
    """A walk that finds, for each access, the bits of those that it may not come after."""

    def __init__(self, accesses: list[Operation]) -> None:
        self.bits = {operation: 1 << 2 * position for position, operation in enumerate(accesses)}
        self.missed = dict.fromkeys(accesses, 0)

    def region(self, region: Region, state: _State) -> _Ends:
        ends: _Ends = {}
        for operation in region.operations:
            if operation.name in TERMINATORS:
                _add(ends, operation.name, state, [state[token] for token in _tokens(operation.operands)])
            elif operation.name in ("if", "for", "loop"):
                inner = (
                    self._branch(operation, state) if operation.name == "if" else self._loop(operation, state)
                )
                going_on = inner.pop("yield", None)
                for kind, end in inner.items():
                    _add(ends, kind, *end)
                if going_on is None:
                    break
                state = going_on[0] | dict(zip(_tokens(operation.results), going_on[1], strict=True))
            elif _tokens(operation.results):
                self._step(operation, state)
        return ends

    def _step(self, operation: Operation, state: _State) -> None:
        missed = state[None]
        for token in _tokens(operation.operands):
            missed &= state[token]
        if latest := self.bits.get(operation):
            self.missed[operation] |= missed
            for key, bits in state.items():
                state[key] = bits | (bits & latest) << 1 | latest
            missed = (missed | (missed & latest) << 1) & ~latest
        state[_tokens(operation.results)[0]] = missed

    def _branch(self, operation: Operation, state: _State) -> _Ends:
        ends: _Ends = {}
        for region in operation.regions:
            for kind, end in self.region(region, dict(state)).items():
                _add(ends, kind, *end)
        return ends

    def _loop(self, operation: Operation, state: _State) -> _Ends:
        region = operation.regions[0]
        start: _Ends = {"round": (dict(state), [state[token] for token in _tokens(operation.operands)])}
        while True:
            before = start["round"]
            ends = self.region(
                region, before[0] | dict(zip(_tokens(region.arguments), before[1], strict=True))
            )
            if "continue" in ends:
                _add(start, "round", *ends.pop("continue"))
            if start["round"] == before:
                break
        if operation.name == "for":
            return {"yield": before}
        return {"yield" if kind == "break" else kind: end for kind, end in ends.items()}

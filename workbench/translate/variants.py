"""What one Rust entry assumes about its launches.

A kernel is translated under as few assumptions as possible. Where Rust cannot type both sides of a condition,
`LocalSplit` asks for a copy of one statement for each side, and `Split` for an entry. Where a fact is learned
late, `Restart` asks for another attempt.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NoReturn

from workbench.model.launches import Launch
from workbench.translate import symbols
from workbench.translate.conditions import follows
from workbench.translate.dtypes import COMMON_FLOATS
from workbench.translate.symbols import Sym, dtype_of, evaluate, holds, known, negate, rank_of


class Split(Exception):
    """The signal that each side of a condition on constants needs an entry of its own."""

    def __init__(self, condition: Sym, reason: str) -> None:
        super().__init__(reason)
        self.condition = condition
        self.reason = reason


class LocalSplit(Split):
    """The same for one statement. Outside any, it is a `Split`."""


class Restart(Exception):
    """The signal to translate the entry again, with what its variant has just learned."""


@dataclass
class Variant:
    """One entry's assumptions, and the `launches` that meet them. `examples` are those, or the nearest."""

    launches: Sequence[Launch]
    examples: Sequence[Launch]
    assumed: tuple[Sym, ...] = ()
    # Learned, and kept from one attempt to the next.
    ties: dict[str, Sym] = field(default_factory=dict)
    # The arrays that are tied by choice, and not by an operation of the kernel.
    shared: set[str] = field(default_factory=set)
    # For each array whose type the wrapper chooses by itself, how it does.
    chosen: dict[str, object] = field(default_factory=dict)
    users: dict[str, set[int]] = field(default_factory=dict)
    inlined: set[str] = field(default_factory=set)
    recursive: set[object] = field(default_factory=set)
    # For a helper's integer parameter, whether each call knows it; and the helpers that keep a copy for each.
    passed: dict[tuple[str, str], set[bool]] = field(default_factory=dict)
    specialised: set[str] = field(default_factory=set)
    # The outputs that the entry sees with this rank although some launches give one axis less, and the arrays
    # for which that has failed. None in the literal form.
    widened: dict[str, int] = field(default_factory=dict)
    not_widened: set[str] | None = None
    # Whether an arm whose index lacks the block's id is taken to run in one block. None until that is tried.
    has_lone_blocks: bool | None = None
    # For a loop's line and one of its variables: the arrays that it holds, and whether it holds slices.
    carried: dict[tuple[int, str], tuple[frozenset[str], bool]] = field(default_factory=dict)
    # Conditions after whose `if` a constant and a typed value stay two values.
    apart: set[Sym] = field(default_factory=set)
    # A way through the constants, a condition without which Python fails on that way, and why.
    certain: dict[tuple[tuple[Sym, ...], Sym], str] = field(default_factory=dict)
    # The splits that this attempt did without, which are made after all if it fails.
    joined: list[Split] = field(default_factory=list)
    # The generics that stand for other types than the common floats.
    served: dict[Sym, tuple[str, ...]] = field(default_factory=dict)
    # Answers given during this attempt.
    ranks: dict[str, int] = field(default_factory=dict)
    dtypes: dict[str, Sym] = field(default_factory=dict)
    # When each of the widened arrays lacks its last axis.
    narrow: dict[str, Sym] = field(default_factory=dict)

    def assuming(self, condition: Sym) -> "Variant":
        launches = [launch for launch in self.launches if holds(condition, launch)]
        variant = Variant(launches, launches or self.examples, (*self.assumed, condition))
        variant.inlined, variant.recursive = set(self.inlined), set(self.recursive)
        return variant

    def pinned(self, parameter: Sym) -> Sym:
        """The parameter's value, if this entry serves only one."""
        for condition in self.assumed:
            if condition.op == "eq" and condition.args[0] == parameter and condition.args[1].known:
                return condition.args[1]
            if parameter.kind == "bool" and parameter in (condition, negate(condition)):
                return known(condition == parameter)
        return parameter

    def note_use(self, array: str, when: Sym) -> None:
        """A launch that reaches no use may pass any placeholder, so only the others describe the array."""
        reaching = {index for index, launch in enumerate(self.launches) if holds(when, launch)}
        users = self.users.setdefault(array, set())
        if reaching <= users:
            return
        users |= reaching
        changed_rank = array in self.ranks and self.ranks[array] != self._rank(array, None)
        if changed_rank or (array in self.dtypes and self.dtypes[array] != self._dtype(array)):
            raise Restart

    def rank(self, array: str, implied: int | None = None) -> int:
        if array not in self.ranks:
            self.ranks[array] = self._rank(array, implied)
        return self.ranks[array]

    def given_rank(self, array: str) -> Sym:
        """That of the caller's array."""
        rank = self.rank(array)
        return symbols.choose(self.narrow.get(array, symbols.FALSE), known(rank - 1), known(rank))

    def given_ranks(self, array: str) -> set[int]:
        return {self.rank(array), self.rank(array) - (array in self.narrow)}

    def keep_rank(self, array: str) -> NoReturn:
        del self.widened[array]
        self.not_widened = {array, *(self.not_widened or ())}
        raise Restart

    def dtype(self, array: str) -> Sym:
        if array not in self.dtypes:
            self.dtypes[array] = self._dtype(array)
        return self.dtypes[array]

    def types_for(self, dtype: Sym) -> tuple[str, ...]:
        """Those that an array's element type stands for."""
        return (dtype.value,) if dtype.known else self.served.get(dtype, COMMON_FLOATS)

    def tie(self, left: Sym, right: Sym) -> None:
        """Makes two element types one, if they are equal in every launch that uses either."""
        arrays = [sym.name for sym in (left, right) if sym.op == "dtype_of"]
        if not arrays or not all(sym.known or sym.op == "dtype_of" for sym in (left, right)):
            return
        members = [name for name, dtype in self.dtypes.items() if dtype in (left, right) and not dtype.known]
        witnesses = [launch for name in members for launch in self._witnesses(name)]
        if any(evaluate(left, launch) != evaluate(right, launch) for launch in witnesses):
            return
        order = list(self.examples[0].args)
        kept, dropped = sorted(
            (left, right),
            key=lambda sym: (
                (0, 0, 0) if sym.known else (1, -len(self.users[sym.name]), order.index(sym.name))
            ),
        )
        self.ties[dropped.name] = kept
        raise Restart

    def _witnesses(self, array: str) -> Sequence[Launch]:
        return [self.launches[index] for index in sorted(self.users.get(array, ()))] or self.examples

    def _rank(self, array: str, implied: int | None) -> int:
        if array in self.widened:
            return self.widened[array]
        ranks = [evaluate(rank_of(array), launch) for launch in self._witnesses(array)]
        if not self.users.get(array):
            wanted = int(ranks[0] or 0) if implied is None else implied
            # No launch tells the rank, but this entry's own conditions may rule one out.
            return next(filter(partial(self._may_have_rank, array), (wanted, *range(1, 7))), wanted)
        if len(set(ranks)) > 1:
            raise Split(symbols.apply("eq", rank_of(array), known(ranks[0])), f"{array} has several ranks")
        return int(ranks[0])

    def _may_have_rank(self, array: str, rank: int) -> bool:
        return follows(symbols.apply("eq", rank_of(array), known(rank)), self.assumed) is not False

    def _dtype(self, array: str) -> Sym:
        names = [evaluate(dtype_of(array), launch) or "f32" for launch in self._witnesses(array)]
        fixed = [name for name in names if name not in COMMON_FLOATS]
        if fixed and len(set(names)) > 1 and self.users.get(array):
            reason = f"{array} has element types that cannot share a generic"
            raise Split(symbols.apply("eq", dtype_of(array), known(fixed[0])), reason)
        if names[0] not in COMMON_FLOATS:
            return known(names[0])
        dtype = dtype_of(array)
        while not dtype.known and dtype.name in self.ties:
            dtype = self.ties[dtype.name]
        return dtype

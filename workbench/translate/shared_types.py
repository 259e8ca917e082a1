"""Which arrays share one generic element type, or have a fixed one, as the launches and the wrapper show."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from workbench.model.launches import Launch
from workbench.model.sharing import arrays_in
from workbench.translate.dtypes import COMMON_FLOATS, FROM_RECORD
from workbench.translate.symbols import TRUE, Sym, dtype_of, evaluate, holds, known
from workbench.translate.variants import Restart, Variant


@dataclass(frozen=True)
class HostType:
    """Where the wrapper takes an array's type from: at each `ct.launch`, the names and unknowns it may be.

    It `is_chosen` if it may be a named type, or come from something else than the kernel's arrays.
    """

    origins: tuple[frozenset[Sym | str], ...]
    is_chosen: bool


@dataclass(frozen=True)
class SharedTypes:
    """The rules' choice for the `free` arrays, of which the plan says nothing.

    It goes by all the port's `launches`, so that its entries agree.
    """

    launches: Sequence[Launch]
    host: Mapping[str, HostType]
    free: Collection[str]

    def fixed(self) -> dict[str, Sym]:
        """The arrays that the wrapper always gives one type, which all launches have."""
        fixed = {}
        for name in (each for each in self.host if each in self.free):
            types = {
                FROM_RECORD.get(each) if isinstance(each, str) else None
                for origin in self.host[name].origins
                for each in origin
            }
            given = {evaluate(dtype_of(name), launch) for launch in self.launches}
            if types == given and len(given) == 1 and given <= set(COMMON_FLOATS):
                fixed[name] = known(given.pop())
        return fixed

    def chosen(self, arrays: Collection[str]) -> dict[str, HostType]:
        return {name: each for name, each in self.host.items() if name in arrays and each.is_chosen}

    def tie(self, variant: Variant, used: Mapping[str, Sym], is_safe: bool) -> None:
        """`used` says when the entry looks at each array. Raises Restart if any generics have become one."""
        groups: dict[str, list[str]] = {}
        for name in (each for each in self.launches[0].args if each in variant.dtypes):
            if not variant.dtypes[name].known:
                groups.setdefault(variant.dtypes[name].name, []).append(name)
        before = dict(variant.ties)
        heads: list[str] = []
        # The array that names a generic must be there whenever the others are.
        for head in sorted(groups, key=lambda name: used.get(name) != TRUE):
            joined = (each for each in heads if self._can_join(groups[head], groups[each], each, used))
            if not is_safe and used.get(head) != TRUE:
                # A placeholder may stand in for it, so `launch` gives it a type parameter of its own.
                joined = (each for each in joined if self._is_typed_like(head, each))
            if other := next(joined, None):
                groups[other] += groups[head]
                variant.ties[head] = dtype_of(other)
                variant.shared |= set(groups[other])
            else:
                heads.append(head)
        if variant.ties != before:
            raise Restart

    def _can_join(self, new: Sequence[str], old: Sequence[str], head: str, used: Mapping[str, Sym]) -> bool:
        if not all(name in self.free for name in (*new, *old)):
            return False
        if set(self.chosen(new).values()) != set(self.chosen(old).values()):
            return False
        if any(used.get(head) not in (TRUE, used[name]) for name in new):
            return False
        uses = {name: [each for each in self.launches if holds(used[name], each)] for name in new}
        pairs = (
            (evaluate(dtype_of(name), each), evaluate(dtype_of(head), each))
            for name in new
            for each in uses[name]
        )
        is_shown = any(self._belong_together(name, other, uses[name]) for name in new for other in old)
        return is_shown and all(own == other for own, other in pairs)

    def _is_typed_like(self, name: str, other: str) -> bool:
        return name in self.host and self.host[name] == self.host[other]

    def _belong_together(self, name: str, other: str, launches: Sequence[Launch]) -> bool:
        """Agreeing in float32 alone shows little: statistics and tables have it beside data of any type."""
        if self._is_typed_like(name, other):
            return True
        if any(evaluate(dtype_of(name), launch) != "f32" for launch in launches):
            return True
        return bool(launches) and all(_shapes(each, name) == _shapes(each, other) for each in launches)


def _shapes(launch: Launch, name: str) -> list[tuple[int, ...]]:
    return [array.shape for array in arrays_in(launch.args[name])]

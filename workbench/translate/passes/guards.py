"""Conditions on constants, for the passes that do what Python's compiler does to one specialisation."""

from collections.abc import Callable, Sequence

from workbench.translate import symbols
from workbench.translate.conditions import follows
from workbench.translate.symbols import Sym, negate

# All of its conditions hold.
Guard = frozenset[Sym]
ALWAYS: Guard = frozenset()
# None is for constants under which it does not matter.
_Outcome = Callable[[Guard], bool | None]


def can_hold(guard: Guard) -> bool:
    return not any(negate(condition) in guard for condition in guard)


def condition_for(outcome: _Outcome, known: Guard, undecided: Sequence[Sym]) -> Sym:
    """When `outcome` is true, found by trying each of the `undecided` conditions both ways."""
    return _condition(outcome, known, undecided) or symbols.FALSE


def _condition(outcome: _Outcome, known: Guard, undecided: Sequence[Sym]) -> Sym | None:
    if not undecided:
        return None if (result := outcome(known)) is None else symbols.known(result)
    first, rest = undecided[0], undecided[1:]
    if (decided := follows(first, tuple(sorted(known, key=str)))) is not None:
        return _condition(outcome, known | {first if decided else negate(first)}, rest)
    yes, no = (_condition(outcome, known | {side}, rest) for side in (first, negate(first)))
    if not yes or not no:
        return yes or no
    if symbols.TRUE in (yes, no) and not (yes.known and no.known):
        return symbols.any_of([first, no] if yes.known else [negate(first), yes])
    if yes == no:
        return yes
    return symbols.any_of([symbols.all_of([first, yes]), symbols.all_of([negate(first), no])])

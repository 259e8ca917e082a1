"""Bounds the values that an index comes from, since the other duties take them to be exact.

Sums and products may wrap on the way, as long as the result fits. Quotients, tests and loop bounds may not.
"""

from collections.abc import Iterator, Sequence

from workbench.translate.contract.duties import Fits, NoOverflow
from workbench.translate.contract.ledger import Ledger, Unsolved, rounded_up
from workbench.translate.contract.reaches import Reaches
from workbench.translate.ownership import ranges
from workbench.translate.ownership.polynomials import Poly
from workbench.translate.symbols import apply, holds

_WRAPPING = ("add", "sub", "mul", "neg")
_DIVIDING = ("floordiv", "cdiv", "mod")


def keep_exact(ledger: Ledger, reaches: Reaches, array: str, index: Poly, facts: Sequence[Poly]) -> None:
    """For the steps before the index itself, which fits if it lies inside the array."""
    for value in dict.fromkeys(_operands(reaches, index, facts)):
        keep_fitting(ledger, array, value, facts)


def keep_fitting(ledger: Ledger, array: str, value: Poly, facts: Sequence[Poly]) -> None:
    if _is_plain(value):
        return
    # A test of a sum bounds nothing if that sum has wrapped.
    sure = [fact for fact in facts if not _is_sum(fact)]
    with ledger.attempt():
        for sign in (1, -1):
            bounds = [_plainer(each) * sign for each in ledger.most(value * sign, sure)]
            if any(_is_plain(each) for each in bounds):
                continue
            met = [b for b in bounds if all(holds(apply("fits", b.sym), each) for each in ledger.launches)]
            if not met:
                raise Unsolved
            bound = min(met, key=lambda each: each.length)
            ledger.positive(each.args[1] for each in bound.sym.walk() if each.op in _DIVIDING)
            ledger.duties.append(Fits(array, bound, sign > 0))
        return
    ledger.duties.append(NoOverflow(array))


def _operands(reaches: Reaches, index: Poly, facts: Sequence[Poly]) -> Iterator[Poly]:
    atoms = list(ranges.atoms_in(index))
    values = [part for atom in atoms for part in ranges.origin(atom).key if isinstance(part, Poly)]
    for loop in filter(None, map(reaches.found.loops.get, atoms)):
        for end in (loop.start, loop.stop):
            values += [end, *_operands(reaches, end, ())]
    if (order := reaches.order) and {order.row, order.column} & set(atoms):
        values.append(order.band * order.counts[1])
    for fact in (each for each in facts if _is_sum(each) and each.atoms <= set(atoms)):
        tested = fact - fact.without(fact.atoms)
        values.append(tested * (tested.sign or 1))
    yield from values
    for sym in sorted({sym for each in (index, *values) for sym in each.syms}, key=str):
        steps = (part for part in rounded_up(sym).walk() if part.op not in _WRAPPING)
        yield from (Poly.of(a) for part in steps for a in part.args if a.op in _WRAPPING and a.kind == "int")


def _plainer(most: Poly) -> Poly:
    return most + 1 if len((most + 1).terms) < len(most.terms) else most


def _is_sum(fact: Poly) -> bool:
    return not _is_plain(fact - fact.without(fact.atoms)) and not _is_plain(fact.without(fact.atoms) - fact)


def _is_plain(value: Poly) -> bool:
    return value.number is not None or value in [*map(Poly.of, value.atoms), *map(Poly.of, value.syms)]

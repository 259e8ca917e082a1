"""The atoms that indices are made of, and the bounds that follow for a polynomial in them."""

import itertools
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace

from workbench.translate.ownership.polynomials import ONE, ZERO, Atom, Poly, divide, multiples, on_host
from workbench.translate.symbols import Sym, known

_MOST_BOUNDS = 8
_NATURAL = ("extent_of", "stride_of", "size_of", "blocks", "abs", "next_power_of_2", "bit_length")
_KEEPING_SIGN = ("add", "mul", "floordiv", "cdiv", "min", "shr")


def blocks(axis: int) -> Poly:
    """A size of the grid that the caller gives."""
    return Poly.of(Sym("blocks", "int", (known(axis),), "grid"))


def block_id(axis: int, divisor: Poly = ONE) -> Atom:
    """`ct.bid(axis) // divisor`"""
    last = on_host("floordiv", blocks(axis) - 1, divisor)
    return Atom("block", (axis, divisor), (ZERO,), (last,), age=0)


def block_of(atom: Atom) -> tuple[int, Poly]:
    axis, divisor = atom.key
    assert isinstance(axis, int) and isinstance(divisor, Poly)
    return axis, divisor


def block_ids(poly: Poly) -> list[Atom]:
    found = (atom for atom in poly.atoms if atom.kind == "block")
    return sorted(found, key=lambda atom: (block_of(atom)[0], str(block_of(atom)[1].sym)))


def unknown(*, lows: Iterable[Poly] = (), highs: Iterable[Poly] = (), kind: str = "value") -> Atom:
    """A value that equals no other. Of the kind "lanes", it differs between the elements of a tile."""
    return Atom(kind, (object(),), tuple(lows), tuple(highs))


def moved(poly: Poly, move: Hashable) -> Poly:
    """After a reshape or a broadcast the lanes are others, with the same bounds."""

    def rename(atom: Atom) -> Atom:
        if not varies(Poly.of(atom)):
            return atom
        lows, highs = (tuple(moved(each, move) for each in side) for side in (atom.lows, atom.highs))
        return replace(atom, kind="lanes", key=(atom, move), lows=lows, highs=highs)

    return poly.renamed(rename)


def varies(poly: Poly) -> bool:
    return any(
        atom.kind == "lanes" or any(isinstance(part, Poly) and varies(part) for part in atom.key)
        for atom in poly.atoms
    )


def quotient(above: Poly, below: Poly) -> Poly:
    """`above // below`"""
    if below.number == 0:
        return Poly.of(unknown())
    if above.on_host and below.on_host:
        return on_host("floordiv", above, below)
    if not below.on_host or below.sign < 0:
        return Poly.of(Atom("quotient", (above, below)))
    whole = multiples(above, below)
    rest = above - whole * below
    if not rest:
        return whole
    for atom in block_ids(rest):
        if rest == Poly.of(atom):
            axis, divisor = block_of(atom)
            return whole + Poly.of(block_id(axis, divisor * below))
    lows, highs = (
        tuple(on_host("floordiv", bound, below) for bound in bounds) for bounds in (least(above), most(above))
    )
    return Poly.of(Atom("quotient", (above, below), lows, highs))


def remainder(above: Poly, below: Poly) -> Poly:
    """`above % below`"""
    if below.number == 0:
        return Poly.of(unknown())
    if above.on_host and below.on_host:
        return on_host("mod", above, below)
    if not below.on_host or below.sign < 0:
        return Poly.of(Atom("remainder", (above, below)))
    rest = above - quotient(above, below) * below
    if all(atom.kind == "block" for atom in rest.atoms):
        return rest
    return Poly.of(Atom("remainder", (above, below), (ZERO,), (below - 1,)))


def as_remainder(left: Poly, right: Poly) -> Poly | None:
    """`left - right`, if that is `a - a // b * b`."""
    for atom in right.atoms:
        if atom.kind == "quotient" and atom.key[0] == left:
            below = atom.key[1]
            if isinstance(below, Poly) and right == Poly.of(atom) * below:
                return remainder(left, below)
    return None


def extreme(name: str, left: Poly, right: Poly) -> Poly:
    """`name` is "min" or "max"."""
    if left.on_host and right.on_host:
        return on_host(name, *sorted((left, right), key=lambda each: str(each.sym)))
    other_side = least if name == "min" else most
    pairs = itertools.product(other_side(left)[:1], other_side(right)[:1])
    both = tuple(on_host(name, *pair) for pair in pairs)
    lows, highs = (both, (left, right)) if name == "min" else ((left, right), both)
    return Poly.of(Atom(name, (left, right) if left.on_host else (right, left), lows, highs))


def most(poly: Poly, facts: Sequence[Poly] = (), alike: bool = False) -> list[Poly]:
    """Upper bounds that the launcher can compute, where each of `facts` is at least zero.

    They hold if none of `multipliers` is negative. `alike` leaves out those that shrink from block to block,
    such as what remains of an array: they fit a piece only in a launch of one block.
    """
    return list(dict.fromkeys(itertools.islice(_eliminate(poly, facts, alike), _MOST_BOUNDS)))


def multipliers(poly: Poly, facts: Sequence[Poly]) -> set[Sym]:
    """The values of the launch by which an atom is multiplied or divided on the way to a bound."""
    found: set[Sym] = set()
    pending, seen = [poly], set[Atom]()
    while pending:
        each = pending.pop()
        found |= (each - each.without(each.atoms)).syms
        for atom in each.atoms - seen:
            seen.add(atom)
            pending += [fact for fact in facts if fact.atoms and _youngest(fact) == atom]
            parts = [part for part in origin(atom).key if isinstance(part, Poly)]
            if origin(atom).kind in ("quotient", "remainder") and parts[1].on_host:
                found |= parts[1].syms if parts[1].sign else {parts[1].sym}
            pending += [*parts, *atom.lows, *atom.highs]
    return found


def origin(atom: Atom) -> Atom:
    """What it was before any reshape or broadcast."""
    return origin(atom.key[0]) if isinstance(atom.key[0], Atom) else atom


def atoms_in(poly: Poly) -> Iterator[Atom]:
    """Also those inside others."""
    for atom in sorted(poly.atoms, key=lambda each: each.age):
        yield atom
        for part in origin(atom).key:
            yield from atoms_in(part) if isinstance(part, Poly) else []


def is_counted(atom: Atom) -> bool:
    """Whether it is a lane's number, or that of a loop's round."""
    return origin(atom).kind in ("lanes", "counter") and atom.lows == (ZERO,)


def is_natural(sym: Sym, naturals: Collection[Sym]) -> bool:
    """Whether it cannot be negative, given that `naturals` are not."""
    if sym.known or sym in naturals or sym.op in _NATURAL:
        return not sym.known or sym.value >= 0
    deciding = sym.args[1:] if sym.op in ("if", "mod") else sym.args
    signs = (is_natural(arg, naturals) for arg in deciding)
    return any(signs) if sym.op == "max" else sym.op in (*_KEEPING_SIGN, "if", "mod") and all(signs)


def least(poly: Poly, facts: Sequence[Poly] = ()) -> list[Poly]:
    return [bound * -1 for bound in most(poly * -1, facts)]


def _youngest(poly: Poly) -> Atom:
    def order(atom: Atom) -> tuple[int, str]:
        return atom.age, str((atom.key[0], str(block_of(atom)[1].sym))) if atom.kind == "block" else ""

    return max(poly.atoms, key=order)


def _eliminate(poly: Poly, facts: Sequence[Poly], alike: bool) -> Iterator[Poly]:
    if poly.on_host:
        yield poly
        return
    atom = _youngest(poly)
    factor = poly.coefficient(atom)
    if factor is None or not factor.sign or (alike and atom.kind == "block" and factor.sign < 0):
        return
    usable = [fact for fact in facts if fact.atoms and _youngest(fact) == atom]
    weights = (divide(factor * -1, fact.coefficient(atom) or ZERO) for fact in usable)
    larger = [poly + fact * by for fact, by in zip(usable, weights, strict=True) if by and by.sign > 0]
    larger += [poly.without([atom]) + factor * end for end in (atom.highs if factor.sign > 0 else atom.lows)]
    for each in larger:
        yield from _eliminate(each, [fact for fact in facts if fact not in usable], alike)

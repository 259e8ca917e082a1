"""An output that is `[m, n]` for some constants and `[m]` for the others is `[m, 1]` to one safe entry."""

from collections.abc import Collection, Mapping

from workbench.translate.builder import Builder
from workbench.translate.conditions import follows, terms_of
from workbench.translate.ownership.proof import Ownership
from workbench.translate.symbols import Sym, evaluate, negate, rank_of


def settle_ranks(b: Builder, in_place: Mapping[str, str]) -> None:
    """After the evaluation: finds when each such array lacks its last axis."""
    for name, rank in b.variant.widened.items():
        paths = b.findings.indexed.get(name, {})
        short, full = (paths.get(each, []) for each in (rank - 1, rank))
        narrow = next((term for term in terms_of(short) if _tells_apart(term, short, full)), None)
        if not narrow or not full or name in in_place.values():
            b.variant.keep_rank(name)
        b.variant.narrow[name] = narrow
        given = b.variant.given_rank(name)
        if any(evaluate(given, each) != evaluate(rank_of(name), each) for each in b.variant.launches):
            b.variant.keep_rank(name)


def _tells_apart(term: Sym, these: list[Sym], others: list[Sym]) -> bool:
    return all(follows(term, (path,)) for path in these) and all(
        follows(negate(term), (path,)) for path in others
    )


def check_pieces(b: Builder, ownership: Ownership | None, always_used: Collection[str]) -> None:
    """The launcher adds the axis only to a plainly cut output, whose extents it need not read."""
    for name in b.variant.narrow:
        output = ownership and ownership.outputs.get(name)
        if not ownership or not output or name not in always_used:
            b.variant.keep_rank(name)
        pieces = [size for each in ownership.outputs.values() for size in each.piece]
        parts = (part for sym in (*b.findings.requirements, *pieces) for part in sym.walk())
        is_measured = any(part.name == name and part.op != "dtype_of" for part in parts)
        if is_measured or output.groups or output.splits or output.band:
            b.variant.keep_rank(name)

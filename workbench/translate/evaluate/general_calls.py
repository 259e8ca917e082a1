"""One function for the calls of a helper of which some pass a number, and others compute it from constants.

The number is hidden, so that the helper keeps all its arms and the tile compiler chooses among them.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from workbench.base.errors import Unsupported
from workbench.translate.builder import Builder
from workbench.translate.conditions import with_values
from workbench.translate.conversions import dtype_of, in_kernel
from workbench.translate.symbols import FALSE, I32, TRUE, Sym, apply
from workbench.translate.tree import Function
from workbench.translate.tree_walks import ops_under
from workbench.translate.values import Const, Value
from workbench.translate.variants import Restart, Split


@contextmanager
def generalised(b: Builder, helper: Function, arguments: Mapping[str, Value]) -> Iterator[dict[str, Value]]:
    """Gives the arguments to evaluate the helper with. If more than its branches see one, it starts again."""
    numbers = _mixed_numbers(b, helper.name, arguments)
    helper.keeps_results = bool(numbers)
    # Nothing folds this, as it is not made by `apply`.
    hidden = {name: Sym("max", "int", (each.sym,) * 2) for name, each in numbers.items() if each.sym.known}
    if not hidden:
        yield dict(arguments)
        return
    joined = len(b.variant.joined)
    try:
        yield {**arguments, **{name: Const(sym, in_kernel(numbers[name])) for name, sym in hidden.items()}}
        is_general = len(b.variant.joined) == joined and not _shows(helper, set(hidden.values()))
    except (Unsupported, Split):
        is_general = False
    if not is_general:
        b.variant.specialised.add(helper.name)
        raise Restart
    given = tuple(apply("eq", sym, sym.args[0]) for sym in hidden.values())
    _reveal(b, lambda sym: with_values(sym, given))


def _mixed_numbers(b: Builder, helper: str, arguments: Mapping[str, Value]) -> dict[str, Const]:
    mixed: dict[str, Const] = {}
    for name, value in arguments.items() if helper not in b.variant.specialised else ():
        if not isinstance(value, Const) or value.sym.kind != "int":
            continue
        if dtype_of(value) == I32 and (value.sym.known or value.spelled):
            ways = b.variant.passed.setdefault((helper, name), set())
            is_new = ways == {not value.sym.known}
            ways.add(value.sym.known)
            if is_new:
                raise Restart
            mixed |= {name: value} if len(ways) == 2 else {}
    return mixed


def _shows(helper: Function, hidden: set[Sym]) -> bool:
    """Whether a type or a generic depends on them."""
    ops = list(ops_under(helper.body))
    syms = [sym for op in ops for sym in (op.dtype, *op.shape, *op.options.values()) if isinstance(sym, Sym)]
    return any(hidden.intersection(sym.walk()) for sym in syms)


def _reveal(b: Builder, plain: Callable[[Sym], Sym]) -> None:
    """The launcher knows the numbers."""
    found = b.findings
    for paths_of in (found.uses, found.branch_sizes):
        for paths in paths_of.values():
            paths[:] = [path for path in dict.fromkeys(map(plain, paths)) if path != FALSE]
    found.uses = {array: paths for array, paths in found.uses.items() if paths}
    found.requirements = {plain(sym): why for sym, why in found.requirements.items() if plain(sym) != TRUE}
    pairs = ((plain(sym), plain(reached)) for sym, reached in found.may_overflow)
    found.may_overflow = {
        (sym, reached): None for sym, reached in pairs if reached != FALSE and not sym.known
    }

"""Brings new values to the function that needs them."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from workbench.base.errors import Place
from workbench.translate.tree import Function, Op, Var, read
from workbench.translate.tree_walks import callee, ops_in


class Unproved(Exception):
    """Why a kernel has no safe form. A cause that `is_plain` needs no knowledge of the proof."""

    def __init__(self, cause: str, place: Place | None = None, is_plain: bool = False) -> None:
        super().__init__(cause)
        self.cause, self.place, self.is_plain = cause, place, is_plain


@dataclass(eq=False)
class Scope:
    """A function as one call, in the scope `parent`, runs it."""

    function: Function
    call: Op | None = None
    parent: "Scope | None" = None
    _reached: dict[Var, Var] = field(default_factory=dict)

    def take(self, name: str, argument: Op) -> Var:
        """Gives this helper another parameter."""
        assert self.call is not None
        self.call.args.append(argument)
        self.function.params.append(Var(name, argument.type))
        return self.function.params[-1]

    def reach(self, var: Var, home: "Scope | None" = None) -> Op:
        """Reads a variable of `home`, which by default is the entry."""
        if self is home or self.parent is None:
            return read(var)
        if var not in self._reached:
            self._reached[var] = self.take(var.name, self.parent.reach(var, home))
        return read(self._reached[var])


def scopes_under(scope: Scope) -> Iterator[Scope]:
    yield scope
    for op in list(ops_in(scope.function.body)):
        if helper := callee(op):
            yield from scopes_under(Scope(helper, op, scope))

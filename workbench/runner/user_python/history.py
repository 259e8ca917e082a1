"""Finds the statements that did not run, but share state with the values of a kernel.

`effects.py` reads what a statement changes from its text, and so misses closures, aliases and files.
Here any sharing counts: such a statement is run, so that Python itself decides. One that fails, or that is
work for a GPU, counts only if its code shows a change to that state.
"""

import ast
from collections.abc import Hashable, Iterable, Iterator

from .effects import Globals, UserModules
from .reach import ANY_NAME, UNREAD_MODULES, Attribute, Step, Tracer, Variable
from .statements import Statement
from .unknowns import Gap, stop_at_all


class History:
    """The statements of one pass, in the order in which they ended."""

    def __init__(self, modules: UserModules) -> None:
        self._modules = modules
        self._steps: dict[Statement, Step] = {}
        self._tracer = Tracer(modules, self._steps)

    def add(self, step: Step) -> None:
        self._steps.pop(step.statement, None)
        self._steps[step.statement] = step
        self._tracer = Tracer(self._modules, self._steps)

    def require_all_behind(self, function: object, home: Globals, names: Iterable[str]) -> None:
        """Stops at the gaps that bear on a kernel's function, or on the variables that lead to it."""
        own = self._tracer.trace(function)
        # A kernel's own code reads no file and no package's state.
        needed = {state for state in own.reads if not isinstance(state, str)}
        needed |= {Variable(home, name) for name in names}
        words, gaps = set(own.words), list[Gap]()
        is_open = _is_open(needed, home)
        for step in reversed(self._steps.values()):
            needed |= set(self._starred(step, needed))
            use, gap = step.statement.use, step.gap
            is_source = not gap and not needed.isdisjoint(self._set_by(step))
            if not (is_source or use.calls or use.stores or use.loops):
                continue
            reach = self._tracer.trace(step)
            changes = any(
                each.owner in needed and each.name in words if isinstance(each, Attribute) else each in needed
                for each in reach.changes
            )
            shares = not needed.isdisjoint(reach.may_change)
            if not gap and (is_source or changes or shares):
                needed |= reach.reads
                words |= reach.words
                is_open |= _is_open(reach.reads, home)
            elif gap:
                shares |= is_open and UNREAD_MODULES in reach.may_change
                # What it stores to may be an object that a package gave out.
                shares |= bool(use.stores) and any(isinstance(each, str) for each in needed & reach.reads)
                gaps += [gap] * (changes or (shares and bool(gap.pending) and not reach.uses_gpu))
        stop_at_all(gaps[::-1])

    def _set_by(self, step: Step) -> Iterator[Variable]:
        yield from (Variable(step.home, name) for name in step.statement.use.binds)
        for path in filter(None, step.statement.use.stores):
            home, rest = self._modules.follow(step.home, path)
            yield Variable(home, rest[0])

    def _starred(self, step: Step, needed: set[Hashable]) -> Iterator[Variable]:
        node = step.statement.node
        if not isinstance(node, ast.ImportFrom) or "*" not in step.statement.use.binds:
            return
        if source := self._modules.by_id.get(id(step.home.source_of(node))):
            yield from (Variable(source, n) for n in source.values if Variable(step.home, n) in needed)


def _is_open(states: set[Hashable], home: Globals) -> bool:
    """Whether there is a registry or another module's setting among them, which a plug-in may change."""
    return any(
        isinstance(each, int)
        or (isinstance(each, Variable) and each.name == ANY_NAME and each.home is not home)
        for each in states
    )

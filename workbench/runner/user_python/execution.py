"""Runs the user's modules in Python's own order, but leaves out their work and survives their failures.

Definitions and plain values cost nothing, so they run. Any other statement is left out until it is wanted,
and what it would bind or change is an Unknown meanwhile. A kernel that meets an Unknown makes the statements
behind it wanted, and the modules are loaded again. `history.py` adds those that share state with them.
So each value is the real one or is known to be missing.
"""

import ast
import builtins
import dataclasses
import sys
from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatchcase
from types import ModuleType
from typing import Any

from . import branching, excuses, rewriting
from .effects import Effects, Globals, UserModules
from .forgetting import Forgetter
from .history import History
from .reach import Step
from .statements import FUNCTIONS, INSIDE, Dotted, SourceFile, Statement, bound_name, dotted
from .type_names import ARRAY_LIBRARIES, stand_in
from .unknowns import Gap, Undetermined, Unknown, gap_of, watching

_CHEAP_MODULES = {"builtins", "math", "operator", "_operator", "functools", "_functools", "itertools"}
_CHEAP_MODULES |= {"collections", "dataclasses", "enum", "typing", "types", "abc", "contextlib", "cuda"}
_BUSY_NAMES = {"print", "input", "exec", "eval", "breakpoint", "help", "__import__"}
_BUSY_NAMES |= {"launch", "exhaustive_search", "export_kernel"}
_ABSENT = object()


class Pass:
    """One loading of the user's modules."""

    def __init__(self, wanted: set[Statement], is_free: Callable[[str], bool]) -> None:
        self.wanted = wanted
        self.modules = UserModules(is_free)
        self.forgetter = Forgetter(self.modules)
        self.history = History(self.modules)
        self.altered: dict[str, Gap] = {}
        self.failed_imports: set[str] = set()
        self.runs: dict[int, ModuleRun] = {}

    def run(self, module: ModuleType, file: SourceFile) -> None:
        run = self.runs[id(module)] = ModuleRun(self, Globals(module, file))
        self.modules.add(run.home)
        run.run_block(file.statements)


class ModuleRun:
    """The running of one module. `undecorated` has the lines of kernels that lost a decorator."""

    def __init__(self, whole: Pass, home: Globals) -> None:
        self._pass, self.home, self._file, self.values = whole, home, home.file, home.values
        self.undecorated: list[int] = []
        self._unfinished: list[tuple[Statement, Gap, Effects]] = []
        self._wrapped: list[Statement] = []

    def ask_for_kernels(self) -> None:
        """Wants each statement that may make a kernel, and frees those that a decorator has wrapped."""
        for statement, gap, effects in self._unfinished:
            if statement.kernels or (not effects.launches and effects.may_make_kernels):
                self._pass.wanted |= gap.pending
        while self._wrapped:
            self._try(self._wrapped.pop(), in_parts=True)

    def ask_for_imports(self) -> None:
        for run in self._pass.runs.values():
            self._pass.wanted.update(*(gap.pending for each, gap, _ in run._unfinished if each.use.imports))

    def ask_for_definitions(self) -> None:
        """Of all modules at once, which spares each of a package's operators a loading of its own."""
        for run in self._pass.runs.values():
            left = (
                gap for each, gap, _ in run._unfinished if isinstance(each.node, (ast.ClassDef, *FUNCTIONS))
            )
            self._pass.wanted.update(*(gap.pending for gap in left))

    def require_all_behind(self, function: object, names: Iterable[str]) -> None:
        self._pass.history.require_all_behind(function, self.home, names)

    def is_wanted(self, statement: Statement) -> bool:
        return statement in self._pass.wanted

    def is_lost_kernel(self, name: str, value: object) -> bool:
        """Whether the value would be one of this module's kernels, but for a failure."""
        for statement, gap, effects in self._unfinished:
            made = statement.use.binds | {path[0] for path in statement.use.stores if path}
            if statement.kernels:
                is_kernel = any(f"{kernel}.".startswith(f"{name}.") for kernel in statement.kernels)
            else:
                is_kernel = effects.makes_kernels and not effects.launches and name.partition("[")[0] in made
                callee = dotted(getattr(statement.node, "value", statement.node))[:-1]
                is_kernel &= not (len(callee) == 1 and issubclass(type(self._value(callee)), type))
            if is_kernel and gap.failure and gap_of(value):
                return True
        return False

    def run_block(self, statements: Iterable[Statement]) -> None:
        for statement in statements:
            if isinstance(statement.node, ast.If):
                branching.run_if(self, statement)
            elif isinstance(statement.node, ast.Try):
                branching.run_try(self, statement)
            elif (gap := self.run(statement)) and gap.failure and isinstance(statement.node, ast.With):
                self.run_block(statement.inner_imports)

    def run(self, statement: Statement) -> Gap | None:
        """Runs the statement if it is wanted or cheap. Returns why it has no result, if so."""
        before = {name: self.values.get(name, _ABSENT) for name in statement.use.binds}
        seen = self._values_in(statement)
        if statement in self._pass.wanted:
            gap = self._run_wanted(statement)
        else:
            gap = None if self._is_cheap(statement) and not self._try(statement) else Gap({statement})
        if gap:
            self.give_up(statement, gap)
            self._rescue_import(statement, gap, before)
        self._note_origins(statement)
        self._record(statement, seen, gap)
        if "*" in statement.use.binds and (starred := gap_of(self.values.get("*"))):
            unbound = self._file.undefined_names - self.values.keys() - vars(builtins).keys()
            self.values.update(dict.fromkeys(unbound, Unknown(starred)))
        return gap

    def leave_out(self, statement: Statement, gap: Gap) -> None:
        self._record(statement, self._values_in(statement), gap)
        self.give_up(statement, gap)
        self._note_origins(statement)

    def _record(self, statement: Statement, seen: dict[str, Any], gap: Gap | None) -> None:
        self._pass.history.add(Step(statement, self.home, seen, gap))

    def _values_in(self, statement: Statement) -> dict[str, Any]:
        names = {path[0] for path in statement.use.mentions | statement.use.stores if path}
        return {name: self.values[name] for name in names & self.values.keys()}

    def _run_wanted(self, statement: Statement) -> Gap | None:
        gap, bare = self._try(statement, in_parts=True), rewriting.undecorated(statement)
        if bare and gap and not gap.pending:
            self.undecorated.append(statement.node.lineno)
            gap = self._try(bare, in_parts=True)
        elif bare and not gap and (name := statement.kernels[0]) in self.values:
            self._wrapped += [bare] * (type(self.values[name]) is not sys.modules["cuda.tile"].kernel)
        if gap:
            self._pass.wanted |= gap.pending
        if gap and gap.imported_at:
            self._pass.failed_imports.update(_imported_modules(statement))
        return gap

    def _try(self, statement: Statement, in_parts: bool = False) -> Gap | None:
        """Runs the statement. A part that fails becomes an Unknown, and is no failure of the whole."""
        if self._pass.altered and (statement.use.calls or not isinstance(statement.node, FUNCTIONS)):
            reads = self._effects(statement).reads
            for state, gap in self._pass.altered.items():
                if any(fnmatchcase(state, each) or fnmatchcase(each, state) for each in reads):
                    return gap
        parts: list[rewriting.Part] = []

        def run_part(number: int, names: tuple[str, ...]) -> object:
            scope, results = sys._getframe(1).f_locals, []
            if number < 0:
                part, gap = statement, _gap(statement, sys.exc_info()[1], met)
                met.clear()
            else:
                code, part = parts[number]
                gap = _attempt(statement, lambda: results.append(eval(code, self.values, scope)))
            if not gap:
                return results[0]
            scope.update(dict.fromkeys(names, Unknown(gap)))
            self._record(dataclasses.replace(part), self._values_in(part), gap)
            self._unfinished.append((statement, gap, self._forget_changes(part, gap)))
            return Unknown(gap)

        outer = rewriting.install(run_part)
        with watching() as met:
            try:
                code, parts = (rewriting.in_parts if in_parts else rewriting.whole)(statement)
                exec(code, self.values)
            except BaseException as error:
                return _gap(statement, error, met)
            finally:
                rewriting.install(outer)
        return _gap(statement, None, met)

    def give_up(self, statement: Statement, gap: Gap, binds: Iterable[str] | None = None) -> None:
        """Makes unknown what the statement changes, and the names that it `binds`."""
        self._unfinished.append((statement, gap, self._forget_changes(statement, gap)))
        self.values.update(dict.fromkeys(statement.use.binds if binds is None else binds, Unknown(gap)))

    def _forget_changes(self, statement: Statement, gap: Gap) -> Effects:
        effects = self._effects(statement)
        if effects.prepares and not effects.launches:
            self._pass.wanted |= gap.pending
        for state in effects.alters:
            earlier = self._pass.altered.get(state, Gap())
            self._pass.altered[state] = Gap(earlier.pending | gap.pending, earlier.failure or gap.failure)
        for home, path in effects.changes:
            self._pass.forgetter.forget(home, path, gap)
        return effects

    def _effects(self, statement: Statement) -> Effects:
        return self._pass.modules.effects(statement, self.home)

    def _rescue_import(self, statement: Statement, gap: Gap, before: dict[str, Any]) -> None:
        """Binds what is known of an import that has not happened."""
        node = statement.node
        if not isinstance(node, ast.Import | ast.ImportFrom):
            return
        [alias] = node.names
        name = bound_name(alias)
        if isinstance(node, ast.ImportFrom):
            starred = getattr(self.home.source_of(node), "__dict__", {}).get("*")
            is_library = gap.failure and node.module in ARRAY_LIBRARIES and not node.level
            members = vars(stand_in(str(node.module), gap)) if is_library else {}
            self.values[name] = members.get(alias.name, Unknown(gap_of(starred) or gap))
        elif gap.failure and not alias.asname and name in sys.modules:
            self.values[name] = sys.modules[name]  # only one of its submodules is missing
        elif gap.failure:
            self.values[name] = stand_in(alias.name if alias.asname else name, gap)
        elif not alias.asname and (earlier := gap_of(before[name])):
            gap.pending |= earlier.pending

    def _note_origins(self, statement: Statement) -> None:
        home, use = self.home, statement.use
        for name in use.binds:
            earlier = home.origins.get(name, []) if (name,) in use.mentions else []
            home.origins[name] = [*earlier, (statement, home)]
        for node in (node for node in use.imports if isinstance(node, ast.ImportFrom)):
            source = self._pass.modules.by_id.get(id(home.source_of(node)))
            for alias in node.names if source else ():
                assert source
                names = (
                    {n: n for n in source.origins} if alias.name == "*" else {bound_name(alias): alias.name}
                )
                for own, theirs in names.items():
                    if theirs in source.origins and self.values.get(own) is source.values.get(theirs):
                        home.origins[own] = source.origins[theirs]
        for member in statement.node.body if isinstance(statement.node, ast.ClassDef) else ():
            if isinstance(member, FUNCTIONS):
                self._pass.modules.methods.setdefault(member.name, []).append((member, home))

    def _is_cheap(self, statement: Statement) -> bool:
        use = statement.use
        if not all(map(self._pass.modules.is_free, _imported_modules(statement))):
            return False
        if use.loops or not use.calls:
            return not use.loops
        callees = [call.callee for call in use.calls]
        if not all(path and INSIDE not in path and self._value(path[:1]) is not _ABSENT for path in callees):
            return False
        return all(self._is_cheap_value(path) for path in use.mentions if path)

    def _is_cheap_value(self, path: Dotted) -> bool:
        value = self._value(path[:1])
        kind = type(value)
        if kind is Unknown or not _BUSY_NAMES.isdisjoint(path):
            return False
        if issubclass(kind, ModuleType):
            home = value.__name__
        else:
            home = getattr(value, "__module__", None) if callable(value) else kind.__module__
        return str(home).partition(".")[0] in _CHEAP_MODULES

    def _value(self, path: Dotted) -> Any:
        return self.values.get(path[0], vars(builtins).get(path[0], _ABSENT))


def _imported_modules(statement: Statement) -> Iterator[str]:
    """Without relative imports."""
    for node in statement.use.imports:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif node.module and not node.level:
            yield node.module


def _attempt(statement: Statement, action: Callable[[], object]) -> Gap | None:
    with watching() as met:
        try:
            action()
        except BaseException as error:
            return _gap(statement, error, met)
    return _gap(statement, None, met)


def _gap(statement: Statement, error: BaseException | None, met: list[Gap]) -> Gap | None:
    if isinstance(error, Undetermined):
        met = [*met, error.gap]
    if met:
        pending = set().union(*(gap.pending for gap in met))
        return Gap(pending) if pending else excuses.blocked(statement, met[0])
    return None if error is None else excuses.failed(statement, error)

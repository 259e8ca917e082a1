"""Runs the user's modules in Python's own order, but leaves out their work and survives their failures.

Definitions and plain values cost nothing, so they run. Any other statement is left out until it is wanted,
and what it would bind or change is an Unknown meanwhile. A kernel that meets an Unknown makes the statements
behind it wanted, and the modules are loaded again. So each value is the real one or is known to be missing.
"""

import ast
import builtins
import sys
from collections.abc import Callable, Iterable
from types import CodeType, ModuleType
from typing import Any

from . import excuses, rewriting
from .effects import Effects, Globals, UserModules
from .forgetting import Forgetter
from .statements import FUNCTIONS, INSIDE, TEST, Dotted, SourceFile, Statement, bound_name, dotted
from .type_names import ARRAY_LIBRARIES, type_names
from .unknowns import Gap, Undetermined, Unknown, gap_of, watching

_CHEAP_MODULES = {"builtins", "math", "operator", "_operator", "functools", "_functools", "itertools"}
_CHEAP_MODULES |= {"collections", "dataclasses", "enum", "typing", "types", "abc", "contextlib", "cuda"}
_BUSY_NAMES = {"print", "input", "exec", "eval", "breakpoint", "help", "__import__"}
_BUSY_NAMES |= {"launch", "exhaustive_search", "export_kernel"}
_EXITS = {"exit", "quit", "_exit", "skip"}
_ABSENT = object()


class Pass:
    """One loading of the user's modules. `is_free` tells whether importing a package costs nothing."""

    def __init__(self, wanted: set[Statement], is_free: Callable[[str], bool]) -> None:
        self.wanted, self.is_free = wanted, is_free
        self.modules = UserModules()
        self.forgetter = Forgetter(self.modules)
        self.altered: dict[str, Gap] = {}
        self.runs: dict[int, ModuleRun] = {}

    def run(self, module: ModuleType, file: SourceFile) -> None:
        run = self.runs[id(module)] = ModuleRun(self, Globals(module), file)
        self.modules.by_id[id(module)] = run.home
        run.run_block(file.statements)


class ModuleRun:
    """The running of one module. `undecorated` has the lines of kernels that lost a decorator."""

    def __init__(self, whole: Pass, home: Globals, file: SourceFile) -> None:
        self._pass, self.home, self._file, self._values = whole, home, file, home.values
        self.undecorated: list[int] = []
        self._unfinished: list[tuple[Statement, Gap, Effects]] = []
        self._wrapped: list[Statement] = []

    def ask_for_kernels(self) -> None:
        """Wants each statement that may make a kernel, and frees those that a decorator has wrapped."""
        for statement, gap, effects in self._unfinished:
            # An installed package's code is not read, so there the name has to tell.
            named = any("kernel" in call.callee[-1] for call in statement.use.calls if call.callee)
            if statement.kernels or ((effects.makes_kernels or named) and not effects.launches):
                self._pass.wanted |= gap.pending
        while self._wrapped:
            self._try(self._wrapped.pop(), in_parts=True)

    def is_lost_kernel(self, name: str, value: object) -> bool:
        """Whether the value would be one of this module's kernels, but for a failure."""
        for statement, gap, effects in self._unfinished:
            made = statement.use.binds | {path[0] for path in statement.use.stores if path}
            if statement.kernels:
                is_kernel = any(f"{kernel}.".startswith(f"{name}.") for kernel in statement.kernels)
            else:
                is_kernel = effects.makes_kernels and not effects.launches and name.partition("[")[0] in made
            if is_kernel and gap.failure and gap_of(value):
                return True
        return False

    def run_block(self, statements: Iterable[Statement]) -> None:
        for statement in statements:
            if isinstance(statement.node, ast.If):
                self._run_if(statement)
            elif isinstance(statement.node, ast.Try):
                self._run_try(statement)
            else:
                self._run(statement)

    def _run(self, statement: Statement) -> Gap | None:
        before = {name: self._values.get(name, _ABSENT) for name in statement.use.binds}
        if statement in self._pass.wanted:
            gap = self._run_wanted(statement)
        else:
            gap = None if self._is_cheap(statement) and not self._try(statement) else Gap({statement})
        if gap:
            self._give_up(statement, gap)
            self._rescue_import(statement, gap, before)
        self._note_origins(statement)
        if "*" in statement.use.binds and (starred := gap_of(self._values.get("*"))):
            unbound = self._file.undefined_names - self._values.keys() - vars(builtins).keys()
            self._values.update(dict.fromkeys(unbound, Unknown(starred)))
        return gap

    def _run_wanted(self, statement: Statement) -> Gap | None:
        gap, bare = self._try(statement, in_parts=True), rewriting.undecorated(statement)
        if bare and gap and not gap.pending:
            self.undecorated.append(statement.node.lineno)
            gap = self._try(bare, in_parts=True)
        elif bare and not gap and (name := statement.kernels[0]) in self._values:
            self._wrapped += [bare] * (type(self._values[name]) is not sys.modules["cuda.tile"].kernel)
        if gap:
            self._pass.wanted |= gap.pending
        return gap

    def _try(self, statement: Statement, in_parts: bool = False) -> Gap | None:
        if self._pass.altered and (statement.use.calls or not isinstance(statement.node, FUNCTIONS)):
            for state in self._effects(statement).reads & self._pass.altered.keys():
                return self._pass.altered[state]
        parts: list[CodeType] = []

        def run_part(number: int, names: tuple[str, ...]) -> object:
            frame, results = sys._getframe(1), []
            if number < 0:
                error = sys.exc_info()[1]
                assert error
                gap = _gap(statement, error, met)
                met.clear()
            else:
                gap = _attempt(
                    statement, lambda: results.append(eval(parts[number], self._values, frame.f_locals))
                )
            if not gap:
                return results[0]
            frame.f_locals.update(dict.fromkeys(names, Unknown(gap)))
            self._give_up(statement, gap, binds=())
            return Unknown(gap)

        outer = rewriting.install(run_part)
        with watching() as met:
            try:
                code, parts = (rewriting.in_parts if in_parts else rewriting.whole)(statement)
                exec(code, self._values)
            except BaseException as error:
                return _gap(statement, error, met)
            finally:
                rewriting.install(outer)
        return _gap(statement, None, met)

    def _give_up(self, statement: Statement, gap: Gap, binds: Iterable[str] | None = None) -> None:
        effects = self._effects(statement)
        self._unfinished.append((statement, gap, effects))
        if effects.prepares and not effects.launches:
            self._pass.wanted |= gap.pending
        for state in effects.alters:
            earlier = self._pass.altered.get(state, Gap())
            self._pass.altered[state] = Gap(earlier.pending | gap.pending, earlier.failure or gap.failure)
        for home, path in effects.changes:
            self._pass.forgetter.forget(home, path, gap)
        self._values.update(dict.fromkeys(statement.use.binds if binds is None else binds, Unknown(gap)))

    def _effects(self, statement: Statement) -> Effects:
        return self._pass.modules.effects(statement, self.home)

    def _rescue_import(self, statement: Statement, gap: Gap, before: dict[str, Any]) -> None:
        node = statement.node
        if not isinstance(node, ast.Import | ast.ImportFrom):
            return
        [alias] = node.names
        name = bound_name(alias)
        if isinstance(node, ast.ImportFrom):
            starred = getattr(self.home.source_of(node), "__dict__", {}).get("*")
            members = type_names(node.module or "", gap) if gap.failure and not node.level else {}
            self._values[name] = members.get(alias.name, Unknown(gap_of(starred) or gap))
        elif gap.failure and not alias.asname and name in sys.modules:
            self._values[name] = sys.modules[name]  # only one of its submodules is missing
        elif gap.failure:
            self._values[name] = Unknown(gap, type_names(alias.name if alias.asname else name, gap))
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
                    if theirs in source.origins and self._values.get(own) is source.values.get(theirs):
                        home.origins[own] = source.origins[theirs]
        for member in statement.node.body if isinstance(statement.node, ast.ClassDef) else ():
            if isinstance(member, FUNCTIONS):
                self._pass.modules.methods.setdefault(member.name, []).append((member, home))

    def _is_cheap(self, statement: Statement) -> bool:
        use = statement.use
        for node in use.imports:
            if isinstance(node, ast.Import):
                names = [alias.name for alias in node.names]
            else:
                names = [] if node.level else [node.module or ""]
            if not all(map(self._pass.is_free, names)):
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
        return self._values.get(path[0], vars(builtins).get(path[0], _ABSENT))

    def _run_if(self, statement: Statement) -> None:
        blocks = statement.blocks
        gap = self._run(blocks["test"][0])
        truth = self._values.pop(TEST)
        body, orelse = blocks["body"], blocks["orelse"]
        if gap and gap.pending:
            self._give_up(statement, gap)
            self._note_origins(statement)
        elif gap:
            self._run_both(statement, gap)
        else:
            taken, other = (body, orelse) if truth else (orelse, body)
            self.run_block(taken)
            self._run_untaken(statement, taken, other)

    def _run_both(self, statement: Statement, gap: Gap) -> None:
        """A name that only one branch binds has that value if it has any."""
        body, orelse = statement.blocks["body"], statement.blocks["orelse"]
        disputed = self._disputed(body, _real_binds(orelse, body)) | self._disputed(
            orelse, _real_binds(body, orelse)
        )
        found: dict[str, object] = {}
        for block in (orelse, body):
            self._give_up(statement, gap, disputed)
            self.run_block(block)
            found |= {
                name: self._values.get(name)
                for each in block
                for name in each.kernels
                if name in self._values
            }
        self._values.update(found)
        self._give_up(statement, gap, disputed)

    def _run_untaken(self, statement: Statement, taken: list[Statement], other: list[Statement]) -> None:
        """A kernel that exists only with a GPU, or only in the script, is a kernel all the same."""
        assert isinstance(statement.node, ast.If)
        has_kernels = any(each.kernels for each in other) and not any(each.kernels for each in taken)
        if statement.is_main_guard and has_kernels:
            self.run_block(other)
        elif (
            not (has_kernels or statement.is_main_guard)
            or isinstance(statement.node.test, ast.Constant)
            or self._disputed(other, set())
            or any(
                p and p[0] in self._values and self._value(p) is not sys
                for each in other
                for p in each.use.stores
            )
        ):
            return
        elif has_kernels or statement in self._pass.wanted:
            self.run_block(other)
        else:
            fresh = set().union(*(each.use.binds for each in other)) - {*self._values, *vars(builtins), "*"}
            self._values.update(dict.fromkeys(fresh, Unknown(Gap({statement}))))

    def _disputed(self, block: list[Statement], elsewhere: set[str]) -> set[str]:
        """The names to which the block gives one value, and the rest of the module another."""
        disputed = set()
        for each in block:
            for name in each.use.binds:
                value = self._values.get(name)
                is_same_module = bool(each.use.imports) and issubclass(type(value), ModuleType | Unknown)
                is_stub = name in each.kernels and type(value) is not sys.modules["cuda.tile"].kernel
                is_placeholder = value is None and (name not in self._values or bool(each.use.imports))
                if name in elsewhere or not (is_placeholder or is_same_module or is_stub):
                    disputed.add(name)
        return disputed

    def _run_try(self, statement: Statement) -> None:
        blocks = statement.blocks
        if _has_no_alternative(statement):
            self.run_block([*blocks["body"], *blocks["orelse"], *blocks["finalbody"]])
            for each in (each for each in blocks["handlers"] if each.use.imports):
                lost = [gap for name in each.use.binds if (gap := gap_of(self._values.get(name)))]
                if lost and lost[0].failure:
                    self._run(each)
        elif not self._run(statement):
            # What its imports left unbound is missing for a reason that the user should hear.
            for each in statement.inner_imports:
                [name], is_library = each.use.binds, _imports(each, *ARRAY_LIBRARIES)
                if name != "*" and (name not in self._values or (is_library and self._values[name] is None)):
                    self._run(each)


def _real_binds(block: list[Statement], rival: list[Statement]) -> set[str]:
    """Without the stubs that stand for the rival's kernels."""
    kernels = {name for each in rival for name in each.kernels}
    return {name for each in block for name in each.use.binds if name not in kernels or name in each.kernels}


def _imports(statement: Statement, *modules: str) -> bool:
    for node in statement.use.imports:
        prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
        if any(
            prefix + alias.name in modules or prefix[:-1] in set(modules) - {"cuda.tile"}
            for alias in node.names
        ):
            return True
    return False


def _has_no_alternative(statement: Statement) -> bool:
    """Whether a `try` leaves the module without kernels if it fails."""
    assert isinstance(statement.node, ast.Try)
    if any(each.kernels or _imports(each, "cuda.tile") for each in statement.blocks["body"]):
        return not any(each.kernels for each in statement.blocks["handlers"])
    ends = [handler.body[-1] for handler in statement.node.handlers]
    return all(
        isinstance(end, ast.Raise) or (isinstance(end, ast.Expr) and not _EXITS.isdisjoint(dotted(end.value)))
        for end in ends
    )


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

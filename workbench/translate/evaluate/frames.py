"""A Python function's variables, and the Rust variables that stand for them."""

import ast
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from workbench.base.errors import Place
from workbench.model.facts import PythonFunction, Resolved, Symbol
from workbench.translate.api.objects import from_resolved
from workbench.translate.builder import Builder
from workbench.translate.conversions import in_kernel
from workbench.translate.evaluate.jumps import RESULT
from workbench.translate.evaluate.source import FunctionSource, parse_function
from workbench.translate.operands import read_as
from workbench.translate.tree import Function, Op, Type, Var
from workbench.translate.values import Array, Const, Value, is_number, map_parts, parts_of


class OpaqueVar(Var):
    """The result of a helper that returns early, or a parameter that it assigns to. It hides a product."""


@dataclass(eq=False)
class CallFrame:
    function: PythonFunction
    source: FunctionSource
    parent: "CallFrame | None" = None
    env: dict[str, Value] = field(default_factory=dict)
    # In the order of their assignments. Only these may be assigned again; parameters and indices may not.
    defined: list[tuple[str, Var]] = field(default_factory=list)
    # The variables that the loops around the current line carry.
    carried: tuple[str, ...] = ()
    commented: set[int] = field(default_factory=set)
    is_helper: bool = False
    # For the test of each `if`: whether its latest evaluation gave a run-time value.
    at_run_time: dict[ast.expr, bool] = field(default_factory=dict)

    @classmethod
    def of(cls, function: PythonFunction) -> "CallFrame":
        return cls(function, parse_function(function.source, function.first_line))

    def new_function(self) -> Function:
        return Function(self.function.name, self.place(self.source.line), self.source.docstring)

    def place(self, line: int) -> Place:
        return Place(self.function.file, line)

    def assemble(self, structure: Mapping[str, Resolved]) -> None:
        """Puts a kernel's flat parameters into the tuples and dataclasses that they are parts of."""

        def filled(value: Value) -> Value:
            if isinstance(value, Symbol) and value.kind == "parameter":
                return self.env.pop(value.name)
            return map_parts(value, lambda _, part: filled(part))

        for name, template in structure.items():
            self.env[name] = filled(from_resolved(template))

    def holder_of(self, name: str) -> "CallFrame | None":
        return self if name in self.env else self.parent and self.parent.holder_of(name)

    def is_within(self, other: "CallFrame") -> bool:
        return self is other or bool(self.parent and self.parent.is_within(other))

    def new_var(self, name: str, type: Type) -> Var:
        """A name that starts with `$` is the translator's own."""
        kind = OpaqueVar if name.startswith(RESULT) and self.source.returns > 1 else Var
        var = kind(name.lstrip("$"), type, temporary=name in ("$result", "$choice"))
        var.is_invented = name.startswith("$")
        self.defined.append((name, var))
        return var

    def hides(self, parameter: str) -> bool:
        """Whether Python's compiler loses sight of what this parameter, or part of one, is given."""
        return parameter.partition(".")[0] in self.source.rebound

    def note_exit(self, b: Builder) -> None:
        """Python compiles a helper with an early `return` as a loop, which gives back its parameters too."""
        for name in self.source.rebound if self.is_helper else ():
            for var in self._own_vars(name, self.env.get(name)):
                var.root.given_back += (tuple(b.path),)

    def _own_vars(self, name: str, value: Value) -> Iterator[Var]:
        for suffix, part in parts_of(value).items():
            yield from self._own_vars(name + suffix, part)
        if var := self.own_var(name, value):
            yield var

    def own_var(self, name: str, value: Value, since: int = 0) -> Var | None:
        """The variable that holds `value`, if an assignment to `name` made it."""
        op = value.spelled if isinstance(value, Const) else value
        var = op.var if isinstance(op, Op) else None
        return var if var and (name, var.root) in self.defined[since:] else None

    def hold(self, b: Builder, name: str, value: Value, is_argument: bool = False) -> Value:
        """Gives `value` a variable of its own, so that no later assignment to another name can change it."""
        if parts_of(value):

            def part(suffix: str, item: Value) -> Value:
                is_plain = isinstance(item, Const) and not item.spelled
                held = item if is_plain else self.hold(b, name + suffix, item, is_argument)
                if var := self.own_var(name + suffix, held):
                    var.is_invented = True
                return held

            return map_parts(value, part)
        if isinstance(value, Array) and value.derived and value.var.temporary:
            value.var.name, value.var.temporary = name.lstrip("$"), False
        if isinstance(value, Const) and not value.sym.known and name[0] != "$":
            b.findings.names.setdefault(value.sym, name)
        if not is_number(value):
            return value
        op = in_kernel(value)
        var = OpaqueVar(name, op.type) if is_argument and self.hides(name) else self.new_var(name, op.type)
        b.emit(op, var)
        held = read_as(var, op)
        return Const(value.sym, held) if isinstance(value, Const) else held


def snapshot(b: Builder, value: Value, name: str = "previous") -> Value:
    """The value as it is now, whatever is assigned later."""
    if parts_of(value):
        return map_parts(value, lambda _, part: snapshot(b, part, name))
    op = value.spelled if isinstance(value, Const) else value
    if not isinstance(op, Op) or all(var.temporary for var in op.reads()):
        return value
    # A constant keeps its spelling for its other uses.
    held = read_as(b.temporary(op.copy() if isinstance(value, Const) else op, name), op)
    return Const(value.sym, held) if isinstance(value, Const) else held

"""Sorts a kernel's lines by what they do. It reads the Python alone, so a refused kernel has one too."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass, field

from workbench.base.errors import Place
from workbench.model.facts import KernelFacts, PythonFunction, Symbol
from workbench.workspace.plan.statements import Statement, called_name, definition_of

_NEW_TILES = ("zeros", "ones", "full")
_PARTS_OF_ARRAYS = ("slice", "tiled_view", "get_raw_memory")
_ARITHMETIC = (ast.BinOp, ast.AugAssign, ast.Compare)
# Real kernels have a handful; the limit is for one whose helpers call each other many times over.
_MOST_HELPER_CALLS = 200


@dataclass(eq=False)
class Part:
    """`names` are the arrays that it reads or writes, or else the kernel's own variables that it sets."""

    places: dict[Place, None] = field(default_factory=dict)
    names: dict[str, None] = field(default_factory=dict)
    functions: dict[str, None] = field(default_factory=dict)


@dataclass(frozen=True)
class Read:
    array: str
    function: str
    keywords: Mapping[str, str]


class KernelOutline:
    """A line may be in several parts. `indices` has all that no array's contents bear on."""

    def __init__(self, facts: KernelFacts) -> None:
        self.indices, self.read, self.compute, self.write = Part(), Part(), Part(), Part()
        self.reads: list[Read] = []
        self.loops: dict[str, None] = {}
        self.helpers: dict[str, None] = {}
        self._facts, self._helper_calls = facts, 0
        self._active = [facts.entry]
        self._follow(facts.functions[facts.entry], {}, set())

    def _follow(self, function: PythonFunction, arrays: dict[str, str], data: set[str]) -> list[Part]:
        """`arrays` has the kernel's name for each local one, and `data` the names of loaded values."""
        parts = []
        for statement in definition_of(function).statements:
            own = self._parts_of(statement, function, arrays, data)
            makes_data = self.read in own or self.compute in own
            data.update(statement.assigned if makes_data else ())
            self._note_alias(statement.node, arrays)
            for part in own or [self.indices]:
                part.places.update(dict.fromkeys(statement.places))
            if len(self._active) == 1 and (self.compute in own or not own):
                named = [] if isinstance(statement.node, ast.For) else statement.assigned
                (self.compute if own else self.indices).names.update(dict.fromkeys(named))
            if isinstance(loop := statement.node, ast.For):
                self.loops[f"`{ast.unparse(loop.target)}` in `{ast.unparse(loop.iter)}`"] = None
            parts += own
        return parts

    def _parts_of(
        self, statement: Statement, function: PythonFunction, arrays: dict[str, str], data: set[str]
    ) -> list[Part]:
        parts = []
        for call in statement.calls:
            symbol = function.names.get(ast.unparse(call.func))
            kind, name = (symbol.kind, symbol.name) if isinstance(symbol, Symbol) else ("", called_name(call))
            if kind == "function":
                parts += self._follow_call(name, call, arrays, data)
            elif part := self._part_of_access(name):
                keywords = {each.arg or "": ast.unparse(each.value) for each in call.keywords}
                is_method = not kind and isinstance(call.func, ast.Attribute)
                local = _root(call.func if is_method else next(iter(call.args), None))
                array = arrays.get(local := local or keywords.get("array", ""), local)
                part.names.update({array: None} if array else {})
                part.functions[name] = None
                self.reads += [Read(array, name, keywords)] * (part is self.read)
                parts.append(part)
            elif name in _NEW_TILES or self._has_data(call, data):
                self.compute.functions[name] = None
                parts += [self.compute] * (name != "astype")
        if any(isinstance(each, _ARITHMETIC) and self._has_data(each, data) for each in statement.nodes):
            parts.append(self.compute)
        uses_data = any(isinstance(each, ast.Name) and each.id in data for each in statement.nodes)
        is_update = isinstance(statement.node, ast.AugAssign) and self.read in parts
        return [*parts, self.compute] if is_update or (uses_data and not parts) else parts

    def _follow_call(self, key: str, call: ast.Call, arrays: dict[str, str], data: set[str]) -> list[Part]:
        self._helper_calls += 1
        helper = self._facts.functions.get(key)
        if helper is None or key in self._active or self._helper_calls > _MOST_HELPER_CALLS:
            return []
        self.helpers[helper.name] = None
        given = dict(zip(definition_of(helper).parameters, call.args, strict=False))
        given |= {each.arg: each.value for each in call.keywords if each.arg}
        named = {name: arrays.get(root, root) for name, value in given.items() if (root := _root(value))}
        self._active.append(key)
        parts = self._follow(helper, named, {name for name, v in given.items() if self._has_data(v, data)})
        self._active.pop()
        return [part for part in (self.read, self.compute, self.write) if part in parts]

    def _part_of_access(self, name: str) -> Part | None:
        if name.startswith(("load", "gather")):
            return self.read
        return self.write if name.startswith(("store", "scatter", "atomic_")) else None

    def _has_data(self, node: ast.AST, data: set[str]) -> bool:
        return any(
            (isinstance(each, ast.Name) and each.id in data)
            or (isinstance(each, ast.Call) and self._part_of_access(called_name(each)) is self.read)
            for each in ast.walk(node)
        )

    def _note_alias(self, node: ast.stmt, arrays: dict[str, str]) -> None:
        match node:
            case ast.Assign([ast.Name(name)], ast.Call() as value) if called_name(value) in _PARTS_OF_ARRAYS:
                arrays[name] = arrays.get(_root(value), _root(value))
            case ast.Assign([ast.Name(name)], ast.Name() | ast.Subscript() as part):
                arrays[name] = arrays.get(_root(part), _root(part))


def _root(node: ast.AST | None) -> str:
    """The name with which an expression such as `x.slice(0, a, b)` begins."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else ""

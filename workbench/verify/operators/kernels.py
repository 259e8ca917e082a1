"""What the check of an operator needs to know of the kernels that it launches."""

import ast
from collections.abc import Iterator, Mapping

from workbench.base.errors import BadInput
from workbench.base.jobs import Job
from workbench.base.python_syntax import parse_excerpt
from workbench.model.facts import KernelFacts, KernelRef, Symbol
from workbench.model.operators import OperatorFacts, is_own_kernel
from workbench.source.loader import KernelLoader
from workbench.toolchain import glue

_READERS = (Symbol("api", "load"), Symbol("api", "gather"), Symbol("api", "num_tiles"))
_PROPERTIES = {"shape", "strides", "dtype", "ndim"}


class Kernels:
    """Each is loaded when it is first asked about."""

    def __init__(self, operator: OperatorFacts, loader: KernelLoader, job: Job) -> None:
        self.loader = loader
        self._operator, self._job = operator, job
        self._facts: dict[str, KernelFacts | None] = {}
        self._only_read: dict[str, set[int]] = {}

    def facts(self, kernel: str) -> KernelFacts | None:
        if is_own_kernel(kernel):
            return None
        if kernel not in self._facts:
            try:
                root = (
                    str(glue.FOLDER)
                    if glue.is_glue(kernel)
                    else self._operator.kernels.get(kernel, self._operator.root)
                )
                self._facts[kernel] = self.loader.facts(KernelRef(kernel, root), self._job)
            except BadInput:
                self._facts[kernel] = None
        return self._facts[kernel]

    def parameters(self, kernel: str) -> list[str]:
        facts = self.facts(kernel)
        return [each.name for each in facts.parameters] if facts else []

    def run_time_parameters(self, kernel: str) -> set[str]:
        facts = self.facts(kernel)
        return {each.name for each in facts.parameters if not each.constant} if facts else set()

    def own_hints(self, kernel: str, arch: str) -> Mapping[str, int]:
        facts = self.facts(kernel)
        return {**facts.hints.get("default", {}), **facts.hints.get(arch, {})} if facts else {}

    def only_read(self, kernel: str) -> set[int]:
        """The positions of the arguments that the kernel surely does not write."""
        if kernel not in self._only_read:
            facts, names = self.facts(kernel), enumerate(self.parameters(kernel))
            self._only_read[kernel] = {
                at for at, name in names if facts and _is_only_read(facts, facts.entry, name, ())
            }
        return self._only_read[kernel]


def _definition(facts: KernelFacts, key: str) -> ast.FunctionDef | None:
    try:
        statement = parse_excerpt(facts.functions[key].source).body[0]
    except SyntaxError:
        return None
    return statement if isinstance(statement, ast.FunctionDef) else None


def _uses(function: ast.FunctionDef, name: str) -> Iterator[tuple[ast.AST, ast.AST]]:
    for parent in ast.walk(function):
        for child in ast.iter_child_nodes(parent):
            use = child.value if isinstance(child, ast.keyword) else child
            if isinstance(use, ast.Name) and use.id == name and not isinstance(parent, ast.keyword):
                yield parent, child


def _is_only_read(facts: KernelFacts, key: str, name: str, callers: tuple[str, ...]) -> bool:
    """Each use of it must load from it, ask for its layout, or pass it to a helper that does so."""
    function = _definition(facts, key)
    if (
        not function
        or key in callers
        or name not in (each.arg for each in (*function.args.args, *function.args.kwonlyargs))
    ):
        return False

    def is_harmless(parent: ast.AST, use: ast.AST) -> bool:
        if not isinstance(parent, ast.Call) or any(isinstance(each, ast.Starred) for each in parent.args):
            return isinstance(parent, ast.Attribute) and parent.attr in _PROPERTIES
        called = facts.functions[key].names.get(ast.unparse(parent.func))
        if called in _READERS:
            return True
        if (
            not isinstance(called, Symbol)
            or called.kind != "function"
            or not (helper := _definition(facts, called.name))
        ):
            return False
        taking = zip(parent.args, (*helper.args.posonlyargs, *helper.args.args), strict=False)
        inner = (
            use.arg
            if isinstance(use, ast.keyword)
            else next((each.arg for given, each in taking if given is use), None)
        )
        return inner is not None and _is_only_read(facts, called.name, inner, (*callers, key))

    return all(is_harmless(*use) for use in _uses(function, name))

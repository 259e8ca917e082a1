"""Loading a script's kernels without running the script."""

import ast
import importlib.util
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from types import CodeType

from .code_names import names_used_by, outside_names

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_LAUNCHERS = {"launch", "exhaustive_search"}
_HOST_LIBRARIES = {"torch", "cupy"}
_KERNEL_MAKERS = {"kernel", "replace_hints"}


def without_launches(source: bytes, file: str, missing: Collection[str] = ()) -> CodeType:
    """The module's code. Only its definitions, if it launches at import, has a kernel under its main guard,
    or imports one of the `missing` packages.
    """
    try:
        tree = ast.parse(source, file)
    except ValueError as error:
        raise SyntaxError(str(error), (file, 0, 0, "")) from None
    except SyntaxError as error:
        error.filename = file
        raise
    guarded = [part for node in tree.body if _guards_a_kernel(node) for part in getattr(node, "body", ())]
    if guarded or missing or launch_at_import(tree) is not None:
        tree.body = _definitions(ast.Module(tree.body + guarded, []), file, missing)
    return compile(tree, file, "exec", dont_inherit=True)


def missing_host_libraries(source: bytes) -> list[str]:
    """The array libraries that the file imports and this interpreter lacks; kernels seldom need them."""
    try:
        imported = set().union(*map(_packages, ast.parse(source).body))
    except (SyntaxError, ValueError):
        return []
    return sorted(name for name in imported & _HOST_LIBRARIES if importlib.util.find_spec(name) is None)


def _packages(node: ast.stmt) -> set[str]:
    if isinstance(node, ast.ImportFrom):
        return {node.module.partition(".")[0]} if node.module and not node.level else set()
    return {alias.name.partition(".")[0] for alias in node.names} if isinstance(node, ast.Import) else set()


def launch_at_import(tree: ast.Module) -> int | None:
    """The line of the first statement that launches a kernel when the module is imported."""
    if not any(_last_name(node) in _KERNEL_MAKERS or _imports_cuda(node) for node in ast.walk(tree)):
        return None
    launchers = _reaching(tree, _LAUNCHERS)
    return next((node.lineno for node in tree.body if _calls(_run_at_import(node)) & launchers), None)


def work_at_import(tree: ast.Module) -> int | None:
    """The line of the first statement that looks like a script's work rather than a definition."""
    for statement in tree.body:
        for node in _run_at_import(statement):
            bare_call = isinstance(node, ast.Expr) and isinstance(node.value, ast.Call)
            if (bare_call and not _prepares_imports(statement)) or isinstance(node, ast.While):
                return statement.lineno
    return None


def _imports_cuda(node: ast.AST) -> bool:
    return isinstance(node, ast.Import | ast.ImportFrom) and "cuda" in ast.unparse(node)


def _is_main_guard(node: ast.AST) -> bool:
    return isinstance(node, ast.If) and any(
        isinstance(part, ast.Constant) and part.value == "__main__" for part in ast.walk(node.test)
    )


def _guards_a_kernel(node: ast.AST) -> bool:
    functions = (part for part in ast.walk(node) if isinstance(part, ast.FunctionDef))
    return _is_main_guard(node) and any("kernel" in _calls(ast.walk(part)) for part in functions)


def _run_at_import(node: ast.AST) -> Iterator[ast.AST]:
    if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) and not _is_main_guard(node):
        yield node
        for child in ast.iter_child_nodes(node):
            yield from _run_at_import(child)


def _last_name(node: ast.AST) -> str:
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""


def _calls(nodes: Iterator[ast.AST]) -> set[str]:
    """The last names of what is called, decorators included."""
    names = set()
    for node in nodes:
        if isinstance(node, ast.Call):
            names.add(_last_name(node.func))
        elif isinstance(node, _DEFINITIONS):
            names.update(map(_last_name, node.decorator_list))
    return names


def _reaching(tree: ast.Module, targets: set[str]) -> set[str]:
    """The targets, their aliases, and the module's functions that call one of them, however indirectly."""
    nodes = list(ast.walk(tree))
    names = targets | {n.asname for n in nodes if isinstance(n, ast.alias) and n.asname and n.name in targets}
    bodies = [
        (node.name, {name for statement in node.body for name in _calls(ast.walk(statement))})
        for node in nodes
        if isinstance(node, ast.FunctionDef)
    ]
    while more := {name for name, called in bodies if called & names} - names:
        names |= more
    return names


def _prepares_imports(statement: ast.stmt) -> bool:
    text = ast.unparse(statement)
    return text.startswith(("sys.path", "os.environ", "warnings.", "logging."))


@dataclass(eq=False)
class _Statement:
    node: ast.stmt
    reads: set[str]
    reads_at_once: set[str]
    writes: set[str]
    changes: set[str]


def _analyse(node: ast.stmt, file: str) -> _Statement:
    code = compile(ast.Module([node], []), file, "exec", dont_inherit=True)
    changed = set()
    for part in _run_at_import(node):
        # `TABLE[k] = v`, `config.size = 8` and `TABLE.update(...)` change an object without binding it.
        target = part.value.func if isinstance(part, ast.Expr) and isinstance(part.value, ast.Call) else part
        if target is not part or isinstance(getattr(part, "ctx", None), ast.Store):
            base = target
            while isinstance(base, ast.Attribute | ast.Subscript):
                base = base.value
            if base is not target and isinstance(base, ast.Name):
                changed.add(base.id)
    at_once = names_used_by(code, "LOAD_NAME")
    return _Statement(node, outside_names(code), at_once, names_used_by(code, "STORE_NAME"), changed)


def _definitions(tree: ast.Module, file: str, missing: Collection[str]) -> list[ast.stmt]:
    """Imports, functions, plain constants, and whatever else the kernels depend on."""
    launchers, makers = _reaching(tree, _LAUNCHERS), _reaching(tree, _KERNEL_MAKERS)
    statements = [_analyse(node, file) for node in tree.body if not _is_main_guard(node)]
    imports = [s for s in statements if isinstance(s.node, ast.Import | ast.ImportFrom)]
    imported = {name for statement in imports for name in statement.writes}
    kept = {statement for statement in imports if _packages(statement.node).isdisjoint(missing)}
    needed: set[str] = set()
    for statement in statements:
        node = statement.node
        defines_kernel = _calls(ast.walk(node)) & makers and not _calls(_run_at_import(node)) & launchers
        if defines_kernel or _prepares_imports(node):
            kept.add(statement)
            hosts_a_kernel = isinstance(node, ast.FunctionDef) and node.name in launchers
            needed |= statement.reads_at_once if hosts_a_kernel else statement.reads
            for inner in ast.walk(node) if hosts_a_kernel else ():
                if isinstance(inner, ast.FunctionDef) and inner is not node:
                    parameters = {argument.arg for argument in inner.args.args}
                    needed |= {n.id for n in ast.walk(inner) if isinstance(n, ast.Name)} - parameters
    followed: set[_Statement] = set()
    while more := {s for s in statements if (s.writes | (s.changes - imported)) & needed} - followed:
        followed |= more
        needed.update(*(s.reads for s in more))
    kept |= followed
    # A factory's kernel may close over any helper or constant, so those that cost nothing stay too.
    absent: set[str] = set()
    for statement in statements:
        node = statement.node
        plain = isinstance(node, ast.FunctionDef | ast.Assign) and not _calls(_run_at_import(node))
        if statement in kept or (plain and not statement.reads_at_once & absent and not statement.changes):
            kept.add(statement)
        else:
            absent |= statement.writes
    return [statement.node for statement in statements if statement in kept]

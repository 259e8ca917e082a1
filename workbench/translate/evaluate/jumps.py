"""Replaces `return`, `break` and `continue` with plain branches.

cutile refuses most early exits and miscompiles others. Where one arm always leaves, the statements after the
`if` move into the other arm; elsewhere a flag guards them. Flags that nothing reads go with the dead code.
"""

import ast
import copy
from dataclasses import dataclass

RESULT = "$result"
RUNNING, _IN_ROUND = "$running", "$in_round"
Loop = ast.For | ast.While
Jump = ast.Return | ast.Break | ast.Continue


@dataclass(frozen=True)
class _Flags:
    """The names of a loop's two flags, which stay true until the loop, or its current round, is left."""

    loop: str
    round: str


class GuardedFor(ast.For):
    """A `for` that also ends when the variable `guard` is false."""

    guard: str


class EndOfArm(ast.Pass):
    """Stands between the first arm of `branch`, whose other arm leaves, and what followed that `if`."""

    branch: ast.If


def is_jump_flag(name: str) -> bool:
    """Whether the variable is false while the rest of the function, or of a loop's round, is skipped."""
    return name == RUNNING or name.startswith(_IN_ROUND)


def remove_jumps(body: list[ast.stmt]) -> list[ast.stmt]:
    if not _has_jumps(body):
        return body
    return [_set(RUNNING, True, body[0]), *_structure(body, ())]


def _structure(body: list[ast.stmt], loops: tuple[_Flags, ...]) -> list[ast.stmt]:
    for position, node in enumerate(body):
        done, rest = body[:position], body[position + 1 :]
        if isinstance(node, Jump):
            return done + _leave(node, loops)
        if isinstance(node, ast.If) and _has_jumps([node]):
            end = EndOfArm()
            end.branch, node = node, copy.copy(node)
            if _always_leaves(node.body):
                node.orelse, rest = node.orelse + rest, []
            elif rest and _always_leaves(node.orelse):
                node.body, rest = [*node.body, _at(end, node.body[-1]), *rest], []
            leaves = bool(_jumps([node]))
            node.body, node.orelse = _structure(node.body, loops), _structure(node.orelse, loops)
            return [*done, node, *_guarded(rest, loops, leaves)]
        if isinstance(node, ast.With) and _has_jumps([node]):
            inner = copy.copy(node)
            inner.body = _structure(node.body, loops)
            return [*done, inner, *_guarded(rest, loops, bool(_jumps([node])))]
        if isinstance(node, Loop) and _has_jumps([node]):
            return [*done, *_loop(node, loops), *_guarded(rest, loops, bool(_jumps([node])))]
    return body


def _guarded(rest: list[ast.stmt], loops: tuple[_Flags, ...], may_have_left: bool) -> list[ast.stmt]:
    structured = _structure(rest, loops)
    if not rest or not may_have_left:
        return structured
    return [_at(ast.If(_name(loops[-1].round if loops else RUNNING), structured, []), rest[0])]


def _loop(node: Loop, loops: tuple[_Flags, ...]) -> list[ast.stmt]:
    suffix = f"_{len(loops) + 1}" if loops else ""
    flags = _Flags(f"$looping{suffix}", f"{_IN_ROUND}{suffix}")
    ends_early = bool(_jumps(node.body) & {ast.Return, ast.Break})
    body = [_set(flags.round, True, node), *_structure(node.body, (*loops, flags))]
    loop: Loop
    if isinstance(node, ast.While):
        test = ast.BoolOp(ast.And(), [_name(flags.loop), node.test]) if ends_early else node.test
        loop = ast.While(test, body, node.orelse)
    elif ends_early:
        loop = guarded = GuardedFor(node.target, node.iter, body, node.orelse, None)
        guarded.guard = flags.loop
    else:
        loop = ast.For(node.target, node.iter, body, node.orelse, None)
    return [_set(flags.loop, True, node), _at(loop, node)]


def _leave(node: Jump, loops: tuple[_Flags, ...]) -> list[ast.stmt]:
    if isinstance(node, ast.Return):
        names = [RUNNING, *(name for flags in loops for name in (flags.loop, flags.round))]
    else:
        names = [loops[-1].round, *([loops[-1].loop] if isinstance(node, ast.Break) else [])]
    statements = [_set(name, False, node) for name in names]
    if isinstance(node, ast.Return) and node.value:
        statements.insert(0, _at(ast.Assign([ast.Name(RESULT, ast.Store())], node.value), node))
    return statements


def _jumps(body: list[ast.stmt]) -> set[type]:
    """The kinds of jump that can leave these statements."""
    kinds: set[type] = set()
    for node in body:
        if isinstance(node, Jump):
            kinds.add(type(node))
        elif isinstance(node, ast.If):
            kinds |= _jumps(node.body + node.orelse)
        elif isinstance(node, ast.With):
            kinds |= _jumps(node.body)
        elif isinstance(node, Loop):
            kinds |= _jumps(node.body) & {ast.Return}
    return kinds


def _has_jumps(body: list[ast.stmt]) -> bool:
    return any(
        _has_jumps(node.body + getattr(node, "orelse", []))
        if isinstance(node, ast.If | ast.With | Loop)
        else isinstance(node, Jump)
        for node in body
    )


def _always_leaves(body: list[ast.stmt]) -> bool:
    return any(
        _always_leaves(node.body) and _always_leaves(node.orelse)
        if isinstance(node, ast.If)
        else isinstance(node, Jump | ast.Raise)
        for node in body
    )


def _name(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def _set(name: str, value: bool, near: ast.stmt) -> ast.stmt:
    return _at(ast.Assign([ast.Name(name, ast.Store())], ast.Constant(value)), near)


def _at(node: ast.stmt, near: ast.stmt) -> ast.stmt:
    return ast.fix_missing_locations(ast.copy_location(node, near))

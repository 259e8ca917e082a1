"""What the docs can say of a parameter beyond its comment: a flat array's layout, or the host's formula."""

import ast
from collections.abc import Collection
from dataclasses import replace
from itertools import pairwise

from workbench.base.python_syntax import parse_expression
from workbench.translate.evaluate.source import definition_in
from workbench.translate.rust.doc_formulas import (
    is_plain,
    multiplied,
    rounded_up,
    substituted,
    word,
    words_in,
    written,
)
from workbench.translate.rust.layouts import Layouts, is_named
from workbench.translate.symbols import Sym

_LONGEST_FORMULA = 40


def flat_layout(layouts: Layouts, array: str) -> list[str]:
    """`[_, h, s]` for a flat array whose index is always like `b * (H * S) + head * S + position`."""
    kernel = layouts.facts.functions[layouts.facts.entry]
    line = definition_in(kernel.source, kernel.first_line).lineno
    parameters = [each.name for each in layouts.facts.parameters]
    found = {
        _inner_axes(parse_expression(each.written_out(each.index[0])), parameters)
        if len(each.index) == 1 and not each.tile and getattr(each.definition, "lineno", 0) == line
        else ()
        for each in layouts.accesses
        if each.array == array
    }
    axes = list(map(word, found.pop())) if len(found) == 1 else []
    # One factor alone may be a stride or a block's share, which need not be an axis's length.
    pairs = zip(layouts.lengths(array, 0), layouts.values(multiplied(axes)), strict=True)
    is_whole = all(length is None or (part and length % part == 0) for length, part in pairs)
    return ["_", *map(written, axes)] if axes[1:] and is_whole else []


def _inner_axes(index: ast.expr, parameters: Collection[str]) -> tuple[str, ...]:
    """From the slowest. The size of a tile is no stride: a tile and its lanes count along one axis."""
    calls = (each for each in ast.walk(index) if isinstance(each, ast.Call))
    tiles = {ast.unparse(arg) for each in calls if "arange" in ast.unparse(each.func) for arg in each.args}
    strides = set()
    for term in _operands(index, ast.Add):
        parts = [ast.unparse(each) for each in _operands(term, ast.Mult)]
        sizes = [each for each in parts if each in parameters and each not in tiles]
        if len(parts) - sum(each in parameters for each in parts) != 1 or len(set(sizes)) < len(sizes):
            return ()
        strides.add(frozenset(sizes))
    steps = list(pairwise(sorted(strides, key=len, reverse=True)))
    if frozenset() not in strides or any(
        len(slow) != len(fast) + 1 or not fast < slow for slow, fast in steps
    ):
        return ()
    return tuple(min(slow - fast) for slow, fast in steps)


def _operands(node: ast.expr, operator: type) -> list[ast.expr]:
    if isinstance(node, ast.BinOp) and isinstance(node.op, operator):
        return _operands(node.left, operator) + _operands(node.right, operator)
    return [node]


def _padded(size: Sym) -> Sym | None:
    """The `n` of `ceil(n / step) * step`."""
    for count, step in (size.args, size.args[::-1]) if size.op == "mul" else ():
        if (operands := rounded_up(count)) and operands[1] == step:
            return operands[0]
    return None


def hosts_formula(layouts: Layouts, parameter: str) -> str:
    """What the host passes for an integer that no shape explains, if that is short and in the docs' words."""
    extents = [size for size in layouts.named.values() if is_named(written(size))]
    if word(parameter) in extents:
        return ""
    documented = {word(each.name).name for each in layouts.facts.parameters} | {each.name for each in extents}
    sizes = set()
    for site in (each for each in layouts.sites if each.is_nearest and parameter in each.numbers):
        value = site.numbers[parameter]
        others = {name: each for name, each in site.numbers.items() if each != value}
        sizes.add(substituted(value, layouts.meanings(replace(site, numbers=others))))
    totals = {None if is_plain(size) and words_in(size) <= documented else _padded(size) for size in sizes}
    if len(totals) == 1 and (total := totals.pop()) and total in extents:
        return f"`{written(total)}`, rounded up in the Python host code"
    if len(sizes) != 1 or not is_plain(size := sizes.pop()) or not is_named(text := written(size)):
        return ""
    words = words_in(size)
    is_explained = words and words <= documented - {word(parameter).name} and len(text) <= _LONGEST_FORMULA
    is_true = is_explained and layouts.values(size) == layouts.values(word(parameter))
    return f"`{text}` in the Python host code" if is_true else ""

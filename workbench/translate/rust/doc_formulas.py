"""Sizes as the docs write them: formulas over words, in a notation that is neither Python's nor Rust's."""

import ast
import functools
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from workbench.base.python_syntax import parse_expression
from workbench.translate.rust import names
from workbench.translate.symbols import INFIX, ONE, Sym, factors, known

_OPERATORS: dict[type, str] = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul"}
_OPERATORS |= {ast.Div: "floordiv", ast.FloorDiv: "floordiv"}
_BINDING = {"add": 1, "sub": 1, "mul": 2, "floordiv": 2, "truediv": 2, "mod": 2}


def in_rust(formula: str) -> str:
    """With each name as the launcher spells it, and nothing that could end a span of code."""
    text = re.sub(r"(?<![\w'\"])[^\W\d]\w*", lambda name: names.snake(name[0]), formula)
    return names.comment_text(text).replace("`", "'")


def word(name: str) -> Sym:
    return Sym("param", "int", name=names.snake(name))


def words_in(size: Sym) -> set[str]:
    return {part.name for part in size.walk() if part.op == "param"}


def substituted(size: Sym, meanings: Mapping[Sym, Sym]) -> Sym:
    if size in meanings:
        return meanings[size]
    if size.op == "param":
        return word(size.name)
    if rounded := rounded_up(size):
        size = Sym("cdiv", "int", rounded)
    result = replace(size, args=tuple(substituted(arg, meanings) for arg in size.args))
    return divided(result.args[0], result.args[1], size.op) if size.op in ("floordiv", "cdiv") else result


def multiplied(sizes: Sequence[Sym]) -> Sym:
    """In the order given, which is that of the axes."""
    flat = [factor for size in sizes for factor in factors(size) if factor != ONE]
    return functools.reduce(lambda left, right: Sym("mul", "int", (left, right)), flat or [ONE])


def divided(total: Sym, part: Sym, otherwise: str = "floordiv") -> Sym:
    rest = factors(total)
    for factor in (each for each in factors(part) if each != ONE):
        if factor not in rest:
            return Sym(otherwise, "int", (total, part))
        rest.remove(factor)
    return multiplied(rest)


def parsed(text: str) -> list[Sym]:
    """The axes of a shape such as `(B * (L + 1), N)`. Empty for text that is no shape."""

    def size(node: ast.expr) -> Sym:
        match node:
            case ast.Name(name):
                return word(name)
            case ast.Constant(int(number)):
                return known(number)
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                return Sym(_OPERATORS[type(op)], "int", (size(left), size(right)))
        raise ValueError(text)

    # The parser would warn of some prose.
    if not re.fullmatch(r"[][()\w *+/,-]+", text) or re.search(r"\b\d+[^\W\d]", text):
        return []
    try:
        node = parse_expression(text.replace(" x ", ", "))
        return list(map(size, node.elts)) if isinstance(node, ast.Tuple | ast.List) else []
    except (SyntaxError, ValueError, RecursionError):
        return []


def written(size: Sym, within: int = 0) -> str:
    if rounded := rounded_up(size):
        return f"ceil({written(rounded[0], 2)} / {written(rounded[1], 3)})"
    if size.op in _BINDING:
        binding, sign = _BINDING[size.op], INFIX[size.op].replace("//", "/")
        left, right = size.args
        is_chain = size.op == right.op == "mul"
        text = f"{written(left, binding)} {sign} {written(right, binding + (not is_chain))}"
        return f"({text})" if binding < within else text
    if size.op in ("min", "max", "next_power_of_2"):
        return f"{size.op}({', '.join(map(written, size.args))})"
    return in_rust(str(size))


def is_plain(size: Sym) -> bool:
    """Whether `written` has a notation for all of it."""
    if rounded := rounded_up(size):
        return all(map(is_plain, rounded))
    if size.op in (*_BINDING, "min", "max", "next_power_of_2", "extent_of"):
        return all(map(is_plain, size.args))
    return size.op in ("value", "param", "size_of", "sm_count")


def rounded_up(size: Sym) -> tuple[Sym, ...] | None:
    """The operands of a division that rounds up, in any of Python's spellings."""
    match size:
        case Sym("cdiv", args=operands):
            return operands
        case Sym("floordiv", args=(Sym("sub", args=(Sym("add", args=terms), one)), part)):
            return (terms[1 - terms.index(part)], part) if one == ONE and part in terms else None
        case Sym("floordiv", args=(Sym("add", args=(total, more)), part)) if more.known and part.known:
            return (total, part) if more.value == part.value - 1 else None
        case Sym("neg", args=(Sym("floordiv", args=(total, Sym("neg", args=(part,)))),)):
            return total, part
        case Sym("neg", args=(Sym("floordiv", args=(Sym("neg", args=(total,)), part)),)):
            return total, part
        case Sym("neg", args=(Sym("floordiv", args=(total, part)),)) if part.known and part.value < 0:
            return total, known(-part.value)
    return None

"""Names the axes of a kernel's arrays in the words of its source, for docs and generics."""

import ast
import re
from collections.abc import Iterator

from workbench.model.facts import KernelFacts
from workbench.translate.host.extent_names import extent_names
from workbench.translate.ownership.proof import OwnedOutput
from workbench.translate.rust import names
from workbench.translate.rust.source_accesses import SourceAccess, parameter_comments, source_accesses

# Words that say that a variable is an index or a tile's size, and not of what.
_FILLERS = frozenset(
    re.findall(
        r"\w+",
        """idx id ids index indices bid pid off offs offset offsets tile block size start cur current base
        range step i j x y z int""",
    )
)
_SHAPE = re.compile(r"[\[(]([\w *+/,]+)[\])]")
_UNNAMED = re.compile(r"dim\d")


def in_rust(formula: str) -> str:
    """With each name as the launcher spells it, and nothing that could end a span of code."""
    text = re.sub(r"(?<![\w'\"])[^\W\d]\w*", lambda name: names.snake(name[0]), formula)
    return names.comment_text(text).replace("`", "'")


def is_named(axis: str) -> bool:
    return not _UNNAMED.search(axis)


class Layouts:
    """A parameter's comment goes first, then the host's name for an extent, then the kernel's index."""

    def __init__(self, facts: KernelFacts) -> None:
        self._facts, self._accesses = facts, source_accesses(facts)
        self._comments = parameter_comments(facts.functions[facts.entry])

    def remark(self, parameter: str, rank: int | None) -> str:
        """The parameter's comment, unless the shape says it all."""
        text = self._comments.get(parameter, "")
        if rank and self._commented(parameter, rank) and _SHAPE.fullmatch(text):
            return ""
        # Markdown would take these for links, tags or code that rustdoc runs.
        return re.sub(r"([][<`~\\])", r"\\\1", text)

    def shape(self, array: str, rank: int, output: OwnedOutput | None = None) -> list[str]:
        stated, accesses = self._stated(array, rank), self._of(array, rank)
        axes: list[str] = []
        # An index such as `lse_offsets` is named after an array, not after an axis.
        taken = [word for each in self._accesses for word in names.snake(each.array).split("_") if word[1:]]
        for axis, name in enumerate(stated):
            lengths = (
                [in_rust(str(length)) for at, length in output.splits[:1] if at == axis] if output else []
            )
            guesses = [
                *(guess for length in lengths for each in accesses for guess in _runs(each, axis, length)),
                *(guess for each in accesses for guess in self._indexed_alike(each, axis)),
                *(_axis_word(each, axis) for each in accesses),
            ]
            unused = (each for each in guesses if each and each not in (*axes, *stated, *taken))
            axes.append(name or next(unused, f"dim{axis}"))
        return axes

    def either_order(self, array: str, rank: int) -> str:
        """Both shapes with their condition, for an array that a flag transposes."""
        orders: dict[tuple[str, ...], frozenset[tuple[str, bool]]] = {}
        for each in self._of(array, rank):
            words = tuple(_axis_word(each, axis) or f"dim{axis}" for axis in range(rank))
            orders[words] = orders.get(words, each.tests) & each.tests
        if len(orders) != 2 or len({frozenset(each) for each in orders}) != 1:
            return ""
        for first, second in (list(orders), list(orders)[::-1]):
            for test, holds in sorted(orders[first]):
                if holds and (test, False) in orders[second]:
                    return f"`[{', '.join(first)}]` if `{in_rust(test)}`, else `[{', '.join(second)}]`"
        return ""

    def view(self, array: str, rank: int, output: OwnedOutput) -> list[str]:
        """The axes that an entry sees."""
        parts = self.shape(array, rank, output)
        for axis, size in output.splits:
            length = in_rust(str(size))
            outer = parts[axis].split(" * ")
            for factor in length.split(" * "):
                outer = _without(outer, factor)
            divisor = length if re.fullmatch(r"[\w.\[\]]+", length) else f"({length})"
            is_product = len(outer) == parts[axis].count(" * ") - length.count(" * ")
            parts[axis : axis + 1] = (
                (" * ".join(outer) or "1") if is_product else f"{parts[axis]} / {divisor}",
                length,
            )
        groups = output.groups or [[axis] for axis in range(len(parts))]
        return [" * ".join(parts[each] for each in group) or "1" for group in groups]

    def _of(self, array: str, rank: int) -> list[SourceAccess]:
        return [each for each in self._accesses if each.array == array and len(each.index) == rank]

    def _commented(self, array: str, rank: int) -> list[str]:
        text = self._comments.get(array, "")
        # Round brackets around one item are more often an aside.
        shapes = (each[1] for each in _SHAPE.finditer(text) if each[0][0] == "[" or "," in each[1])
        for shape in shapes:
            axes = [re.sub(r" *\* *", " * ", each.strip()) for each in shape.split(",") if each.strip()]
            if len(axes) == rank and not re.search(r"\w +\w", shape):
                return list(map(in_rust, axes))
        return []

    def _stated(self, array: str, rank: int) -> list[str]:
        if self.either_order(array, rank):
            return [""] * rank
        return self._commented(array, rank) or list(map(in_rust, extent_names(self._facts, array, rank)))

    def _indexed_alike(self, access: SourceAccess, axis: int) -> Iterator[str]:
        """The names of other arrays' axes that have the same index."""

        def key(each: SourceAccess, at: int) -> str:
            index = each.index[at]
            if isinstance(index, ast.Constant):
                return f"tile {ast.unparse(each.tile[at])}" if each.tile[at:] and _word(each.tile[at]) else ""
            return ast.unparse(index)

        wanted = key(access, axis)
        for other in (each for each in self._accesses if wanted and each.values is access.values):
            for at in (at for at in range(len(other.index)) if key(other, at) == wanted):
                yield self._stated(other.array, len(other.index))[at]


def _without(factors: list[str], factor: str) -> list[str]:
    at = factors.index(factor) if factor in factors else len(factors)
    return factors[:at] + factors[at + 1 :]


def _word(node: ast.expr) -> str:
    """`batch_idx[:, None]` gives `batch`."""
    node = node.value if isinstance(node, ast.Subscript) else node
    words = names.snake(node.id).split("_") if isinstance(node, ast.Name) else []
    word = "_".join(each for each in words if each not in _FILLERS)
    return word if word[:1].isalpha() else ""


def _axis_word(access: SourceAccess, axis: int) -> str:
    return _word(access.index[axis]) or (_word(access.tile[axis]) if access.tile[axis:] else "")


def _runs(access: SourceAccess, axis: int, length: str) -> Iterator[str]:
    """`batch * c`, for an index whose outermost term is `batch_idx * C`."""
    waiting, seen, terms = [access.index[axis]], set(), []
    while waiting:
        match node := waiting.pop():
            case ast.Name(name) if name in access.values and name not in seen:
                seen.add(name)
                waiting.append(access.values[name])
            case ast.BinOp(left, ast.Add(), right):
                waiting += [left, right]
            case ast.BinOp(op=ast.Mult()):
                terms.append(_factors(node))
    runs = [each for each in terms if length in (in_rust(ast.unparse(factor)) for factor in each[1:])]
    if runs and all(isinstance(factor, ast.Name) for each in runs for factor in each):
        count, *steps = max(runs, key=len)
        if _word(count):
            yield " * ".join([_word(count), *(in_rust(ast.unparse(step)) for step in steps)])


def _factors(node: ast.expr) -> list[ast.expr]:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult):
        return [*_factors(node.left), *_factors(node.right)]
    return [node]

"""What a kernel's source does with its numbers, as far as that bears on the calls that it can serve."""

import ast
from collections.abc import Collection, Iterator

from workbench.model.facts import KernelFacts
from workbench.translate.evaluate.source import definition_in
from workbench.translate.host.expressions import last_name

_ROUNDING_OPERATORS = (ast.FloorDiv, ast.Mod, ast.BitAnd, ast.RShift)
_ROUNDING_CALLS = ("floordiv", "mod", "divmod", "bitwise_and", "bitwise_rshift", "floor", "int")
_MEASURES = ("shape", "num_tiles")


class KernelUses:
    def __init__(self, facts: KernelFacts) -> None:
        trees = {key: definition_in(each.source, each.first_line) for key, each in facts.functions.items()}
        self._entry = trees[facts.entry]
        self._nodes = [node for tree in trees.values() for node in ast.walk(tree)]

    def reads(self, name: str) -> bool:
        return any(self._users(name))

    def rounds_down(self) -> bool:
        """If not, it has no remainder to work with, and treats a full last tile as any other."""
        return any(
            isinstance(node.op, _ROUNDING_OPERATORS) and not _rounds_up(node)
            if isinstance(node, ast.BinOp | ast.AugAssign)
            else isinstance(node, ast.Call) and last_name(node.func) in _ROUNDING_CALLS
            for node in self._nodes
        )

    def stops_after(self, count: str, total: Collection[str], size: Collection[str]) -> bool:
        """Whether it takes `count` rounds, and cannot see that `total` is more than `count * size`.

        `total` and `size` are the parameters that hold those numbers.
        """
        users = list(self._users(count))
        loops = [each for each in users if isinstance(each, ast.Call) and last_name(each.func) == "range"]
        others = [each for each in users if each not in loops]
        others += [each for name in total for each in self._users(name)]
        is_measuring = any(isinstance(node, ast.Attribute) and node.attr in _MEASURES for node in self._nodes)
        is_end = all(_is_name(each.args[len(each.args) > 1], [count]) for each in loops)
        return bool(loops) and is_end and not is_measuring and all(_scales(each, size) for each in others)

    def _users(self, name: str) -> Iterator[ast.AST]:
        for node in ast.walk(self._entry):
            if any(_is_name(child, [name]) for child in ast.iter_child_nodes(node)):
                yield node


def _is_name(node: ast.AST, names: Collection[str]) -> bool:
    return isinstance(node, ast.Name) and node.id in names


def _scales(node: ast.AST, size: Collection[str]) -> bool:
    """Whether it is a product, with another factor than `size`."""
    match node:
        case ast.BinOp(left, ast.Mult(), right):
            return not (_is_name(left, size) or _is_name(right, size))
    return False


def _rounds_up(node: ast.AST) -> bool:
    match node:
        case ast.BinOp(
            ast.BinOp(ast.BinOp(_, ast.Add(), added), ast.Sub(), ast.Constant(1)), ast.FloorDiv(), size
        ):
            return ast.dump(added) == ast.dump(size)
    return False

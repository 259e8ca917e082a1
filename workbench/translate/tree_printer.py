"""The typed tree as text, for a person who is looking for a fault in the translator."""

from collections.abc import Iterator

from workbench.translate.tree import Block, For, Function, If, Op, Set, Type, Var, While
from workbench.translate.tree_walks import functions_under


def tree_text(entry: Function) -> str:
    """The helpers come first. Variables that share a name are numbered."""
    return "\n".join(line for each in functions_under(entry) for line in _TreePrinter().function(each))


def type_text(type: Type) -> str:
    if type.form in ("token", "nothing"):
        return type.form
    form = "" if type.form == "tile" else f"{type.form} of "
    return f"{form}{type.dtype}" + (f"[{', '.join(map(str, type.shape))}]" if type.shape else "")


class _TreePrinter:
    def __init__(self) -> None:
        self.namesakes: dict[str, dict[Var, int]] = {}

    def var(self, var: Var) -> str:
        numbers = self.namesakes.setdefault(var.root.name, {})
        number = numbers.setdefault(var.root, len(numbers))
        return var.root.name + (f"#{number}" if number else "")

    def typed(self, variables: list[Var]) -> str:
        return ", ".join(f"{self.var(var)}: {type_text(var.type)}" for var in variables)

    def op(self, op: Op) -> str:
        if op.var:
            return self.var(op.var)
        options = [
            f"{key}={value.name if isinstance(value, Function) else value}"
            for key, value in op.options.items()
            if value is not None
        ]
        return f"{op.code}<{type_text(op.type)}>({', '.join([*map(self.op, op.args), *options])})"

    def function(self, function: Function) -> list[str]:
        return [f"def {function.name}({self.typed(function.params)}):", *self.block(function.body, "  ")]

    def block(self, block: Block, indent: str) -> Iterator[str]:
        for each in block:
            parts: dict[str, Block] = {}
            match each:
                case Set(targets=targets):
                    left = f"{'let ' * each.declares}{self.typed(targets)} = " if targets else ""
                    parts = {left + self.op(each.value): []}
                case If():
                    parts = {f"if {self.op(each.condition)}:": each.then, "else:": each.otherwise}
                case For():
                    bounds = ", ".join(map(self.op, filter(None, (each.start, each.stop, each.step))))
                    parts = {f"for {self.var(each.index)} in range({bounds}):": each.body}
                case While():
                    parts = {"loop:": each.test, f"while {self.op(each.condition)}:": each.body}
            for heading, inner in parts.items():
                yield f"{indent}{heading}  # line {each.place.line}"
                yield from self.block(inner, indent + "  ")

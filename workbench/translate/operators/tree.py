"""The Rust of an operator before it is printed: variables, expressions and statements."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Literal

from workbench.base.errors import Place
from workbench.translate.operators.kinds import Type

Binding = IntEnum(
    "Binding", "OPEN OR AND COMPARE BIT_OR BIT_XOR BIT_AND SHIFT SUM PRODUCT CAST UNARY POSTFIX"
)
_OPERATORS = {
    **{"||": Binding.OR, "&&": Binding.AND, "|": Binding.BIT_OR, "^": Binding.BIT_XOR, "&": Binding.BIT_AND},
    **dict.fromkeys(("==", "!=", "<", "<=", ">", ">="), Binding.COMPARE),
    **dict.fromkeys(("<<", ">>"), Binding.SHIFT),
    **dict.fromkeys("+-", Binding.SUM),
    **dict.fromkeys("*/%", Binding.PRODUCT),
}
_REVERSED = {"int <": ">=", "int <=": ">", "int >": "<=", "int >=": "<"}


class Effect(IntEnum):
    """What an expression does on the device. Reading makes a new array at most."""

    NOTHING = 0
    READS = 1
    WRITES = 2


@dataclass(eq=False)
class Var:
    """A Rust variable, constant or function. One without a `name` is a temporary.

    `is_ref` says that it holds the borrowed form of its type, and `bases` what it borrows from.
    `origin` is the operator's parameter whose value it has, and `rust` its final name.
    """

    type: Type
    name: str = ""
    is_ref: bool = False
    bases: tuple["Var", ...] = ()
    is_global: bool = False
    origin: str = ""
    rust: str = ""


@dataclass(frozen=True)
class Code:
    """An expression: `texts` with `args` between them, each of which must bind as tightly as its `needs`.

    A `loose` one leaves its type to inference. One that `fails` may return an `Err` that Python has too.
    `tag` marks the shapes that later steps rewrite.
    """

    texts: tuple[str, ...]
    args: tuple["Code | Var", ...] = ()
    needs: tuple[Binding, ...] = ()
    binding: Binding = Binding.POSTFIX
    loose: bool = False
    fails: bool = False
    effect: Effect = Effect.NOTHING
    tag: str = ""


Expression = Code | Var


def literal(text: str, loose: bool = False) -> Code:
    return Code((text,), binding=Binding.UNARY if text.startswith("-") else Binding.POSTFIX, loose=loose)


def code(template: str, *args: Expression, effect: Effect = Effect.NOTHING, tag: str = "") -> Code:
    """Each `{}` takes an argument. It fails if it has a `?`, unless it only makes a new array."""
    texts = tuple(template.split("{}"))
    assert len(texts) == len(args) + 1, template
    needs = tuple(
        Binding.POSTFIX
        if after[:1] in (".", "[") and after[:2] != ".."
        else Binding.UNARY
        if before[-1:] in ("&", "!", "-", "*") or after.startswith(" as ")
        else Binding.OPEN
        for before, after in itertools.pairwise(texts)
    )
    binding = Binding.UNARY if template[:1] in ("&", "!", "-", "*") else Binding.POSTFIX
    binding = Binding.CAST if " as " in texts[-1] else binding
    binding = Binding.OPEN if template.startswith(("if ", "unsafe ")) else binding
    fails = "?" in template and effect != Effect.READS
    return Code(texts, args, needs, binding, fails=fails, effect=effect, tag=tag)


def listed(opening: str, items: list[Expression], closing: str) -> Code:
    made = code(opening + ", ".join(["{}"] * len(items)) + closing, *items)
    return replace(made, loose=all(map(is_loose, items)))


def tuple_of(items: list[Expression]) -> Code:
    made = listed("(", items, ",)" if len(items) == 1 else ")")
    return replace(made, loose=any(map(is_loose, items)))


def binary(left: Expression, operator: str, right: Expression) -> Code:
    binding = _OPERATORS[operator]
    # Rust's order of bitwise operators surprises readers, and `as T <` would start generics.
    is_bitwise = Binding.BIT_OR <= binding <= Binding.SHIFT
    tighter = Binding.UNARY if is_bitwise else Binding(binding + 1)
    first = Binding.BIT_OR if binding == Binding.COMPARE else tighter if is_bitwise else binding
    first = Binding.UNARY if operator == "<" and _ends_in_cast(left) else first
    second = binding if operator in ("&&", "||") else tighter
    is_untyped = (
        binding > Binding.COMPARE and is_loose(left) and (is_loose(right) or binding == Binding.SHIFT)
    )
    return Code(("", f" {operator} ", ""), (left, right), (first, second), binding, is_untyped, tag=operator)


def _ends_in_cast(node: Expression) -> bool:
    return isinstance(node, Code) and (
        node.binding == Binding.CAST or (not node.texts[-1] and _ends_in_cast(node.args[-1]))
    )


def negated(node: Expression) -> Expression:
    """An order of floats is not turned around, since NaN has none."""
    if isinstance(node, Code) and node.tag == "!":
        return node.args[0]
    if isinstance(node, Code) and node.tag in ("==", "!="):
        return binary(node.args[0], "!=" if node.tag == "==" else "==", node.args[1])
    if isinstance(node, Code) and (symbol := _REVERSED.get(node.tag)):
        return replace(binary(node.args[0], symbol, node.args[1]), tag=f"int {symbol}")
    if isinstance(node, Code) and node.tag in ("is_some", "is_none"):
        other = "is_none" if node.tag == "is_some" else "is_some"
        return code(f"{{}}.{other}()", *node.args, tag=other)
    return code("!{}", node, tag="!")


def presence_of(option: Expression) -> Code:
    is_lent = isinstance(option, Code) and option.texts in (("", ".as_ref()"), ("", ".as_deref()"))
    return code(
        "{}.is_some()", option.args[0] if isinstance(option, Code) and is_lent else option, tag="is_some"
    )


def as_in_cupy(chain: Expression) -> Code:
    """The runtime follows torch, so this declines the element types that CuPy widens further."""
    return code("{}.as_in_cupy()?", chain, tag="cupy")


def is_loose(node: Expression) -> bool:
    return isinstance(node, Code) and node.loose


def walk(node: Expression) -> Iterator[Expression]:
    yield node
    for arg in node.args if isinstance(node, Code) else ():
        yield from walk(arg)


def variables(node: Expression) -> Iterator[Var]:
    return (each for each in walk(node) if isinstance(each, Var))


def effect_of(node: Expression) -> Effect:
    return max((each.effect for each in walk(node) if isinstance(each, Code)), default=Effect.NOTHING)


def must_run(node: Expression) -> bool:
    return any(isinstance(each, Code) and (each.fails or each.effect == Effect.WRITES) for each in walk(node))


def rewritten(node: Expression, change: Callable[[Expression], Expression | None]) -> Expression:
    """With each outermost part for which `change` gives something replaced by that."""
    if (new := change(node)) is not None:
        return new
    return (
        replace(node, args=tuple(rewritten(a, change) for a in node.args)) if isinstance(node, Code) else node
    )


@dataclass(eq=False)
class Block:
    statements: list["Statement"] = field(default_factory=list)
    results: list[Expression] = field(default_factory=list)


@dataclass(eq=False)
class Statement:
    """One Rust statement. `pattern` has a `{}` for each variable that it `defines`.

    let:      `let PATTERN = head;`, or just `head;` without a pattern
    if:       `let PATTERN = if head {..} else {..};`, and with a `binder`, `if let Some(binder) = head`
    let_else: `let Some(binder) = head else {..};`
    for:      `for binder in head {..}`
    loop:     `loop {..}`
    change:   `head;`, which does nothing but alter the variables in `alters`
    exit:     `head;`, which leaves the function, the loop or its turn
    """

    kind: Literal["let", "if", "let_else", "for", "loop", "change", "exit"]
    place: Place
    head: Expression
    defines: list[Var] = field(default_factory=list)
    pattern: str = ""
    blocks: list[Block] = field(default_factory=list)
    binder: Var | None = None
    alters: list[Var] = field(default_factory=list)


def statements_under(block: Block) -> Iterator[Statement]:
    for statement in block.statements:
        yield statement
        for inner in statement.blocks:
            yield from statements_under(inner)


def expressions_under(block: Block) -> Iterator[Expression]:
    for statement in block.statements:
        yield statement.head
        for inner in statement.blocks:
            yield from expressions_under(inner)
    yield from block.results


@dataclass(eq=False)
class Function:
    """`var` names it. `ambient` has the device and the supplied functions, as far as it uses them."""

    var: Var
    place: Place
    doc: str
    parameters: list[Var]
    body: Block
    result: Type
    is_public: bool = False
    ambient: list[Var] = field(default_factory=list)
    is_unsafe: bool = False
    fails: bool = False
    effect: Effect = Effect.NOTHING

    @property
    def is_fallible(self) -> bool:
        return self.is_public or self.fails or self.effect != Effect.NOTHING

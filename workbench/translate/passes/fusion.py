"""Fuses a float product into the sum that is its only use, as Python's compiler does and Rust's does not."""

from collections import Counter

from workbench.translate.operands import is_float
from workbench.translate.tree import (
    Block,
    For,
    Function,
    If,
    Op,
    Set,
    Var,
    While,
    assigned_in,
    blocks_of,
    operands_of,
)

# The product that a variable holds; None once one of its factors has changed.
Products = dict[Var, Op | None]


def fuse_products(function: Function) -> None:
    _fuse_block(function.body, {}, _uses(function.body))


def _uses(block: Block) -> Counter[Var]:
    uses: Counter[Var] = Counter()
    for statement in block:
        uses.update(op.var for operand in operands_of(statement) for op in operand.walk() if op.var)
        if isinstance(statement, If) and statement.constant:
            # Python compiles only one of these arms.
            uses += _uses(statement.then) | _uses(statement.otherwise)
        else:
            for inner in blocks_of(statement):
                uses += _uses(inner)
    return uses


def _fuse_block(block: Block, products: Products, uses: Counter[Var]) -> None:
    for statement in block:
        if isinstance(statement, For | While):
            _forget(products, assigned_in([statement]))
        for operand in operands_of(statement):
            for op in reversed(list(operand.walk())):
                _fuse(op, products, uses)
        for inner in blocks_of(statement):
            _fuse_block(inner, dict(products), uses)
        _forget(products, assigned_in([statement]))
        if isinstance(statement, Set) and statement.value.name == "mul" and not statement.targets[0].escapes:
            # If this overwrites one of its own factors, fusing it leaves the assignment dead and the factor whole.
            products[statement.targets[0]] = statement.value


def _forget(products: Products, changed: set[Var]) -> None:
    for var, product in products.items():
        if product and product.reads() & changed:
            products[var] = None


def _fuse(op: Op, products: Products, uses: Counter[Var]) -> None:
    if op.name not in ("add", "sub") or not is_float(op.dtype):
        return
    side = next(
        (index for index, arg in enumerate(op.args) if arg.name == "mul" or arg.var in products), None
    )
    if side is None:
        return
    term, addend = op.args[side], op.args[1 - side]
    product = (products[term.var] if uses[term.var] == 1 else None) if term.var else term
    if product is None or product.options != op.options:
        return
    left, right = (factor.copy() for factor in product.args)
    if op.name == "sub" and side == 0:
        addend = Op("neg", [addend], addend.type)
    elif op.name == "sub":
        left = Op("neg", [left], left.type)
    op.become(Op("fma", [left, right, addend], op.type, op.options))

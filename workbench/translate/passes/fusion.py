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
    ops_in,
)

# The assignment that gave a variable its product; None once one of the factors has changed.
Products = dict[Var, Set | None]


def fuse_products(function: Function) -> None:
    _Fusion(function.body).block(function.body, {})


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


def _forget(products: Products, changed: set[Var]) -> None:
    for var, product in products.items():
        if product and product.value.reads() & changed:
            products[var] = None


class _Fusion:
    def __init__(self, body: Block) -> None:
        self.body, self.uses = body, _uses(body)

    def block(self, block: Block, products: Products) -> None:
        for statement in block:
            if isinstance(statement, For | While):
                _forget(products, assigned_in([statement]))
            for operand in operands_of(statement):
                for op in reversed(list(operand.walk())):
                    if op.name in ("add", "sub") and is_float(op.dtype):
                        self._fuse(op, products)
            for inner in blocks_of(statement):
                self.block(inner, dict(products))
            _forget(products, assigned_in([statement]))
            if isinstance(statement, Set) and statement.value.name == "mul":
                product = statement.targets[0]
                products |= {} if product.escapes else {product: statement}

    def _fuse(self, op: Op, products: Products) -> None:
        sides = [index for index, arg in enumerate(op.args) if arg.name == "mul" or arg.var in products]
        if not sides:
            return
        product, addend = op.args[sides[0]], op.args[1 - sides[0]]
        if product.var:
            held = products[product.var]
            if held is None or self.uses[product.var] != 1 or held.value.options != op.options:
                return
            self._spare_factors(held, products)
            product = held.value
        if product.options != op.options:
            return
        left, right = (factor.copy() for factor in product.args)
        if op.name == "sub" and sides[0] == 0:
            addend = Op("neg", [addend], addend.type)
        elif op.name == "sub":
            left = Op("neg", [left], left.type)
        op.become(Op("fma", [left, right, addend], op.type, op.options))

    def _spare_factors(self, product: Set, products: Products) -> None:
        """`x = x * y` gets a variable of its own, because the fused sum needs the old `x`."""
        old = product.targets[0]
        if old.root not in product.value.reads():
            return
        new = product.targets[0] = Var(old.name, old.type, old.temporary)
        self.uses[new], products[new] = self.uses[old], product
        for op in ops_in(self.body):
            if op.var is old:
                op.options = {**op.options, "var": new}

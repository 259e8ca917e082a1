"""Which broadcasts the support crate's methods do by themselves, so that the Rust need not spell them."""

from workbench.translate.opcodes import Opcode
from workbench.translate.symbols import ONE
from workbench.translate.tree import Op, Type


def narrowed(op: Op) -> Op:
    """The smallest value that a method's argument can be, for one that stands for `op`."""
    if op.code == Opcode.BROADCAST:
        return narrowed(op.args[0])
    if op.code == Opcode.NEG and (inner := narrowed(op.args[0])) is not op.args[0]:
        return Op(Opcode.NEG, [inner], Type(op.dtype, inner.shape), op.options)
    if op.code == Opcode.RESHAPE and len(op.shape) == 2 and op.shape == (ONE, *op.args[0].shape):
        return op.args[0]
    return op


def is_whole(op: Op) -> bool:
    return narrowed(op) is op


def is_wider(op: Op, other: Op) -> bool:
    """Whether `op` makes the better receiver of a method, which must have the result's shape."""
    return _width(op) > _width(other)


def _width(op: Op) -> tuple[bool, bool, bool]:
    return is_whole(op), bool(narrowed(op).shape), op.code != Opcode.BROADCAST

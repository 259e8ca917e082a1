"""Checks that a pass has left the tree well formed. It runs with TILEPORT_VERIFY_TREE=1, as in the tests."""

import os
import re
from collections.abc import Callable
from typing import TypeVarTuple

from workbench.translate import opcodes
from workbench.translate.opcodes import Opcode
from workbench.translate.symbols import BOOL, I32, ONE
from workbench.translate.tree import TOKEN, Block, For, Function, If, Op, Set, Statement, Type, Var, While
from workbench.translate.tree_printer import tree_text, type_text
from workbench.translate.tree_walks import callee, functions_under, operands_of, ops_of, statements_in

_Rest = TypeVarTuple("_Rest")
_SOURCES = (Opcode.VAR, Opcode.UNSET, Opcode.BID, Opcode.NUM_BLOCKS, Opcode.IOTA)
_SIGN_AND_ROUNDING = (Opcode.NEG, Opcode.INVERT, Opcode.ABS, Opcode.FLOOR, Opcode.CEIL)
_UNARY = (*opcodes.FLOAT_FUNCTIONS, *_SIGN_AND_ROUNDING, Opcode.ASSUME, Opcode.LOOP_END, Opcode.CUMSUM)
_BINARY = (*opcodes.OPERATORS, *opcodes.DIVISIONS, Opcode.MIN, Opcode.MAX, Opcode.POW, Opcode.ATAN2)
_CONVERSIONS = (Opcode.CAST, Opcode.BITCAST, Opcode.ISNAN)
_MOVES = (Opcode.BROADCAST, Opcode.RESHAPE, Opcode.PERMUTE, Opcode.REDUCE)
# Patterns over the forms of the operands, without the token that an access waits for.
_SIGNATURES = {
    "": (*opcodes.CONSTANTS, *_SOURCES, Opcode.NEW_TOKEN, Opcode.DEPENDENCY),
    "tile": (*_UNARY, *_CONVERSIONS, *_MOVES, Opcode.PACK, Opcode.UNPACK, Opcode.BOXED, Opcode.ASSERT),
    "tile tile": (*_BINARY, *opcodes.COMPARISONS, Opcode.POWI, Opcode.CAT, Opcode.HOW),
    "tile tile tile": (Opcode.FMA, Opcode.SELECT, Opcode.MMA),
    "(tile ?){5}": (Opcode.MMA_SCALED,),
    "(tile ?)*": (*opcodes.INDICES, Opcode.EXTRACT, Opcode.INSERT, Opcode.PRINT),
    "array|list": (*opcodes.VIEWS, Opcode.EXTENT, Opcode.STRIDE, Opcode.NUM_TILES),
    "array( index)?( tile| boxed)+": (Opcode.AT, Opcode.AT_OFFSETS, Opcode.OWN_AT, Opcode.OWN_ROW),
    "(array|list)( tile)+": (*opcodes.PARTS, Opcode.LIST_STRIDE, Opcode.MAPPED_TILE),
    "array index how": (Opcode.LOAD,),
    "array index tile how": (Opcode.STORE,),
    "view (mixed_)?index": (Opcode.RAW_LOAD,),
    "view (mixed_)?index tile": (Opcode.RAW_STORE, Opcode.ATOMIC_TILE),
    "summand": (Opcode.VALUE_OF,),
    "summand (tile|summand)": (Opcode.FUSED_IF, Opcode.FUSED_SUM),
    "tile( tile)?": (Opcode.SUMMAND, Opcode.PRODUCT),
    "lanes": (Opcode.MASK_OF,),
    "lanes tile tile": (Opcode.MASKED,),
    "lanes tile how": (Opcode.GATHER, Opcode.SCATTER),
    "lanes tile( tile)?": (Opcode.ATOMIC,),
    "coordinates": (Opcode.COORDINATE,),
    "loaded": (Opcode.TILE_OF, Opcode.TOKEN_OF),
    "token( token)+": (Opcode.JOIN,),
    ".*": (Opcode.CALL, Opcode.RETURN),
}
OPERANDS = {code: re.compile(pattern) for pattern, codes in _SIGNATURES.items() for code in codes}


class BrokenTree(AssertionError):
    """A fault of the translator itself."""


def run_pass(change: Callable[[Function, *_Rest], None], entry: Function, *args: *_Rest) -> None:
    change(entry, *args)
    verify_after(change.__name__, entry)


def verify_after(step: str, entry: Function) -> None:
    for function in functions_under(entry) if os.environ.get("TILEPORT_VERIFY_TREE") else ():
        try:
            _TreeVerifier(function).block(function.body, {param.root for param in function.params})
        except BrokenTree as fault:
            raise BrokenTree(f"after {step}, in {function.name}, {fault}\n{tree_text(entry)}") from None


class _TreeVerifier:
    def __init__(self, function: Function) -> None:
        self.line, self.seen = function.place.line, set[Op]()
        # Until they are declared, variables outlive their block, as in Python.
        self.is_declared = any(isinstance(s, Set) and s.declares for s in statements_in(function.body))

    def expect(self, holds: object, fault: str) -> None:
        if not holds:
            raise BrokenTree(f"line {self.line}: {fault}")

    def block(self, block: Block, before: set[Var]) -> set[Var]:
        """Gives the variables that may have a value afterwards."""
        visible = set(before)
        for statement in block:
            self.statement(statement, visible)
        return visible

    def statement(self, statement: Statement, visible: set[Var]) -> None:
        inner = self.block(statement.test, visible) if isinstance(statement, While) else visible
        self.line = statement.place.line
        for op in ops_of(statement):
            self.operation(op, inner)
        if isinstance(statement, Set):
            self.assignment(statement, visible)
            return
        wanted = Type(I32 if isinstance(statement, For) else BOOL)
        self.expect(all(op.type == wanted for op in operands_of(statement)), f"expected {wanted.dtype}")
        if isinstance(statement, If):
            inner = inner | {var.root for var in statement.yields}
            after = self.block(statement.then, inner) | self.block(statement.otherwise, inner)
            visible |= inner if self.is_declared else after
        elif isinstance(statement, For | While):
            index = {statement.index} if isinstance(statement, For) else set()
            after = self.block(statement.body, inner | index) - index
            visible |= set() if self.is_declared else after

    def assignment(self, statement: Set, visible: set[Var]) -> None:
        helper, targets = callee(statement.value), {var.root for var in statement.targets}
        given = helper.results if helper else [statement.value] * bool(targets)
        if statement.value.type.form == "loaded" and statement.targets[1:]:
            parts = Type(statement.value.dtype, statement.value.shape), TOKEN
            given = [Op(statement.value.code, [], type) for type in parts]
        self.expect(_fit(given, statement.targets), "the targets do not fit their value")
        self.expect(targets <= visible or statement.declares or not self.is_declared, "a target has no `let`")
        visible |= targets

    def operation(self, op: Op, visible: set[Var]) -> None:
        self.expect(op not in self.seen, f"one {op.code} stands in two places")
        self.seen.add(op)
        if op.var:
            self.expect(op.var.root in visible, f"`{op.var.name}` has no value here")
        args = op.args[:-1] if op.options.get("after") else op.args
        self.expect(args is op.args or op.args[-1].type == TOKEN, f"{op.code} waits for no token")
        self.expect(args is op.args or op.type.form in ("token", "loaded"), f"{op.code} gives no token")
        forms = " ".join(map(_form, args))
        self.expect(OPERANDS[op.code].fullmatch(forms), f"{op.code} cannot take ({forms})")
        if not _has_right_types(op, args):
            types = ", ".join(type_text(arg.type) for arg in args)
            self.expect(False, f"{op.code} of ({types}) cannot give {type_text(op.type)}")


def _form(op: Op) -> str:
    return op.code.value if op.type.form == "nothing" else op.type.form.replace("tensor", "array")


def _fit(values: list[Op], variables: list[Var]) -> bool:
    """An array's parameter says how it is cut, which its reads do not."""
    pairs = zip(values, variables, strict=False)
    return len(values) == len(variables) and all(
        op.type == var.type or op.type.form == "array" for op, var in pairs
    )


def _has_right_types(op: Op, args: list[Op]) -> bool:
    if op.var:
        return _fit([op], [op.var.root])
    if helper := callee(op):
        return _fit(args, helper.params)
    if op.code in (*_UNARY, *_BINARY, Opcode.FMA):
        return all(arg.type == op.type for arg in args)
    if op.code in opcodes.COMPARISONS:
        return args[0].type == args[1].type and op.type == Type(BOOL, args[0].shape)
    if op.code in (*_CONVERSIONS, Opcode.POWI, Opcode.MASKED):
        return op.shape == args[0].shape
    if op.code in (*_MOVES, Opcode.CAT, Opcode.EXTRACT, Opcode.INSERT) and op.dtype != args[0].dtype:
        return False
    match op.code, [arg.shape for arg in args]:
        case Opcode.SELECT, _:
            return [arg.type for arg in args] == [Type(BOOL, op.shape), op.type, op.type]
        case Opcode.BROADCAST, [shape] if shape:
            pairs = zip(shape, op.shape, strict=False)
            return len(shape) == len(op.shape) and all(
                a in (ONE, b) or not (a.known and b.known) for a, b in pairs
            )
        case Opcode.PERMUTE, [shape]:
            return op.shape == tuple(shape[axis] for axis in op.options["axes"])
        case Opcode.REDUCE, [shape]:
            return op.shape == tuple(size for axis, size in enumerate(shape) if axis != op.options["axis"])
        case Opcode.MMA | Opcode.MMA_SCALED, [x, y, *_]:
            return op.type == args[2].type and x[-1] == y[-2] and op.shape == (*x[:-1], y[-1])
        case Opcode.LOAD, _:
            return len(args[1].args) == len(op.shape)
        case Opcode.INDEX, _:
            return all(arg.type == Type(I32) for arg in args)
    return True

"""The verifier finds each kind of broken tree, and the printer shows it."""

import pytest

from tests.support.arrays import floats
from workbench.base.errors import Place
from workbench.translate import entries
from workbench.translate.conversions import literal
from workbench.translate.opcodes import Opcode
from workbench.translate.rust.spelling import RULES
from workbench.translate.symbols import BOOL, F32, I32, dtype_of, known
from workbench.translate.tree import NOTHING, TOKEN, For, Function, If, Op, Set, Type, Var, While, read
from workbench.translate.tree_printer import tree_text
from workbench.translate.tree_verifier import OPERANDS, BrokenTree, verify_after

HERE = Place("kernel.py", 3)


def tile(*sizes, dtype=F32):
    return Type(dtype, tuple(map(known, sizes)))


X, WIDE, FLAG = Var("x", tile(4)), Var("wide", tile(4, 8)), Var("flag", Type(BOOL))
ARRAY = Var("array", Type(dtype_of("array"), form="array"))
Y, INDEX = Var("y", tile(4)), Var("i", Type(I32))


def kernel(*body):
    return Function("kernel", HERE, [], [X, WIDE, FLAG, ARRAY], list(body))


def computes(code, args, type, **options):
    operands = [read(arg) if isinstance(arg, Var) else arg for arg in args]
    return Set(HERE, [Var("result", type)], Op(code, operands, type, options))


def copies(target, source, declares=False):
    return Set(HERE, [target], read(source), declares)


def loop(*body):
    return For(HERE, INDEX, literal(0, I32), literal(2, I32), None, list(body))


def load(type, *more, **options):
    index = Op(Opcode.INDEX, [literal(0, I32)], NOTHING)
    how = Op(Opcode.HOW, [literal(True, BOOL), literal(True, BOOL)], NOTHING)
    return computes(Opcode.LOAD, [ARRAY, index, how, *more], type, **options)


def calls(argument, returned):
    body = [Set(HERE, [], Op(Opcode.RETURN, [read(returned)], NOTHING))]
    helper = Function("helper", HERE, [], [Y], body)
    return Set(
        HERE, [Var("result", Y.type)], Op(Opcode.CALL, [read(argument)], NOTHING, {"function": helper})
    )


def new_token():
    return Op(Opcode.NEW_TOKEN, [], TOKEN)


BROKEN = {
    "use before definition": ([copies(X, Y), copies(Y, X)], "`y` has no value"),
    "the other arm": ([If(HERE, read(FLAG), [copies(Y, X)], [copies(X, Y)])], "`y` has no value"),
    "index after its loop": ([loop(), computes(Opcode.NEG, [INDEX], Type(I32))], "`i` has no value"),
    "outside its let": ([loop(copies(Y, X, declares=True)), copies(X, Y)], "`y` has no value"),
    "no let": ([copies(Var("z", X.type), X, declares=True), copies(Y, X)], "has no `let`"),
    "the caller's variable": ([calls(X, X)], "in helper, line 3: `x` has no value"),
    "argument": ([calls(WIDE, Y)], r"call of \(f32\[4, 8\]\)"),
    "target": ([copies(Y, WIDE)], "targets do not fit"),
    "condition": ([While(HERE, [], read(X), [])], "expected bool"),
    "shared node": ([computes(Opcode.ADD, [read(X)] * 2, X.type)], "stands in two places"),
    "operand count": ([computes(Opcode.ADD, [X], X.type)], r"add cannot take \(tile\)"),
    "operand form": ([computes(Opcode.NEG, [ARRAY], X.type)], r"neg cannot take \(array\)"),
    "implicit broadcast": ([computes(Opcode.ADD, [X, WIDE], WIDE.type)], "add of"),
    "comparison": ([computes(Opcode.LT, [X, X], X.type)], "lt of"),
    "cast": ([computes(Opcode.CAST, [X], tile(8, dtype=I32))], "cast of"),
    "reshape": ([computes(Opcode.RESHAPE, [X], tile(2, 2, dtype=I32))], "reshape of"),
    "broadcast": ([computes(Opcode.BROADCAST, [X], tile(8))], "broadcast of"),
    "select": ([computes(Opcode.SELECT, [X, X, X], X.type)], "select of"),
    "permute": ([computes(Opcode.PERMUTE, [WIDE], WIDE.type, axes=(1, 0))], "permute of"),
    "reduce": ([computes(Opcode.REDUCE, [WIDE], tile(4), axis=0)], "reduce of"),
    "mma": ([computes(Opcode.MMA, [WIDE] * 3, WIDE.type)], "mma of"),
    "index rank": ([load(WIDE.type)], "load of"),
    "stray token": ([load(X.type, new_token())], r"load cannot take \(array index how token\)"),
    "lost wait": ([load(X.type, after=True)], "load waits for no token"),
    "lost token": ([load(X.type, new_token(), after=True)], "load gives no token"),
    "joined tile": ([computes(Opcode.JOIN, [new_token(), X], TOKEN)], "join cannot take"),
}


@pytest.mark.parametrize("fault", BROKEN)
def test_a_broken_tree_is_found(fault):
    body, message = BROKEN[fault]
    with pytest.raises(BrokenTree, match=message):
        verify_after("a pass", kernel(*body))


def test_a_sound_tree_is_accepted_and_printed():
    negated = computes(Opcode.NEG, [Y], Y.type)
    function = kernel(loop(If(HERE, read(FLAG), [copies(Y, X)], [])), negated, calls(X, Y))
    verify_after("a pass", function)
    assert tree_text(function).replace("  # line 3", "").splitlines() == [
        "def helper(y: f32[4]):",
        "  return<nothing>(y)",
        "def kernel(x: f32[4], wide: f32[4, 8], flag: bool, array: array of array.dtype):",
        "  for i in range(literal<i32>(value=0), literal<i32>(value=2)):",
        "    if flag:",
        "      y: f32[4] = x",
        "    else:",
        "  result: f32[4] = neg<f32[4]>(y)",
        "  result#1: f32[4] = call<nothing>(x, function=helper)",
    ]


def test_a_faulty_pass_is_named_and_its_tree_shown(porting, monkeypatch):
    def turn_round(function, findings):
        function.body.reverse()

    monkeypatch.setattr(entries, "hoist_loads", turn_round)
    with pytest.raises(BrokenTree, match=r"(?s)after turn_round, .*no value.*def reads_what_it_wrote\("):
        porting("memory_access:reads_what_it_wrote", (1, floats(24), 4)).draft()


def test_every_operation_has_a_signature_and_a_spelling():
    assert OPERANDS.keys() == set(Opcode)
    printed_by_their_users = {Opcode.CALL, Opcode.RETURN, Opcode.UNSET, Opcode.INDEX, Opcode.MIXED_INDEX}
    assert RULES.keys() == set(Opcode) - printed_by_their_users

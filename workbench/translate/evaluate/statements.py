"""Python's statements."""

import ast

from workbench.translate import arithmetic
from workbench.translate.api import attributes, operators, python_builtins
from workbench.translate.arithmetic import spelled
from workbench.translate.builder import Builder
from workbench.translate.evaluate import calls, expressions, loops
from workbench.translate.evaluate.branches import Arm, branch
from workbench.translate.evaluate.expressions import assign
from workbench.translate.evaluate.frames import CallFrame, snapshot
from workbench.translate.evaluate.jumps import RUNNING, EndOfArm, GuardedFor
from workbench.translate.evaluate.liveness import assigned
from workbench.translate.symbols import Sym, any_of, holds, negate
from workbench.translate.tree import Comment, If, Op, Set
from workbench.translate.typed_constants import with_typed_parts
from workbench.translate.values import Const, Span, Value, describe, fresh
from workbench.translate.variants import LocalSplit, Restart, Split

MAX_SPLITS = 500


def run(b: Builder, frame: CallFrame, body: list[ast.stmt]) -> None:
    for node in body:
        b.place = frame.place(node.lineno)
        b.findings.translated.add(b.place)
        start = len(b.block)
        if node.lineno not in frame.commented:
            frame.commented.add(node.lineno)
            b.block += [Comment(b.place, *each) for each in frame.source.comments.get(node.lineno, [])]
        _run_or_split(b, frame, node)
        if chosen := _chosen_type(frame, node):
            for comment in (each for each in b.block[start:] if isinstance(each, Comment)):
                comment.subject = chosen


def _chosen_type(frame: CallFrame, node: ast.stmt) -> Sym | None:
    match node:
        case ast.Assign(targets=[ast.Name(name)]) if isinstance(value := frame.env.get(name), Const):
            return value.sym if value.sym.kind == "dtype" and value.sym.op == "if" else None
    return None


def _run_or_split(b: Builder, frame: CallFrame, node: ast.stmt) -> None:
    """A compound statement is split only for its header, since those inside it split themselves."""
    env, emitted, defined = dict(frame.env), len(b.block), len(frame.defined)
    try:
        _run_one(b, frame, node)
    except LocalSplit as split:
        if b.is_static:
            raise
        if len(b.variant.joined) > MAX_SPLITS:
            raise Split(split.condition, split.reason) from None
        frame.env, b.place = env, frame.place(node.lineno)
        del b.block[emitted:], frame.defined[defined:]
        _split(b, frame, node, split)


def _split(b: Builder, frame: CallFrame, node: ast.stmt, split: Split) -> None:
    def run_side() -> None:
        outer, b.cases = b.cases, (*b.cases, b.path[-1])
        try:
            _run_or_split(b, frame, node)
        finally:
            b.cases = outer

    _rule_out_other_modes(b, split.condition)
    b.join(split.condition, split.reason)
    b.differs(f"Rust needs this line once for each side of `{split.condition}`")
    condition = Const(split.condition, spelled(split.condition))
    branch(b, frame, condition, Arm(run_side), Arm(run_side), frame.source.liveness.after(node))
    if b.block and isinstance(last := b.block[-1], If) and last.constant == split.condition:
        last.is_split = True


def _rule_out_other_modes(b: Builder, condition: Sym) -> None:
    """The `else` of a ladder over modes is for the one that is left. No line is copied for another value."""
    last = condition if condition.op == "eq" else negate(condition)
    if last.op != "eq" or last.args[0].op != "param" or not last.args[1].known:
        return
    mode = last.args[0]
    ladder = [each for each in b.path if each.op == "ne" and each.args[0] == mode and each.args[1].known]
    is_named = any_of([*map(negate, ladder), last])
    is_new = (tuple(ladder), last) not in b.variant.certain
    if len(ladder) > 1 and is_new and all(holds(is_named, each) for each in b.variant.launches):
        values = ", ".join(str(each.args[1]) for each in ladder)
        b.variant.certain[tuple(ladder), last] = f"{mode} must be {values} or {last.args[1]}"
        raise Restart


def _run_one(b: Builder, frame: CallFrame, node: ast.stmt) -> None:
    def value_of(expression: ast.expr) -> Value:
        return expressions.evaluate(b, frame, expression)

    match node:
        case ast.Assign(targets=[ast.Name(name)], value=ast.Constant(False)) if name == RUNNING:
            frame.note_exit(b)
            assign(b, frame, node.targets[0], value_of(node.value))
        case ast.Assign():
            value = value_of(node.value)
            for target in node.targets:
                value = assign(b, frame, target, value)
            _mark_idle_call(b, node)
        case ast.AnnAssign():
            if node.value:
                assign(b, frame, node.target, value_of(node.value))
        case ast.AugAssign(target=ast.Name(name)):
            current = ast.copy_location(ast.Name(name, ast.Load()), node)
            updated = ast.copy_location(ast.BinOp(current, node.op, node.value), node)
            assign(b, frame, node.target, value_of(updated))
        case ast.AugAssign(target=ast.Subscript(holder, key)):
            whole, index, change = (snapshot(b, value_of(part)) for part in (holder, key, node.value))
            old = attributes.subscript(b, fresh(whole), fresh(index))
            new = operators.binary(expressions.OPERATORS[type(node.op)], b, old, change)
            operators.set_item(b, whole, index, new)
        case ast.With():
            _with(b, frame, node.items, node.body)
        case ast.For() | ast.While() if b.is_static:
            raise b.refuse("a loop at compile time needs the values of its constants")
        case ast.Expr():
            value_of(node.value)
        case ast.If():
            arms = [_arm(b, frame, body) for body in (node.body, node.orelse)]
            condition = arithmetic.truth(b, value_of(node.test))
            frame.at_run_time[node.test] = not isinstance(condition, Const)
            branch(b, frame, condition, arms[0], arms[1], frame.source.liveness.at(node))
        case ast.For(orelse=[]):
            _for(b, frame, node, value_of(node.iter))
        case ast.While(orelse=[]):
            loops.while_loop(b, frame, node, lambda: value_of(node.test), lambda: run(b, frame, node.body))
        case ast.FunctionDef(decorator_list=[]):
            frame.env[node.name] = frame.hold(b, node.name, expressions.closure(b, frame, node))
        case ast.Assert():
            python_builtins.check(b, value_of(node.test), value_of(node.msg) if node.msg else None)
        case ast.Raise():
            raise b.reject("the kernel raises an exception here")
        case EndOfArm() if frame.at_run_time[node.branch.test]:
            for name in assigned(node.branch.body) & frame.env.keys():
                frame.env[name] = with_typed_parts(frame.env[name])
        case ast.Pass():
            pass
        case _:
            raise b.refuse(
                f"this form of `{ast.unparse(node).split()[0]}` statement is not supported in a kernel"
            )


def _mark_idle_call(b: Builder, node: ast.Assign) -> None:
    """After `y = x.astype(t)` where that changes nothing, Rust goes on with `x`."""
    last = b.block[-1] if b.block else None
    if isinstance(node.value, ast.Call) and isinstance(last, Set) and last.place == b.place and last.targets:
        source = last.value.var
        last.targets[0].is_invented |= source is not None and not source.temporary


def _with(b: Builder, frame: CallFrame, managers: list[ast.withitem], body: list[ast.stmt]) -> None:
    if not managers:
        run(b, frame, body)
        return
    inner, position = calls.enter(b, expressions.evaluate(b, frame, managers[0].context_expr))
    own, place = inner.source.body, b.place
    run(b, inner, own[:position])
    given = next(node.value for node in ast.walk(own[position]) if isinstance(node, ast.Yield))
    value = expressions.evaluate(b, inner, given) if given else None
    b.place = place
    if managers[0].optional_vars:
        assign(b, frame, managers[0].optional_vars, value)
    _with(b, frame, managers[1:], body)
    run(b, inner, own[position + 1 :])


def _arm(b: Builder, frame: CallFrame, body: list[ast.stmt]) -> Arm:
    lines = {each.lineno for node in body for each in ast.walk(node) if isinstance(each, ast.stmt)}
    return Arm(lambda: run(b, frame, body), frozenset(map(frame.place, lines)))


def _for(b: Builder, frame: CallFrame, node: ast.For, iterable: Value) -> None:
    def run_round(index: Value) -> None:
        if isinstance(index, Op) and isinstance(node.target, ast.Name):
            frame.env[node.target.id] = index
        else:
            assign(b, frame, node.target, index)
        run(b, frame, node.body)

    if isinstance(iterable, Span) and iterable.kind == "range":
        loops.for_range(b, frame, node, iterable, run_round)
    elif isinstance(iterable, tuple) and not isinstance(node, GuardedFor):
        b.differs("Rust has no compile-time loop, so this one is written out")
        for item in iterable:
            assign(b, frame, node.target, item)
            run(b, frame, node.body)
    else:
        raise b.refuse(f"a kernel cannot loop like this over {describe(iterable)}")

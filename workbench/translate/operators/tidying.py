"""Drops what nothing uses, joins chains of element-wise work, and folds temporaries back into expressions."""

from collections import Counter
from dataclasses import replace

from workbench.translate.operators import kinds
from workbench.translate.operators.tree import (
    Binding,
    Block,
    Code,
    Effect,
    Expression,
    Function,
    Statement,
    Var,
    as_in_cupy,
    binary,
    code,
    effect_of,
    expressions_under,
    is_loose,
    literal,
    must_run,
    negated,
    presence_of,
    rewritten,
    statements_under,
    variables,
    walk,
)

_TRUE, _FALSE = literal("true"), literal("false")


def tidy(body: Block) -> None:
    _drop_unused(body)
    _Folder(Counter(var for each in expressions_under(body) for var in variables(each))).block(body)


def summary(function: Function, gpu: Var) -> Function:
    """With what its body uses and does. A private one keeps only the parameters that it reads."""
    nodes = [node for each in expressions_under(function.body) for node in walk(each)]
    codes, used = (
        [node for node in nodes if isinstance(node, Code)],
        {node for node in nodes if isinstance(node, Var)},
    )
    supplied = dict.fromkeys(
        node for node in nodes if isinstance(node, Var) and node.type.kind == "function" and node.type.parts
    )
    fails = any(each.fails or each.tag in ("raise", "gap") for each in codes)
    effect = max((each.effect for each in codes), default=Effect.NOTHING)
    return replace(
        function,
        parameters=[each for each in function.parameters if each in used],
        ambient=[*[gpu] * (gpu in used), *supplied],
        fails=fails,
        effect=effect,
        is_unsafe=any(each.tag == "unsafe" for each in codes),
    )


def _drop_unused(body: Block) -> None:
    live: set[Var] = set()
    needed: set[Statement] = set()

    def mark(block: Block, wanted: list[Expression]) -> bool:
        live.update(var for each in wanted for var in variables(each))
        for statement in reversed(block.statements):
            kept = [at for at, var in enumerate(statement.defines) if var in live]
            inner = [
                mark(each, [each.results[at] for at in kept if each.results]) for each in statement.blocks
            ]
            is_wanted = kept or any(inner) or not live.isdisjoint(statement.alters)
            if is_wanted or statement.kind == "exit" or must_run(statement.head):
                needed.add(statement)
                live.update(variables(statement.head))
        return not needed.isdisjoint(block.statements)

    def sweep(block: Block) -> None:
        block.statements = [each for each in block.statements if each in needed]
        for statement in block.statements:
            if statement.kind == "if":
                kept = [at for at, var in enumerate(statement.defines) if var in live]
                statement.defines = [statement.defines[at] for at in kept]
                for arm in statement.blocks:
                    arm.results = [arm.results[at] for at in kept]
            for inner in statement.blocks:
                sweep(inner)

    size = -1
    while size != len(live) + len(needed):
        size = len(live) + len(needed)
        mark(body, body.results)
    sweep(body)


class _Folder:
    def __init__(self, uses: Counter[Var]) -> None:
        self._uses = uses

    def block(self, block: Block) -> None:
        done: list[Statement] = []
        for statement in block.statements:
            for inner in statement.blocks:
                self.block(inner)
            self._as_expression(statement)
            statement.head = self._absorb(done, self._fused(done, statement.head), statement)
            done.append(statement)
        if block.results:
            whole = self._absorb(
                done, Code(("",) * (len(block.results) + 1), tuple(block.results), tag="results"), None
            )
            assert isinstance(whole, Code)
            block.results = list(whole.args)
        block.statements = done

    def _as_expression(self, statement: Statement) -> None:
        """An `if` that only chooses a value."""
        if (
            statement.kind != "if"
            or len(statement.defines) != 1
            or any(arm.statements for arm in statement.blocks)
        ):
            return
        test, ([yes], [no]) = statement.head, (arm.results for arm in statement.blocks)
        if statement.binder and self._uses[statement.binder]:
            if yes is not statement.binder or must_run(no) or effect_of(no):
                return
            chosen: Expression = code("{}.unwrap_or({})", test, no)
        else:
            test = presence_of(test) if statement.binder else test
            chosen = _choice(test, yes, no)
        statement.kind, statement.head, statement.pattern = "let", chosen, "{}"
        statement.blocks, statement.binder = [], None

    def _fused(self, done: list[Statement], head: Expression) -> Expression:
        """With each array that is computed for it alone as part of its chain."""

        def source(var: Expression) -> Statement | None:
            for earlier in reversed(done if isinstance(var, Var) and self._uses[var] == 1 else []):
                if (
                    earlier.defines == [var]
                    and isinstance(earlier.head, Code)
                    and earlier.head.tag in ("compute", "to")
                ):
                    return earlier
                if any(effect_of(each) == Effect.WRITES for each in expressions_under(Block([earlier]))):
                    break
            return None

        def chain(made: Statement) -> Expression:
            assert isinstance(made.head, Code)
            [var], args = made.defines, made.head.args
            expr = args[1] if made.head.tag == "compute" else code("{}.expr().cast({})", args[0], args[2])
            if not var.name and made is done[-1]:
                done.pop()
                return expr
            var.type, made.head = kinds.EXPR, expr
            return var

        def change(node: Expression) -> Expression | None:
            if not isinstance(node, Code) or node.tag not in ("operand", "to"):
                return None
            inner = node.args[0]
            made = source(inner.args[0] if isinstance(inner, Code) and inner.texts == ("&", "") else inner)
            if made and node.tag == "to" and isinstance(made.head, Code) and made.head.tag == "compute":
                whole = made.head
                return replace(whole, args=(whole.args[0], code("{}.cast({})", chain(made), node.args[2])))
            if not made or node.tag != "operand":
                return None
            # A chain that leaves `compute_packed` leaves its test of the element types too.
            is_tested = any(getattr(each, "tag", "") in ("compute", "cupy") for each in walk(head))
            is_cupys = isinstance(made.head, Code) and "compute_packed" in made.head.texts[1]
            return as_in_cupy(chain(made)) if is_cupys and not is_tested else chain(made)

        return rewritten(head, change)

    def _absorb(self, done: list[Statement], head: Expression, user: Statement | None) -> Expression:
        while done and (var := self._temporary(done[-1], head, user)):
            value = done.pop().head
            head = rewritten(head, lambda node, var=var, value=value: value if node is var else None)  # type: ignore[misc]
        return head

    def _temporary(self, last: Statement, head: Expression, user: Statement | None) -> Var | None:
        """The variable of `last`, if its value can stand in its place in `head`."""
        if last.kind != "let" or last.pattern != "{}" or self._uses[var := last.defines[0]] != 1:
            return None
        path = _path_to(head, var)
        if path is None or (
            getattr(last.head, "tag", "") == "unsafe" and user is not None and user.kind != "exit"
        ):
            return None
        is_passed_on = all(n.tag in ("results", "=", "own") or n.texts[0] in ("(", "Some(") for n, _ in path)
        is_returned = all(node.tag in ("return", "own") for node, _ in path) and user and user.kind == "exit"
        is_renamed = (
            is_passed_on
            and user
            and [each.name for each in user.defines] == [var.name]
            and user.kind == "let"
        )
        if var.name and not (
            is_returned or is_renamed or (is_passed_on and (user is None or user.kind == "change"))
        ):
            return None
        # It would need brackets, or bury a whole chain in front of a method.
        is_tight = any(node.needs[at : at + 1] > (Binding.OPEN,) for node, at in path[-1:])
        if is_tight and getattr(last.head, "tag", "") in ("if", "compute") and var.type != kinds.BOOL:
            return None
        holders = [*user.defines, *filter(None, [user.binder])] if user else []
        is_borrowed = not var.type.is_copy and not var.is_ref and any(var in each.bases for each in holders)
        is_idle = not (must_run(last.head) or effect_of(last.head))
        is_lazy = any("|" in node.texts[at] and node.tag not in ("|", "||") for node, at in path) or any(
            at and node.tag in ("if", "&&", "||") for node, at in path
        )
        beside = [arg for node, at in path for index, arg in enumerate(node.args) if index != at]
        is_reordered = effect_of(last.head) + max(map(effect_of, beside), default=0) > Effect.WRITES
        needs_type = is_loose(last.head) and (not path or path[-1][0].texts[path[-1][1] + 1][:1] == ".")
        return (
            None if is_borrowed or (is_lazy and not is_idle) or is_reordered or (needs_type and path) else var
        )


def _path_to(node: Expression, var: Var) -> list[tuple[Code, int]] | None:
    if not isinstance(node, Code):
        return [] if node is var else None
    for at, arg in enumerate(node.args):
        if (rest := _path_to(arg, var)) is not None:
            return [(node, at), *rest]
    return None


def _choice(test: Expression, yes: Expression, no: Expression) -> Expression:
    if (yes, no) in ((_TRUE, _FALSE), (_FALSE, _TRUE)):
        return test if yes == _TRUE else negated(test)
    if _TRUE in (yes, no):
        return binary(test, "||", no) if yes == _TRUE else binary(negated(test), "||", yes)
    if _FALSE in (yes, no):
        return binary(test, "&&", yes) if no == _FALSE else binary(negated(test), "&&", no)
    template = "if {} { {} } else {}" if getattr(no, "tag", "") == "if" else "if {} { {} } else { {} }"
    return replace(code(template, test, yes, no, tag="if"), loose=is_loose(yes) and is_loose(no))


def gaps_in(body: Block) -> list[Statement]:
    return [each for each in statements_under(body) if getattr(each.head, "tag", "") == "gap"]

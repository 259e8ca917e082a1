"""Adds a short comment where the Rust has a step that the Python does not show."""

import re
from collections import Counter
from collections.abc import Callable
from itertools import groupby

from workbench.translate.opcodes import Opcode
from workbench.translate.tree import (
    TOKEN,
    Access,
    Block,
    Comment,
    Function,
    If,
    Op,
    Set,
    Statement,
    Var,
)
from workbench.translate.tree_walks import (
    accesses_in,
    ahead_of,
    blocks_in,
    blocks_of,
    functions_under,
    ops_in,
    ops_of,
    statements_in,
)

_FIRST_LOAD = " The write further down must not overtake this load, so it waits for the load's token."
_RELEASED = " An atomic further down releases, so it waits for every load before it, through their tokens."
_IN_PLACE = " In place, the output is the input."
_FEEDS_STORES = " Its stores depend on this read, so need no token."
_TWO_TOKENS = " Loads wait for the last store, `_written`. Stores also wait for the loads, `_accessed`."
_UNROUNDED = (
    " Products stay unrounded until their sum, so that results equal the Python's bit for bit.",
    " New code can use plain `*` and `+`, which differ from this only in rounding.",
)


def explain(entry: Function, spell: Callable[[list[str]], str]) -> None:
    """`spell` lists arrays by their names in the Rust."""
    for function in list(functions_under(entry)):
        if shifted := list(filter(_is_shifted, ops_in(function.body))):
            _above_first(function, _is_shifted, _own_indices(shifted, spell))
        releases = any(access.order in ("RELEASE", "ACQ_REL") for access in accesses_in(entry.body))
        _above_first(function, _is_first_load, _RELEASED if releases else _FIRST_LOAD)
        _above_first(function, _is_in_place, _IN_PLACE + _FEEDS_STORES * _feeds_the_stores(function))
        _explain_summands(function.body)
        for block in blocks_in(function.body):
            _explain_chains(block, spell)
            _explain_numbers(block)
        _explain_two_tokens(function)


def _is_shifted(op: Op) -> bool:
    return bool(op.options.get("is_shifted"))


def _own_indices(accesses: list[Op], spell: Callable[[list[str]], str]) -> str:
    """Why these lack the block's share of Python's index."""
    outputs = {var.name: var.type.shape for op in accesses if (var := op.args[0].var)}
    (size, *rest), *others = set(outputs.values())
    is_run = not (others or rest) and size.op == "param" and size.name.isupper()
    part = f"{size} elements" if is_run else "parts" if len(outputs) > 1 else "part of the output"
    verb, pronoun = ("are", "them") if len(outputs) > 1 else ("is", "it")
    return f" {spell(list(outputs))} {verb} just this block's {part}, so indices into {pronoun} start at 0."


def _is_first_load(op: Op) -> bool:
    return op.type.form == "loaded" and bool(op.access) and op.args[-1].code == Opcode.NEW_TOKEN


def _is_in_place(op: Op) -> bool:
    return bool(op.options.get("is_in_place"))


def _feeds_the_stores(function: Function) -> bool:
    """Whether the function's stores to an output, once it has read that in place, take what it read."""
    outputs, derived, fed = set[str | None](), set[Var](), []
    for statement in (each for each in statements_in(function.body) if isinstance(each, Set)):
        loads = [op.access.array for op in statement.value.walk() if op.access and _is_in_place(op)]
        stores = [op for op in statement.value.walk() if op.access and op.access.writes]
        fed += [bool(op.reads() & derived) for op in stores if op.access and op.access.array in outputs]
        outputs.update(loads)
        if loads or statement.value.reads() & derived:
            derived |= {var.root for var in statement.targets if var.type != TOKEN}
    return bool(fed) and all(fed)


def _above_first(function: Function, is_meant: Callable[[Op], bool], text: str) -> None:
    first = next((each for each in statements_in(function.body) if any(map(is_meant, ops_of(each)))), None)
    for block in blocks_in(function.body):
        if first and first in block:
            block.insert(ahead_of(block, block.index(first)), Comment(first.place, text))


def _explain_summands(block: Block) -> None:
    """Once, above the first statement that makes one, or above the `if` on constants whose arms do."""
    for statement in block:
        if any(op.code in (Opcode.PRODUCT, Opcode.SUMMAND) for op in ops_in([statement])):
            arms = [
                arm for arm in blocks_of(statement) if any(op.type.form == "summand" for op in ops_in(arm))
            ]
            if len(arms) == 1 or (arms and not (isinstance(statement, If) and statement.constant)):
                return _explain_summands(arms[0])
            at = ahead_of(block, block.index(statement))
            block[at:at] = [Comment(statement.place, line) for line in _UNROUNDED]
            return None
    return None


def _explain_numbers(block: Block) -> None:
    """Python folds a formula of constants, and `literal` takes only the result."""
    for statement in list(block):
        numbers = {op.options["formula"]: op for op in ops_of(statement) if "formula" in op.options}
        for formula, op in numbers.items():
            start = re.sub(r"(\.\d{4})\d+", r"\1...", repr(op.options["value"]))
            text = f" {start} is `{formula}`, as cuda.tile rounds it."
            block.insert(ahead_of(block, block.index(statement)), Comment(statement.place, text))


def _explain_two_tokens(function: Function) -> None:
    """Where an array has a token for its stores, and another that goes on gathering its loads."""
    sets = [each for each in statements_in(function.body) if isinstance(each, Set) and each.targets]
    counts = Counter(each.targets[0].root.name for each in sets if each.targets[0].type == TOKEN)
    for statement in sets:
        name = statement.targets[0].root.name
        if name.endswith("_accessed") and counts[name] > 1 and counts[name.replace("_accessed", "_written")]:
            block = next(each for each in blocks_in(function.body) if statement in each)
            block.insert(ahead_of(block, block.index(statement)), Comment(statement.place, _TWO_TOKENS))
            return


def _starts_chain(statement: Statement) -> bool:
    return isinstance(statement, Set) and statement.value.code == Opcode.NEW_TOKEN


def _takes(op: Op, tokens: set[Var]) -> bool:
    return any(arg.type == TOKEN and arg.reads() & tokens for arg in op.args)


def _ordered_by(starts: list[Set], block: Block) -> list[Access]:
    """The accesses that take one of these tokens, or one that comes of them."""
    tokens, found = {each.targets[0].root for each in starts}, []
    for statement in statements_in(block[block.index(starts[-1]) :]):
        if isinstance(statement, Set) and statement.value.reads() & tokens:
            found += [op.access for op in statement.value.walk() if op.access and _takes(op, tokens)]
            tokens |= {
                var.root for var in statement.targets if var.type == TOKEN or var.type.form == "loaded"
            }
    return found


def _explain_chains(block: Block, spell: Callable[[list[str]], str]) -> None:
    for starts_chain, run in groupby(list(block), _starts_chain):
        if starts_chain:
            starts = [each for each in run if isinstance(each, Set)]
            tokens = "Tokens keep" if starts[1:] else "A token keeps"
            accesses = _ordered_by(starts, block)
            arrays = list(dict.fromkeys(each.array for each in accesses if each.array))
            what = "stores" if accesses and all(each.writes for each in accesses) else "accesses"
            where = f"to {spell(arrays)}" if 0 < len(arrays) < 3 else "below"
            text = f" {tokens} the {what} {where} in order, which cuda.tile does by itself."
            block.insert(block.index(starts[0]), Comment(starts[0].place, text))

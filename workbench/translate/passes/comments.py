"""Moves or drops the comments whose Python line has no Rust right below them."""

import re
from itertools import groupby

from workbench.translate.opcodes import Opcode
from workbench.translate.tree import Block, Comment, Function, If, Set, Statement
from workbench.translate.tree_walks import ahead_of, blocks_in, functions_under, ops_of, statements_in

# These ask for attention even where their code is gone.
_TAG = re.compile(r"\s*(TODO|FIXME|STAND-IN)\b")


def place_comments(entry: Function) -> None:
    for function in list(functions_under(entry)):
        _move_to_first_use(function.body)
        code = {each.place for each in statements_in(function.body) if not isinstance(each, Comment)}
        for block in blocks_in(function.body):
            block[:] = [_on_its_own(each) if each.place not in code else each for each in block]
            block[:] = [each for each in block if not _is_trailing(each) or each.place in code]
            _drop_stranded(block)
            _drop_orphans(block)
            for branch in (each for each in block if isinstance(each, If)):
                _into_else_if(branch.otherwise)


def _move_to_first_use(body: Block) -> None:
    """What the Python says about its choice of a type goes where that type is first used."""
    homes = {statement: block for block in blocks_in(body) for statement in block}
    for comment in [each for each in statements_in(body) if isinstance(each, Comment) and each.subject]:
        users = (each for each in statements_in(body) if comment.subject in [op.dtype for op in ops_of(each)])
        if comment.text is not None and (user := next(users, None)):
            homes[comment].remove(comment)
            block = homes[user]
            block.insert(ahead_of(block, block.index(user)), Comment(comment.place, comment.text))


def _is_tagged(statement: Statement) -> bool:
    return isinstance(statement, Comment) and bool(_TAG.match(statement.text or ""))


def _on_its_own(statement: Statement) -> Statement:
    if isinstance(statement, Comment) and _is_tagged(statement):
        return Comment(statement.place, statement.text)
    return statement


def _is_trailing(statement: Statement) -> bool:
    return isinstance(statement, Comment) and statement.is_trailing


def _is_empty_line(statement: Statement) -> bool:
    return isinstance(statement, Comment) and statement.text is None


def _drop_stranded(block: Block) -> None:
    """A lone line whose code is gone, above a tile's coordinate or a line that has a comment of its own."""
    described = {each.place for each in block if _is_trailing(each)}
    rest = [each for each in block if not _is_trailing(each)]
    for before, comment, after in zip([None, *rest], rest, rest[1:], strict=False):
        is_lone = (not isinstance(before, Comment) or before.text is None) and not _is_tagged(comment)
        if is_lone and isinstance(comment, Comment) and comment.text and isinstance(after, Set):
            is_gone = after.place.line > comment.place.line
            if after.value.code == Opcode.COORDINATE or (is_gone and after.place in described):
                block.remove(comment)


def _drop_orphans(block: Block) -> None:
    """A lone line above a paragraph that left no code would describe nothing. A longer text may say more."""
    for is_empty, run in groupby(list(block), _is_empty_line):
        first, *rest = run
        if not (is_empty or rest) and isinstance(first, Comment) and not _is_tagged(first):
            block.remove(first)


def _into_else_if(otherwise: Block) -> None:
    """A comment on an `elif` would make it an `if` inside an `else`."""
    if otherwise and isinstance(nested := otherwise[-1], If):
        comments = [each for each in otherwise[:-1] if isinstance(each, Comment)]
        if len(comments) == len(otherwise) - 1:
            nested.then[:0] = [Comment(each.place, each.text) for each in comments if each.text is not None]
            del otherwise[:-1]

"""Moves or drops the comments that the port would leave beside the wrong code, or make untrue."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import groupby

from workbench.translate.opcodes import Opcode
from workbench.translate.passes.sentences import TAG, lines_without
from workbench.translate.symbols import I32, I64, Sym
from workbench.translate.tree import Block, Comment, Function, If, Set, Statement
from workbench.translate.tree_walks import (
    ahead_of,
    blocks_in,
    blocks_of,
    functions_under,
    mentioned_in,
    ops_of,
    statements_in,
)

_OF_INDICES = r"index|indices|offsets?|ids?|[bp]id\w*"
# Keyword arguments, tuples, Python's types, and code that is commented out.
_OF_PYTHON = r"\bas (a )?(tuple|Const(Int|Bool|ant))\b|\w=\(|\d \((int|float)\)|^ \w+ = ct\."
# The rest of a sentence holds without these.
_ASIDES = re.compile(r"\bkwargs?\b|\bimplicit(ly)? (promot|cast|conver)")
_QUOTED_INDEX = re.compile(r"(?i)\b(?:the (?:Python's )?)?((?:block |tile )?index \(\w+,)")
_QUOTED_TUPLE = re.compile(r"`\(\w+, [\w, ]+\)`")


def place_comments(entry: Function, assumed: Collection[Sym] = ()) -> None:
    """The entry serves only launches that meet the `assumed` conditions, so it has no branch on those."""
    flags = (part for each in assumed for part in each.walk() if (part.op, part.kind) == ("param", "bool"))
    untrue = re.compile("|".join([_OF_PYTHON, *(rf"\b{flag}\b" for flag in flags if flag.name.isupper())]))
    for function in list(functions_under(entry)):
        _move_to_first_use(function.body)
        for block in blocks_in(function.body):
            reword(block, block, lambda lines: lines_without(lines, _ASIDES))
            _drop_rewritten(block)
        code = {each.place for each in statements_in(function.body) if not isinstance(each, Comment)}
        for block in blocks_in(function.body):
            block[:] = [_on_its_own(each) if each.place not in code else each for each in block]
            block[:] = [each for each in block if not _is_trailing(each) or each.place in code]
            _drop_sentences(block, [each for each in block if isinstance(each, Comment)], untrue)
            _drop_orphans(block)
            for branch in (each for each in block if isinstance(each, If)):
                _into_else_if(branch.otherwise)


def drop_comments_on(block: Block, gone: Collection[Statement]) -> None:
    """For a pass that is about to remove these statements of the block, or has replaced what they compute.

    A comment goes with the last statement under it. Before that, it loses what it says of a removed index.
    """
    for comments, code in paragraphs(block) if gone else ():
        # A copy or a literal lives on where it was used.
        sets = [each for each in code if each in gone and isinstance(each, Set) and not each.value.var]
        sets = [each for each in sets if any(op.var or op.code == Opcode.BID for op in each.value.walk())]
        targets = (var for each in sets for var in each.targets)
        indices = [var.name for var in targets if var.type.dtype in (I32, I64) and not var.temporary]
        if all(each in gone for each in code) and (sets or any(map(blocks_of, code))):
            _drop_sentences(block, [each for each in comments if not each.subject], re.compile(""))
        elif indices:
            named = "|".join(map(re.escape, indices))
            _drop_sentences(block, comments, re.compile(rf"(?i)\b({_OF_INDICES}|{named})\b"))


def reword(block: Block, among: Sequence[Statement], mend: Callable[[list[str]], list[str]]) -> None:
    """Replaces the lines of each comment among these statements of the block."""

    def home(statement: Statement) -> object:
        is_text = isinstance(statement, Comment) and statement.text is not None and not statement.is_trailing
        return statement.place if is_text else statement

    for _, run in groupby([each for each in among if each in block], home):
        comments = [each for each in run if isinstance(each, Comment) and each.text is not None]
        lines = [str(each.text) for each in comments]
        if lines and (mended := mend(lines)) != lines:
            first, start = comments[0], block.index(comments[0])
            mended = [" " + " ".join(map(str.strip, mended))] if first.is_trailing and mended else mended
            block[:] = [each for each in block if each not in comments]
            block[start:start] = [
                Comment(first.place, each, first.is_trailing, first.subject) for each in mended
            ]


def _drop_rewritten(block: Block) -> None:
    """In a safe entry, a tile's coordinates come from the output, and an output's indices from its piece."""
    sets = [each for each in block if isinstance(each, Set)]
    drop_comments_on(block, {each for each in sets if each.value.code == Opcode.COORDINATE})
    for comments, code in paragraphs(block):
        if any(var.type.form in ("output", "mapped") for each in code for var in mentioned_in(each)):
            _drop_sentences(block, comments, _QUOTED_TUPLE)
            reword(block, comments, _as_the_pythons)


def _as_the_pythons(lines: list[str]) -> list[str]:
    """A quoted index is no longer the code's, but what is said of it may be all that explains the new one."""
    return _QUOTED_INDEX.sub(r"the Python's \1", "\n".join(lines), count=1).split("\n")


def paragraphs(block: Block) -> list[tuple[list[Comment], Block]]:
    """The comments above each Python line that has some, and the code from there to the next or to a gap."""
    found: list[tuple[list[Comment], Block]] = [([], [])]
    for statement in (each for each in block if not _is_trailing(each)):
        comments, code = found[-1]
        if not isinstance(statement, Comment):
            code.append(statement)
        elif code or not comments or comments[0].place != statement.place:
            found.append(([statement], []))
        else:
            comments.append(statement)
    return found


def _sentences(comments: list[Comment]) -> Iterator[list[Comment]]:
    """By whole lines."""
    lines: list[Comment] = []
    for comment in (each for each in comments if each.text is not None):
        if lines and (
            comment.place != lines[-1].place
            or comment.is_trailing
            or str(lines[-1].text).endswith(".")
            or re.match(r" ?([A-Z][a-z]*|\w+ =) ", str(comment.text))
        ):
            yield lines
            lines = []
        lines.append(comment)
    yield from filter(None, [lines])


def _drop_sentences(block: Block, comments: list[Comment], about: re.Pattern[str]) -> None:
    for lines in _sentences(comments):
        if not any(map(_is_tagged, lines)) and any(about.search(str(each.text)) for each in lines):
            block[:] = [each for each in block if each not in lines]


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
    return isinstance(statement, Comment) and bool(TAG.match((statement.text or "").lstrip()))


def _on_its_own(statement: Statement) -> Statement:
    if isinstance(statement, Comment) and _is_tagged(statement):
        return Comment(statement.place, statement.text)
    return statement


def _is_trailing(statement: Statement) -> bool:
    return isinstance(statement, Comment) and statement.is_trailing


def _drop_orphans(block: Block) -> None:
    """A lone line whose statement has no Rust, unless it heads what follows. A longer text may say more."""
    with_code = {each.place for each in block if not isinstance(each, Comment)}
    described = {each.place for each in block if _is_trailing(each)}
    for comments, code in paragraphs(block):
        lines = [each for each in comments if each.text is not None]
        is_lone = len(lines) == 1 and lines[0].place not in with_code and not _is_tagged(lines[0])
        if is_lone and (not code or code[0].place in described):
            block.remove(lines[0])


def _into_else_if(otherwise: Block) -> None:
    """A comment on an `elif` would make it an `if` inside an `else`."""
    if otherwise and isinstance(nested := otherwise[-1], If):
        comments = [each for each in otherwise[:-1] if isinstance(each, Comment)]
        if len(comments) == len(otherwise) - 1:
            nested.then[:0] = [Comment(each.place, each.text) for each in comments if each.text is not None]
            del otherwise[:-1]

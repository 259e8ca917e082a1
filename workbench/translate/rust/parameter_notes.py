"""What the author wrote about each parameter, in its comment or in the docstring."""

import re
from collections.abc import Collection, Iterator

from workbench.model.facts import PythonFunction
from workbench.translate.evaluate.source import parse_function
from workbench.translate.rust import names
from workbench.translate.rust.doc_formulas import parsed
from workbench.translate.rust.source_accesses import parameter_comments
from workbench.translate.symbols import Sym

_BRACKETS = r"\[[^][]*\]|\((?:[^()]|\([^()]*\))*\)"
# `cos and sin are (tokens, HALF)`, `q shape: (b, h)`, `loss: Output of shape (rows,)`, `a: Matrix (M x K)`.
_DECLARED = re.compile(
    rf"(\w+(?:(?:, | and )\w+){{0,9}})(?: shape)?(?::| is| are) +"
    rf"(?:[\w -]{{0,60}} shape |[\w ]{{0,60}}(?=\(\w+ x ))?({_BRACKETS})"
)
_DUMMY = re.compile(r"[,;]? *\(?\b(or )?(a )?dummy\b.*", re.IGNORECASE)
_OF_A_GROUP = re.compile(r"\b(inputs|outputs|tensors|arrays|buffers)\b", re.IGNORECASE)
# The signature says as much.
_NO_NEWS = re.compile(r"input|output|tensor|array|value|runtime|(b?float|int|fp|bf)\d*")


class ParameterNotes:
    def __init__(self, function: PythonFunction) -> None:
        self._comments = parameter_comments(function)
        docstring = "\n".join(parse_function(function.source, function.first_line).docstring)
        self._declared = {
            name: parsed(found[2])
            for found in _DECLARED.finditer(docstring)
            for name in re.split(", | and ", found[1])
        }

    def shape(self, array: str, rank: int, arrays: Collection[str]) -> list[Sym]:
        comment = _DUMMY.sub("", self._of_array(array))
        axes = next((axes for _, axes in _shapes(comment)), self._in_docstring(array, arrays))
        return axes if len(axes) == rank else []

    def _in_docstring(self, array: str, arrays: Collection[str]) -> list[Sym]:
        """Under its name, or else under another case or a capital initial that fits no other array."""
        for name in (each for each in self._declared if array not in self._declared and each not in arrays):
            alike = [each for each in arrays if each.lower() == name.lower()]
            if (alike or [each for each in arrays if each[0].upper() == name]) == [array]:
                return self._declared[name]
        return self._declared.get(array, [])

    def remark(self, parameter: str, rank: int | None, is_optional: bool) -> str:
        """The comment without its shape, which the docs give apart, if it is right."""
        text = self._comments.get(parameter, "") if rank is None else self._of_array(parameter)
        text = _DUMMY.sub("", text) if is_optional else text
        if rank is not None and (first := next(_shapes(text), None)):
            text = " ".join(text.replace(first[0], "", 1).split()).replace(" ,", ",")
        if rank is not None and any(int(each) != rank for each in re.findall(r"^(\d)-?D\b", text)):
            return ""
        text = re.sub(rf"^(({re.escape(parameter)} )?=|runtime \w+:|Output:) ", "", text).strip(" -—:,;.")
        text = re.sub(r"^[A-Z][a-z]+ (?=[a-z]|[A-Z]\b)", lambda first: first[0].lower(), text)
        own = names.snake(parameter).split("_")
        if all(each in own or _NO_NEWS.fullmatch(each) for each in re.findall(r"[^\W_]+", text.lower())):
            return ""
        # Markdown would take these for links, tags or code that rustdoc runs.
        return re.sub(r"([][<`~\\])", r"\\\1", text)

    def _of_array(self, array: str) -> str:
        text = self._comments.get(array, "")
        return "" if _OF_A_GROUP.search(text) else text


def _shapes(text: str) -> Iterator[tuple[str, list[Sym]]]:
    for found in re.finditer(_BRACKETS, text):
        # Brackets that follow a name are an index or a call.
        if not text[: found.start()][-1:].isalnum() and (axes := parsed(found[0])):
            yield found[0], axes

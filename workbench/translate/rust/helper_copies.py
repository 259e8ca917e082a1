"""Finds which translations of a helper one Rust function serves, and names the copies that are left."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from workbench.translate.rust import names
from workbench.translate.rust.functions import MARK, FunctionPrinter
from workbench.translate.rust.variable_names import TENSORS
from workbench.translate.symbols import Sym
from workbench.translate.tree import Function
from workbench.translate.tree_walks import callee, ops_in

_MARKED = re.compile(f"{MARK}(.*?){MARK}")
_AXES = {1: ("size",), 2: ("rows", "columns")}


@dataclass(frozen=True, eq=False)
class Copy:
    """A helper as one call prints it. `outline` has a gap for each of `mentions`, which are generics."""

    function: Function
    case: str
    outline: str
    mentions: tuple[Sym, ...]

    @classmethod
    def of(cls, printer: FunctionPrinter, signature: str, case: str) -> "Copy":
        function, capitals = printer.function, printer.file.capitals
        by_name = {capitals.generic(sym): sym for sym in printer.generics}
        text = "\n".join([function.name, signature, *(line for line, _ in printer.lines)])
        text += "".join(marked for name in by_name if (marked := f"{MARK}{name}{MARK}") not in text)
        mentions = tuple(by_name[name] for name in _MARKED.findall(text))
        # A returned tuple's items keep the helper's names for generics, so those must be the caller's.
        if len(function.results) < 2:
            text = _MARKED.sub(lambda match: f"{MARK}{by_name[match[1]].kind}{MARK}", text)
        return cls(function, case, text, mentions)

    def arguments_for(self, other: "Copy") -> Mapping[Sym, Sym] | None:
        """The generics with which this copy is the other one. Several may stand for one of the other's."""
        if self.outline != other.outline:
            return None
        pairs = set(zip(self.mentions, other.mentions, strict=True))
        return dict(pairs) if len(pairs) == len(set(self.mentions)) else None


def generalised(copy: Copy, copies: Sequence[Copy]) -> tuple[Sym, ...] | None:
    """Mentions that serve all the copies that differ from this one only in theirs."""
    if any(map(callee, ops_in(copy.function.body))):
        # Its calls may yet get other generics.
        return None
    alike = [each for each in copies if each.outline == copy.outline]
    columns = list(zip(*(each.mentions for each in alike), strict=True))
    generics = {column: column[0] for column in columns if len(set(column)) == 1}
    measures = [list(_measures(each.function)) for each in alike]
    # What differs between the calls is named after the helper's own tiles, and not as one caller has it.
    for same in zip(*measures, strict=True):
        column = tuple(value for _, value in same)
        generics.setdefault(column, Sym("helper", column[0].kind, name=same[0][0]))
    if generics.keys() >= set(columns):
        return tuple(generics[column] for column in columns)
    finest = (one for one in alike if all(one.arguments_for(each) is not None for each in alike))
    return next((each.mentions for each in finest), None)


def _measures(helper: Function) -> Iterator[tuple[str, Sym]]:
    """The element types and sizes of its tiles, each with a name for a generic."""
    for param in (each for each in helper.params if each.type.form == "tile"):
        shape = param.type.shape
        yield f"T{names.pascal(param.name)}", param.type.dtype
        words = _AXES.get(len(shape)) or [f"size_{axis}" for axis in range(len(shape))]
        for word, size in zip(words, shape, strict=True):
            yield names.snake(f"{param.name}_{word}").upper(), size


def reprint(printer: FunctionPrinter, signature: str, mentions: Sequence[Sym]) -> str:
    """Puts other generics in the printer's lines, and gives the signature that goes with them."""
    remaining = iter(mentions)

    def renamed(text: str) -> str:
        return _MARKED.sub(lambda _: printer.file.capitals.generic(next(remaining)), text)

    signature = renamed(signature)
    printer.lines = [(renamed(line), place) for line, place in printer.lines]
    printer.generics = {sym: [] for sym in mentions}
    return signature


def copy_name(copy: Copy, copies: Sequence[Copy]) -> str:
    """After the cases that tell the helper's copies apart, and then after what differs between the calls."""
    function = copy.function
    kin = [each for each in copies if each.function.name == function.name]
    words = [function.name, copy.case * (len({each.case for each in kin}) > 1)]
    own = next((each.outline for each in kin if each.function is function), None)
    rivals = [each.function for each in kin if each.case == copy.case and each.outline != own]
    for subject, word in _traits(function).items():
        # Any call has element types, but only some fix an argument.
        absent = None if subject in function.fixed else word
        alike = [each for each in rivals if _traits(each).get(subject, absent) == word]
        words += [names.shortened(word)] * (alike != rivals)
        rivals = alike
    if any(len(each.results) > len(function.results) for each in rivals):
        results = [result.var.root.name for result in function.results if result.var]
        words += ["for", *results] if results else []
    return "_".join(filter(None, words))


def _traits(helper: Function) -> dict[str, str]:
    """As words, such as `stage_2`, `x_f32` and `x_2d`."""
    traits = {name: f"{name}_{names.described(sym)}" for name, sym in helper.fixed.items()}
    for param in helper.params:
        name, type = param.name, param.type
        if type.form in TENSORS:
            traits[f"{name} array"] = f"of_{type.dtype.name}"
        elif type.form == "tile":
            traits[f"{name} dtype"] = f"{name}_{type.dtype.value}" if type.dtype.known else ""
            traits[f"{name} rank"] = f"{name}_{len(type.shape)}d" if type.shape else f"{name}_scalar"
    return traits

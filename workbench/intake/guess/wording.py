"""What a kernel's names, comments and annotations say of its parameters."""

import ast
import re
from collections.abc import Iterator

from workbench.intake.guess.notes import HALVES, WHOLE, Certainty, Notebook
from workbench.intake.guess.rehearsal import definition_of
from workbench.model.element_types import RECORD_TYPES, item_size
from workbench.model.facts import KernelFacts

_TYPE_WORDS = {
    **{name: name for name in RECORD_TYPES if "_" not in name},
    **{f"{short}{bits}": f"float{bits}" for short in ("f", "fp") for bits in (16, 32, 64)},
    **{f"{short[0]}{bits}": f"{short}{bits}" for short in ("int", "uint") for bits in (8, 16, 32, 64)},
    **dict.fromkeys(("fp8", "f8", "float8", "e4m3", "e4m3fn"), "float8_e4m3fn"),
    **dict.fromkeys(("bytes", "fp4", "int4", "nf4", "e2m1"), "uint8"),
    **{"bf16": "bfloat16", "e5m2": "float8_e5m2"},
}
_INTEGERS = re.compile(r"idx|ids?|index|indices|indptr|offsets|(seq)?lens|lengths|labels?|counts?|cnts?")
_STATISTICS = re.compile(r"mean|rstd|var|lse|scales?|amax|absmax")
_COUNTS = re.compile(
    r"n|m|k|num|size|len|length|stride|dim|rows|cols|count|index|idx|seed|heads|numel|width|height"
)
_FRACTIONS = re.compile(r"eps|epsilon|scale|alpha|beta|gamma|rate|ratio|prob|factor|lr|p|temperature|decay")


def words_of(text: str) -> list[str]:
    return re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower())


def annotations_of(facts: KernelFacts) -> dict[str, str]:
    arguments = _definition(facts).args
    return {
        each.arg: ast.unparse(each.annotation).lower()
        for each in (*arguments.posonlyargs, *arguments.args)
        if each.annotation
    }


def sounds_like_a_count(name: str) -> bool:
    return any(map(_COUNTS.fullmatch, words_of(name)[:1] + words_of(name)[-1:]))


def sounds_like_a_fraction(name: str) -> bool:
    return any(map(_FRACTIONS.fullmatch, words_of(name)[-1:]))


def sounds_like_a_stride(name: str) -> bool:
    return any(re.fullmatch(r"stride|pitch|ld[a-z]?", word) for word in words_of(name))


def preferred_half(facts: KernelFacts) -> str:
    """The 16-bit float that the kernel's file speaks of most."""
    mentions = _types_in(facts.files.get(facts.place.file, ""))
    return max(HALVES, key=mentions.count)


def note_described_types(facts: KernelFacts, outline: Notebook, notes: Notebook) -> None:
    plain = []
    for name in outline.ranks:
        words = [word for word in words_of(name) if word != "ptr"]
        notes.clue(Certainty.DESCRIBED, [name], *_types_in(" ".join(_descriptions(facts, name))))
        if any(map(_STATISTICS.fullmatch, words[-1:] + words[:1])):
            notes.clue(Certainty.NAMED, [name], "float32")
        elif types := _types_in(name):
            notes.clue(Certainty.DESCRIBED, [name], *types)
        elif any(map(_INTEGERS.fullmatch, words[-1:])):
            notes.clue(Certainty.NAMED, [name], *WHOLE)
        elif "mask" in words:
            notes.clue(Certainty.USUAL, [name], "bool")
        elif {"img", "image", "pixels"} & set(words) and "255" in facts.functions[facts.entry].source:
            notes.clue(Certainty.NAMED, [name], "uint8")
        else:
            plain.append(name)
    # A narrow type in the kernel's name is that of what it multiplies, expands or compresses.
    title = facts.functions[facts.entry].name
    effect = "read" if "dequant" in title.lower() else "write" if "quant" in title.lower() else None
    arrays = [name for name in plain if "multiplied" in outline.usages[name]]
    arrays = (
        arrays
        or [each.array for each in outline.touches if each.effect == effect and each.array in plain][:1]
    )
    texts = (facts.functions[facts.entry].source, facts.files.get(facts.place.file, ""), "int8")
    mentioned = [
        each for text in texts for each in _types_in(text) if item_size(each) == 1 and each != "bool"
    ]
    notes.clue(Certainty.NAMED, arrays, *_types_in(title) or (mentioned[:1] if effect else []))


def _definition(facts: KernelFacts) -> ast.FunctionDef:
    function = facts.functions[facts.entry]
    return definition_of(function.source, function.first_line)


def _types_in(text: str) -> list[str]:
    types = [_TYPE_WORDS[word] for word in re.findall(r"[a-z0-9]+", text.lower()) if word in _TYPE_WORDS]
    return sorted(types, key=lambda name: name != "float8_e5m2")


def _descriptions(facts: KernelFacts, name: str) -> Iterator[str]:
    """The comment on a parameter's own line, and the lines of comments or a docstring that start with it."""
    for line in facts.functions[facts.entry].source.splitlines():
        if found := re.match(
            rf"\s*{name}\s*(?::[^#,]*)?,?\s*#(.*)|[\s#*\"'-]*`?{name}`?\s*[:(\[-]([^=]*)$", line
        ):
            yield found[1] or found[2] or ""

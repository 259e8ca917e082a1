"""Prints docs/support.md: `python -m workbench.translate.support_table > docs/support.md`."""

from collections.abc import Iterable, Iterator, Mapping

from workbench.translate import dtypes
from workbench.translate.api.attributes import ENUMS, PROPERTIES
from workbench.translate.api.registry import HANDLERS, LIMITS, REFUSED

# Read from a kernel's decorator and signature, not from its body.
DECLARATIONS = (
    *("kernel", "function", "ByTarget", "Constant", "ConstantAnnotation", "ArrayAnnotation"),
    *("ListAnnotation", "IndexedWithInt64", "ScalarInt64", "Array", "Tile", "TiledView", "Scalar", "DType"),
)


def supported_groups() -> dict[str, list[str]]:
    """Members of classes and of Python's own modules have dotted names."""
    members = {
        owner: [f"{owner}.{name}" for name in properties]
        + [name for name in HANDLERS if name.startswith(f"{owner}.")]
        for owner, properties in PROPERTIES.items()
    }
    return {
        "Functions": [name for name in HANDLERS if "." not in name],
        **members,
        "Element types": list(dtypes.FROM_PYTHON),
        "Enums": list(ENUMS),
        "Declarations": list(DECLARATIONS),
        "Python's own": [name for name in HANDLERS if name.startswith("builtins.")],
    }


def _listed(names: Iterable[str], owner: str = "builtins") -> str:
    short = (name.removeprefix("builtins.").removeprefix(f"{owner}.") for name in names)
    return ", ".join(f"`{name}`" for name in sorted(short, key=str.lower))


def _rows(notes: Mapping[str, str]) -> Iterator[str]:
    for note in sorted(set(notes.values())):
        yield f"| {_listed(name for name in notes if notes[name] == note)} | {note[0].upper()}{note[1:]} |"


def render() -> str:
    lines = [
        "# What the rules translate",
        "",
        "Generated from the translator's registry by `python -m workbench.translate.support_table`.",
        "A supported function takes all of its keyword arguments.",
        "[translator.md](translator.md) covers Python's syntax.",
        "",
        *("## Supported", "", "| Kind | Names |", "|---|---|"),
        *(f"| {title} | {_listed(names, title)} |" for title, names in supported_groups().items()),
        "",
        *("## Supported, with a limit", "", "| Names | Limit |", "|---|---|", *_rows(LIMITS)),
        "",
        *("## Refused", "", "| Names | Why |", "|---|---|", *_rows(REFUSED)),
    ]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    print(render(), end="")

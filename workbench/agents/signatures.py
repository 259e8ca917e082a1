"""Function signatures, read from the pinned crate, the support crate and the operators' runtime."""

import functools
import os
import tomllib
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent

from tree_sitter import Node

from workbench.base import rust_syntax
from workbench.base.errors import ToolchainError
from workbench.base.rust_syntax import text_of
from workbench.toolchain import shipped
from workbench.toolchain.operators.guard import FOR_DEVICES


@dataclass(frozen=True)
class ApiSignature:
    """A function of cutile, or a function or constant of the support crate.

    `owner` is the type or trait of a method. A private one is a helper of the support crate, which a
    port can copy but not call.
    """

    library: str
    owner: str
    name: str
    text: str
    summary: str
    source: str
    is_private: bool = False


def signatures_of(names: Collection[str]) -> dict[str, list[ApiSignature]]:
    """By library, the functions with these names; most methods only if their owner is named too."""
    chosen: dict[str, list[ApiSignature]] = {}
    for signature in all_signatures():
        # The device module's traits only add methods to tiles and scalars, and no code names them.
        is_reachable = signature.owner in ("", *names) or signature.library.endswith("device")
        if signature.name in names and is_reachable and not signature.is_private:
            chosen.setdefault(signature.library, []).append(signature)
    return chosen


@functools.cache
def all_signatures() -> tuple[ApiSignature, ...]:
    crate, support = _cutile_source(), shipped.FOLDER / "support" / "src"
    libraries = {"cutile::core": [crate / "_core.rs"], "cutile::tileir": [crate / "_tileir.rs"]}
    for name in ("device", "launcher"):
        libraries[f"tileport_support::{name}"] = [*support.glob(f"{name}.rs"), *support.glob(f"{name}/*.rs")]
    return tuple(
        signature
        for library, paths in libraries.items()
        for path in sorted(paths)
        for signature in _functions(rust_syntax.parse(path.read_text(encoding="utf-8")), library)
    )


@functools.cache
def operator_signatures() -> dict[str, list[ApiSignature]]:
    """By owner, all that an operator may call of its runtime."""
    by_owner: dict[str, list[ApiSignature]] = {}
    for path in sorted(shipped.FOLDER.with_name("operator_rust").glob("ops/*.rs")):
        for each in _functions(rust_syntax.parse(path.read_text(encoding="utf-8")), "tileport_support::ops"):
            is_internal = each.is_private or path.stem == "layout"
            if not (is_internal or each.name in FOR_DEVICES):
                by_owner.setdefault(each.owner.removeprefix("dyn ").partition(" ")[0], []).append(each)
    return by_owner


def _cutile_source() -> Path:
    manifest = tomllib.loads((shipped.FOLDER / "support" / "Cargo.toml").read_text(encoding="utf-8"))
    version = manifest["dependencies"]["cutile"].lstrip("=")
    cargo_home = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
    for source in sorted(cargo_home.glob(f"registry/src/*/cutile-{version}/src")):
        return source
    raise ToolchainError(
        f"the source of cutile {version}, which prompts quote, is not in {cargo_home}",
        "Run `tileport doctor`, which fetches it.",
    )


def _functions(scope: Node, library: str, owner: str = "", public: bool = False) -> Iterator[ApiSignature]:
    for item in scope.named_children:
        body = item.child_by_field_name("body")
        name = text_of(item.child_by_field_name("name"))
        is_public = public or text_of(item.children[0] if item.children else None) == "pub"
        if item.type in ("function_item", "function_signature_item"):
            if is_public or library.startswith("tileport_support"):
                texts = _header(item, body), _summary(item), _source(item)
                yield ApiSignature(library, owner, name, *texts, is_private=not is_public)
        elif item.type == "const_item" and is_public and library.startswith("tileport_support"):
            yield ApiSignature(library, owner, name, _header(item, None), _summary(item), _source(item))
        elif body and item.type == "mod_item":
            yield from _functions(body, library)
        elif body and item.type == "trait_item" and is_public:
            yield from _functions(body, library, name, public=True)
        elif body and item.type == "impl_item" and not item.child_by_field_name("trait"):
            yield from _functions(body, library, text_of(item.child_by_field_name("type")).partition("<")[0])


def _header(function: Node, body: Node | None) -> str:
    words = [word for part in function.children if part != body for word in rust_syntax.tokens(part)]
    return rust_syntax.one_line(words).removeprefix("pub ").rstrip(",;")


def _summary(function: Node) -> str:
    """The first paragraph of the doc comment."""
    return " ".join("\n".join(_doc_lines(function)).partition("\n\n")[0].split())


def _source(function: Node) -> str:
    indent = " " * function.start_point.column
    return "".join(f"/// {line}\n" for line in _doc_lines(function)) + dedent(indent + text_of(function))


def _doc_lines(function: Node) -> list[str]:
    lines: list[str] = []
    above = function.prev_sibling
    while above and above.type in ("attribute_item", "line_comment"):
        if text_of(above).startswith("///"):
            lines.insert(0, text_of(above).removeprefix("///").strip())
        above = above.prev_sibling
    return lines

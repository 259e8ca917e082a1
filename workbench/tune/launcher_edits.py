"""Writes tuned settings into a port's launcher, as a branch for one architecture and one kind of launch.

The function that was `launch` keeps its body under another name, so any launcher can be tuned.
"""

import re
from collections.abc import Collection, Iterator, Sequence

from tree_sitter import Node

from workbench.base.errors import Unsupported
from workbench.base.rust_syntax import parse, text_of
from workbench.model.element_types import RUST_NAMES
from workbench.model.launches import ArraySpec, Launch
from workbench.runner.tuning.candidates import Candidate
from workbench.runner.tuning.stencil import ENTRY_HINTS
from workbench.toolchain.calls import LauncherSignature

UNTUNED = "launch_untuned"

_NOTE = "// Tuned on "


def with_tuned_branch(
    rust: str,
    signature: LauncherSignature,
    launch: Launch,
    constants: Collection[str],
    winner: Candidate,
    arch: str,
    note: str,
) -> str:
    """`note` completes "Tuned on". An earlier branch with the same conditions is replaced."""
    names = [parameter.name for parameter in signature.parameters]
    if not all(re.fullmatch(r"(r#)?(?!_$)\w+", name) for name in names):
        raise Unsupported(
            "a parameter of `launch` is a pattern, so it cannot be passed on", "Give it a name."
        )
    is_unsafe = "unsafe" in _head(rust, _launcher(rust, "launch")).partition("fn ")[0]

    def call(arguments: Sequence[str]) -> str:
        text = f"{UNTUNED}({', '.join(arguments)})"
        return f"unsafe {{ {text} }}" if is_unsafe else text

    if not any(_functions(rust, UNTUNED)):
        safety = "    // SAFETY: the caller upholds the same contract.\n" * is_unsafe
        rust = _wrapped(rust, f"{safety}    {call(names)}\n")

    sizes = dict(winner.tiling.sizes)
    resized = bool(sizes) or winner.tiling.grid != launch.grid
    arguments = [str(winner.tiling.grid) if winner.tiling.grid != launch.grid else names[0]]
    arguments += [
        _literal(sizes[key]) if key in sizes else name
        for key, name in zip(launch.args, names[1:], strict=True)
    ]
    hints = "".join(f".{name}({value})" for name in ENTRY_HINTS if (value := getattr(winner.hints, name)))
    path = "" if "launcher::*" in rust else "tileport_support::launcher::"
    condition = " && ".join([*_conditions(signature, launch, constants, resized), f'{path}runs_on("{arch}")'])
    reason = "this launch does the same work" if resized else "the caller upholds the same contract"
    lines = [
        f"{_NOTE}{note}",
        f"if {condition} {{",
        *[f"    // SAFETY: {reason}."] * is_unsafe,
        f"    let tuned = {call(arguments)}?;",
        f"    return Ok(tuned{hints});",
        "}",
    ]
    return _inserted(_without_branch(rust, condition), "".join(f"\n    {line}" for line in lines))


def _conditions(
    signature: LauncherSignature, launch: Launch, constants: Collection[str], resized: bool
) -> Iterator[str]:
    """Hints hold for a compiled kernel. Other sizes are known to be right only for the very launch."""
    if resized:
        yield f"{signature.parameters[0].name} == {launch.grid}"
    typed = set()
    for parameter, (key, value) in zip(signature.parameters[1:], launch.args.items(), strict=True):
        name = parameter.name
        if isinstance(value, ArraySpec) and parameter.kind in ("array", "output"):
            if parameter.element in signature.generics and parameter.element not in typed:
                typed.add(parameter.element)
                yield f'{name}.dtype() == "{RUST_NAMES[value.dtype]}"'
            if resized:
                yield (
                    f"{name}.shape() == {list(value.shape)}" if value.shape else f"{name}.shape().is_empty()"
                )
        elif isinstance(value, ArraySpec) and resized:
            yield f"{name}.as_ref().is_none_or(|array| array.shape() == {list(value.shape)})"
        elif isinstance(value, int) and (resized or (key in constants and not name.startswith("_"))):
            if parameter.element == "bool":
                yield name if value else f"!{name}"
            elif re.fullmatch(r"[iu]\d+", parameter.element):
                yield f"{name} == {int(value)}"


def _literal(value: int) -> str:
    return str(value).lower()


def _functions(rust: str, name: str) -> Iterator[Node]:
    items = (node for node in parse(rust).children if node.type == "function_item")
    return (item for item in items if text_of(item.child_by_field_name("name")) == name)


def _launcher(rust: str, name: str) -> Node:
    for function in _functions(rust, name):
        return function
    raise Unsupported(f"the file has no function `{name}` at its top level", "Write the launcher there.")


def _body(function: Node) -> Node:
    body = function.child_by_field_name("body")
    assert body is not None
    return body


def _head(rust: str, function: Node) -> str:
    return rust.encode()[function.start_byte : _body(function).start_byte].decode()


def _wrapped(rust: str, body: str) -> str:
    function = _launcher(rust, "launch")
    head, attributes, before = _head(rust, function), [], function.prev_sibling
    while before and before.type in ("attribute_item", "line_comment"):
        attributes += [f"{text_of(before)}\n"] * text_of(before).startswith("#[allow")
        before = before.prev_sibling
    private = re.sub(r"^pub\s+", "", re.sub(r"\bfn\s+launch\b", f"fn {UNTUNED}", head, count=1))
    # The new function changes no argument, so only the old one needs its `mut`.
    public = re.sub(r"(?<=[(,\s])(?<!&)mut (?=\w+\s*:)", "", head)
    about = "/// [`launch`] with the settings as they are given.\n"
    added = f"{public}{{\n{body}}}\n\n{about}{''.join(attributes)}{private}"
    data = rust.encode()
    return (data[: function.start_byte] + added.encode() + data[_body(function).start_byte :]).decode()


def _without_branch(rust: str, condition: str) -> str:
    data = rust.encode()
    for note in _body(_launcher(rust, "launch")).named_children:
        branch = note.next_named_sibling
        is_ours = text_of(note).startswith(_NOTE) and branch
        if (
            branch
            and is_ours
            and re.sub(r"\s", "", text_of(branch)).startswith(re.sub(r"\s", "", f"if{condition}{{"))
        ):
            return (data[: note.start_byte].rstrip() + data[branch.end_byte :]).decode()
    return rust


def _inserted(rust: str, branch: str) -> str:
    data, start = rust.encode(), _body(_launcher(rust, "launch")).start_byte + 1
    return (data[:start] + branch.encode() + data[start:]).decode()

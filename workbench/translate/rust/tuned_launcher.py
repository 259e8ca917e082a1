"""Prints a plan's tuned branch into `launch`, which keeps its own body as `launch_untuned`.

All that it needs of a launcher is in the signature, so a person's can have a branch as the rules' can.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from tree_sitter import Node

from workbench.base.errors import Unsupported
from workbench.base.rust_syntax import code_of, descendants, field_of, parse, text_of, tokens
from workbench.translate.dtypes import FROM_RECORD, SIGNED, UNSIGNED
from workbench.translate.rust.names import comment_text
from workbench.translate.tuned_settings import TunedBranch

UNTUNED = "launch_untuned"
_NOTE = "// Tuned on "


def with_branch(rust: str, python_names: Sequence[str], branch: TunedBranch) -> str:
    """The branch comes first, and replaces one with the same conditions."""
    if not (launch := _function(rust, "launch")):
        raise Unsupported("the file has no function `launch` at its top level")
    nodes = [each for each in field_of(launch, "parameters").children if each.type == "parameter"]
    if any(field_of(each, "pattern").type != "identifier" for each in nodes):
        raise Unsupported("a parameter of `launch` is a pattern, so it cannot be passed on")
    is_unsafe = any(text_of(each) == "unsafe" for each in launch.children)

    def call(arguments: Iterable[str], why_safe: str = "the caller upholds the same contract") -> list[str]:
        text = f"{UNTUNED}({', '.join(arguments)})"
        return [f"// SAFETY: {why_safe}.", f"unsafe {{ {text} }}"] if is_unsafe else [text]

    if not _function(rust, UNTUNED):
        return with_branch(_wrapped(rust, launch, nodes, call(map(_name, nodes))), python_names, branch)

    grid, parameters = _name(nodes[0]), dict(zip(python_names, nodes[1:], strict=True))
    arguments = [str(branch.grid or grid)] + [
        _literal(each, branch.sizes[key]) if key in branch.sizes else _name(each)
        for key, each in parameters.items()
    ]
    is_resized = branch.grid or branch.sizes
    *safety, tuned = call(arguments, "this launch does the same work") if is_resized else call(arguments)
    hints = branch.model_dump(include={"occupancy", "num_ctas", "num_worker_warps"}, exclude_none=True)
    path = "" if "launcher::*" in rust else "tileport_support::launcher::"
    tests = [*_tests(launch, grid, parameters, branch), f'{path}runs_on("{branch.when.arch}")']
    head = f"if {' && '.join(tests)} {{"
    inner = [
        *safety,
        f"let tuned = {tuned}?;",
        f"return Ok(tuned{''.join(f'.{name}({value})' for name, value in hints.items())});",
    ]
    lines = [_NOTE + comment_text(branch.note or branch.when.arch), head, *(f"    {s}" for s in inner), "}"]
    body, wanted = field_of(launch, "body"), code_of(head)
    edits = [(body.start_byte + 1, body.start_byte + 1, _indented(lines))]
    for before, note, old in zip(body.children, body.children[1:], body.children[2:], strict=False):
        if text_of(note).startswith(_NOTE) and list(map(text_of, tokens(old)))[: len(wanted)] == wanted:
            edits.append((before.end_byte, old.end_byte, ""))
    return _edited(rust, edits)


def _tests(launch: Node, grid: str, parameters: Mapping[str, Node], branch: TunedBranch) -> Iterator[str]:
    when = branch.when
    generics = {text_of(each.children[0]) for each in descendants(launch) if each.type == "type_parameter"}
    if when.grid:
        yield f"{grid} == {when.grid}"
    for key, parameter in parameters.items():
        name, type = _name(parameter), list(map(text_of, tokens(field_of(parameter, "type"))))
        is_optional = "Option" in type
        # Arrays that share a type parameter need one test between them.
        if key in when.dtypes and not is_optional and generics.intersection(type):
            generics.difference_update(type)
            yield f'{name}.dtype() == "{FROM_RECORD[when.dtypes[key]]}"'
        if key in when.shapes:
            shape = f"shape() == {list(when.shapes[key])}" if when.shapes[key] else "shape().is_empty()"
            yield f"{name}.as_ref().is_none_or(|array| array.{shape})" if is_optional else f"{name}.{shape}"
        if key in when.values and (when.grid or not name.startswith("_")):
            if type == ["bool"]:
                yield name if when.values[key] else f"!{name}"
            elif type[0] in SIGNED + UNSIGNED:
                yield f"{name} == {int(when.values[key])}"


def _wrapped(rust: str, launch: Node, parameters: Sequence[Node], lines: Sequence[str]) -> str:
    """Puts a `launch` with these lines before the one that is there, which becomes `launch_untuned`."""
    name, start = field_of(launch, "name"), launch.start_byte
    head = text_of(launch).removesuffix(text_of(field_of(launch, "body")))
    # The new function changes no argument, so only the old one needs its `mut`.
    spans = [(each.start_byte, field_of(each, "pattern").start_byte) for each in parameters]
    head = _edited(head, [(first - start, last - start, "") for first, last in spans])
    allowed, above = "", launch.prev_sibling
    while above and above.type in ("attribute_item", "line_comment"):
        allowed += f"{text_of(above)}\n" * text_of(above).startswith("#[allow")
        above = above.prev_sibling
    added = (
        f"{head}{{{_indented(lines)}\n}}\n\n/// [`launch`] with the settings as they are given.\n{allowed}"
    )
    private = next(each for each in launch.children if each.type != "visibility_modifier")
    return _edited(rust, [(start, private.start_byte, added), (name.start_byte, name.end_byte, UNTUNED)])


def _function(rust: str, name: str) -> Node | None:
    items = (node for node in parse(rust).children if node.type == "function_item")
    return next((item for item in items if text_of(field_of(item, "name")) == name), None)


def _name(parameter: Node) -> str:
    return text_of(field_of(parameter, "pattern"))


def _literal(parameter: Node, value: int) -> str:
    return str(bool(value)).lower() if text_of(field_of(parameter, "type")) == "bool" else str(int(value))


def _indented(lines: Iterable[str]) -> str:
    return "".join(f"\n    {line}" for line in lines)


def _edited(text: str, edits: Iterable[tuple[int, int, str]]) -> str:
    """Each edit is a span of bytes, and what takes its place."""
    data = text.encode()
    for start, end, new in sorted(edits, reverse=True):
        data = data[:start] + new.encode() + data[end:]
    return data.decode()

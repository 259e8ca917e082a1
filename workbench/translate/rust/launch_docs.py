"""The doc comment of `launch`: what the kernel does with its grid and with each array."""

import ast
import io
import re
import textwrap
import tokenize
from collections.abc import Iterator, Mapping, Sequence

from workbench.model.facts import KernelFacts, PythonFunction, Symbol
from workbench.translate.entries import Role, RustEntry
from workbench.translate.evaluate.source import definition_in
from workbench.translate.ownership.proof import OwnedOutput
from workbench.translate.rust import names
from workbench.translate.rust.launch_messages import listed
from workbench.translate.tree_walks import accesses_in

_PLANS = "Plans the kernel's launch, which runs when the result does. Unsupported arguments give an `Err`."
_EXTENTS = (
    "As with `ct.launch`, the caller sees to it that the shapes and the grid suit each other. "
    "A read past an array's end gives its padding or an undetermined value, and a write there is dropped."
)
_BANDS = (
    "The blocks take the tiles of {{}} in bands of {} rows, down each column of a band, so that "
    "neighbours share their inputs in the cache. `mapped_tile` gives a block's tile in each turn."
)
_UNITS = {"load": "tile", "store": "tile", "gather": "element", "scatter": "element"}
_VERBS = {(False,): "read", (True,): "written", (False, True): "read and written"}
_WIDTH, _LONGEST_INDEX = 112, 70


def launch_docs(
    facts: KernelFacts, roles: Sequence[Role], entries: Sequence[RustEntry], rust_names: Mapping[str, str]
) -> list[str]:
    calls = list(_calls(facts, facts.entry, {role.name: role.name for role in roles}, set()))
    remarks = _remarks(facts.functions[facts.entry])
    items = {"grid": _grid(facts)}
    for role in roles:
        use = _use(role.name, entries, calls) if not role.rust else ""
        items[rust_names[role.name]] = " ".join(filter(None, [use, remarks.get(role.name)]))
    bullets = [line for name, text in items.items() if text for line in _wrapped(f"- `{name}`: {text}", "  ")]
    ending = ["///", *_wrapped(_EXTENTS)] if all(entry.ownership for entry in entries) else []
    return [f"/// {_PLANS}", *(["///", *bullets] if bullets else []), *ending]


def view_of(output: OwnedOutput) -> str:
    """The axes that an entry sees, in terms of those of the caller's array. Empty if they are the same."""
    if not (output.groups or output.splits):
        return ""
    groups = output.groups or [[axis] for axis in range(len(output.piece))]
    parts = [f"axis {axis}" for axis in range(sum(map(len, groups)) - len(output.splits))]
    for axis, _ in output.splits:
        parts[axis : axis + 1] = f"which run of {parts[axis]}", f"the place in a run of {parts[axis]}"
    axes = (" merged with ".join(parts[each] for each in group) or "a new axis" for group in groups)
    return f"[{', '.join(axes)}]"


def output_docs(entry: RustEntry) -> list[str]:
    """For the outputs whose type in the entry does not show the caller's axes."""
    alike: dict[str, list[str]] = {}
    for name, output in entry.ownership.outputs.items() if entry.ownership else ():
        if view := view_of(output):
            alike.setdefault(f"To match the grid, this sees {{}} as `{view}`.", []).append(name)
        if output.band:
            alike.setdefault(_BANDS.format(output.band), []).append(name)
    sentences = (text.format(listed([f"`{names.variable(each)}`" for each in alike[text]])) for text in alike)
    return [line for sentence in sentences for line in _wrapped(sentence)]


def _wrapped(text: str, indent: str = "") -> list[str]:
    return [f"/// {line}" for line in textwrap.wrap(text, _WIDTH, subsequent_indent=indent)]


def _use(array: str, entries: Sequence[RustEntry], calls: Sequence[tuple[str, str, ast.Call]]) -> str:
    accesses = (each for entry in entries for each in accesses_in(entry.function.body) if each.array == array)
    if not (verb := _VERBS.get(tuple(sorted({access.writes for access in accesses})))):
        return ""
    places = {_place(function, call): None for function, name, call in calls if name == array}
    where = f", {' or '.join(places)}" if 0 < len(places) <= 2 and all(places) else ""
    outputs = (entry.ownership.outputs.get(array) for entry in entries if entry.ownership)
    merged = {
        listed([str(axis) for axis in group]): None
        for output in outputs
        if output and not output.splits
        for group in output.groups or ()
        if len(group) > 1
    }
    strides = "".join(f" Axes {axes} must be contiguous with each other." for axes in merged)
    return f"{verb}{where}.{strides}"


def _place(function: str, call: ast.Call) -> str:
    """An index shows what each axis means. It is left out where it is hard to read, or has another order."""
    keywords = {each.arg: each.value for each in call.keywords}
    index = call.args[1] if call.args[1:] else keywords.get("index") or keywords.get("indices")
    if index is None:
        return ""
    parts = [ast.unparse(each) for each in (index.elts if isinstance(index, ast.Tuple) else [index])]
    if "order" in keywords:
        if not re.fullmatch(r"\([\d, ]+\)", ast.unparse(keywords["order"])):
            return ""
        parts = [part for _, part in sorted(zip(ast.literal_eval(keywords["order"]), parts, strict=False))]
    text = ", ".join(parts).replace("[:, None]", "").replace("[None, :]", "")
    if len(text) > _LONGEST_INDEX or not re.fullmatch(r"[\w ,+*-]+", text):
        return ""
    in_rust = re.sub(r"\b[^\W\d]\w*", lambda name: names.snake(name[0]), text)
    return f"at {_UNITS[function]} `[{in_rust}]`"


def _calls(
    facts: KernelFacts, key: str, arrays: Mapping[str, str], seen: set[str]
) -> Iterator[tuple[str, str, ast.Call]]:
    """Each access, with the kernel's name for its array. A helper is followed only from its first call."""
    seen.add(key)
    for symbol, call in _resolved(facts.functions[key]):
        given = [arrays.get(each.id) if isinstance(each, ast.Name) else None for each in call.args]
        if symbol.kind == "api" and symbol.name in _UNITS and given and given[0]:
            yield symbol.name, given[0], call
        elif symbol.kind == "function" and symbol.name in facts.functions.keys() - seen:
            declared = _definition(facts.functions[symbol.name]).args.args
            passed = {each.arg: array for each, array in zip(declared, given, strict=False) if array}
            yield from _calls(facts, symbol.name, passed, seen)


def _definition(function: PythonFunction) -> ast.FunctionDef | ast.Lambda:
    return definition_in(function.source, function.first_line)


def _resolved(function: PythonFunction) -> Iterator[tuple[Symbol, ast.Call]]:
    calls = (node for node in ast.walk(_definition(function)) if isinstance(node, ast.Call))
    for call in sorted(calls, key=lambda node: node.lineno):
        if isinstance(symbol := function.names.get(ast.unparse(call.func)), Symbol):
            yield symbol, call


def _grid(facts: KernelFacts) -> str:
    """By the variables that hold the block's place, if each axis has one."""
    entry = facts.functions[facts.entry]
    reads = {call for symbol, call in _resolved(entry) if symbol == Symbol("api", "bid")}
    places = {(call.lineno, call.col_offset): call for call in reads}
    held = {}
    for node in ast.walk(_definition(entry)):
        match node:
            case ast.Assign([ast.Name(name)], ast.Call(args=[ast.Constant(int(axis))]) as call):
                if (call.lineno, call.col_offset) in places:
                    held[axis] = f"`{names.snake(name)}` along {'xyz'[axis % 3]}"
    return (
        f"the kernel's {listed([held[axis] for axis in sorted(held)])}."
        if len(held) == len(reads) > 0
        else ""
    )


def _remarks(function: PythonFunction) -> dict[str, str]:
    """The comments at the ends of the lines that declare one parameter each."""
    found = {}
    for token in tokenize.generate_tokens(io.StringIO(textwrap.dedent(function.source)).readline):
        if token.type == tokenize.INDENT:
            break
        declared = re.fullmatch(r"\s*(\w+)(:[^,]*)?,?\s*", token.line[: token.start[1]])
        if token.type == tokenize.COMMENT and declared:
            text = " ".join(names.comment_text(token.string.lstrip("#")).split())
            # Markdown would take these for links, tags or code that rustdoc runs.
            found[declared[1]] = re.sub(r"([][<`~\\])", r"\\\1", text)
    return found

"""The doc comments of `launch` and of the entries: the grid, each array's shape, and why a port is unsafe."""

import textwrap
from collections.abc import Iterable, Mapping, Sequence

from workbench.model.facts import KernelFacts
from workbench.translate.entries import Role, RustEntry, entries_of
from workbench.translate.forms import PortForm
from workbench.translate.opcodes import Opcode
from workbench.translate.ownership.proof import OwnedOutput
from workbench.translate.rust import names
from workbench.translate.rust.launch_messages import listed
from workbench.translate.rust.layouts import Layouts, in_rust, is_named
from workbench.translate.rust.source_accesses import block_variables
from workbench.translate.symbols import Sym
from workbench.translate.tree import Op
from workbench.translate.tree_walks import accesses_in, ops_under

_PLANS = "Plans the kernel's launch, which runs when the result does. Unsupported arguments give an `Err`."
_EXTENTS = "The caller sees to it that the shapes and the grid suit each other."
_BANDS = (
    "The blocks take the tiles of {} in bands of {} rows, down each column of a band, so that "
    "neighbours share their inputs in the cache. `mapped_tile` gives a block's tile in each turn."
)
_VERBS = {(False,): "read", (True,): "written", (False, True): "read and written"}
_BY_TILE = {Opcode.LOAD, Opcode.STORE, Opcode.ATOMIC_TILE}
_RAW = (Opcode.AT_OFFSETS, Opcode.SLICE, Opcode.RAW_LOAD, Opcode.RAW_STORE)
_WIDTH, _LONGEST_FORMULA = 108, 140


def launch_docs(
    facts: KernelFacts,
    roles: Sequence[Role],
    entries: Sequence[RustEntry],
    rust_names: Mapping[str, str],
    grid: Sequence[Sym],
    generics: Iterable[Sym],
) -> list[str]:
    layouts, items = Layouts(facts), {"grid": _grid(facts, grid)}
    for role in roles:
        ranks = {each.variant.rank(role.name) for each in entries if role.name in each.findings.uses}
        rank = ranks.pop() if len(ranks) == 1 and role.kind == "array" else None
        use = _use(layouts, role.name, rank, entries) if not role.rust else ""
        items[rust_names[role.name]] = " ".join(filter(None, [use, layouts.remark(role.name, rank)]))
    bullets = [line for name, text in items.items() if text for line in _wrapped(f"- `{name}`: {text}", "  ")]
    ending = [_EXTENTS] * all(entry.ownership for entry in entries) + _recompiled(generics, rust_names)
    paragraphs = filter(None, [bullets, _wrapped(" ".join(ending))])
    return [f"/// {_PLANS}", *(line for paragraph in paragraphs for line in ("///", *paragraph))]


def safety_docs(port: PortForm, rust_names: Mapping[str, str]) -> list[str]:
    entries = entries_of(port.decision)
    why = "The plan asks for the literal form, which is unsafe."
    if port.obstacle:
        reason = "its safe form is slower" if port.has_safe_form else "no safe form was found"
        why = f"This port is unsafe because {reason}: {names.comment_text(port.obstacle.cause)}."
    written = {each.array for entry in entries for each in accesses_in(entry.function.body) if each.writes}
    arrays = listed([f"`{name}`" for key, name in rust_names.items() if key in written] or ["the arrays"])
    ops = [op for entry in entries for op in ops_under(entry.function.body)]
    codes = {op.code for op in ops}
    apart = ", atomics apart" * bool(codes & {Opcode.ATOMIC, Opcode.ATOMIC_TILE})
    rules = [
        f"The kernel writes {arrays} through shared references. No two blocks may write one element, nor "
        f"read what another writes{apart}, and nothing else may use that memory until the launch has ended.",
        *["Each tile must begin inside its array."] * bool(codes & _BY_TILE),
        *["Each access without a bounds check must stay inside its array."] * any(map(_is_unchecked, ops)),
    ]
    return [*_wrapped(why), "///", "/// # Safety", *_wrapped(" ".join(rules))]


def _is_unchecked(op: Op) -> bool:
    """Whether the Python may leave an access without its bounds check."""
    if op.code in (Opcode.HOW, Opcode.MASKED):
        return not (op.args[-1].code == Opcode.LITERAL and op.args[-1].options["value"])
    return op.code in _RAW or not (op.options.get("checked", True) and op.options.get("masked", True))


def output_docs(layouts: Layouts, entry: RustEntry) -> list[str]:
    """For the outputs whose type in the entry does not show the caller's axes."""
    views: dict[tuple[str, str], list[str]] = {}
    bands: dict[Sym, list[str]] = {}
    for name, output in entry.ownership.outputs.items() if entry.ownership else ():
        rank, shown = entry.variant.rank(name), f"`{names.variable(name)}`"
        if output.groups or output.splits:
            shapes = _shape(layouts.shape(name, rank, output)), _shape(layouts.view(name, rank, output))
            views.setdefault(shapes, []).append(shown)
        if output.band:
            bands.setdefault(output.band, []).append(shown)
    sentences = [
        f"{listed(arrays)} {'are' if arrays[1:] else 'is'} {shape}, seen here as {view} to match the grid."
        for (shape, view), arrays in views.items()
    ]
    sentences += [_BANDS.format(listed(arrays), band) for band, arrays in bands.items()]
    return [line for sentence in sentences for line in _wrapped(sentence)]


def generic_docs(generics: Mapping[str, Sym], pieces: Mapping[Sym, str]) -> list[str]:
    """For those that are neither a parameter of the Python nor an array's element type."""
    lines = []
    for name, sym in generics.items():
        formula = names.comment_text(str(sym)).replace("`", "'")
        value = f"`{formula}`" if len(formula) <= _LONGEST_FORMULA else "a value that `launch` works out"
        if sym.kind == "float":
            lines += _wrapped(f"`{name}` has the bits of {value}, since a generic cannot be a float.")
        elif sym in pieces and sym.op != "param":
            lines += _wrapped(f"`{name}` is {value}: {pieces[sym]}.")
        elif sym.op not in ("param", "dtype_of"):
            lines += _wrapped(f"`{name}` is {'the element type ' * (sym.kind == 'dtype')}{value}.")
    return lines


def _wrapped(text: str, indent: str = "") -> list[str]:
    lines = textwrap.wrap(
        text, _WIDTH, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )
    # Markdown would take a line that starts with an operator for an item of a list, or a quote.
    for at in range(1, len(lines)):
        while (words := lines[at].split(None, 1))[1:] and words[0] in ("*", "+", "-", ">", ">=", ">>"):
            lines[at - 1 : at + 1] = f"{lines[at - 1]} {words[0]}", indent + words[1]
    return [f"/// {line}" for line in lines]


def _shape(axes: Sequence[str]) -> str:
    return f"`[{', '.join(axes)}]`"


def _use(layouts: Layouts, array: str, rank: int | None, entries: Sequence[RustEntry]) -> str:
    accesses = (each for entry in entries for each in accesses_in(entry.function.body) if each.array == array)
    verb = _VERBS.get(tuple(sorted({access.writes for access in accesses})))
    if not (verb and rank):
        return f"{verb}." if verb else ""
    outputs = list(filter(None, (entry.ownership.outputs.get(array) for entry in entries if entry.ownership)))
    axes = layouts.shape(array, rank, next(iter(outputs), None))
    is_plain = not any(map(is_named, axes)) and not any(each.groups or each.splits for each in outputs)
    shape = layouts.either_order(array, rank) or (f"rank {rank}" if is_plain else _shape(axes))
    needs = dict.fromkeys(need for output in outputs for need in _needs(output, axes))
    return " ".join([f"{shape}, {verb}.", *needs])


def _needs(output: OwnedOutput, axes: Sequence[str]) -> list[str]:
    """What the array must be like for the entry to see it with other axes."""
    if output.splits:
        return [
            f"Axis {axis} must be a multiple of `{in_rust(str(length))}` long, or shorter than that."
            for axis, length in output.splits[:1]
        ]
    merged = (listed([f"`{axes[axis]}`" for axis in group]) for group in output.groups or () if group[1:])
    return [f"The axes {each} must be contiguous with each other." for each in merged]


def _grid(facts: KernelFacts, grid: Sequence[Sym]) -> str:
    held = block_variables(facts)
    places = [f"`{names.snake(held[axis])}` along {'xyz'[axis % 3]}" for axis in sorted(held)]
    formula = in_rust(", ".join(map(str, [*grid, 1, 1][:3])))
    sentences = [f"`({formula})` in the Python."] * (bool(grid) and len(formula) <= _LONGEST_FORMULA)
    return " ".join(
        sentences
        + ([f"{'A block for each' if sentences else 'a block for each'} {listed(places)}."] if places else [])
    )


def _recompiled(generics: Iterable[Sym], rust_names: Mapping[str, str]) -> list[str]:
    parts = [part for sym in generics for part in sym.walk()]
    numbers = {part.name for part in parts if part.op == "param"}
    inputs = [f"`{name}`" for key, name in rust_names.items() if key in numbers]
    measures = (part for part in parts if part.op in ("extent_of", "size_of", "stride_of", "blocks"))
    inputs += dict.fromkeys(f"`{in_rust(str(part))}`" for part in measures)
    return [f"A new value of {listed(inputs, 'or')} compiles the kernel again."] if inputs else []

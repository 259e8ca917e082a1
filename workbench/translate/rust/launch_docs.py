"""The doc comments of `launch` and of the entries: the grid and each array's shape."""

import re
import textwrap
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import groupby, pairwise

from workbench.model.facts import KernelFacts
from workbench.translate.builder import NotPorted
from workbench.translate.entries import Role, RustEntry, used_when
from workbench.translate.opcodes import Opcode
from workbench.translate.ownership.costs import WITHOUT_HINT
from workbench.translate.ownership.proof import OwnedOutput
from workbench.translate.rust import names
from workbench.translate.rust.doc_formulas import in_rust, substituted, written
from workbench.translate.rust.generics import explanations
from workbench.translate.rust.grid_docs import grid_text, regrouped
from workbench.translate.rust.launch_messages import in_callers_terms, listed
from workbench.translate.rust.layouts import Layouts, is_named
from workbench.translate.rust.parameter_docs import flat_layout, hosts_formula
from workbench.translate.rust.source_accesses import turns_checks_off
from workbench.translate.rust.stale_words import without_unchecked
from workbench.translate.rust.tile_needs import has_unpadded
from workbench.translate.symbols import TRUE, Sym, extent_of
from workbench.translate.tree import Set
from workbench.translate.tree_walks import functions_under, ops_under, statements_in, use_of

_PLANS = "Plans the kernel's launch, or refuses arguments that it does not support."
_EXTENTS = "The caller must match shapes and grid."
_VIEWS = "An output's axes follow the grid's, so the kernel sees"
_MASKED = "Every access is masked."
_UNPADDED = "An unpadded read skips only the zero fill, so its lanes must lie inside the array."
_NO_LATENCY = "The Python's `latency=1` is left out, since it slows a masked gather."
_BANDS = (
    "The blocks take the tiles of {} in bands of {}, down each column of a band, so that "
    "neighbours share their inputs in the cache. `mapped_tile` gives a block's tile in each turn."
)
_ONLY_FLAT = re.compile(r"(passed as )?(1-?D )?flat(tened)?( 1-?D)?")
_WIDTH = 108


def launch_docs(
    layouts: Layouts,
    roles: Sequence[Role],
    entries: Sequence[RustEntry],
    rust_names: Mapping[str, str],
    generics: Iterable[Sym],
    used: Collection[str],
    tile_needs: Sequence[str],
) -> list[str]:
    items = {"grid": grid_text(layouts, entries)}
    for role in roles:
        items["_" * (role.name not in used) + rust_names[role.name]] = _parameter(
            layouts, role, entries, rust_names
        )
    bullets = [
        line
        for text, alike in groupby(filter(items.get, items), items.get)
        for line in wrapped(f"- {', '.join(f'`{name}`' for name in alike)}: {text}", "  ")
    ]
    is_safe = all(entry.ownership for entry in entries)
    needs = [*[_EXTENTS] * is_safe, *tile_needs, *_not_ported(entries, rust_names)]
    ending = _merged(entries, rust_names) + _recompiled(generics, rust_names)
    texts = [needs, ending] if needs[2:] or ending[1:] else [needs + ending]
    paragraphs = filter(None, [bullets, *(wrapped(" ".join(each)) for each in texts)])
    return [f"/// {_PLANS}", *(line for paragraph in paragraphs for line in ("///", *paragraph))]


def entry_notes(layouts: Layouts, entry: RustEntry) -> list[str]:
    """The docstring. A grid that it gives is no longer the entry's, if the launcher regroups the blocks."""
    if not regrouped(layouts, entry):
        return entry.function.notes
    return [
        re.sub(r"\b[Gg]rid ?[:=] ?(?=\()", "Grid passed to `launch`: ", line) for line in entry.function.notes
    ]


def entry_docs(facts: KernelFacts, layouts: Layouts, entry: RustEntry) -> list[str]:
    """How a safe entry differs from the Python: in its grid, its outputs' axes and its bounds checks."""
    if not entry.ownership:
        return []
    views: dict[str, list[str]] = {}
    bands: dict[Sym, list[str]] = {}
    for name, output in entry.ownership.outputs.items():
        shown = f"`{names.variable(name)}`"
        if output.groups or output.splits:
            views.setdefault(_view(layouts, name, entry.variant.rank(name), output), []).append(shown)
        if output.band:
            bands.setdefault(output.band, []).append(shown)
    paragraphs = []
    if (grid := regrouped(layouts, entry)) and not bands:
        paragraphs += wrapped(f"`launch` reshapes its grid to {grid}.")
    seen = [f"{listed(arrays)} as {view}" for view, arrays in views.items()]
    if seen[1:]:
        paragraphs += [
            *wrapped(f"{_VIEWS}:"),
            *(line for each in seen for line in wrapped(f"- {each}", "  ")),
        ]
    elif seen:
        paragraphs += wrapped(f"{_VIEWS} {seen[0]}.")
    for band, arrays in bands.items():
        paragraphs += wrapped(_BANDS.format(listed(arrays), _band(layouts, band)))
    differences = [_MASKED, *[_UNPADDED] * has_unpadded(entry)] * turns_checks_off(facts)
    differences += [_NO_LATENCY] * any(text == WITHOUT_HINT for _, text in entry.findings.differences)
    blocks = filter(None, [wrapped(" ".join(differences)), paragraphs])
    return [line for block in blocks for line in ("///", *block)][1:]


def _not_ported(entries: Sequence[RustEntry], rust_names: Mapping[str, str]) -> list[str]:
    each = [
        [need for need, reason in entry.findings.requirements.items() if isinstance(reason, NotPorted)]
        for entry in entries
    ]
    shared = (need for needs in each[:1] for need in needs if all(need in other for other in each))
    return [f"Only `{_flag(need, rust_names)}` is ported." for need in shared if _is_flag(need)]


def view_comments(layouts: Layouts, entry: RustEntry, rust_names: Mapping[str, str]) -> dict[str, list[str]]:
    """For the launcher: the shape that comes of rearranging an output's axes, or what its band is."""
    outputs = entry.ownership.outputs if entry.ownership else {}
    alike: dict[str, list[str]] = {}
    for name in (entry.origins[var] for var in entry.function.params if entry.origins.get(var) in outputs):
        output = outputs[name]
        if output.band:
            text = f"The blocks walk the tiles of {{}} in bands of {_band(layouts, output.band)}."
            alike.setdefault(text, []).append(name)
        elif output.groups or output.splits:
            view = _shape(layouts.view(name, entry.variant.rank(name), output))
            alike.setdefault(f"The kernel sees {{}} as {view}.", []).append(name)
    return {
        arrays[0]: [
            line.removeprefix("/")
            for line in wrapped(text.replace("{}", listed([f"`{rust_names[each]}`" for each in arrays]), 1))
        ]
        for text, arrays in alike.items()
    }


def _view(layouts: Layouts, array: str, rank: int, output: OwnedOutput) -> str:
    seen = layouts.view(array, rank, output)
    order = [axis for group in output.groups or () for axis in group]
    if len(set(seen)) == len(seen) or order == sorted(order):
        return _shape(seen)
    # Two axes of one length do not show which went where.
    parts = _shape(list(map(written, layouts.parts(array, rank, output))))
    return f"{_shape(seen)}, which is {parts} with its axes in the order {', '.join(map(str, order))}"


def _band(layouts: Layouts, band: Sym) -> str:
    name = layouts.limits.get(band.value) if band.known else None
    return f"{band} rows" + (f" (the Python's `{name}`)" if name else "")


def generic_docs(generics: Mapping[Sym, str], pieces: Mapping[Sym, str]) -> list[str]:
    """A line for each sentence, but two short ones share it."""
    lines: list[str] = []
    for sentence in explanations(generics, pieces):
        joined = wrapped(f"{lines[-1].removeprefix('/// ')} {sentence}") if lines else []
        lines = [*lines[:-1], *joined] if len(joined) == 1 else [*lines, *wrapped(sentence)]
    return lines


def wrapped(text: str, indent: str = "") -> list[str]:
    # A short span of code stays on one line.
    text = re.sub(r"`[^`]*`", lambda span: span[0].replace(" ", "\0" if len(span[0]) < 100 else " "), text)
    lines = textwrap.wrap(
        text, _WIDTH, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )
    # Markdown would take a line that starts with an operator for an item of a list, or a quote.
    for at in range(1, len(lines)):
        while (words := lines[at].split(None, 1))[1:] and words[0] in ("*", "+", "-", ">", ">=", ">>"):
            lines[at - 1 : at + 1] = f"{lines[at - 1]} {words[0]}", indent + words[1]
    return [f"/// {line}".replace("\0", " ") for line in lines]


def _shape(axes: Sequence[str]) -> str:
    return f"`[{', '.join(axes)}]`"


def _parameter(
    layouts: Layouts, role: Role, entries: Sequence[RustEntry], rust_names: Mapping[str, str]
) -> str:
    name, rank = role.name, layouts.ranks.get(role.name)
    conditions = {used_when(entry, name) for entry in entries}
    remark = layouts.notes.remark(name, rank, is_optional=not role.rust and conditions != {TRUE})
    if all(entry.ownership for entry in entries):
        remark = " ".join(without_unchecked([remark]))
    verb = use_of(name, (entry.function.body for entry in entries))
    if verb and len(conditions) == 1 and _is_flag(when := min(conditions, key=str)):
        verb += f" if `{_flag(when, rust_names)}`"
    if role.rust == "i32" and not remark:
        remark = hosts_formula(layouts, name)
    shape, needs = "", []
    if verb and rank:
        shape = layouts.either_order(name, rank) or _array_shape(layouts, name, rank, rust_names)
        remark = "" if "flattened" in shape and _ONLY_FLAT.fullmatch(remark) else remark
        outputs = filter(None, (entry.ownership.outputs.get(name) for entry in entries if entry.ownership))
        needs = list(dict.fromkeys(need for each in outputs for need in _needs(layouts, name, rank, each)))
        roundings = {dtype for entry in entries for dtype in _roundings(entry, name)}
        if len(roundings) == 1 and (only := roundings.pop()):
            needs.append(f"As in the Python, its values are rounded to `{only}`, whatever its type.")
    text = "; ".join(filter(None, [", ".join(filter(None, [shape, verb])), remark]))
    return " ".join([f"{text}.", *needs]) if text else ""


def _array_shape(layouts: Layouts, array: str, rank: int, rust_names: Mapping[str, str]) -> str:
    def sizes(name: str) -> list[Sym]:
        return [layouts.shared.get(each, each) for each in layouts.extents(name, rank)]

    axes = [each if is_named(each) else "_" for each in layouts.shape(array, rank)]
    if axes == ["_"] and (flat := flat_layout(layouts, array)):
        return f"{_shape(flat)} flattened to rank 1"
    for axis in range(rank):
        if first := layouts.shared.get(extent_of(array, axis)):
            if layouts.ranks[first.name] == rank and sizes(first.name) == sizes(array):
                return f"shaped like `{rust_names[first.name]}`"
            axes[axis] = f"{rust_names[first.name]}.shape[{first.args[0]}]"
    return _shape(axes) if 2 * axes.count("_") <= rank else f"rank {rank}"


def _roundings(entry: RustEntry, array: str) -> Iterator[str]:
    """For each store, the 16-bit float that its values pass through on their way to a generic type, or ""."""
    functions = functions_under(entry.function)
    sets = [each for own in functions for each in statements_in(own.body) if isinstance(each, Set)]
    counts = Counter(var.root for each in sets for var in each.targets)
    values = {each.targets[0].root: each.value for each in sets if len(each.targets) == 1}
    for op in ops_under(entry.function.body):
        if op.access and op.access.writes and op.access.array == array:
            value = op.args[{Opcode.STORE: 2, Opcode.SCATTER: 1}.get(op.code, 0)]
            is_generic = not value.dtype.known
            while not value.dtype.known:
                if value.var and counts[value.var.root] == 1 and value.var.root in values:
                    value = values[value.var.root]
                elif value.code in (Opcode.CAST, Opcode.RESHAPE, Opcode.PERMUTE):
                    value = value.args[0]
                else:
                    break
            yield value.dtype.value if is_generic and value.dtype.value in ("f16", "bf16") else ""


def _flag(condition: Sym, rust_names: Mapping[str, str]) -> str:
    return in_rust(in_callers_terms(str(condition), rust_names))


def _is_flag(condition: Sym) -> bool:
    return not condition.known and all(
        part.op in ("param", "value", "as_f32", "eq", "ne") for part in condition.walk()
    )


def _is_crossed(output: OwnedOutput) -> bool:
    """Whether it merges axes that are no neighbours."""
    return any(second != first + 1 for group in output.groups or () for first, second in pairwise(group))


def _merged(entries: Sequence[RustEntry], rust_names: Mapping[str, str]) -> list[str]:
    outputs = [pair for entry in entries if entry.ownership for pair in entry.ownership.outputs.items()]
    merged = {
        name
        for name, output in outputs
        if any(group[1:] for group in output.groups or ()) and not _is_crossed(output)
    }
    arrays = [f"`{shown}`" for name, shown in rust_names.items() if name in merged]
    text = "The kernel merges axes of {}: contiguous arrays allow that, and other strides may be refused."
    return [text.format(listed(arrays))] if arrays else []


def _needs(layouts: Layouts, array: str, rank: int, output: OwnedOutput) -> Iterator[str]:
    """What the array must be like for the entry to see it with other axes."""
    parts = layouts.parts(array, rank, output)
    for axis, size in output.splits[:1]:
        if parts[axis].op == "floordiv":
            length = written(substituted(size, layouts.named))
            subject = f"The length of axis {axis}" if rank > 1 else "Its length"
            yield f"{subject} must be a multiple of `{length}`, or less than `{length}`."
    if _is_crossed(output):
        # Each group stands where its first axis does.
        order = [written(parts[axis]) for group in sorted(map(list, output.groups or ())) for axis in group]
        yield (
            f"Pass a transposed view of a contiguous {_shape(order)}: the kernel merges axes that are "
            "neighbours only in that layout, and refuses strides that do not allow it."
        )


def _recompiled(generics: Iterable[Sym], rust_names: Mapping[str, str]) -> list[str]:
    parts = [part for sym in generics for part in sym.walk()]
    numbers = {part.name for part in parts if part.op == "param"}
    inputs = [f"`{name}`" for key, name in rust_names.items() if key in numbers]
    measures = (part for part in parts if part.op in ("extent_of", "size_of", "stride_of", "blocks"))
    inputs += dict.fromkeys(f"`{in_rust(str(part))}`" for part in measures)
    return [f"A new {listed(inputs, 'or')} compiles the kernel again."] if inputs else []

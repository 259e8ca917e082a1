"""Writes the plan's settings: a TOML file whose comments describe the port and whose keys can change it."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import PurePath

from workbench.base.errors import Place, Unsupported
from workbench.translate import symbols
from workbench.translate.choices import AUTO, GENERIC, VERSION, Choices
from workbench.translate.conversions import is_float
from workbench.translate.dtypes import COMMON_FLOATS
from workbench.translate.entries import Decision, EntryChoice, Role, RustEntry, entries_of, used_when
from workbench.translate.forms import PortForm
from workbench.translate.host.formulas import Formulas
from workbench.translate.opcodes import Opcode
from workbench.translate.ownership.proof import WHOLE, OwnedOutput
from workbench.translate.plan_edits import toml, toml_key, tuned_table
from workbench.translate.rust.module import RustModule
from workbench.translate.rust.names import comment_text
from workbench.translate.tree import Op, Set
from workbench.translate.tree_walks import functions_under, ops_of, statements_in, use_of

FUSED = "`a * b + c` is one fused operation in Python, so the Rust says `mul_add` or the like"
_SPELLED_OUT = {
    Opcode.FMA: FUSED,
    Opcode.FUSED_SUM: FUSED,
    Opcode.FLOORDIV: "`//` rounds down and Rust's `/` towards zero, hence `floor_div`",
    Opcode.MOD: "`%` takes the divisor's sign and Rust's the dividend's, hence `floor_mod`",
    Opcode.LOOP_END: "a loop whose bounds cutile knows may not compile, or be slower, hence `loop_end`",
}


def write_plan(
    roles: Sequence[Role],
    port: PortForm,
    module: RustModule,
    choices: Choices,
    formulas: Formulas,
    not_ported: Sequence[Place],
    fixed_by_host: Collection[str],
) -> str:
    entries, faster = entries_of(port.decision), choices.faster_form
    about = [
        *_section("Form", _form(port, entries)),
        *_section("Entries", list(_entries(port.decision, entries, module))),
        *_section("Parameters", [f"{role.name}: {role_text(role, entries)}" for role in roles]),
        *_section("Domain, besides the ranks and types above", domain_of(entries)),
        *_section("Where the Rust differs from the Python", _differences(entries)),
        *_section("Not ported", [_lines(not_ported)] if not_ported else []),
    ]
    generic = [
        role.name
        for role in roles
        if any(is_generic(entry, role) for entry in entries) or role.name in (*choices.arrays, *fixed_by_host)
    ]
    lines = [
        *(f"# {comment_text(line)}".rstrip() for line in about[:-1]),
        "",
        "# Change a key and save to draft the Rust again.",
        f"version = {VERSION}",
        f"name = {toml(choices.name or module.name)}",
        f'form = {toml(choices.form)}  # "safe", "literal", or "auto" for the safe one where there is one',
        *([f'faster_form = "{faster}"  # as a GPU has timed both, for "auto"'] if faster else []),
        f'add_dtypes = {toml(choices.add_dtypes)}  # more element types to serve, such as "float64"',
        *["launch_auto = false"] * (not choices.launch_auto),
        "",
        '[constants]  # "generic", or the one value to serve',
        *(
            toml_key(role.name, choices.constants.get(role.name, GENERIC))
            for role in roles
            if role.kind == "constant"
        ),
        "",
        '[arrays]  # "auto" ties types as the launches and the wrapper do, and "generic" unties one',
        '# Or the one type to serve: "float16", "bfloat16" or "float32".',
        *(toml_key(name, choices.arrays.get(name, AUTO)) for name in generic),
        "",
        "[host]  # for `launch_auto`, which needs the grid, and is an Err unless all of `requires` holds",
        *(f"# Dropped: {comment_text(reason)}" for reason in formulas.dropped),
        f"grid = {toml(list(map(str, formulas.grid)))}",
        f"requires = {toml(list(map(str, formulas.requires)))}",
        "",
        "[host.sizes]",
        *(toml_key(name, str(sym)) for name, sym in formulas.sizes.items()),
    ]
    return "\n".join(lines) + "\n" + tuned_table(choices.tuned)


def _section(title: str, rows: list[str]) -> list[str]:
    return [title, *(f"  {row}" for row in rows), ""] if rows else []


def _form(port: PortForm, entries: list[RustEntry]) -> list[str]:
    if obstacle := port.obstacle:
        where = f"{_lines([obstacle.place])}: " if obstacle.place else ""
        why = 'is slower; form = "safe" takes it' if port.has_safe_form else "could not be proved"
        return [f"literal, an unsafe fn, since the safe form {why}", where + obstacle.cause]
    if not port.is_safe:
        return ["literal, an unsafe fn, as the key `form` says"]
    lines = ["safe: each block writes only its own pieces"]
    for ownership in filter(None, (entry.ownership for entry in entries)):
        lines += [f"{name}: {_cut(output)}" for name, output in ownership.outputs.items()]
        if ownership.grid:
            lines.append(f"the same blocks are launched as ({', '.join(map(str, ownership.grid))})")
    return list(dict.fromkeys(lines))


def _cut(output: OwnedOutput) -> str:
    piece = ", ".join("all" if size == WHOLE else str(size) for size in output.piece)
    if output.band:
        return f"tiles of [{piece}], walked in bands of {output.band} rows"
    steps = [f"axis {axis} split into runs of {length}" for axis, length in output.splits]
    steps += [f"seen with the axes {list(map(list, output.groups))}"] if output.groups else []
    return ", ".join([*steps, f"pieces of [{piece}]"])


def is_generic(entry: RustEntry, role: Role) -> bool:
    dtype = entry.variant.dtypes.get(role.name)
    return dtype is not None and set(entry.variant.types_for(dtype)) >= set(COMMON_FLOATS)


def _entries(
    decision: Decision, entries: list[RustEntry], module: RustModule, indent: str = ""
) -> Iterator[str]:
    if isinstance(decision, EntryChoice):
        yield f"{indent}if {decision.condition} ({decision.reason}):"
        yield from _entries(decision.yes, entries, module, indent + "  ")
        yield f"{indent}otherwise:"
        yield from _entries(decision.no, entries, module, indent + "  ")
    elif isinstance(decision, Unsupported):
        yield f"{indent}an Err: {decision.cause}"
    else:
        signature, keyword = (
            module.signatures[entries.index(decision)],
            "" if decision.ownership else "unsafe ",
        )
        names = [module.capitals.generic(sym) for sym in signature.generics]
        yield f"{indent}{keyword}fn {signature.name}" + (f"<{', '.join(names)}>" if names else "")
        for name, sym in zip(names, signature.generics, strict=True):
            if sym.op != "param":
                yield f"{indent}  {name} = {sym}"


def role_text(role: Role, entries: list[RustEntry]) -> str:
    if role.kind == "scalar":
        is_used = any(
            role.name == entry.origins.get(param) for entry in entries for param in entry.function.params
        )
        return f"run-time {role.rust}" if is_used else "not used"
    if role.kind == "constant":
        return f"compile-time {role.number}"
    return "; or ".join(dict.fromkeys(_array(role, entry) for entry in entries))


def _array(role: Role, entry: RustEntry) -> str:
    if role.name not in entry.findings.uses:
        return "not used"
    use = use_of(role.name, [entry.function.body]) or "only measured"
    dtype, when = entry.variant.dtype(role.name), used_when(entry, role.name)
    element = (
        " or ".join(entry.variant.types_for(dtype))
        if dtype.name == role.name and not dtype.known
        else str(dtype)
    )
    kind = "list of arrays" if role.kind == "list" else "array"
    what = f"{kind} of rank {entry.variant.given_rank(role.name)}, {element}"
    return f"{what}, {use}" + ("" if when == symbols.TRUE else f" if {when}")


def domain_of(entries: list[RustEntry]) -> list[str]:
    return list(dict.fromkeys(reason for entry in entries for reason in entry.findings.requirements.values()))


def _is_spelled_out(op: Op) -> bool:
    return op.code in _SPELLED_OUT and (_SPELLED_OUT[op.code] == FUSED or not is_float(op.dtype))


def _differences(entries: list[RustEntry]) -> list[str]:
    return [f"{_lines(where)}: {how}" for how, where in differences_in(entries).items()]


def differences_in(entries: list[RustEntry]) -> dict[str, list[Place]]:
    places: dict[str, list[Place]] = {}
    for entry in entries:
        for place, how in entry.findings.differences:
            places.setdefault(how, []).append(place)
        for statement in (each for f in functions_under(entry.function) for each in statements_in(f.body)):
            ops = list(ops_of(statement))
            for op in filter(_is_spelled_out, ops):
                places.setdefault(_SPELLED_OUT[op.code], []).append(statement.place)
            if isinstance(statement, Set) and any(op.options.get("after") for op in ops):
                places.setdefault("Python orders this access itself; the Rust passes a token", []).append(
                    statement.place
                )
    return places


def _lines(places: Sequence[Place]) -> str:
    by_file: dict[str, set[int]] = {}
    for place in places:
        by_file.setdefault(PurePath(place.file).name, set()).add(place.line)
    return "; ".join(f"{file}:{', '.join(map(str, sorted(lines)))}" for file, lines in by_file.items())

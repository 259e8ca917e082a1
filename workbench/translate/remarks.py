"""The choices and risks of a kernel's draft in plain words, for the steps of its plan."""

from collections.abc import Iterator, Mapping, Sequence

from workbench.base.errors import Unsupported
from workbench.model.plans import Remark, listed, quoted
from workbench.translate.choices import GENERIC, Choices
from workbench.translate.entries import Decision, EntryChoice, Role, RustEntry, entries_of, leaves
from workbench.translate.forms import PortForm
from workbench.translate.host.formulas import Formulas
from workbench.translate.ownership.proof import WHOLE, OwnedOutput
from workbench.translate.plan import FUSED, differences_in, domain_of, is_generic, role_text
from workbench.translate.symbols import Sym


def remarks_on(
    roles: Sequence[Role],
    port: PortForm,
    choices: Choices,
    formulas: Formulas,
    found: Formulas,
    fixed_by_host: Mapping[str, Sym],
) -> tuple[Remark, ...]:
    """`found` has the host code's formulas, which the settings may replace."""
    entries = entries_of(port.decision)
    differences = (
        Remark(f"{how}.", step="compute" * (how == FUSED), places=tuple(dict.fromkeys(places)))
        for how, places in differences_in(entries).items()
    )
    return (
        *_parameters(roles, entries, choices),
        *_shared_types(roles, entries, fixed_by_host),
        *_entries(port.decision, entries),
        *_form(port, entries),
        *differences,
        *_grid(choices, formulas, found),
    )


def _parameters(roles: Sequence[Role], entries: list[RustEntry], choices: Choices) -> Iterator[Remark]:
    alike: dict[str, list[str]] = {}
    for role in (each for each in roles if each.kind != "constant"):
        alike.setdefault(role_text(role, entries), []).append(role.name)
    for text, names in alike.items():
        yield Remark(f"{quoted(names)}: {text}.", step="arguments")
    if any(is_generic(entry, role) for entry in entries for role in roles):
        why = "One kernel then serves all three. Ranks and other types are those of the launches."
        yield Remark("Be generic over f16, bf16 and f32.", why, setting="arrays", step="arguments")
    values = {
        role.name: choices.constants.get(role.name, GENERIC) for role in roles if role.kind == "constant"
    }
    if free := [name for name, value in values.items() if value == GENERIC]:
        why = "Each value gets its own compiled kernel, as in Python."
        yield Remark(f"Keep {quoted(free)} compile-time.", why, setting="constants", step="arguments")
    if fixed := [f"`{name} = {value}`" for name, value in values.items() if value != GENERIC]:
        yield Remark(
            f"Serve only {listed(fixed)}.", "The settings say so.", setting="constants", step="arguments"
        )


def _shared_types(
    roles: Sequence[Role], entries: list[RustEntry], fixed_by_host: Mapping[str, Sym]
) -> Iterator[Remark]:
    said: dict[str, str] = {}
    for variant in (entry.variant for entry in entries):
        alike: dict[Sym, list[str]] = {}
        for name in (role.name for role in roles if role.name in variant.dtypes):
            alike.setdefault(variant.dtypes[name], []).append(name)
        for dtype, names in alike.items():
            if fixed := [name for name in names if name in fixed_by_host]:
                said[f"Take {quoted(fixed)} only as {dtype.value}."] = "The wrapper gives no other type."
            elif variant.shared.intersection(names):
                said[f"Give {quoted(names)} one element type."] = "No launch mixes their types."
    for text, why in said.items():
        way_out = 'Set an array to "generic" to give it a type of its own.'
        yield Remark(text, f"{why} {way_out}", setting="arrays", step="arguments")


def _entries(decision: Decision, entries: list[RustEntry]) -> Iterator[Remark]:
    if len(entries) > 1:
        why = f"It depends on {listed(list(dict.fromkeys(_conditions(decision))))}, which Rust must know."
        yield Remark(
            f"Write {len(entries)} Rust kernels, of which `launch` picks one.", why, step="arguments"
        )
    refusals = (leaf.cause for leaf in leaves(decision) if isinstance(leaf, Unsupported))
    for cause in dict.fromkeys(refusals):
        yield Remark(f"Some arguments get an `Err`: {cause}.", is_risk=True, step="arguments")
    if domain := domain_of(entries):
        yield Remark(
            f"`launch` is an `Err` unless this holds: {'; '.join(domain)}.", is_risk=True, step="arguments"
        )


def _conditions(decision: Decision) -> Iterator[str]:
    if isinstance(decision, EntryChoice):
        yield f"`{decision.condition}`"
        yield from _conditions(decision.yes)
        yield from _conditions(decision.no)


def _form(port: PortForm, entries: list[RustEntry]) -> Iterator[Remark]:
    literal = "Take the literal form, an `unsafe fn`."
    if (obstacle := port.obstacle) and port.has_safe_form:
        yield Remark(literal, f"The safe form is slower: {obstacle.cause}.", setting="form", step="write")
    elif obstacle:
        places = (obstacle.place,) if obstacle.place else ()
        yield Remark(literal, f"The rules find no safe form: {obstacle.cause}.", step="write", places=places)
    elif not port.is_safe:
        yield Remark(literal, "The settings say so.", setting="form", step="write")
    else:
        why = "The rules proved that no two blocks write the same element."
        yield Remark("Take the safe form, with no `unsafe`.", why, setting="form", step="write")
    said = []
    for ownership in filter(None, (entry.ownership for entry in entries)):
        said += [_cut(name, output) for name, output in ownership.outputs.items()]
        if ownership.grid:
            said.append(f"Launch the same blocks as the grid `({', '.join(map(str, ownership.grid))})`.")
    said += [f"`{name}` may be left out, to work in place on `{to}`." for name, to in port.in_place.items()]
    yield from (Remark(text, step="write") for text in dict.fromkeys(said))


def _cut(name: str, output: OwnedOutput) -> str:
    piece = ", ".join("all" if size == WHOLE else str(size) for size in output.piece)
    if output.band:
        return f"Give the blocks tiles of `{name}` of shape [{piece}], in bands of {output.band} rows."
    regrouped = ", with its axes regrouped," if output.groups or output.splits else ""
    return f"Cut `{name}`{regrouped} into pieces of shape [{piece}]."


def _grid(choices: Choices, formulas: Formulas, found: Formulas) -> Iterator[Remark]:
    if not choices.launch_auto:
        yield Remark("Write no `launch_auto`.", "The settings say so.", setting="launch_auto", step="grid")
    elif not formulas.grid:
        cause = "; ".join(formulas.dropped) or "the rules find no host code in this file that gives the grid"
        why = f"There is no formula for it: {cause}."
        yield Remark("Write no `launch_auto`.", why, setting="host", step="grid")
    else:
        taken = _in_words(formulas)
        is_the_hosts = taken == _in_words(found)
        why = "The Python that launches it does the same." if is_the_hosts else "The settings say so."
        yield Remark(f"Take {taken}.", why, setting="host", step="grid")
        if formulas.requires:
            conditions = quoted(map(str, formulas.requires))
            yield Remark(f"`launch_auto` is an `Err` unless {conditions}.", is_risk=True, step="grid")


def _in_words(formulas: Formulas) -> str:
    sizes = [f"`{name} = {formula}`" for name, formula in formulas.sizes.items()]
    return listed([f"the grid `({', '.join(map(str, formulas.grid))})`", *sizes])

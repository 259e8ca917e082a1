"""Drafts the Rust for one kernel."""

from collections.abc import Sequence

from workbench.errors import Place, Unsupported
from workbench.kernels.facts import KernelFacts
from workbench.kernels.records import Launch
from workbench.translate.draft import Draft
from workbench.translate.entries import Search, entries_of, leaves, not_ported, roles_of
from workbench.translate.rust import names
from workbench.translate.rust.formatting import format_lines
from workbench.translate.rust.launcher import LauncherPrinter
from workbench.translate.rust.module import print_module
from workbench.translate.variants import Variant


def translate(facts: KernelFacts, launches: Sequence[Launch], plan: str | None = None) -> Draft:
    function = facts.functions[facts.entry]
    if not launches:
        cause = "there is no launch to take the parameters' types from"
        raise Unsupported(cause, "Give one with --launches.", Place(function.file, function.first_line))
    roles = roles_of(facts, launches)
    decision = Search(facts, roles).decide(Variant(launches, launches))
    entries = entries_of(decision)
    if not any(entry.variant.launches for entry in entries):
        raise next(leaf for leaf in leaves(decision) if isinstance(leaf, Unsupported))
    module = print_module(facts, roles, entries, function.name)
    launcher = LauncherPrinter(facts.kernel, roles, decision, module)
    top = [
        f"//! Port of the cuTile Python kernel `{names.comment_text(facts.kernel)}`.",
        "",
        "use tileport_support::launcher::*;",
        "",
    ]
    lines = [
        *((text, None) for text in top),
        *module.lines,
        *((text, None) for text in ["", *launcher.launch()]),
    ]
    rust, line_map = format_lines(lines)
    return Draft(rust, line_map, "version = 1\n", not_ported(decision))

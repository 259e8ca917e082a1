"""Lowers a saved file while cargo builds it, on the guess that its launcher plans what it did last time.

A guess only fills the cache, under the plan that was guessed. So a wrong one is never used.
"""

import contextlib
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from threading import Event
from typing import Any

from workbench.base.content_store import digest
from workbench.base.jobs import Job
from workbench.model.launches import Launch
from workbench.toolchain import lowering
from workbench.toolchain.building import PortBuilder
from workbench.toolchain.results import Build, Plan

_POLL_SECONDS = 0.05


def build(
    tools: PortBuilder,
    rust: str,
    launches: Sequence[Launch],
    awaited: Sequence[Launch],
    arch: str,
    expected: Sequence[Launch] = (),
) -> Build:
    """Builds for `launches`, and meanwhile lowers for as many of `awaited` as there is time for.

    The element types of the launches that are `expected` later are built too, if the launcher can take them.
    """
    lines = {name: entry["line"] for name, entry in tools.outline(rust)["entries"].items()}
    entries = sorted(lines, key=lines.__getitem__)
    guesses = [guess for launch in awaited if (guess := _recall(tools, launch, entries, arch))]
    aside, is_built = replace(tools, job=Job()), Event()

    def lower_guesses() -> None:
        for guess in guesses:
            if not is_built.is_set():
                lowering.answers_to(aside, rust, [guess], arch)

    with ThreadPoolExecutor(1) as beside, contextlib.ExitStack() as on_leaving:
        on_leaving.callback(aside.job.cancel)
        guessing = beside.submit(lower_guesses)
        if expected:
            tools.prepare(rust, launches, expected)
        built = tools.build(rust, launches)
        is_built.set()
        requests = []
        for launch, planned in zip(launches, built.plans, strict=False):
            if isinstance(plan := lowering.plan_on(arch, planned), Plan) and plan.entry in entries:
                requests.append(plan.request)
                tools.store.put_json(_key(tools, launch, arch), [entries.index(plan.entry), plan.request])
        while all(guess in requests for guess in guesses) and wait([guessing], _POLL_SECONDS).not_done:
            tools.job.raise_if_cancelled()
    return built


def _recall(
    tools: PortBuilder, launch: Launch, entries: Sequence[str], arch: str
) -> Mapping[str, Any] | None:
    """The entry goes by its position in the file, which outlasts a change of its name."""
    kept = tools.store.get_json(_key(tools, launch, arch))
    if kept is None or kept[0] >= len(entries):
        return None
    position, request = kept
    return {**request, "plan": {**request["plan"], "entry": entries[position]}}


def _key(tools: PortBuilder, launch: Launch, arch: str) -> str:
    return digest(
        "last plan", tools.sources.hash, repr((launch.kernel, launch.grid, launch.args, launch.hints)), arch
    )

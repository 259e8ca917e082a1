"""Compiles the entries that plans name to Tile IR."""

import json
from collections.abc import Sequence
from typing import Any

from workbench.tileir.program import Program
from workbench.toolchain.answers import ask, problem_in
from workbench.toolchain.building import Builder
from workbench.toolchain.results import Plan, Problem
from workbench.toolchain.store import digest

_SECONDS_AT_LEAST = 120.0
_SECONDS_FOR_EACH = 10.0


def lower(
    tools: Builder, rust: str, plans: Sequence[Plan | Problem], arch: str
) -> tuple[Program | Problem, ...]:
    plans = [plan.by_arch.get(arch, plan) if isinstance(plan, Plan) else plan for plan in plans]
    file_key = digest("lower", tools.sources.hash, rust, arch)

    def key(plan: Plan) -> str:
        return digest(file_key, json.dumps(plan.request))

    wanted = {key(plan): plan for plan in plans if isinstance(plan, Plan)}
    answers = {name: tools.store.get_json(name) for name in wanted}
    if missing := {name: plan for name, plan in wanted.items() if answers[name] is None}:
        answers |= _run_lowerer(tools, rust, arch, missing)
    entries = tools.outline(rust)["entries"]

    def program(plan: Plan) -> Program | Problem:
        answer = answers[key(plan)]
        if problem := problem_in(answer, entries.get(plan.entry, {}).get("line")):
            return problem
        return Program(bytes.fromhex(answer["bytecode"]), f"{plan.entry}_entry", plan.grid, plan.arguments)

    return tuple(program(plan) if isinstance(plan, Plan) else plan for plan in plans)


def _run_lowerer(tools: Builder, rust: str, arch: str, plans: dict[str, Plan]) -> dict[str, Any]:
    request = {"lower": {"source": rust, "arch": arch, "items": [plan.request for plan in plans.values()]}}
    seconds = _SECONDS_AT_LEAST + _SECONDS_FOR_EACH * len(plans)
    replies, finished = ask(tools.lowerer, request, tools.job, seconds)
    answers = dict(zip(plans, replies, strict=False))
    for key, answer in answers.items():
        tools.store.put_json(key, answer)
    message = f"the tile compiler ended with {finished.ending}; does a function call itself?"
    failure = {"failed": message, "detail": finished.stderr_text[-2000:]}
    return {key: answers.get(key, failure) for key in plans}

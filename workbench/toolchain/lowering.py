"""Compiles the entries that plans name to Tile IR."""

import contextlib
import json
import math
import os
import re
import resource
import signal
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from workbench.base.content_store import digest
from workbench.base.processes import Child, Finished
from workbench.base.time_limits import CLOCK_FACTOR
from workbench.model.programs import DEFAULT_OPT_LEVEL, Program
from workbench.runner.rust_answers import read_answers
from workbench.toolchain.answers import as_line, problem_in
from workbench.toolchain.building import PortBuilder
from workbench.toolchain.compiler_errors import explained
from workbench.toolchain.results import Plan, Problem

_SECONDS_AT_LEAST = 120.0
_SECONDS_FOR_EACH = 10.0
_MOST_AT_ONCE = 6
# The tile compiler frees memory and takes it again all the time. Keeping it, in large pages, saves a sixth.
_ALLOCATOR = {"MIMALLOC_PURGE_DELAY": "-1", "MIMALLOC_ALLOW_LARGE_OS_PAGES": "1"}


class _Ended(Exception):
    def __init__(self, finished: Finished) -> None:
        self.finished = finished


class _Lowerer:
    """A process for one file. It compiles each specialisation once, however many plans lead to it."""

    def __init__(self, tools: PortBuilder, rust: str, arch: str) -> None:
        # With nothing of the user's environment, the answers depend on the requests alone.
        self.child = Child([tools.lowerer], cwd=tools.lowerer.parent, env=_ALLOCATOR)
        self._seconds = _SECONDS_AT_LEAST
        self._limit(resource.RLIMIT_CORE, 0)
        self.child.send(as_line({"open": {"source": rust, "arch": arch}}))

    def answer(self, question: str, request: Mapping[str, Any], tools: PortBuilder) -> Any:
        self._seconds += _SECONDS_FOR_EACH
        self._limit(resource.RLIMIT_CPU, math.ceil(self._seconds))
        self.child.send(as_line({question: request}))
        try:
            timeout = CLOCK_FACTOR * self._seconds
            while (line := self.child.read_line(job=tools.job, timeout=timeout)) is not None:
                if answers := read_answers(line.decode(errors="replace")):
                    return answers[0]
        except TimeoutError:
            raise _Ended(replace(self.child.stop(), timed_out=True)) from None
        ended = self.child.stop()
        raise _Ended(replace(ended, timed_out=ended.status == -signal.SIGXCPU))

    def _limit(self, kind: int, most: int) -> None:
        # It may have ended already, or have a lower limit from the user.
        with contextlib.suppress(OSError, ValueError):
            resource.prlimit(self.child.pid, kind, (most, resource.getrlimit(kind)[1]))


# With the key of their file, the most recently used last.
_idle: dict[_Lowerer, str] = {}
_lock = threading.Lock()


def at_once() -> int:
    """How many lowerers are worth running for somebody who waits."""
    return min(len(os.sched_getaffinity(0)), _MOST_AT_ONCE)


def warm_up(tools: PortBuilder, rust: str, arch: str) -> None:
    """Lets a lowerer read new kernel code and all that it imports, while cargo builds the file."""
    file_key = _file_key(tools, rust, arch)
    if tools.store.get_json(file_key) is None:
        tools.store.put_json(file_key, True)
        with _lowerer_for(file_key, tools, rust, arch):
            pass


def plan_on(arch: str, plan: Plan | Problem) -> Plan | Problem:
    return plan.by_arch.get(arch, plan) if isinstance(plan, Plan) else plan


def answers_to(tools: PortBuilder, rust: str, requests: Sequence[Mapping[str, Any]], arch: str) -> list[Any]:
    """What the lowerer says to each, or said before."""
    file_key = _file_key(tools, rust, arch)
    keys = [_key(file_key, request) for request in requests]
    wanted = dict(zip(keys, requests, strict=True))
    answers = {name: tools.store.get_json(name) for name in wanted}
    if missing := [name for name, answer in answers.items() if answer is None]:
        try:
            with _lowerer_for(file_key, tools, rust, arch) as lowerer:
                for name in missing:
                    answers[name] = lowerer.answer("lower", wanted[name], tools)
                    tools.store.put_json(name, answers[name])
        except _Ended as ended:
            message = f"the tile compiler ended with {ended.finished.ending}; does a function call itself?"
            failure = {"failed": message, "detail": ended.finished.stderr_text[-2000:]}
            answers = {name: answer or failure for name, answer in answers.items()}
    return [answers[key] for key in keys]


def lower(
    tools: PortBuilder, rust: str, plans: Sequence[Plan | Problem], arch: str
) -> tuple[Program | Problem, ...]:
    plans, outline = [plan_on(arch, plan) for plan in plans], tools.outline(rust)
    answers = iter(answers_to(tools, rust, [plan.request for plan in plans if isinstance(plan, Plan)], arch))

    def program(plan: Plan) -> Program | Problem:
        answer = next(answers)
        if problem := problem_in(answer, outline["entries"].get(plan.entry, {}).get("line")):
            message, line = explained(problem.message, problem.rust_line, rust)
            return _at_the_argument(replace(problem, message=message, rust_line=line), plan.entry, rust)
        bytecode, opt_level = (
            bytes.fromhex(answer["bytecode"]),
            plan.hints.get("opt_level", DEFAULT_OPT_LEVEL),
        )
        return Program(bytecode, f"{plan.entry}_entry", plan.grid, plan.arguments, opt_level)

    return tuple(program(plan) if isinstance(plan, Plan) else plan for plan in plans)


def sharing_a_compilation(
    tools: PortBuilder, rust: str, plans: Sequence[Plan | Problem], arch: str
) -> list[list[int]]:
    """The plans' positions, in groups that lose nothing by going to different lowerers."""
    file_key = _file_key(tools, rust, arch)
    groups: dict[int | str, list[int]] = {}
    for position, plan in enumerate(plans):
        identity = None
        plan = plan_on(arch, plan)
        if isinstance(plan, Plan) and tools.store.get_json(_key(file_key, plan.request)) is None:
            # Lowering meets the same end, and reports it.
            with contextlib.suppress(_Ended), _lowerer_for(file_key, tools, rust, arch) as lowerer:
                identity = lowerer.answer("identify", plan.request, tools)
        groups.setdefault(identity or position, []).append(position)
    return list(groups.values())


def _file_key(tools: PortBuilder, rust: str, arch: str) -> str:
    return digest("lower", tools.sources.hash, _device_text(rust, tools.outline(rust)), arch)


def _key(file_key: str, request: Mapping[str, Any]) -> str:
    return digest(file_key, json.dumps(request))


def _at_the_argument(problem: Problem, entry: str, rust: str) -> Problem:
    """An output that does not fit its parameter is shown where it is passed, if that is one place."""
    if not problem.misfit:
        return problem
    sites = list(re.finditer(rf'"{entry}"[^;]*?\.(pieces|output)\w*\([^[]*\b{problem.misfit}\b', rust))
    if len(sites) != 1:
        return problem
    message = f"{problem.message} (the entry is at line {problem.rust_line})"
    return replace(problem, message=message, rust_line=rust.count("\n", 0, sites[0].end()) + 1)


def _device_text(rust: str, outline: Mapping[str, Any]) -> str:
    """All that the tile compiler reads, so that an edit of the launcher compiles no kernel again."""
    lines = rust.split("\n")
    modules = [(path, first, lines[first - 1 : last]) for path, first, last in outline.get("modules", ())]
    return repr(modules or rust)


@contextlib.contextmanager
def _lowerer_for(key: str, tools: PortBuilder, rust: str, arch: str) -> Iterator[_Lowerer]:
    with _lock:
        lowerer = next((each for each in reversed(_idle) if _idle[each] == key), None)
        if lowerer:
            del _idle[lowerer]
    if lowerer and not lowerer.child.running:
        lowerer.child.stop()
        lowerer = None
    lowerer = lowerer or _Lowerer(tools, rust, arch)
    try:
        yield lowerer
    except BaseException:
        lowerer.child.stop()
        raise
    with _lock:
        _idle[lowerer] = key
        spare = list(_idle)[: -at_once() - 1]
        for each in spare:
            del _idle[each]
    for each in spare:
        each.child.stop()

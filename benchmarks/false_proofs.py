"""Counts the mutants that are proved although a check catches them. There must be none.

python benchmarks/false_proofs.py DIR [--count 12] [--seed 0] [--kernel GLOB]...

DIR is a workspace, of which the proved ports count.

A mutant is proved on the port's own instances, one by one, until one is
not proved. Each that is proved is also run. Only a mutant that passes them all gets the whole check. If that
says `proved`, it is searched as hard as a port that has no proof.
"""

import argparse
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from workbench.base.jobs import Job
from workbench.model.launches import Launch
from workbench.model.reports import LaunchReport
from workbench.pipeline.checks import launches_of
from workbench.toolchain.results import Plan, Problem
from workbench.toolchain.toolchain import DEFAULT_ARCH
from workbench.verify.checks.searching import Search
from workbench.verify.cpu.worker_pool import run_proof
from workbench.verify.cpu_cases import Budget
from workbench.verify.examination import Examination, Trial
from workbench.verify.judge import examine
from workbench.verify.mutation.mutants import mutants
from workbench.verify.options import Options
from workbench.verify.proof.questions import InstanceCase
from workbench.workspace.workspace import Workspace

FALSE, UNPROVED, UNBUILT = "PROVED AND CAUGHT", "not proved", "does not compile"
# The smallest launches of each kernel.
_GIVEN = 2
_AT_ONCE = 2


def first_fate(session: Examination, trials: Sequence[Trial], plans: Sequence[Plan | Problem]) -> str | None:
    for number, (base, plan) in enumerate(zip(trials, plans, strict=True)):
        (port,) = session.lower([plan], DEFAULT_ARCH)
        if isinstance(port, Problem):
            return None if number else UNBUILT
        if not is_proved(session, trial := replace(base, port=port)):
            return UNPROVED
        if session.ask_cpu(trial, Budget()).verdict == "failed":
            return FALSE
    return None


def is_proved(session: Examination, trial: Trial) -> bool:
    assert trial.original and trial.port
    asked = session.rust, session.facts.parameters, trial.launch, DEFAULT_ARCH, trial.original, trial.port
    return run_proof(InstanceCase(*asked, wants_examples=False), session.job).obstacle is None


def whole_fate(session: Examination, launches: Sequence[Launch]) -> str:
    judged = examine(session, launches)
    if judged.report.checks["cargo"] == "failed":
        return UNBUILT
    if judged.report.verdict == "failed":
        ran = [
            each for each in (*judged.given, *judged.derived) if each.report.verdict == "failed" and each.port
        ]
        is_false = any(is_proved(session, each) for each in ran if each.original and each.profile)
        return FALSE if is_false else UNPROVED
    if judged.report.evidence != "proved":
        return UNPROVED
    Search(session, [each for each in judged.given if each.report.verdict == "passed"]).dig()
    return FALSE if session.has_failed else "proved, not caught"


def fates(workspace: Workspace, kernel: str, count: int, seed: int) -> Iterator[str]:
    facts, status = workspace.analyse(kernel), workspace.status(kernel)
    rust, launches, toolchain = status.snapshot.rust or "", launches_of(status), workspace.toolchain

    def start(rust: str) -> Examination:
        asked = Options(device="cpu")
        return Examination(facts, rust, workspace.loader, toolchain, {}, asked, Job(), (DEFAULT_ARCH,))

    launches = sorted(launches, key=lambda each: Trial(each, LaunchReport(0, "unchecked")).elements)[:_GIVEN]
    sound = examine(start(rust), launches)
    if sound.report.evidence != "proved":
        return
    by_code = {each.port.bytecode: each for each in (*sound.given, *sound.derived) if each.port}
    given = [each for each in by_code.values() if each.comparable and each.plan]
    modules = [range(first, last + 1) for _, first, last in toolchain.tools().outline(rust)["modules"]]
    for mutant in mutants(rust, seed=seed):
        # A change within the kernel leaves the plans as they are, which spares cargo.
        plans = [each.plan for each in given if each.plan]
        if not any(mutant.line in lines for lines in modules):
            plans = list(toolchain.build(mutant.rust, [each.launch for each in given]).plans)
        found = first_fate(start(mutant.rust), given, plans) if plans else UNBUILT
        if (found := found or whole_fate(start(mutant.rust), launches)) != UNBUILT:
            print(f"{found}: {kernel} line {mutant.line}, `{mutant.before}` to `{mutant.after}`", flush=True)
            yield found
            if (count := count - 1) <= 0:
                return


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--kernel", action="append", default=[])
    parser.add_argument("--count", type=int, default=12, help="mutants that compile, for each kernel")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    counts = Counter[str]()
    with Workspace.open(arguments.directory) as workspace, ThreadPoolExecutor(_AT_ONCE) as pool:
        series = (
            fates(workspace, each, arguments.count, arguments.seed)
            for each in workspace.kernels(arguments.kernel)
        )
        for found in pool.map(list, series):
            counts.update(found)
    print(f"{counts[FALSE]} of {counts.total()} are proved although a check catches them: {dict(counts)}")
    sys.exit(counts[FALSE] > 0)


if __name__ == "__main__":
    main()

"""Counts the mutants that are proved although a check catches them. There must be none.

python benchmarks/false_proofs.py DIR [--count 12] [--seed 0] [--kernel GLOB]...

DIR is a workspace of ports that pass. Each mutant's small given launches are run and, whatever they show,
proved. Only a mutant that passes and is proved there gets the whole check. If that says `proved`, it is
searched again as hard as a port that has no proof.
"""

import argparse
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from workbench.base.jobs import Job
from workbench.model.launches import Launch
from workbench.pipeline.checks import launches_of
from workbench.verify.checks.proving import prove_trial
from workbench.verify.checks.searching import Search
from workbench.verify.examination import Examination, Trial
from workbench.verify.judge import examine
from workbench.verify.mutation.mutants import mutants
from workbench.verify.options import Options
from workbench.workspace.workspace import Workspace

FALSE, UNBUILT = "PROVED AND CAUGHT", "does not compile"


def fate(start: Callable[[Options], Examination], launches: Sequence[Launch]) -> str:
    def is_proved(trial: Trial) -> bool:
        return (
            bool(trial.original and trial.port) and not prove_trial(session, trial, session.archs[0]).obstacle
        )

    session = start(Options(device="cpu", quick=True, derive=False))
    judged = examine(session, launches)
    if not (compiled := [each for each in judged.given if each.original and each.port]):
        return UNBUILT
    if judged.report.verdict == "passed" and all(map(is_proved, compiled)):
        judged = examine(start(Options(device="cpu")), launches)
    if failed := [each for each in (*judged.given, *judged.derived) if each.report.verdict == "failed"]:
        # The assembler's refusal says nothing of the results.
        return FALSE if any(is_proved(each) for each in failed if each.profile) else "caught, not proved"
    if judged.report.evidence != "proved":
        return "not proved"
    Search(session, [each for each in judged.given if each.report.verdict == "passed"]).run()
    return FALSE if session.has_failed else "proved, not caught"


def fates(workspace: Workspace, kernel: str, count: int, seed: int) -> Iterator[str]:
    facts = workspace.analyse(kernel)
    status = workspace.status(kernel)
    for mutant in mutants(status.snapshot.rust, seed=seed) if status.snapshot.rust else ():

        def start(options: Options, rust: str = mutant.rust) -> Examination:
            return Examination(facts, rust, workspace.loader, workspace.toolchain, {}, options, Job())

        if (found := fate(start, launches_of(status))) != UNBUILT:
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
    with Workspace.open(arguments.directory) as workspace:
        for kernel in workspace.kernels(arguments.kernel):
            counts.update(fates(workspace, kernel, arguments.count, arguments.seed))
    print(f"{counts[FALSE]} of {counts.total()} are proved although a check catches them: {dict(counts)}")
    sys.exit(counts[FALSE] > 0)


if __name__ == "__main__":
    main()

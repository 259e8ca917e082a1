"""Times the CPU check of each kernel of a workspace, and counts the verdicts on data flow.

python benchmarks/cpu_check.py DIR [--kernel GLOB]...     after `tileport port --out DIR`

A fresh seed keeps earlier findings from being reused. The compilers' results stay cached.
"""

import argparse
import secrets
import statistics
from collections import Counter
from pathlib import Path

from workbench.model.reports import Report
from workbench.pipeline.checks import launches_of
from workbench.verify.judge import judge
from workbench.verify.options import Options
from workbench.workspace.workspace import Workspace


def check(workspace: Workspace, kernel: str, options: Options) -> Report | None:
    facts = workspace.analyse(kernel)
    status = workspace.status(kernel)
    if (rust := status.snapshot.rust) is None:
        return None
    loader, toolchain = workspace.loader, workspace.toolchain
    return judge(facts, launches_of(status), rust, loader=loader, toolchain=toolchain, options=options)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--kernel", action="append", default=[])
    arguments = parser.parse_args()
    options = Options(device="cpu", seed=secrets.randbelow(1 << 30))
    reports = []
    with Workspace.open(arguments.directory) as workspace:
        for kernel in workspace.kernels(arguments.kernel):
            if report := check(workspace, kernel, options):
                reports.append(report)
                counts = f"{len(report.launches)} given, {len(report.derived):2} derived"
                print(
                    f"{report.cpu_seconds:6.2f} s  {counts}  {report.verdict}  {report.ir}  {kernel}",
                    flush=True,
                )
    seconds = [report.cpu_seconds for report in reports if report.verdict == "passed"]
    print(f"seed {options.seed}; verdicts {dict(Counter(report.verdict for report in reports))}")
    print(f"data flow {dict(Counter(report.ir for report in reports))}")
    if seconds:
        print(f"CPU check of a pass: median {statistics.median(seconds):.2f} s, most {max(seconds):.2f} s")


if __name__ == "__main__":
    main()

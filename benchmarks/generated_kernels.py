"""Drafts generated kernels that mix the language's features, and counts those whose Rust fails.

python -m benchmarks.generated_kernels FIRST LAST [--through draft|lower|compare]

`draft` finds the translator's own faults. `lower` also builds the Rust and lowers it to Tile IR. `compare`
also assembles it, and runs it against the original on the CPU.
"""

import argparse
import os
import tempfile
import traceback
from collections import Counter
from pathlib import Path

from tests.support.mixed_kernels import mixed_kernel, mixed_launches
from workbench.base.errors import Unsupported
from workbench.model.facts import KernelRef
from workbench.source.loader import KernelLoader
from workbench.source.signature import check_launch
from workbench.toolchain.results import Problem
from workbench.toolchain.toolchain import Toolchain
from workbench.translate.translator import translate
from workbench.verify.judge import judge
from workbench.verify.options import Options


def outcome(
    seed: int, through: str, folder: Path, loader: KernelLoader, toolchain: Toolchain
) -> tuple[str, str]:
    (folder / f"mixed_{seed}.py").write_text(mixed_kernel(seed))
    facts = loader.facts(KernelRef(f"mixed_{seed}:mixed", str(folder)))
    launches = [check_launch(facts, launch) for launch in mixed_launches(seed)]
    try:
        draft = translate(facts, launches)
    except Unsupported as error:
        return "unsupported", f"{error.place}: {error.cause}"
    except Exception:
        return "failed", traceback.format_exc(limit=-3)[:2000]
    if through == "lower":
        build = toolchain.build(draft.rust, launches)
        problems = [each for each in toolchain.lower(build) if isinstance(each, Problem)] if build.ok else []
        if faults := [*build.diagnostics, *problems]:
            return "failed", faults[0].message
    elif through == "compare":
        options = Options(device="cpu", derive=False)
        report = judge(facts, launches, draft.rust, loader=loader, toolchain=toolchain, options=options)
        if report.verdict != "passed" or report.diagnostics:
            said = [each.message for each in report.diagnostics] + [each.message for each in report.launches]
            return report.verdict if report.verdict != "passed" else "warned", next(filter(None, said), "")
    if draft.not_ported:
        return "partly ported", str(draft.not_ported[0])
    return ("passed", "") if draft.rust.count("#[cutile::entry") == 1 else ("passed with copies", "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("first", type=int)
    parser.add_argument("last", type=int, help="the first seed that is left out")
    parser.add_argument("--through", choices=("draft", "lower", "compare"), default="compare")
    arguments = parser.parse_args()
    os.environ["TILEPORT_VERIFY_TREE"] = "1"
    counts, toolchain = Counter[str](), Toolchain()
    with KernelLoader() as loader, tempfile.TemporaryDirectory() as folder:
        for seed in range(arguments.first, arguments.last):
            verdict, message = outcome(seed, arguments.through, Path(folder), loader, toolchain)
            counts[verdict] += 1
            if verdict != "passed":
                print(f"seed {seed}: {verdict}: {message}", flush=True)
    print(dict(counts))
    raise SystemExit(bool(counts["failed"]))


if __name__ == "__main__":
    main()

"""Each port's device time against its original's, on its largest launch, with the timer of `bench`.

python -m benchmarks.device_speed prepare DIR WORK [LAUNCH_FILE]   # the file in place of the stored launches
python -m benchmarks.device_speed run WORK                         # on the GPU's host, with CuPy

It runs no check. Where a cubin is loaded shifts a short launch's time, so each side is loaded several times.
"""

import sys
from collections.abc import Sequence
from pathlib import Path
from statistics import geometric_mean, median

from benchmarks.gpu_results import load, save
from benchmarks.gpu_speed import short_names
from workbench.runner.device.cases import Entrant, GpuCase, Interval
from workbench.runner.numbers.seeded_data import buffers

ARCH, COPIES, SLOW = "sm_90", 8, 0.97


def prepare(directory: Path, work: Path, launch_file: Path | None = None) -> None:
    from workbench.base.jobs import Job
    from workbench.model.programs import Program
    from workbench.pipeline.checks import launches_of
    from workbench.source.launch_files import read_launches
    from workbench.source.signature import check_launch
    from workbench.workspace.workspace import Workspace

    given, cases = read_launches(launch_file) if launch_file else None, []
    with Workspace.open(directory) as workspace:
        tools = workspace.toolchain
        for kernel in workspace.kernels():
            status = workspace.analysed(kernel, Job())
            launches = [each for each in given or launches_of(status) if each.kernel == kernel]
            if not (launches and status.facts and status.snapshot.rust):
                continue
            launches = [check_launch(status.facts, each) for each in launches]
            launch = max(launches, key=lambda each: sum(b.size for b in buffers(each).values()))
            build = tools.build(status.snapshot.rust, launches)
            port = tools.lower(build, ARCH)[launches.index(launch)]
            original = workspace.loader.compile(status.facts, launch, ARCH)
            if not isinstance(port, Program):
                raise SystemExit(f"{kernel}: {port.message}")
            cubins = [tools.assemble(side.bytecode, ARCH, None, side.opt_level) for side in (original, port)]
            case = GpuCase(launch, original, port, cubins[0], cubins[1], ARCH)
            cases.append((build.safe, case.without_bytecode()))
    save(work, cases)


def times_of(case: GpuCase, entrants: Sequence[Entrant]) -> list[list[float]]:
    """Each entrant's microseconds, over all its copies."""
    from workbench.runner.device.comparing import BoundKernel, DeviceTrial, release_memory
    from workbench.runner.device.timing import Bench, Rounds

    bench = Bench(DeviceTrial(case, lambda stage: None))
    # Equal cubins would share one module, so each copy ends in another number of zeros.
    launches = [
        BoundKernel(each.program, each.cubin + bytes(8 * number), case.launch, bench.memory)
        for number, each in enumerate([*entrants] * COPIES)
    ]
    times = bench.interleave(launches, Rounds(warm_up=1, fewest=2, most=70, budget_ms=200.0))
    del bench, launches
    release_memory()
    count = len(entrants)
    return [[1000 * time for copy in times[side::count] for time in copy] for side in range(count)]


def run(work: Path) -> None:
    cases, speeds = load(work), {}
    names = short_names([case.launch.kernel for _, case in cases])
    print("| Kernel | Safe | Python, µs | Rust, µs | Speed |\n|---|---|--:|--:|---|")
    for name, (is_safe, case) in zip(names, cases, strict=True):
        sides = Entrant(case.original, case.original_cubin), Entrant(case.port, case.port_cubin)
        python, rust = times_of(case, sides)
        speed = Interval.of_ratio(python, rust)
        speeds[name] = speed.median
        print(
            f"| `{name}` | {'yes' if is_safe else 'no'} | {median(python):,.1f} | {median(rust):,.1f} "
            f"| {speed.median:.3f} [{speed.low:.3f}, {speed.high:.3f}] |",
            flush=True,
        )
    print(f"\n{len(speeds)} kernels, with a geometric mean of {geometric_mean(speeds.values()):.3f}.")
    print(f"Under {SLOW}: {', '.join(name for name, speed in speeds.items() if speed < SLOW) or 'none'}")


if __name__ == "__main__":
    arguments = list(map(Path, sys.argv[2:]))
    prepare(*arguments) if sys.argv[1] == "prepare" else run(*arguments)

"""Generates the Rust tests that run a port's real launcher against the original, and builds them."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy

from workbench.base.content_store import digest
from workbench.base.files import write_if_changed
from workbench.base.jobs import Job
from workbench.model.element_types import FLOATS, item_size
from workbench.model.launches import ArraySpec, Launch
from workbench.model.programs import Binding, Pointer, Table
from workbench.runner.device.cases import GpuCase, GpuWork
from workbench.runner.numbers import bounds, seeded_data
from workbench.tileir.bytecode.folders import without_folders
from workbench.toolchain import project
from workbench.toolchain.calls import Calls, LauncherSignature
from workbench.toolchain.results import Problem
from workbench.toolchain.shipped import Sources
from workbench.toolchain.toolchain import Toolchain

# Inputs are made and compared on the host.
MOST_BYTES = 256 << 20


@dataclass(frozen=True)
class Tests:
    """One kernel's tests. `left_out` has, for each case given, None or the reason why it has no test."""

    rust: str
    calls: str
    cases: str
    left_out: tuple[str | None, ...]

    @property
    def count(self) -> int:
        return self.left_out.count(None)

    def files(self, crate: str) -> dict[str, str]:
        """By their paths in that crate."""
        test = (
            "//! Generated: runs the launcher on a GPU, and compares its results with the original's.\n\n"
            f"use ::{crate} as port;\n\n#[rustfmt::skip]\n{self.calls}\n"
            "// The closure makes `call` general over the harness's lifetime.\n"
            "#[allow(clippy::redundant_closure)]\n"
            "pub fn main() -> std::process::ExitCode {\n"
            '    tileport_harness::gpu::main(|harness| call(harness), include_str!("cases.json"))\n}\n'
        )
        return {"tests/cases.json": self.cases, "tests/launcher.rs": test}


def key(rust: str, case: GpuCase) -> str:
    return digest(rust, case.key)[:32]


def reason_to_leave_out(case: GpuCase) -> str | None:
    if not case.launcher:
        return "it is not among the launches for this check"
    return f"its arrays are over {MOST_BYTES >> 20} MB" if case.size > MOST_BYTES else None


def generate(work: GpuWork, toolchain: Toolchain, job: Job | None = None) -> Tests:
    signature = LauncherSignature.from_outline(toolchain.tools(job).outline(work.rust), "launch")
    if signature is None:
        return Tests(work.rust, "", "", ("the file has no launcher",) * len(work.cases))
    calls = Calls(signature)
    tests: list[object] = []
    left_out: list[str | None] = []
    programs: dict[str, int] = {}
    for case in work.cases:
        reason = reason_to_leave_out(case)
        call = Problem("unsupported", reason) if reason else calls.case(case.launch)
        left_out.append(call.message if isinstance(call, Problem) else None)
        if not isinstance(call, Problem):
            program = programs.setdefault(without_folders(case.original.bytecode).hex(), len(programs))
            tests.append({"case": call, **describe(case, program)})
    record = {"data_version": seeded_data.VERSION, "tests": tests, "programs": list(programs)}
    return Tests(work.rust, calls.rust(), json.dumps(record) + "\n", tuple(left_out))


def write_kernel_tests(folder: Path, rust: str, cases: Sequence[GpuCase], toolchain: Toolchain) -> None:
    """For `cargo test` in a workspace. Without a case to test, earlier tests stay as they are."""
    tests = generate(GpuWork("", rust, tuple(cases)), toolchain)
    if tests.count:
        for path, text in tests.files(project.crate_name(folder)).items():
            write_if_changed(folder / path, text)
        project.write_kernel_crate(folder)


def build_program(kernels: Sequence[Tests], toolchain: Toolchain, job: Job) -> Path:
    """One program with the tests of all these kernels; TILEPORT_KERNEL picks one by its position."""
    sources, crates = Sources.read(), [f"tested_{number}" for number in range(len(kernels))]
    files = {"main.rs": _main(crates), "Cargo.toml": _manifest(crates) + sources.workspace_manifest([])}
    for crate, tests in zip(crates, kernels, strict=True):
        manifest = project.kernel_manifest(crate, "../../../build", tested=True)
        own = {"src/lib.rs": tests.rust, "Cargo.toml": manifest, **tests.files(crate)}
        files |= {f"kernels/{crate}/{path}": text for path, text in own.items()}
    return toolchain.stage.build_apart(sources, files, "launcher_tests", "Building the launcher tests", job)


def _main(crates: Sequence[str]) -> str:
    modules = "".join(f'#[path = "kernels/{crate}/tests/launcher.rs"]\nmod {crate};\n' for crate in crates)
    mains = ", ".join(f"{crate}::main as fn() -> _" for crate in crates)
    return (
        f"{modules}fn main() -> std::process::ExitCode {{\n"
        '    let kernel: usize = std::env::var("TILEPORT_KERNEL").unwrap().parse().unwrap();\n'
        f"    [{mains}][kernel]()\n}}\n"
    )


def _manifest(crates: Sequence[str]) -> str:
    dependencies = "".join(f'{crate} = {{ path = "kernels/{crate}" }}\n' for crate in crates)
    return f"""[package]
name = "launcher_tests"
version = "0.1.0"
edition = "2021"

[[bin]]
name = "launcher_tests"
path = "main.rs"

[dependencies]
tileport_harness = {{ path = "../build/harness", features = ["gpu"] }}
{dependencies}
[profile.dev.package.launcher_tests]
strip = true

"""


def describe(case: GpuCase, program: int) -> dict[str, object]:
    """The inputs, the bounds and the original's launch. `program` is the position of its bytecode."""
    launch, original = case.launch, case.original
    buffers = []
    for number, buffer in seeded_data.buffers(launch).items():
        is_output = case.written is None or not case.written.isdisjoint(buffer.arrays)
        atomic = not case.order_dependent.isdisjoint(buffer.arrays)
        arrays = [
            {
                "name": name,
                **_layout(spec),
                "fill": _fill(spec),
                "tolerance": _tolerance(spec.dtype, case.widen, atomic) if is_output else None,
            }
            for name, spec in buffer.arrays.items()
        ]
        buffers.append({"number": number, "size": buffer.size, "arrays": arrays})
    arguments = [_binding(binding, launch) for binding in original.arguments]
    return {
        "seed": case.seed % 2**32,
        "buffers": buffers,
        "original": {
            "program": program,
            "opt_level": case.original.opt_level,
            "symbol": original.symbol,
            "grid": original.grid,
            "arguments": arguments,
        },
    }


def _layout(spec: ArraySpec) -> dict[str, object]:
    return {"dtype": spec.dtype, "shape": spec.shape, "strides": spec.strides, "offset": spec.offset}


def _fill(spec: ArraySpec) -> dict[str, object]:
    """Literal values go as bits, and other numbers as text, which Rust reads back exactly."""
    fill = spec.fill
    if fill.data is not None:
        return {"data": seeded_data.literal_bits(numpy, spec.dtype, fill.data).tolist()}
    if fill.constant is not None:
        return {"constant": int(seeded_data.literal_bits(numpy, spec.dtype, [fill.constant])[0])}
    if spec.dtype not in FLOATS and fill.range and fill.mean is None and fill.std is None:
        return {"random": {"range": [str(math.ceil(fill.range[0])), str(math.floor(fill.range[1]))]}}
    limits = fill.range and [repr(float(limit)) for limit in fill.range]
    moments = {
        name: repr(float(value)) for name in ("mean", "std") if (value := getattr(fill, name)) is not None
    }
    return {"random": {"range": limits, **moments}}


def _tolerance(dtype: str, widen: float, order_dependent: bool) -> dict[str, object]:
    """The relative bound, which needs no data. The harness derives the absolute one as `bound_for` does."""
    nothing = seeded_data.literal_bits(numpy, dtype, [0])
    relative = bounds.bound_for(numpy, dtype, nothing, widen, order_dependent).relative
    return {"relative": relative, "order_dependent": order_dependent}


def _binding(binding: Binding, launch: Launch) -> dict[str, object]:
    def place(spec: ArraySpec, offset: int = 0) -> list[int]:
        return [spec.buffer, (spec.offset + offset) * item_size(spec.dtype)]

    if isinstance(binding, Pointer):
        spec = launch.args[binding.array]
        assert isinstance(spec, ArraySpec)
        return {"pointer": place(spec, binding.offset)}
    if isinstance(binding, Table):
        items = launch.args[binding.arrays]
        assert isinstance(items, tuple)
        return {"table": [[place(item), [*item.shape, *item.strides]] for item in items]}
    return {"scalar": int(seeded_data.literal_bits(numpy, binding.dtype, [binding.value])[0])}

"""The files of an exported crate."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import jinja2

from workbench.base.jobs import Job
from workbench.base.rust_syntax import descendants, one_line, parse, text_of, tokens, unsafe_lines
from workbench.base.rustfmt import format_rust
from workbench.export import cubins, device_code, modules
from workbench.export.c_functions import CFunction, c_function
from workbench.export.example import ExampleProgram, choose_example, described_call
from workbench.export.operators import PlacedOperator
from workbench.export.ports import ExportedOperator, ExportedPort
from workbench.gpu import launcher_tests
from workbench.model.element_types import RUST_NAMES
from workbench.model.reports import Report
from workbench.runner import wheels
from workbench.runner.device.cases import GpuWork
from workbench.toolchain import glue
from workbench.toolchain.calls import LauncherSignature
from workbench.toolchain.shipped import Sources
from workbench.toolchain.toolchain import Toolchain
from workbench.verify.render import describe_launch
from workbench.verify.withholding import withhold_contents

TEMPLATES = Path(__file__).with_name("templates")
# The files that only an exported crate has, by their paths there.
RUST = Path(__file__).with_name("rust")

_WHEELS = ("nvidia-cuda-runtime", "nvidia-cuda-crt", "nvidia-curand", "libclang", *wheels.ASSEMBLER_WHEELS)
_FOLDERS = re.compile(r"(?<![\w.:/)\]])/(?:[^\s/]+/)+")
_OPERATOR_RUNTIME = "src/operator_runtime"
_DEVICE_CODE = "src/runtime/device/"
# Where the files go that the checks build too.
_SHARED = {
    "support/src/launcher": "src/runtime/launcher",
    "harness/src/case": "tests/launches/case",
    "harness/src/gpu": "tests/launches/gpu",
}
# The crate's own programs, and the crates that they or its features name.
_OTHER_NAMES = ("candle_core", "candle_kernels", "launch", "launches", "renew")

_templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(TEMPLATES),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_templates.filters |= {
    "describe_launch": describe_launch,
    "one_line": lambda text: " ".join(str(text).split()),
    "rust_text": lambda text: json.dumps(text, ensure_ascii=False),
    # For the words of the checks, which may quote an index or name a file of this machine.
    "for_others": lambda text: _FOLDERS.sub("", withhold_contents(text)),
}


@dataclass
class Crate:
    """An exported crate, in memory. `in_c` names the ports and operators that its C library has."""

    name: str
    in_c: set[str] = field(default_factory=set)
    files: dict[str, bytes] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def add(self, path: str, text: str) -> None:
        self.files[path] = text.encode(errors="replace")

    def render(self, path: str, template: str, **values: object) -> None:
        text = _templates.get_template(f"{template}.jinja").render(name=self.name, **values)
        self.add(path, format_rust(text) if path.endswith(".rs") else text)


@dataclass(frozen=True)
class PlacedPort:
    """A port with what the templates say of it. `home` is the module that its file is.

    `renewals` are the calls that its cubins are for, each with its launch's hints and its architectures.
    """

    port: ExportedPort
    home: modules.ModulePath
    needs_jit: bool
    dispatch: CFunction | None
    example: ExampleProgram | None
    renewals: tuple[tuple[str, dict[str, int], list[str]], ...]
    tests: launcher_tests.Tests

    @property
    def path(self) -> str:
        return "::".join(self.port.module)

    @property
    def source(self) -> str:
        return f"src/{'/'.join(self.home)}.rs"


def crate_name(folder: Path) -> str:
    name = re.sub(r"[^a-z0-9]+", "_", folder.resolve().name.lower()).strip("_")
    is_a_dependency = f'name = "{name}"' in Sources.read().text("crates.lock").replace("-", "_")
    is_taken = modules.RESERVED.fullmatch(name) or name[0].isdigit() or name in _OTHER_NAMES
    return f"ported_{name}".rstrip("_") if is_taken or is_a_dependency else name


def make_crate(
    name: str,
    ports: Sequence[ExportedPort],
    toolchain: Toolchain,
    job: Job,
    edited: Sequence[str] = (),
    operators: Sequence[ExportedOperator] = (),
    timed: bool = False,
) -> Crate:
    """A port's file is the one that was checked, but for a licence header and what `in_the_crate` adds.

    `edited` is Rust that stays in the crate's folder, and keeps the device functions that it calls.
    A `timed` one also has the C functions with which `bench` times operators.
    """
    crate, tree = Crate(name), modules.ModuleTree.of({port.name: port.module for port in ports})
    placed_operators = [PlacedOperator(each, tree.add_operator(each.rust_name)) for each in operators]
    _add_runtime(crate)
    _add_device_code(crate, [*(port.rust for port in ports), *edited])
    homes, placed = dict(tree.homes()), {}
    for port in ports:
        job.raise_if_cancelled()
        placed[port.name] = _place(crate, port, homes[port.name], toolchain, job)
        _add_port(crate, placed[port.name])

    functions = {
        name: each.dispatch
        for name, each in placed.items()
        if each.dispatch and not each.dispatch.lack_in_c and each.port.is_for_callers
    }
    crate.in_c.update(functions)
    shown = sorted(
        (each for each in placed.values() if each.example),
        key=lambda each: not each.port.report.safe,
    )
    values: dict[str, object] = {
        "ports": placed,
        "operators": placed_operators,
        "tree": tree,
        "archs": _archs(cubin for port in ports for cubin in port.cubins),
        "functions": functions,
        "shown": next(iter(shown), None),
        "cutile": wheels.CUTILE_VERSION,
        "wheels": {wheel: wheels.version(wheel) for wheel in _WHEELS},
        "table": json.dumps(_python_table(ports, functions), indent=1),
        "rust_names": RUST_NAMES,
    }
    paths = {
        "Cargo.toml": "Cargo.toml",
        "pyproject.toml": "pyproject.toml",
        "env.sh": "env.sh",
        "src/runtime/ports.rs": "ports.rs",
        "src/runtime/dispatch/launchers.rs": "launchers.rs",
        "src/runtime/c.rs": "c.rs",
        "examples/renew.rs": "renew.rs",
        "tests/launches/main.rs": "tests.rs",
        f"c/{name}.h": "header.h",
        f"python/{name}/__init__.py": "module.py",
    }
    for path, template in (paths | ({"examples/launch.rs": "example.rs"} if shown else {})).items():
        crate.render(path, template, **values)
    if operators:
        _add_operators(crate, placed_operators, placed, timed)
    values["program"] = crate.files.get("examples/launch.rs", b"").decode()
    crate.render("src/lib.rs", "lib.rs", **values)
    crate.render("README.md", "README.md", **values)
    return crate


def _archs(compiled: Iterable[cubins.Cubin]) -> list[str]:
    return sorted({cubin.arch for cubin in compiled}, key=lambda arch: int(arch.removeprefix("sm_")))


def _rust_in(folder: Path) -> dict[str, bytes]:
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*.rs")}


def _add_runtime(crate: Crate) -> None:
    sources = Sources.read()
    for path, data in sources.files.items():
        for old, new in _SHARED.items():
            if path.startswith(old):
                crate.files[new + path.removeprefix(old)] = data
    crate.files |= {
        path: data for path, data in _rust_in(RUST).items() if not path.startswith(_OPERATOR_RUNTIME)
    }
    crate.files["rustfmt.toml"] = sources.files["rustfmt.toml"]
    # Repositories of CUDA code commonly ignore cubins, and a commit without these would not build.
    crate.add(".gitignore", "/target/\n/build/\n__pycache__/\n*.egg-info/\n!*.cubin\n!*.json\n")


def _add_device_code(crate: Crate, kernels: Sequence[str]) -> None:
    sources = Sources.read()
    every = {Path(path).stem: sources.text(path) for path in sources.files if "/src/device/" in path}
    root, used = device_code.used_part(sources.text("support/src/device.rs"), every, kernels)
    files = {"src/runtime/device.rs": root} | {f"{_DEVICE_CODE}{name}.rs": used[name] for name in used}
    for path, rust in files.items():
        crate.add(path, modules.moved(rust, ("runtime", "device")))


def _place(
    crate: Crate, port: ExportedPort, home: modules.ModulePath, toolchain: Toolchain, job: Job
) -> PlacedPort:
    kernel, outline = port.facts.kernel, toolchain.tools(job).outline(port.rust)
    signature = LauncherSignature.from_outline(outline, "launch")
    assert signature is not None, "only ports that build are exported"
    auto, path = LauncherSignature.from_outline(outline, "launch_auto"), "::".join(port.module)
    crate.warnings += port.warnings
    function = c_function(signature, [launch for launch in port.launches if not launch.witness])
    if function.lack_in_c and port.has_original:
        crate.warnings.append(f"{kernel} is not in the C library: {function.lack_in_c}.")
    if port.untested:
        crate.warnings.append(
            f"{kernel} has no test of launch {', '.join(map(str, port.untested))}: no made-up "
            "contents are known to run cleanly. --with-data would export the recorded ones."
        )
    calls = sorted({each.call for each in port.cubins})
    renewals = tuple(
        (
            described_call(path, signature, auto if is_auto else None, port.launches[index]),
            dict(port.launches[index].hints),
            _archs(each for each in port.cubins if each.call == (index, is_auto)),
        )
        for index, is_auto in calls
    )
    compiled = [port.launches[index] for index, is_auto in calls if not is_auto]
    return PlacedPort(
        port,
        home,
        modules.needs_cutile(port.rust) is not None,
        function if function.types else None,
        choose_example(path, signature, compiled, port.report.safe) if port.is_for_callers else None,
        renewals,
        launcher_tests.generate(GpuWork("", port.rust, port.cases), toolchain, job),
    )


def _add_port(crate: Crate, placed: PlacedPort) -> None:
    port = placed.port
    folder, rust = f"kernels/{port.name}", modules.in_the_crate(port.licensed_rust, placed.home, port.name)
    crate.add(placed.source, rust)
    code = [data for path, data in sorted(crate.files.items()) if path.startswith(_DEVICE_CODE)]
    table = cubins.table(placed.source, [*code, crate.files[placed.source]], port.cubins)
    crate.add(f"{folder}/{cubins.TABLE}", table)
    crate.files |= {f"{folder}/{cubin.file}": cubin.image for cubin in port.cubins}
    if placed.tests.count:
        crate.add(f"{folder}/cases.json", placed.tests.cases)
    crate.render(
        f"{folder}/REPORT.md",
        "REPORT.md",
        port=port,
        placed=placed,
        report=port.report,
        domain=domain_checks(rust),
        unsafe_lines=unsafe_lines(rust),
        **_gaps(port.report),
    )


def _gaps(report: Report) -> dict[str, list[str]]:
    places = {"not_ported": report.not_ported, "not_run": report.not_run}
    return {key: [f"{Path(each.file).name}:{each.line}" for each in found] for key, found in places.items()}


def _add_operators(
    crate: Crate, placed: Sequence[PlacedOperator], ports: dict[str, PlacedPort], timed: bool
) -> None:
    crate.files |= {path: data for path, data in _rust_in(RUST).items() if path.startswith(_OPERATOR_RUNTIME)}
    if not timed:
        del crate.files[f"{_OPERATOR_RUNTIME}/c/timing.rs"]
    for path, data in _rust_in(glue.RUST).items():
        if path.startswith(("ops", "glue")):
            crate.files[f"{_OPERATOR_RUNTIME}/{path}"] = data
    uses = {kernel: use for each in placed for kernel, use in each.operator.uses.items()}
    crate.render(f"{_OPERATOR_RUNTIME}/kernels.rs", "kernels.rs", uses=uses, glue=glue.KERNELS, ports=ports)
    written = [_written(ports.get(use.constant.lower())) for use in uses.values()]
    crate.render(
        f"{_OPERATOR_RUNTIME}/c.rs", "c_operators.rs", operators=placed, written=written, timed=timed
    )
    crate.in_c.update(each.operator.name for each in placed if each.in_c)
    crate.warnings += (
        f"{each.operator.facts.kernel} is not in the C library: {each.lack_in_c}."
        for each in placed
        if not each.in_c
    )
    table = {each.name: each.for_python() for each in placed if each.in_c}
    crate.render(f"python/{crate.name}/ops.py", "ops.py", operator_table=json.dumps(table, indent=1))
    for each in placed:
        operator, report = each.operator, each.operator.report
        crate.add(each.source, each.rust)
        path = f"operators/{operator.name}/REPORT.md"
        crate.render(
            path, "OPERATOR.md", each=each, operator=operator, report=report, ports=ports, **_gaps(report)
        )


def _written(placed: PlacedPort | None) -> list[int]:
    """The positions of the arguments that a launch may write. An unsafe port may write any array."""
    if not (placed and placed.dispatch) or glue.is_glue(placed.port.facts.kernel):
        return []
    kinds = enumerate(each.kind for each in placed.dispatch.parameters)
    return [at for at, kind in kinds if "output" in kind or not (placed.port.report.safe or kind == "scalar")]


def domain_checks(rust: str) -> list[str]:
    """The launchers' calls of `require` and its kin, each once."""
    tried = (node for node in descendants(parse(rust)) if node.type == "try_expression")
    called = ((node, text_of(node.children[0].child_by_field_name("function"))) for node in tried)
    checks = (node for node, function in called if function.rpartition("::")[2].startswith("require"))
    return list(dict.fromkeys(f"{one_line(tokens(check))};" for check in checks))


def _python_table(ports: Sequence[ExportedPort], functions: dict[str, CFunction]) -> dict[str, object]:
    """For each function: the kernel that it stands for, and the name, kind and type of each parameter."""
    kernels = {port.name: port.facts.kernel for port in ports}
    return {
        name: {
            "kernel": kernels[name],
            "parameters": [f"{each.name} {each.kind} {each.element}" for each in function.parameters],
        }
        for name, function in functions.items()
    }

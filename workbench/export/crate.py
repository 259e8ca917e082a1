"""The files of an exported crate."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import jinja2

from workbench.base.errors import BadInput
from workbench.base.jobs import Job
from workbench.base.rust_syntax import descendants, one_line, parse, text_of, tokens, unsafe_lines
from workbench.base.rustfmt import format_rust
from workbench.export.c_functions import CFunction, c_function
from workbench.export.example import ExampleProgram, choose_example
from workbench.export.ports import ExportedPort
from workbench.gpu import launcher_tests
from workbench.model.element_types import RUST_NAMES
from workbench.runner import wheels
from workbench.runner.device.cases import GpuWork
from workbench.toolchain import project
from workbench.toolchain.calls import LauncherSignature
from workbench.toolchain.shipped import Sources
from workbench.toolchain.toolchain import Toolchain
from workbench.verify.render import describe_launch
from workbench.verify.withholding import withhold_contents

TEMPLATES = Path(__file__).with_name("templates")

_WHEELS = ("nvidia-cuda-runtime", "nvidia-cuda-crt", "nvidia-curand", "libclang", *wheels.ASSEMBLER_WHEELS)
_FOLDERS = re.compile(r"(?<![\w.:/)\]])/(?:[^\s/]+/)+")
# Words that Rust or Cargo keep for themselves.
_RESERVED = re.compile(
    r"abstract|alloc|as|async|await|become|box|break|build|const|continue|core|crate|deps|do|dyn|else|enum"
    r"|examples|extern|false|final|fn|for|gen|if|impl|in|incremental|let|loop|macro|match|mod|move|mut"
    r"|override|priv|proc_macro|pub|ref|return|self|static|std|struct|super|test|trait|true|try|type|typeof"
    r"|unsafe|unsized|use|virtual|where|while|yield|\d.*|"
)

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
    # For the words of the checks, which may quote an index or name a file of this machine.
    "for_others": lambda text: _FOLDERS.sub("", withhold_contents(text)),
}


@dataclass
class Crate:
    """An exported crate, in memory. `in_c` names the ports that its C library has."""

    name: str
    in_c: set[str] = field(default_factory=set)
    files: dict[str, bytes] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def add(self, path: str, text: str) -> None:
        self.files[path] = text.encode(errors="replace")

    def render(self, path: str, template: str, **values: object) -> None:
        self.add(path, _templates.get_template(template).render(name=self.name, **values))


def crate_name(folder: Path) -> str:
    name = re.sub(r"[^a-z0-9]+", "_", folder.resolve().name.lower()).strip("_")
    is_taken = _RESERVED.fullmatch(name) or f'name = "{name}"' in Sources.read().text("crates.lock").replace(
        "-", "_"
    )
    return f"ported_{name}".rstrip("_") if is_taken else name


def make_crate(name: str, ports: Sequence[ExportedPort], toolchain: Toolchain, job: Job) -> Crate:
    """Each port keeps a crate of its own, byte for byte as it was checked but for the licence header."""
    if any(port.name in (name, f"{name}_c") for port in ports):
        raise BadInput(f"A kernel's crate is called {name} already.", "Give -o a folder with another name.")
    tools, crate = toolchain.tools(job), Crate(name)
    functions: dict[str, CFunction] = {}
    example: ExampleProgram | None = None
    for port in ports:
        job.raise_if_cancelled()
        signature = LauncherSignature.from_outline(tools.outline(port.rust), "launch")
        assert signature is not None, "only ports that build are exported"
        function = c_function(signature, port.launches)
        if isinstance(function, str):
            crate.warnings.append(f"{port.facts.kernel} is not in the C library: {function}.")
        else:
            functions[port.name] = function
            crate.in_c.add(port.name)
        if port.untested:
            crate.warnings.append(
                f"{port.facts.kernel} has no test of launch {', '.join(map(str, port.untested))}: no made-up "
                "contents are known to run cleanly. --with-data would export the recorded ones."
            )
        example = example or choose_example(port.name, signature, port.launches, port.report.safe)
        _add_port(crate, port, launcher_tests.generate(GpuWork("", port.rust, port.cases), toolchain, job))

    for shipped in ("support", "harness"):
        crate.files |= {
            f"{project.SHIPPED_FOLDER}/{path}": data for path, data in tools.sources.crate(shipped).items()
        }
    crate.add(".gitignore", "/target/\n__pycache__/\n")
    crate.files["rustfmt.toml"] = tools.sources.files["rustfmt.toml"]
    values: dict[str, object] = {
        "ports": ports,
        "functions": functions,
        "example": example,
        "cutile": wheels.CUTILE_VERSION,
        "wheels": {wheel: wheels.version(wheel) for wheel in _WHEELS},
        "workspace": tools.sources.workspace_manifest(["c", "kernels/*", f"{project.SHIPPED_FOLDER}/*"]),
        "table": json.dumps(_python_table(ports, functions), indent=1),
        "rust_names": RUST_NAMES,
    }
    paths = {
        "Cargo.toml": "Cargo.toml",
        "src/lib.rs": "lib.rs",
        "env.sh": "env.sh",
        "c/Cargo.toml": "c_Cargo.toml",
        "c/src/lib.rs": "c_lib.rs",
        f"c/{name}.h": "header.h",
        f"python/{name}.py": "module.py",
    }
    for path, template in (paths | ({"examples/launch.rs": "example.rs"} if example else {})).items():
        crate.render(path, f"{template}.jinja", **values)
    if example:
        crate.add("examples/launch.rs", format_rust(crate.files["examples/launch.rs"].decode()))
    crate.render(
        "README.md", "README.md.jinja", program=crate.files.get("examples/launch.rs", b"").decode(), **values
    )
    return crate


def _add_port(crate: Crate, port: ExportedPort, tests: launcher_tests.Tests) -> None:
    folder, rust = f"kernels/{port.name}", port.licensed_rust
    crate.add(f"{folder}/src/lib.rs", rust)
    manifest = project.kernel_manifest(port.name, f"../../{project.SHIPPED_FOLDER}", tested=tests.count > 0)
    crate.add(f"{folder}/Cargo.toml", manifest)
    for path, text in tests.files(port.name).items() if tests.count else ():
        crate.add(f"{folder}/{path}", text)
    crate.render(
        f"{folder}/REPORT.md",
        "REPORT.md.jinja",
        port=port,
        report=port.report,
        domain=domain_checks(rust),
        unsafe_lines=unsafe_lines(rust),
        not_ported=[f"{Path(place.file).name}:{place.line}" for place in port.report.not_ported],
        not_run=[f"{Path(place.file).name}:{place.line}" for place in port.report.not_run],
    )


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

"""Takes a kernel file through cargo, and asks its launchers for their plans."""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workbench.base.content_store import Store, digest
from workbench.base.errors import ToolchainError
from workbench.base.files import write_if_changed
from workbench.base.jobs import Diagnostic, Job
from workbench.model.launches import Launch
from workbench.toolchain import cargo
from workbench.toolchain.answers import ask
from workbench.toolchain.calls import Calls, Case, LauncherSignature
from workbench.toolchain.plans import read_plan
from workbench.toolchain.results import RUST_FILE, Build, Plan, Problem
from workbench.toolchain.shipped import Sources
from workbench.toolchain.stage import Stage

CARGO_SECONDS = 300.0
LAUNCHER_SECONDS = 3.0
DEFAULT_SM_COUNT = 132

_STAGED_FILE = f"port/{RUST_FILE}"
_PROBE_MAIN = "fn main() {\n    tileport_harness::probe::main(call)\n}\n"
_NO_LAUNCHER = (
    "The file has no `pub fn launch(grid: Grid, ...) -> Result<Launch, LaunchError>` at its top level"
)


@dataclass(frozen=True)
class PortBuilder:
    """The tools for one state of the shipped sources."""

    stage: Stage
    store: Store
    sources: Sources
    lowerer: Path
    job: Job

    def outline(self, rust: str) -> Mapping[str, Any]:
        """The launchers' signatures, the entries' lines and `safe`; empty ones if the file does not parse."""
        key = digest("outline", self.sources.hash, rust)
        outline: Mapping[str, Any] | None = self.store.get_json(key)
        if outline is None:
            answers, finished = ask(self.lowerer, {"outline": {"source": rust}}, self.job, CARGO_SECONDS)
            outline = next(iter(answers), None) or {"launchers": {}, "entries": {}, "safe": False}
            if finished.ok:
                self.store.put_json(key, outline)
        return outline

    def calls(self, rust: str, launches: Sequence[Launch], expected: Sequence[Launch] = ()) -> Calls | None:
        """Those for the launches, and for others that are `expected`. None if the file has no `launch`."""
        outline = self.outline(rust)
        if (launcher := LauncherSignature.from_outline(outline, "launch")) is None:
            return None
        _cases(calls := Calls(launcher), LauncherSignature.from_outline(outline, "launch_auto"), launches)
        _cases(calls, None, expected)
        return calls

    def prepare(self, rust: str, launches: Sequence[Launch], expected: Sequence[Launch]) -> None:
        """Answers for the launches with a probe that can also take those `expected`, if that builds."""
        if calls := self.calls(rust, launches, expected):
            cases = _cases(calls, LauncherSignature.from_outline(self.outline(rust), "launch_auto"), launches)
            self._run(rust, calls, [case for case in cases if not isinstance(case, Problem)])

    def build(
        self, rust: str, launches: Sequence[Launch], *, calls: Calls | None = None, with_auto: bool = True
    ) -> Build:
        """Cargo builds again for each other set of `calls`, so a series of questions shares one."""
        outline = self.outline(rust)
        launcher = LauncherSignature.from_outline(outline, "launch")
        auto = LauncherSignature.from_outline(outline, "launch_auto") if with_auto else None
        calls = calls or (Calls(launcher) if launcher else None)
        cases = _cases(calls, auto, launches) if calls else []
        messages, answers = self._run(rust, calls, [case for case in cases if not isinstance(case, Problem)])
        diagnostics = [_diagnostic(message, launcher) for message in messages]
        if answers is not None and not launcher:
            diagnostics.append(Diagnostic("cargo", "error", _NO_LAUNCHER, detail=f"error: {_NO_LAUNCHER}"))
        stray = outline.get("stray_uses", ()) if answers is not None else ()
        diagnostics += [
            Diagnostic("cargo", "error", text, line, detail=f"error: {text}\n --> {RUST_FILE}:{line}")
            for line, text in stray
        ]
        for diagnostic in diagnostics:
            self.job.emit(diagnostic)
        if answers is None or launcher is None or stray:
            return Build(rust, False, tuple(diagnostics), outline["safe"])

        remaining = iter(answers)

        def plans(of: LauncherSignature, cases: Sequence[Case | Problem]) -> tuple[Plan | Problem, ...]:
            return tuple(
                case
                if isinstance(case, Problem)
                else read_plan(next(remaining), launch, of.line, outline["entries"])
                for case, launch in zip(cases, launches, strict=True)
            )

        given = tuple(
            calls.explained(launch, plan) if calls and isinstance(plan, Problem) else plan
            for launch, plan in zip(launches, plans(launcher, cases[: len(launches)]), strict=True)
        )
        chosen = plans(auto, cases[len(launches) :]) if auto else None
        return Build(rust, True, tuple(diagnostics), outline["safe"], given, chosen)

    def _run(
        self, rust: str, calls: Calls | None, cases: list[Case]
    ) -> tuple[list[cargo.Message], list[Any] | None]:
        """rustc's messages, and the probe's answers if it was built. Any probe with these calls will do."""
        made = calls.behind(cases) if calls else []
        key = digest("plans", self.sources.hash, rust, *made, json.dumps(cases))
        found = self.store.get_json(key) or self._ask_probe(rust, calls, cases, key)
        return [cargo.Message(**message) for message in found["messages"]], found.get("answers")

    def _ask_probe(self, rust: str, calls: Calls | None, cases: list[Case], key: str) -> dict[str, Any]:
        probe = f"{calls.rust()}{_PROBE_MAIN}" if calls else "fn main() {}\n"
        build_key = digest("cargo", self.sources.hash, rust, probe)
        built: dict[str, Any] | None = self.store.get_json(build_key)
        program = self.stage.program(f"probe-{build_key}")
        if built is None or (built["ok"] and program is None):
            built, program = self._cargo(rust, probe, build_key)
        if not (built["ok"] and program):
            return built
        answers, finished = ask(program, cases, self.job, LAUNCHER_SECONDS)
        if finished.ok and len(answers) == len(cases):
            self.store.put_json(key, built | {"answers": answers})
        reason = "did not return" if finished.timed_out else f"ended the program with {finished.ending}"
        failure = {"failed": f"the launcher {reason}", "detail": finished.stderr_text[-2000:]}
        return built | {"answers": answers + [failure] * (len(cases) - len(answers))}

    def _cargo(self, rust: str, probe: str, key: str) -> tuple[dict[str, Any], Path | None]:
        stage = self.stage
        with stage.locked(self.sources, self.job):
            self.job.say("cargo", f"Compiling {RUST_FILE}")
            write_if_changed(stage.workspace / _STAGED_FILE, rust)
            write_if_changed(stage.workspace / "port/probe.rs", probe)
            arguments = ["build", "--offline", "-p", "port"]
            outcome = cargo.run(arguments, stage.workspace, stage.environment(), self.job, CARGO_SECONDS)
            program = (
                stage.keep(outcome.executables["probe"], f"probe-{key}") if outcome.finished.ok else None
            )
        messages = [message for message in outcome.messages if _is_about_the_port(message)]
        if outcome.finished.timed_out:
            text = f"rustc did not finish in {CARGO_SECONDS:.0f} s"
            messages.append(cargo.Message("error", text, f"error: {text}", _STAGED_FILE, None))
        if program is None and not any(message.level == "error" for message in messages):
            raise ToolchainError(f"cargo failed:\n{outcome.report}", "Run `tileport doctor`.")
        built = {"ok": program is not None, "messages": [dataclasses.asdict(message) for message in messages]}
        if not outcome.finished.timed_out:
            self.store.put_json(key, built)
        return built, program


def _cases(calls: Calls, auto: LauncherSignature | None, launches: Sequence[Launch]) -> list[Case | Problem]:
    cases = [calls.case(launch) for launch in launches]
    return cases + ([calls.auto_case(auto, launch, DEFAULT_SM_COUNT) for launch in launches] if auto else [])


def _is_about_the_port(message: cargo.Message) -> bool:
    if message.file == _STAGED_FILE:
        return message.level in ("error", "warning")
    return message.level == "error" and (
        message.file == "port/probe.rs" or "undefined symbol" in message.rendered
    )


def _diagnostic(message: cargo.Message, launcher: LauncherSignature | None) -> Diagnostic:
    detail = message.rendered.replace(_STAGED_FILE, RUST_FILE).rstrip()
    if message.file == "port/probe.rs":
        text = f"The checks cannot call the launcher: {message.text}"
        return Diagnostic("cargo", "error", text, launcher.line if launcher else None, detail=detail)
    if message.level == "warning":
        return Diagnostic("cargo", "warning", message.text, message.line, detail=detail)
    return Diagnostic("cargo", "error", message.text, message.line, detail=detail)

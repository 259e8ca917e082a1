"""One call on numbers, in which the Rust's own kernels run in the place of some of the Python's."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from workbench.base.errors import TileportError
from workbench.base.jobs import Diagnostic, Job
from workbench.model.experiments import Event
from workbench.model.launches import Launch
from workbench.model.programs import Program
from workbench.source.tracer import Memory, launch_of
from workbench.tileir.outcome import Hazard
from workbench.toolchain import lowering
from workbench.toolchain.operators.own_kernels import OwnKernel
from workbench.toolchain.results import AssemblerError, Plan, Problem
from workbench.toolchain.toolchain import Toolchain
from workbench.verify.cpu.first_difference import rust_line
from workbench.verify.operators.interpreting import Launcher, Undefined
from workbench.verify.operators.joining import as_launch
from workbench.verify.operators.numbers import NumberRun
from workbench.verify.operators.trials import Trials
from workbench.verify.operators.tried import Tried

_UNCHECKED_LAUNCHER = "Only `launch` of an operator's own kernel is checked. Remove `launch_auto`"


class Fault(Exception):
    """What is wrong with an own kernel. With the verdict `unsupported`, its launcher has refused."""

    def __init__(self, check: str, problem: Problem) -> None:
        self.check, self.problem = check, problem


class OwnPrograms:
    """Builds and lowers an operator's own kernels, for launches as traces give them."""

    def __init__(self, kernels: Mapping[str, OwnKernel], toolchain: Toolchain, job: Job) -> None:
        self.kernels, self._toolchain, self._job = kernels, toolchain, Job(stop=job.stop)
        self._tools = toolchain.tools(self._job)
        self._plans: dict[str, Plan | Problem] = {}

    def build(self, events: Sequence[Event]) -> list[Diagnostic]:
        """The errors. Cargo runs once for each kernel, so this should get all launches at once."""
        errors = []
        for name, kernel in self.kernels.items():
            launches = {_key(each): _launch(each) for each in events if each["kernel"] == name}
            build = self._tools.build(kernel.rust, [*launches.values()], with_auto=False)
            errors += [each for each in build.diagnostics if each.severity == "error"]
            if auto := self._tools.outline(kernel.rust)["launchers"].get("launch_auto"):
                errors.append(Diagnostic("cargo", "error", _UNCHECKED_LAUNCHER, auto["line"]))
            self._plans.update(zip(launches, build.plans, strict=False))
        return errors

    def program(self, event: Event, arch: str) -> Program:
        """Raises Fault."""
        kernel = self.kernels[event["kernel"]]
        if _key(event) not in self._plans and (errors := self.build([event])):
            raise Fault("cargo", Problem("failed", errors[0].message, errors[0].rust_line, errors[0].detail))
        (program,) = lowering.lower(self._tools, kernel.rust, [self._plans[_key(event)]], arch)
        if isinstance(program, Problem):
            deed = "refuses its launch" if program.verdict == "unsupported" else "does not compile"
            raise Fault("lower", replace(program, message=f"`{kernel.module}` {deed}: {program.message}"))
        return program

    def assemble(self, event: Event, arch: str) -> None:
        """Raises Fault."""
        program = self.program(event, arch)
        try:
            self._toolchain.assemble(program.bytecode, arch, self._job, program.opt_level)
        except AssemblerError as error:
            raise Fault("assemble", error.problem) from None


def _launch(event: Event) -> Launch:
    return launch_of({**event, "source": None})


def _key(event: Event) -> str:
    return repr(_launch(event))


class _StrictLauncher(Launcher):
    """For the originals. One with a hazard has no results that a port could be held to."""

    uses_padding = False

    def run(self, event: Event, memory: Memory, poison: bool = False) -> tuple[Hazard, ...]:
        poisoned = {number: data.copy() for number, data in memory.items()}
        if hazards := super().run(event, memory):
            raise Undefined(f"the original has a hazard: {hazards[0]}")
        super().run(event, poisoned, poison=True)
        self.uses_padding |= poisoned != memory
        return ()


class FusedRun(NumberRun):
    """`first_mismatch` also raises Fault."""

    def __init__(self, trials: Trials, tried: Tried, widen: float, seed: int, programs: OwnPrograms) -> None:
        super().__init__(trials, tried, widen, seed)
        self._programs, self._arch = programs, tried.experiment.arch
        self._launcher = self._strict = _StrictLauncher(trials.study.kernels, self._arch, trials.study.job)
        # With a budget of its own, which the originals cannot use up.
        self._own = Launcher(trials.study.kernels, self._arch, trials.study.job)

    def _launch_own(self, event: Event, memory: Memory) -> None:
        program, name = (
            self._programs.program(event, self._arch),
            self._programs.kernels[event["kernel"]].module,
        )
        # Undetermined padding must reach no result, unless it does in the Python too.
        launch, poison = as_launch(event, event["parameters"]), not self._strict.uses_padding
        try:
            hazards = self._own.carry_out(program, launch, memory, poison)
        except TileportError as error:
            raise Fault(
                "cpu", Problem("failed", f"`{name}`: {error.cause}", rust_line(error.place))
            ) from None
        if hazards:
            message = f"in `{name}`: {hazards[0].message}"
            raise Fault("cpu", Problem("failed", message, rust_line(hazards[0].place)))

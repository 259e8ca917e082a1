"""Words the failure of a statement that a kernel depends on."""

import sys
import traceback
from pathlib import Path

from .origins import AROUND, is_library
from .refusal import Refusal
from .statements import TEST, Statement
from .unknowns import Gap, Undetermined

_AVOID = "or make the value a `ct.Constant` parameter of the kernel."


def failed(statement: Statement, error: BaseException) -> Gap:
    file, line = statement.file.path, statement.node.lineno
    frames = traceback.extract_tb(error.__traceback__)
    own = [f"{f.filename}:{f.lineno}" for f in frames if f.filename == file or not is_library(f.filename)]
    place = own[-1] if own else f"{file}:{line}"
    culprit = "this line" if place == f"{file}:{line}" else place
    try:
        text = str(error).strip()[:500]
    except Undetermined as stop:  # as in `raise SystemExit(status)`
        return blocked(statement, stop.gap)
    if statement.kernels and _raised_by_kernel_decorator(frames):
        cause = f"cuda.tile rejects this kernel's definition: {text}"
        return Gap(failure=Refusal(cause, "Correct the Python kernel.", file, line, "original"))
    if isinstance(error, ModuleNotFoundError) and error.name:
        reason, advice = missing_module(error.name)
        root = reason
    else:
        root, reason = place, f"{culprit} raises {type(error).__name__}: {text}"
        advice = f"Run tileport where that line works, {_AVOID}"
        if isinstance(error, SyntaxError) and error.filename:
            root = f"{error.filename}:{error.lineno}"
            reason, advice = f"Python cannot read {root}: {error.msg}", "Correct the syntax error."
        elif isinstance(error, SystemExit):
            reason = f"{culprit} calls exit({error.code!r})"
            if any(Path(frame.filename).name == "argparse.py" for frame in frames):
                advice = f"tileport passes no command line. Give each required option a default, {_AVOID}"
        elif isinstance(error, KeyError) and frames[-1].filename in (
            "<frozen os>",
            sys.modules["os"].__file__,
        ):
            root = reason = f"the environment variable {error.args[0]} is not set"
            advice = f"Set it, {_AVOID}"
        elif isinstance(error, NameError | ImportError) or statement.kernels:
            advice = "Correct that line."
    is_import = statement.use.imports == [statement.node]
    return Gap(failure=_refusal(statement, reason, advice, root), imported_at=place * is_import)


def blocked(statement: Statement, gap: Gap) -> Gap:
    """A failed import is reported where it is first used."""
    if not (gap.failure and gap.imported_at) or statement.use.imports:
        return gap
    earlier = gap.failure.reply
    reason = str(earlier["cause"]).partition(", but ")[2].removesuffix(".").replace("this line", "it")
    reason = f"the import at {gap.imported_at} fails: {reason}"
    return Gap(failure=_refusal(statement, reason, str(earlier["next_step"]), earlier["details"]["root"]))


def left_over(gap: Gap) -> Refusal:
    """For an Unknown that is met even after its statements have run, since it outlived its modules."""
    file, line = min((each.file.path, each.node.lineno) for each in gap.pending)
    cause = "A kernel depends on this statement, but a package keeps its value from before it ran."
    return Refusal(cause, f"Keep the value in your own module, {_AVOID}", file, line)


def missing_module(name: str) -> tuple[str, str]:
    package, _, inner = name.rpartition(".")
    for folder in list(getattr(sys.modules.get(package), "__path__", ()))[:1]:
        if name.startswith(AROUND) or not is_library(folder):
            return f"there is no module `{inner}` in {folder}", "Put it there, or correct the import."
    advice = "Install it there, put its folder on PYTHONPATH, or name another interpreter with --python."
    return f"{sys.executable} has no module `{name}`", advice


def _raised_by_kernel_decorator(frames: traceback.StackSummary) -> bool:
    """As for a hint that is out of range. A query of the device is cuda.tile's too, but no decorator."""
    folder = sys.modules["cuda.tile"].__path__[0]
    return any(each.filename.startswith(folder) and each.name.endswith("init__") for each in frames)


def _refusal(statement: Statement, reason: str, advice: str, root: str) -> Refusal:
    binds = statement.use.binds
    what = f"`{min(binds)}`" if len(binds) == 1 and binds.isdisjoint((TEST, "*")) else "this statement"
    cause = f"A kernel depends on {what}, but {reason.removesuffix('.')}."
    return Refusal(cause, advice, statement.file.path, statement.node.lineno, "missing", root=root)

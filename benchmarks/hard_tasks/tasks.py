"""The tasks, and how each is set up. A set-up folder holds nothing of the solution."""

import json
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from workbench.session.batch import Batch
from workbench.workspace import arrivals
from workbench.workspace.options import Intake, RunOptions
from workbench.workspace.workspace import Workspace

FOLDER = Path(__file__).parent
SOURCES = FOLDER / "sources"
ON_CPU = RunOptions(device="cpu")

Kind = Literal["refused", "safe", "repair", "fuse"]
Example = Mapping[str, Any]

_REQUESTS: dict[Kind, str] = {
    "refused": "The rules refuse this operator. Port it, with all its branches.",
    "safe": "Make this port safe Rust. It must still take any extents.",
    "repair": "This port fails its check. Repair it, and refuse no launch that the Python takes.",
    "fuse": "Fuse {} into one kernel, so that the operator makes fewer launches.",
}


@dataclass(frozen=True)
class Task:
    """`held_out` are launches or calls that only the scorer sees, so that refusing a case does not pay.

    A port to repair is the solution with its `faults`. `needs` are the other modules of `sources/`.
    """

    kind: Kind
    unit: str
    given: Sequence[Example]
    held_out: Sequence[Example] = ()
    needs: Sequence[str] = ()
    faults: Sequence[tuple[str, str]] = ()
    fuses: str = ""

    @property
    def module(self) -> str:
        return self.unit.partition(":")[0]

    @property
    def request(self) -> str:
        return _REQUESTS[self.kind].format(self.fuses)

    @property
    def solution(self) -> str:
        return (FOLDER / f"solutions/{self.module}.rs").read_text()

    @property
    def sources(self) -> list[Path]:
        return [SOURCES / f"{module}.py" for module in (self.module, *self.needs)]

    def records(self, examples: Sequence[Example]) -> str:
        """As a launch file has them."""
        is_operator = self.kind in ("refused", "fuse")
        head = (
            {"operator": self.unit, "library": "cupy"} if is_operator else {"version": 1, "kernel": self.unit}
        )
        return "".join(json.dumps({**head, **each}) + "\n" for each in examples)

    def set_up(self, folder: Path) -> Path:
        """Makes `sources/` and the workspace `ports/`, which it returns."""
        sources, root = folder / "sources", folder / "ports"
        sources.mkdir(parents=True)
        for source in self.sources:
            shutil.copy(source, sources)
        # The tools read no further than the project, which ends here.
        (sources / "pyproject.toml").touch()
        (sources / f"{self.module}.launches.jsonl").write_text(self.records(self.given))
        named = (str(sources / f"{self.module}.py"),)
        with Workspace.open(root, ON_CPU, create=True) as workspace:
            if self.faults:
                # With no draft by the rules, nothing in the workspace gives the faults away.
                arrivals.add(workspace, Intake(named))
                path = workspace.store(self.unit).layout.path("rust")
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(edited(self.solution, self.faults))
                outcome = Batch(workspace).check()
            else:
                outcome = Batch(workspace).port(named)
        status = next(each for each in (*outcome.statuses, *outcome.operators) if each.kernel == self.unit)
        is_as_meant = {
            "refused": status.verdict == "unsupported" and status.snapshot.rust is None,
            "safe": status.verdict == "passed" and not status.report.safe,
            "repair": status.verdict == "failed" and status.report.witness is not None,
            "fuse": status.verdict == "passed",
        }
        if not is_as_meant[self.kind]:
            raise RuntimeError(f"{self.unit} is no `{self.kind}` task: {status.verdict}. {status.message}")
        return root


def edited(text: str, edits: Sequence[tuple[str, str]]) -> str:
    for old, new in edits:
        if text.count(old) != 1:
            raise ValueError(f"the text has {text.count(old)} of: {old}")
        text = text.replace(old, new)
    return text


def _array(*shape: int, dtype: str = "float32", **more: object) -> Example:
    return {"dtype": dtype, "shape": shape, **more}


def _call(**args: object) -> Example:
    return {"args": args}


def _launch(*grid: int, **args: object) -> Example:
    return {"grid": grid, "args": args}


def _flip(rows: int, width: int) -> Example:
    return _launch(rows, x=_array(rows, width), scale=_array(rows), out=_array(rows, width), TILE=32)


def _tally(blocks: int, rows: int, width: int) -> Example:
    counts = _array(rows, dtype="int32")
    return _launch(blocks, x=_array(rows, width), totals=_array(rows), counts=counts, limit=0.25)


def _loss(rows: int, width: int, smoothing: float, **logits: object) -> Example:
    labels = _array(rows, dtype="int32", fill={"range": [0, width - 1]})
    arrays = {"logits": _array(rows, width, **logits), "labels": labels, "loss": _array(rows)}
    return _launch(rows, **arrays, smoothing=smoothing, TILE=32)


def _bias(rows: int, keys: int, buckets: int, offset: int, width: int) -> Example:
    arrays = {"scores": _array(rows, keys), "table": _array(buckets), "out": _array(rows, keys)}
    return _launch(-(-rows // 8), -(-keys // 16), **arrays, offset=offset, width=width)


def _window(length: int, windows: int, size: int, stride: int, padding: int) -> Example:
    arrays = {"x": _array(3, length), "out": _array(3, windows)}
    return _launch(-(-windows // 16), 3, **arrays, size=size, stride=stride, padding=padding)


_MIXING = ("mixing_rows",)
_ODD = _array(13, 45)

TASKS = {
    "tree_sum": Task(
        "refused",
        "tree_sum:tree_sum",
        [_call(x=_array(8, 32), axis=0, mean=False)],
        [_call(x=_ODD, axis=-1, mean=True), _call(x=_array(1, 5), axis=0, mean=False)],
        _MIXING,
    ),
    "rolling": Task(
        "refused",
        "rolling:mix_with_rolled",
        [_call(x=_array(12, 32), shift=4, mode="mean", out=None)],
        [_call(x=_ODD, shift=-17, mode="Echo", out=_ODD)],
        _MIXING,
    ),
    "decay_scan": Task(
        "refused",
        "decay_scan:decay_scan",
        [_call(x=_array(8, 32), decay=0.5, window=None, reverse=False)],
        [_call(x=_ODD, decay=0.9, window=5, reverse=True)],
        _MIXING,
    ),
    "flipping": Task("safe", "flipping:flip_rows", [_flip(4, 64)], [_flip(7, 45)]),
    "tallying": Task("safe", "tallying:tally_rows", [_tally(2, 6, 64)], [_tally(3, 7, 45)]),
    "log_loss": Task(
        "repair",
        "log_loss:smoothed_loss",
        [_loss(4, 32, 0.0)],
        [_loss(5, 77, 0.1, fill={"range": [-9, -3]})],
        faults=[
            ("exp(peak - higher),", "exp(min_tile(higher - peak, splat(0.0f32, shape![1]))),"),
            ("lt_tile(columns, splat(width,", "le_tile(columns, splat(width,"),
            ("splat(width.cast::<f32>(),", "splat((ceil_div(width, TILE) * TILE).cast::<f32>(),"),
        ],
    ),
    "buckets": Task(
        "repair",
        "buckets:add_distance_bias",
        [_bias(8, 16, 16, 16, 4)],
        [_bias(19, 37, 5, 2, 3)],
        faults=[
            (
                "floor_div_tile(distance, splat(width, shape![8, 16]))",
                "distance / splat(width, shape![8, 16])",
            ),
            ("program_id(1) * 16", "program_id(1) * 8"),
            ("ge_tile(distance,", "gt_tile(distance,"),
        ],
    ),
    "pooling": Task(
        "repair",
        "pooling:window_mean",
        [_window(64, 32, 2, 2, 0)],
        [_window(41, 25, 5, 2, 6)],
        faults=[
            ("- splat(padding, shape![16])", "- splat(padding * (stride - 1), shape![16])"),
            ("for step in 0..size", "for step in 0..min(size, x.shape()[1])"),
            ("max_tile(count, splat(1i32, shape![16]))", "count"),
        ],
    ),
    "gating": Task(
        "fuse",
        "gating:biased_glu",
        [_call(x=_array(8, 128), bias=_array(128), limit=7.0, interleaved=False)],
        [_call(x=_array(5, 150), bias=_array(150), limit=0.5, interleaved=True)],
        fuses="`add_bias` and `gate`",
    ),
    "norming": Task(
        "fuse",
        "norming:residual_norm",
        [_call(x=_array(8, 64), weight=_array(64), residual=_array(8, 64), eps=1e-6)],
        [_call(x=_ODD, weight=_array(45), residual=None, eps=0.1)],
        _MIXING,
        fuses="`row_scales` and `apply_scales`",
    ),
}
# These are not among the ten. The tests replay a model's runs on them.
WARM_UPS = {
    "peak": Task(
        "repair",
        "peak:below_peak",
        [_launch(2, x=_array(32), out=_array(32))],
        [_launch(2, x=_array(21, fill={"range": [-2, -1]}), out=_array(21))],
        faults=[("PAD_NEG_INF", "PAD_ZERO")],
    ),
    "chaining": Task(
        "refused",
        "chaining:chain",
        [_call(a=_array(32), b=_array(32), mirrored=True)],
        needs=("blend", "shading"),
    ),
}

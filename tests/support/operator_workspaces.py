"""A small CuPy operator over the kernel of `workspaces.py`, ported once and copied for each test."""

import functools
import json
import shutil
from dataclasses import dataclass

from tests.support.workspaces import Project, port, write_sources

OPERATOR = "mixing:mix"
BLOCKS = "ceil_div(a.size(0)?, 16)?"  # in the rules' draft

MIXING = """import cuda.tile as ct
import cupy as cp
from blend import blend


def mix(a, b):
    if a.ndim != 1 or a.shape != b.shape:
        raise ValueError("expected two vectors of one length")
    out = cp.empty_like(a)
    # One block for each 16 elements.
    blocks = ct.cdiv(a.shape[0], 16)
    ct.launch(cp.cuda.get_current_stream(), (blocks,), blend, (a, b, out))
    return out
"""


def call_line(dtype="float32", size=32):
    array = {"dtype": dtype, "shape": [size]}
    return json.dumps({"operator": OPERATOR, "args": {"a": array, "b": array}}) + "\n"


@dataclass(frozen=True)
class OperatorProject(Project):
    @property
    def operator_rust(self):
        return self.root / "operators/mixing_mix.rs"

    @property
    def calls(self):
        return self.root / "calls/mixing_mix.jsonl"

    @property
    def wrapper(self):
        return self.sources / "mixing.py"


def write_operator(folder):
    (write_sources(folder) / "mixing.py").write_text(MIXING)
    (folder / "mixing.launches.jsonl").write_text(call_line())
    return folder


@functools.cache
def _template(base):
    project = OperatorProject(base / "operator/ports", write_operator(base / "operator/sources"))
    outcome = port(project.root, project.sources)
    assert outcome.exit_status == 0, (outcome.problems, [status.message for status in outcome.operators])
    return project


def copy_with_operator(tmp_path_factory, tmp_path):
    shutil.copytree(_template(tmp_path_factory.getbasetemp()).root, tmp_path / "ports", symlinks=True)
    return OperatorProject(tmp_path / "ports", write_operator(tmp_path / "sources"))

"""A small kernel with a helper module, ported once and copied for each test."""

import functools
import json
import shutil
import time
from dataclasses import dataclass
from pathlib import Path

from benchmarks.hard_tasks.tasks import SOURCES
from workbench.session import batch
from workbench.workspace.options import RunOptions
from workbench.workspace.workspace import Workspace

KERNEL = "blend:blend"
FOLDER = "blend_blend"
ON_CPU = RunOptions(device="cpu")

BLEND, SHADING = ((SOURCES / f"{module}.py").read_text() for module in ("blend", "shading"))


def launch_line(size=32, kernel=KERNEL):
    array = {"dtype": "float32", "shape": [size]}
    arguments = {"a": array, "b": array, "out": array}
    return json.dumps({"version": 1, "kernel": kernel, "grid": [size // 16], "args": arguments}) + "\n"


def write_sources(folder):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "blend.py").write_text(BLEND)
    (folder / "shading.py").write_text(SHADING)
    (folder / "blend.launches.jsonl").write_text(launch_line())
    return folder


def quietly(kernel, event):
    pass


def port(root, *sources, options=ON_CPU, launch_files=(), listener=quietly):
    with Workspace.open(root, options, create=True) as workspace:
        return batch.Batch(workspace, (), launch_files, listener).port(list(map(str, sources)))


def replace_in(path, old, new):
    """Saves as editors do: a new file takes the old one's name."""
    text = path.read_text()
    assert old in text
    partial = path.with_name(path.name + "~")
    partial.write_text(text.replace(old, new))
    partial.replace(path)


def wait_until(holds, seconds=120):
    deadline = time.monotonic() + seconds
    while not holds():
        assert time.monotonic() < deadline, "it never came about"
        time.sleep(0.02)


@dataclass(frozen=True)
class Project:
    root: Path
    sources: Path

    @property
    def rust(self):
        return self.root / "kernels" / FOLDER / "src/lib.rs"

    @property
    def plan(self):
        return self.root / "plans" / f"{FOLDER}.toml"

    @property
    def launches(self):
        return self.root / "launches" / f"{FOLDER}.jsonl"


@functools.cache
def _template(base):
    project = Project(base / "template/ports", write_sources(base / "template/sources"))
    outcome = port(project.root, project.sources / "blend.py")
    assert outcome.exit_status == 0, (outcome.problems, [status.message for status in outcome.statuses])
    return project


def copy_of_ported(tmp_path_factory, tmp_path, *, with_sources=False):
    """Without sources of its own, the copy finds the template's, which must stay as they are."""
    template = _template(tmp_path_factory.getbasetemp())
    shutil.copytree(template.root, tmp_path / "ports", symlinks=True)
    sources = write_sources(tmp_path / "sources") if with_sources else template.sources
    return Project(tmp_path / "ports", sources)

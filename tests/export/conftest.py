import json
import subprocess
import sys
from pathlib import Path

import pytest

KERNELS = """\
#!/usr/bin/env python
# Copyright (c) Some Company
# SPDX-License-Identifier: MIT

import cuda.tile as ct

PADDING = ct.PaddingMode.ZERO


@ct.kernel
def scale(x, out, factor, TILE: ct.Constant[int]):
    tile = ct.load(x, (ct.bid(0),), (TILE,), padding_mode=PADDING)
    ct.store(out, (ct.bid(0),), (tile * factor).astype(out.dtype))


@ct.kernel
def never_launched(x, unknown):
    ct.store(x, (0,), unknown.load_it())
"""
VECTOR = {"dtype": "float32", "shape": [100]}
LAUNCH = {
    "version": 1,
    "kernel": "ops:scale",
    "grid": [2],
    "args": {"x": VECTOR, "out": VECTOR, "factor": 2.5, "TILE": 64},
}


@pytest.fixture(scope="session")
def tileport():
    def run(*arguments, cwd=None):
        start = "from workbench.cli.main import main; main()"
        command = [sys.executable, "-c", start, *map(str, arguments)]
        return subprocess.run(command, cwd=cwd, capture_output=True, text=True)

    return run


@pytest.fixture(scope="session")
def workspace(toolchain, tileport, tmp_path_factory):
    """With one kernel that has passed but is not approved, and one that has not passed."""
    folder = tmp_path_factory.mktemp("project")
    (folder / "ops.py").write_text(KERNELS)
    (folder / "ops.launches.jsonl").write_text(json.dumps(LAUNCH))
    ported = tileport("port", folder / "ops.py", "--out", folder / "ports", "--device", "cpu", "--json")
    verdicts = [kernel["verdict"] for kernel in json.loads(ported.stdout)["kernels"]]
    assert verdicts[0] == "passed" != verdicts[1], ported.stderr
    return folder / "ports"


@pytest.fixture(scope="session")
def noting(tmp_path_factory):
    """The environment in which programs find the driver that takes notes."""
    folder = tmp_path_factory.mktemp("driver")
    subprocess.run(
        [
            "cc",
            "-shared",
            "-fPIC",
            Path(__file__).parent / "programs/driver.c",
            "-o",
            folder / "libcuda.so.1",
        ],
        check=True,
    )
    (folder / "libcuda.so").symlink_to("libcuda.so.1")
    return {"LD_LIBRARY_PATH": str(folder)}

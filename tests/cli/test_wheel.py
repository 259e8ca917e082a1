"""A built wheel is all that a user has."""

import json
import os
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder

CHECKOUT = Path(__file__).parents[2]
PACKAGES = ("workbench", "screens", "prompts", "sample_kernels")


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    [wheel] = WheelBuilder(str(CHECKOUT)).build(directory=str(folder), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder / "site-packages")
    return folder / "site-packages"


def files_under(root):
    files = (
        file.relative_to(root)
        for package in PACKAGES
        for file in (root / package).rglob("*")
        if file.is_file()
    )
    return {file for file in files if not {"__pycache__", "target"} & set(file.parts)}


def test_the_wheel_holds_every_file_of_the_packages(installed):
    assert files_under(installed) == files_under(CHECKOUT)
    [entry_points] = installed.glob("tileport-*.dist-info/entry_points.txt")
    assert "tileport = workbench.cli.main:main" in entry_points.read_text()


def test_the_wheel_ports_a_sample_without_the_checkout(toolchain, installed, tmp_path):
    # -S keeps the editable install, which is a .pth file, off the path.
    search_path = os.pathsep.join([str(installed), sysconfig.get_path("purelib")])
    script = (
        f"from workbench.cli import main; assert main.__file__.startswith({str(installed)!r}); main.main()"
    )
    command = [
        sys.executable,
        "-S",
        "-c",
        script,
        "port",
        "--samples",
        "--kernel",
        "axpy:*",
        "--device",
        "cpu",
        "--json",
    ]
    environment = {**os.environ, "PYTHONPATH": search_path}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert [entry["checks"]["cpu"] for entry in json.loads(done.stdout)["kernels"]] == ["passed"]

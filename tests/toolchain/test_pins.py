"""Everything that takes an assembler takes the one that safe ports rest on."""

import tomllib
from pathlib import Path

import pytest

from workbench.base.errors import BadInput, ToolchainError
from workbench.pipeline.doctor import examine
from workbench.runner import bundle_main, wheels
from workbench.toolchain.shipped import Sources
from workbench.toolchain.toolchain import Toolchain

ROOT = Path(__file__).parents[2]


@pytest.fixture
def installed_instead(monkeypatch):
    real = wheels.version
    return lambda wheel: monkeypatch.setattr(
        wheels, "version", lambda n: "13.5.79" if n == wheel else real(n)
    )


def test_the_package_the_launcher_and_the_docs_name_one_version():
    version = wheels.ASSEMBLER_VERSION
    needs = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert {f"{name}=={version}" for name in wheels.ASSEMBLER_WHEELS} <= set(needs)
    assert f'VERSION: &str = "{version}"' in Sources.read().text("support/src/launcher/assembler.rs")
    assert version in (ROOT / "docs/safety.md").read_text()


@pytest.mark.parametrize("wheel", wheels.ASSEMBLER_WHEELS)
def test_another_version_of_a_wheel_stops_the_toolchain(installed_instead, wheel):
    installed_instead(wheel)
    with pytest.raises(ToolchainError, match=f"{wheel} is 13.5.79"):
        Toolchain().ready()


def test_the_doctor_gives_the_command_that_mends_it(installed_instead):
    installed_instead("nvidia-nvvm")
    finding = next(each for each in examine(device="cpu") if each.name == "wheels")
    assert finding.state == "failed" and wheels.INSTALL_ASSEMBLER in finding.fix


def test_a_bundle_takes_no_other_assembler(installed_instead, monkeypatch, tmp_path):
    pinned, other = wheels.assembler().resolve(), tmp_path / "tileiras"
    other.write_text("#!/bin/sh\necho 'Cuda compilation tools, release 13.5, V13.5.79'\n")
    other.chmod(0o755)
    assert bundle_main._find_assembler(pinned) == pinned
    with pytest.raises(BadInput, match="is not the assembler"):
        bundle_main._find_assembler(other)
    installed_instead("nvidia-cuda-tileiras")
    for path, taken in ((other, None), (pinned, pinned)):
        monkeypatch.setenv("CUTILE_TILEIRAS_PATH", str(path))
        assert bundle_main._find_assembler(None) == taken

import re
import shutil
import subprocess

import pytest

from workbench.base.errors import ToolchainError
from workbench.base.jobs import Job
from workbench.base.rustfmt import Unformattable, format_rust
from workbench.toolchain import cargo, shipped
from workbench.toolchain.shipped import Sources


def test_the_shipped_rust_is_formatted():
    finished = subprocess.run(
        ["rustfmt", "--check", *shipped.FOLDER.rglob("*.rs")], capture_output=True, text=True
    )
    assert finished.returncode == 0, finished.stdout + finished.stderr


def test_a_failure_of_rustfmt_blames_the_text_or_the_tool(tmp_path, monkeypatch):
    assert format_rust("fn  f( ){}") == "fn f() {}\n"
    with pytest.raises(Unformattable, match="unclosed delimiter"):
        format_rust("fn  f( {")
    (tmp_path / "rustfmt").symlink_to(shutil.which("cc"))
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ToolchainError, match="rustup component add"):
        format_rust("fn f() {}")


def test_the_shipped_rust_passes_its_own_tests_without_warnings(toolchain):
    stage, job = toolchain.stage, Job()
    packages = ["-p", "tileport_support", "-p", "tileport_harness", "--features", "gpu"]
    with stage.locked(Sources.read(), job):
        arguments = ["test", "--offline", "--lib", "--manifest-path", "harness/Cargo.toml", *packages]
        outcome = cargo.run(arguments, stage.workspace, stage.environment(), job)
    assert outcome.finished.ok, outcome.finished.stdout_text[-3000:] + outcome.report
    assert [message.rendered for message in outcome.messages] == []
    assert len(re.findall(r"test result: ok\. [1-9]", outcome.finished.stdout_text)) == 2


def test_the_crates_that_are_built_are_the_pinned_ones(toolchain):
    def pins(text):
        return re.findall(r'name = "(.*)"\nversion = "(.*)"\n(?:source.*\n)?checksum = "(.*)"', text)

    shipped_pins = Sources.read().text("crates.lock")
    assert "://" not in shipped_pins
    assert ("cutile", toolchain.stamp()["cutile"]) in [pin[:2] for pin in pins(shipped_pins)]
    assert pins((toolchain.stage.workspace / "Cargo.lock").read_text()) == pins(shipped_pins)


def test_a_change_to_any_shipped_file_changes_the_stamp(toolchain, monkeypatch, tmp_path):
    before = toolchain.stamp()
    monkeypatch.setattr(shipped, "FOLDER", shutil.copytree(shipped.FOLDER, tmp_path / "rust"))
    assert toolchain.stamp() == before
    (shipped.FOLDER / "support/src/device.rs").write_text("")
    assert toolchain.stamp() != before

import shutil

from workbench.pipeline.doctor import examine


def test_the_known_good_kernel_passes_every_stage(toolchain):
    findings = {finding.name: finding for finding in examine(device="cpu")}
    assert [finding for finding in findings.values() if finding.state == "failed"] == []
    assert {findings[name].state for name in ("python", "cargo", "lower", "assemble", "cpu")} == {"passed"}
    assert findings["gpu"].state == "skipped"


def test_whatever_is_missing_comes_with_its_fix(monkeypatch, tmp_path):
    (tmp_path / "git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(tmp_path))
    findings = {finding.name: finding for finding in examine(python=str(tmp_path / "python"))}
    assert {name for name, finding in findings.items() if finding.state == "failed"} == {
        "rust",
        "cc",
        "python",
        "rustfmt",
    }
    assert "rustup" in findings["rust"].fix
    assert "gcc" in findings["cc"].fix
    assert findings["cargo"].state == "skipped"

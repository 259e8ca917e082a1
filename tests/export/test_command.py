import errno
import itertools
import json
import os
import re
import shutil
from pathlib import Path

import pytest

from workbench.base.errors import BadInput
from workbench.export.writing import RECORD, exported_kernels, write_files


def test_only_what_is_approved_is_exported(tileport, workspace, tmp_path):
    project = shutil.copytree(workspace.parent, tmp_path / "project")
    ports, crate = project / "ports", tmp_path / "crate"

    def export():
        done = tileport("export", ports, "-o", crate, "--json")
        answer = json.loads(done.stdout)
        return (
            done.returncode,
            answer["exported"],
            {each["kernel"]: each["message"] for each in answer["left"]},
        )

    status, exported, left = export()
    assert (status, exported, crate.exists()) == (1, [], False)
    assert "not approved" in left["ops:scale"]

    tileport("approve", ports)
    status, exported, left = export()
    assert (status, exported, list(left)) == (1, ["ops:scale"], ["ops:never_launched"])

    shutil.rmtree(ports / ".tileport/cache")
    assert export()[1] == ["ops:scale"]
    assert (
        "Verdict: **passed**, approved. It is **proved**.\n"
        in (crate / "kernels/ops_scale/REPORT.md").read_text()
    )

    with (ports / "kernels/ops_scale/src/lib.rs").open("a") as rust:
        rust.write("// changed after the approval\n")
    assert "changed after the last check" in export()[2]["ops:scale"]
    assert (crate / "kernels/ops_scale/REPORT.md").exists()
    assert "changed after" not in (crate / "src/ops/scale.rs").read_text()


def test_exporting_again_keeps_whatever_was_changed(tmp_path):
    write_files(
        tmp_path, dict.fromkeys(["same", "renewed", "edited", "both", "gone/file", "gone_edited"], b"1")
    )
    for name in ("edited", "both", "gone_edited", "own"):
        (tmp_path / name).write_bytes(b"mine")
    new = {"same": b"1", "renewed": b"2", "edited": b"1", "both": b"2", "own": b"2"}
    first = write_files(tmp_path, new)
    assert (first.written, first.removed) == (["renewed"], ["gone/file"])
    assert first.kept == write_files(tmp_path, new).kept == ["both", "gone_edited", "own"]
    contents = {path.name: path.read_bytes() for path in tmp_path.iterdir() if path.name != RECORD}
    assert contents == {"same": b"1", "renewed": b"2"} | dict.fromkeys(
        ["edited", "both", "gone_edited", "own"], b"mine"
    )
    (tmp_path / "both").unlink()
    assert write_files(tmp_path, new).written == ["both"]


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("notes.txt", "", "neither empty nor an exported crate"),
        (RECORD, '{"version": 2}', "newer tileport"),
        (RECORD, "{", "damaged"),
        (RECORD, '{"version": 1, "files": {"../outside": ""}}', "damaged"),
    ],
)
def test_a_folder_that_is_not_ours_is_left_alone(tmp_path, name, content, words):
    (tmp_path / name).write_text(content)
    with pytest.raises(BadInput, match=words):
        write_files(tmp_path, {"new": b""})
    assert [path.name for path in tmp_path.iterdir()] == [name]


def port_files(version):
    table = f"// Generated from src/a.rs with the fingerprint {version}"
    texts = {"src/a.rs": version, "kernels/a/cubins.rs": table, "kernels/a/REPORT.md": version}
    texts |= {f"kernels/a/sm_90-{version}.cubin": version, "kernels/b/REPORT.md": version}
    return {name: text.encode() for name, text in texts.items()}


@pytest.mark.parametrize("changed", ["src/a.rs", "kernels/a/cubins.rs"])
def test_a_port_that_was_edited_or_renewed_keeps_its_rust_cubins_and_report_together(tmp_path, changed):
    write_files(tmp_path, port_files("old"))
    mine = port_files("old") | {changed: port_files("mine")[changed]}
    (tmp_path / changed).write_bytes(mine[changed])
    assert write_files(tmp_path, port_files("new")).kept == [changed]
    found = {str(path.relative_to(tmp_path)): path for path in tmp_path.rglob("*.*") if path.name != RECORD}
    assert {name: path.read_bytes() for name, path in found.items()} == mine | {"kernels/b/REPORT.md": b"new"}
    (tmp_path / changed).unlink()
    assert write_files(tmp_path, port_files("new")).removed == ["kernels/a/sm_90-old.cubin"]


def test_an_edit_that_holds_back_new_cubins_is_named(tmp_path):
    write_files(tmp_path, port_files("old"))
    (tmp_path / "src/a.rs").write_text("// A remark.\nold")
    more = port_files("new") | {"src/a.rs": b"old"}
    assert write_files(tmp_path, more).kept == ["src/a.rs"]
    # As renewing leaves it. The same export again has nothing new.
    (tmp_path / "kernels/a/sm_90-old.cubin").unlink()
    assert write_files(tmp_path, port_files("old")).kept == []


def test_a_crate_of_crates_becomes_one_and_loses_no_edit(tileport, workspace, tmp_path):
    old = ["Cargo.toml", "c/Cargo.toml", "tileport/support/src/lib.rs", "python/crate.py"]
    old += [f"kernels/ops_scale/{name}" for name in ("Cargo.toml", "REPORT.md", "src/lib.rs")]
    write_files(tmp_path, dict.fromkeys(old, b"old"))
    (tmp_path / old[-1]).write_text("mine")
    done = tileport("export", workspace, "-o", tmp_path, "--unapproved", "--kernel", "ops:scale", "--json")
    assert (done.returncode, json.loads(done.stdout)["kept"]) == (1, [old[-1]])
    assert (tmp_path / old[-1]).read_text() == "mine" and (tmp_path / "src/ops/scale.rs").exists()
    assert list(tmp_path.rglob("Cargo.toml")) == [tmp_path / "Cargo.toml"]


def test_each_architecture_gets_its_branch_and_the_plain_plan_and_only_if_they_are_right(
    tileport, workspace, tmp_path
):
    ports, crate = shutil.copytree(workspace.parent, tmp_path / "project") / "ports", tmp_path / "crate"
    rust = ports / "kernels/ops_scale/src/lib.rs"
    branches = """let is_tuned = runs_on("sm_90") && out.shape() == [100] && grid.0 == 2 && tile == 64;
    let tile = if is_tuned { 128 } else { tile };
    let factor = if runs_on("sm_120") { -factor } else { factor };
    Launch::new("""
    rust.write_text(rust.read_text().replace("Launch::new(", branches))
    assert tileport("check", ports, "--kernel", "ops:scale", "--device", "cpu").returncode == 0
    export = ("export", ports, "-o", crate, "--unapproved", "--kernel", "ops:scale", "--json")
    [left] = json.loads(tileport(*export, "--arch", "sm_120").stdout)["left"]
    assert "For sm_120 it fails on launch 0" in left["message"] and not crate.exists()
    assert tileport(*export).returncode == 0
    assert set(re.findall(r'"f32", "(\d+)"', (crate / "kernels/ops_scale/cubins.rs").read_text())) == {
        "64",
        "128",
    }


def test_a_witness_gets_no_cubin_and_an_edit_keeps_the_device_functions_that_it_calls(
    tileport, workspace, tmp_path
):
    ports, crate = shutil.copytree(workspace.parent, tmp_path / "project") / "ports", tmp_path / "crate"
    rust, check = ports / "kernels/ops_scale/src/lib.rs", ("check", ports, "--kernel", "ops:scale")
    right = rust.read_text()
    rust.write_text(right.replace("Launch::new(", "let factor = factor * (tile / 64) as f32;\nLaunch::new("))
    assert tileport(*check, "--device", "cpu").returncode == 1
    assert len((ports / "launches/ops_scale.jsonl").read_text().splitlines()) == 2
    rust.write_text(right)
    assert tileport(*check, "--device", "cpu").returncode == 0

    def device_code():
        assert tileport("export", ports, "-o", crate, "--unapproved", "--kernel", "ops:scale").returncode == 0
        return "".join(path.read_text() for path in crate.glob("src/runtime/device/*.rs"))

    assert "fn sum_along" not in device_code() and not (crate / "src/runtime/device/lists.rs").exists()
    assert "fn minus(" in device_code() and "fn choose(" not in device_code()
    assert (crate / "examples/renew.rs").read_text().count("cubins.add(") == 1
    assert len(json.loads((crate / "kernels/ops_scale/cases.json").read_text())["tests"]) == 1
    source = crate / "src/ops/scale.rs"
    source.write_text(source.read_text().replace("load_checked(", "sum_along("))
    assert "fn sum_along" in device_code()


def test_an_unknown_architecture_is_refused_before_anything_is_written(tileport, workspace, tmp_path):
    done = tileport("export", workspace, "-o", tmp_path / "crate", "--unapproved", "--arch", "sm_75")
    assert (done.returncode, list(tmp_path.iterdir())) == (2, [])
    assert "does not know sm_75" in done.stderr


def test_a_kernel_that_the_crate_loses_is_named(tmp_path):
    names = ["kernels/a/REPORT.md", "kernels/a/Cargo.toml", "kernels/b/REPORT.md"]
    write_files(tmp_path, dict.fromkeys(names, b""))
    assert write_files(tmp_path, {names[2]: b""}).removed_ports == ["kernels/a"]
    assert exported_kernels(tmp_path) == {"b"}


class Killed(BaseException):
    pass


def cut_short(monkeypatch, folder, files, steps, kill):
    """Whether the export was stopped at that change to the disk. After a kill, nothing is tidied up."""
    counter = itertools.count()

    def failing(real, name):
        def change(path, *arguments, **options):
            if name == "open" and arguments != ("xb",):
                return real(path, *arguments, **options)
            step = next(counter)
            if step == steps and name == "open":
                path.write_bytes(b"half")
            if step == steps or (kill and step > steps):
                raise Killed if kill else OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            return real(path, *arguments, **options)

        return change

    with monkeypatch.context() as patch:
        for name in ("open", "replace", "unlink", "rmdir", "mkdir"):
            patch.setattr(Path, name, failing(getattr(Path, name), name))
        try:
            write_files(folder, files)
        except (Killed, BadInput):
            return True
    return False


@pytest.mark.parametrize("kill", [True, False], ids=["killed", "full disk"])
@pytest.mark.parametrize("is_first", [True, False], ids=["first", "later"])
def test_an_export_that_is_cut_short_at_any_step_can_be_repeated(monkeypatch, tmp_path, is_first, kill):
    for steps in itertools.count():
        folder = tmp_path / str(steps)
        edits = {} if is_first else {"edited": b"mine"}
        if not is_first:
            write_files(folder, dict.fromkeys(["renewed", "edited", "old/deep/file"], b"1"))
            (folder / "edited").write_bytes(b"mine")
        interrupted = dict.fromkeys(["renewed", "edited", "brief/file", "new/file"], b"2")
        if not cut_short(monkeypatch, folder, interrupted, steps, kill):
            break
        # The ports have changed again by the time it is repeated.
        last = dict.fromkeys(["renewed", "edited", "new/file"], b"3")
        assert write_files(folder, last).kept == list(edits)
        found = {str(path.relative_to(folder)): path for path in folder.rglob("*") if path.is_file()}
        assert {name: path.read_bytes() for name, path in found.items() if name != RECORD} == last | edits
        assert not (folder / "old").exists() and not (folder / "brief").exists()
    assert steps > 15


def test_a_record_without_pending_files_opens(tmp_path):
    write_files(tmp_path, {"file": b"1"})
    hashes = json.loads((tmp_path / RECORD).read_text())["files"]
    (tmp_path / RECORD).write_text(json.dumps({"version": 1, "files": hashes}))
    assert write_files(tmp_path, {"file": b"2"}).written == ["file"]

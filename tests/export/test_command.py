import json
import shutil

import pytest

from workbench.errors import BadInput
from workbench.export.writing import RECORD, write_files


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
    assert "Verdict: **passed**, approved" in (crate / "kernels/ops_scale/REPORT.md").read_text()

    with (ports / "kernels/ops_scale/src/lib.rs").open("a") as rust:
        rust.write("// changed after the approval\n")
    assert "changed after the last check" in export()[2]["ops:scale"]
    assert "changed after" not in (crate / "kernels/ops_scale/src/lib.rs").read_text()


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


def test_a_kernel_that_the_crate_loses_is_named(tmp_path):
    names = ["kernels/a/REPORT.md", "kernels/a/Cargo.toml", "kernels/b/REPORT.md"]
    write_files(tmp_path, dict.fromkeys(names, b""))
    assert write_files(tmp_path, {names[2]: b""}).removed_ports == ["kernels/a"]

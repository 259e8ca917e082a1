import json
import os
import resource
import subprocess

import pytest

from workbench.base.errors import BadInput
from workbench.workspace.directory import Directory
from workbench.workspace.files import StorageError, read_text, write_text
from workbench.workspace.history import RULES, History, person
from workbench.workspace.locations import locate, resolve
from workbench.workspace.manifest import Manifest, ManifestEntry, folder_name


def test_a_second_holder_is_told_who_the_first_is(tmp_path):
    first = Directory(tmp_path, create=True)
    with pytest.raises(BadInput, match=f"held by .*process {os.getpid()}"):
        Directory(tmp_path, create=True)
    first.close()
    Directory(tmp_path, create=True).close()


def test_a_workspace_that_got_no_kernel_leaves_nothing(tmp_path):
    Directory(tmp_path / "ports", create=True).close()
    assert list(tmp_path.iterdir()) == []


def test_somebody_elses_crate_is_not_made_a_workspace(tmp_path):
    (tmp_path / "Cargo.toml").write_text("[package]")
    with pytest.raises(BadInput, match=r"write over its Cargo\.toml"):
        Directory(tmp_path, create=True)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('{"version": 2}', "newer tileport"),
        ('{"version": 1, "kern', "damaged"),
        (Manifest({"a:b": ManifestEntry("../outside")}).dump(), "damaged"),
    ],
)
def test_an_unreadable_manifest_is_refused_and_left_alone(tmp_path, text, complaint):
    (tmp_path / "tileport.json").write_text(text)
    with pytest.raises(BadInput, match=complaint):
        Directory(tmp_path, create=True)
    assert [path.name for path in tmp_path.iterdir()] == ["tileport.json"]


def test_folder_names_have_the_module_and_never_collide():
    names = []
    for kernel in ("a.b:c", "a:b_c", "a_b:C", "3d:k", "m:名前", "m:名", "x" * 300 + ":k"):
        names.append(folder_name(kernel, names.__contains__))
    assert names[0] == "a_b_c" and names[3] == "kernel_3d_k"
    assert len(set(names)) == len(names)
    manifest = Manifest({name: ManifestEntry(name) for name in names})
    assert Manifest.parse(manifest.dump(), "", None) == manifest


def test_sources_are_found_after_moving_with_them_or_without(tmp_path):
    (tmp_path / "old/sources").mkdir(parents=True)
    location = locate(str(tmp_path / "old/sources"), tmp_path / "old/ports")
    assert resolve(location, tmp_path / "elsewhere/ports") == str(tmp_path / "old/sources")
    (tmp_path / "old").rename(tmp_path / "new")
    assert resolve(location, tmp_path / "new/ports") == str(tmp_path / "new/sources")


def test_a_write_that_does_not_fit_keeps_the_old_text(tmp_path):
    path = tmp_path / "lib.rs"
    write_text(path, "old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        with pytest.raises(StorageError, match="Free some space"):
            write_text(path, "new" * 100)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {each.name: each.read_text() for each in tmp_path.iterdir()} == {"lib.rs": "old"}


def test_every_byte_survives_the_files_and_the_history(tmp_path):
    data = b"a\r\n\xff\x00\ndone\n\x0c no newline"
    (tmp_path / "in").write_bytes(data)
    history = History(tmp_path / "history")
    history.commit({"x": read_text(tmp_path / "in"), "y": ""}, "First", RULES)
    texts = history.read(history.log(["x"])[0].id, ["x", "y", "z"])
    write_text(tmp_path / "out", texts.pop("x"))
    assert (tmp_path / "out").read_bytes() == data
    assert texts == {"y": "", "z": None}


def test_a_history_whose_files_were_all_removed_goes_on(tmp_path):
    history = History(tmp_path / "history")
    history.commit({"a": "1"}, "First", RULES)
    history.commit({"a": None}, "Remove", RULES)
    History(tmp_path / "history").commit({"a": "2"}, "Again", RULES)
    assert [each.subject for each in history.log(["a"])] == ["Again", "Remove", "First"]


def test_the_history_leaves_the_users_git_alone(tmp_path, monkeypatch):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    hook = tmp_path / ".git/hooks/reference-transaction"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text(f"#!/bin/sh\ntouch {tmp_path}/hook-ran\n")
    hook.chmod(0o755)
    (tmp_path / ".gitconfig").write_text(f"[core]\nhooksPath = {json.dumps(str(hook.parent))}\n")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("GIT_DIR", str(tmp_path / ".git"))
    monkeypatch.setenv("GIT_OBJECT_DIRECTORY", str(tmp_path / ".git/objects"))
    before = sorted((tmp_path / ".git").rglob("*"))

    history = History(tmp_path / "history")
    history.commit({"a": "1"}, "First", RULES)
    history.commit({"a": "1"}, "Nothing new", RULES)
    history.commit({"a": "2"}, "Second", person())

    assert [(each.subject, each.author.kind) for each in history.log(["a"])] == [
        ("Second", "person"),
        ("First", "rules"),
    ]
    assert sorted((tmp_path / ".git").rglob("*")) == before
    assert not (tmp_path / "hook-ran").exists()

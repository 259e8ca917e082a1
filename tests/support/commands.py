"""The commands as a script runs them, and a workspace as a colleague gets it."""

import contextlib
import io
import json
import subprocess

import pytest

from workbench.cli.main import _dispatch


def tileport(*arguments):
    on_cpu = ["--device", "cpu"] * (arguments[0] in ("port", "check"))
    with contextlib.redirect_stdout(io.StringIO()) as output, pytest.raises(SystemExit) as ended:
        _dispatch([*map(str, arguments), *on_cpu, "--json"])
    return ended.value.code, json.loads(output.getvalue())


def files_under(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def git(folder, *arguments):
    command = ["git", "-C", folder, "-c", "user.name=user", "-c", "user.email=user@example.com", *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def clone_of(project, folder):
    git(project.root.parent, "init", "-q")
    git(project.root.parent, "add", "-A")
    git(project.root.parent, "commit", "-qm", "Ports")
    git(project.root.parent, "clone", "-q", ".", folder)
    return type(project)(folder / "ports", folder / "sources")

"""What an agent may read."""

import subprocess

import pytest

from workbench.agents.project import Project
from workbench.agents.replies import Setback
from workbench.model.facts import KernelFacts, PythonFunction


def project_of(file, workspace, *imported):
    function = PythonFunction("k", "m", str(file), 1, "", {})
    files = dict.fromkeys(map(str, (file, *imported)), "")
    return Project(KernelFacts("m:k", "k", (), {"k": function}, {}, files, str(file.parent)), workspace)


def write(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)


@pytest.mark.parametrize("in_git", [True, False])
def test_only_the_projects_own_visible_source_is_read(tmp_path, in_git):
    root = tmp_path / "project"
    kept_out = [".env", ".hidden/a.py", "src/local.py", "data.jsonl", "ports/kernels/k.rs", "../outside/a.py"]
    write(root, "pyproject.toml", "README.md", "src/m.py", "src/util.py", *kept_out)
    (root / "src/.gitignore").write_text("local.py\n")
    links = {"out.py": "../outside/a.py", "env.py": ".env", "l.py": "src/local.py", "round.py": "round.py"}
    for name, target in {**links, "folder": "../outside", "alias.py": "src/util.py"}.items():
        (root / name).symlink_to(target)
    if in_git:
        subprocess.run(["git", "init", "-q", root], check=True)
    project = project_of(root / "src/m.py", root / "ports", root / "src/local.py", tmp_path / "outside/a.py")
    assert list(project.files) == ["README.md", "alias.py", "src/m.py", "src/util.py"]
    assert project.read("alias.py") == project.read("./src/../src/util.py") == project.read("util.py")
    for name in (*kept_out, *links, "folder/a.py", str(tmp_path / "outside/a.py"), "src", "a\0"):
        with pytest.raises(Setback, match="not among the project's"):
            project.read(name)

    (root / "src/util.py").unlink()
    (root / "src/util.py").symlink_to(tmp_path / "outside/a.py")
    with pytest.raises(Setback):
        project.read("src/util.py")


def test_an_installed_package_is_read_though_git_ignores_its_environment(tmp_path):
    package = tmp_path / ".venv/lib/site-packages/pk"
    write(package, "m.py", "util.py", "../other.py")
    (tmp_path / ".gitignore").write_text(".venv\n")
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    function = PythonFunction("k", "pk.m", str(package / "m.py"), 1, "", {})
    facts = KernelFacts("pk.m:k", "k", (), {"k": function}, {}, {function.file: ""}, "")
    assert list(Project(facts, tmp_path / "ports").files) == ["m.py", "util.py"]


def test_the_home_folder_is_no_project_and_a_plain_folder_shows_only_python(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    write(tmp_path, "pyproject.toml", "m.py", "taxes.py", "loose/m.py", "loose/util.py", "loose/diary.md")
    assert list(project_of(tmp_path / "m.py", tmp_path / "ports").files) == ["m.py"]
    assert list(project_of(tmp_path / "loose/m.py", tmp_path / "ports").files) == ["m.py", "util.py"]

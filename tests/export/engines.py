"""Builds and runs programs that use an exported crate."""

import json
import re
import shutil
import subprocess

from workbench.runner import wheels
from workbench.toolchain.shipped import Sources


def build(toolchain, crate, programs, features=(), more=""):
    """A separate project, on the README's own text. It has the cache's dependencies, which saves minutes."""
    project = crate.with_name("engine")
    project.mkdir(exist_ok=True)
    [dependency] = re.findall(r"```toml\n(.*?) }\n```", (crate / "README.md").read_text(), re.DOTALL)
    manifest = '[package]\nname = "engine"\nversion = "0.1.0"\nedition = "2021"\n'
    manifest += f"{dependency}, features = {json.dumps(features)} }}\n{more}"
    manifest += "".join(f'[[bin]]\nname = "{name}"\npath = "{path}"\n' for name, path in programs.items())
    (project / "Cargo.toml").write_text(manifest + Sources.read().workspace_manifest([]))
    shutil.copy(toolchain.stage.workspace / "Cargo.lock", project)
    environment = toolchain.stage.environment()
    if "jit" not in features:
        environment = {
            name: value for name, value in environment.items() if not re.match("CUDA|LIBCLANG", name)
        }
    done = subprocess.run(
        ["cargo", "build", "--offline"], cwd=project, env=environment, capture_output=True, text=True
    )
    if done.returncode:
        return done.stderr
    assert not re.search(r"generated \d+ warning", done.stderr), done.stderr
    for built in [*programs, "libmy_kernels.so"]:
        if (path := toolchain.stage.target / "debug" / built).exists():
            shutil.move(path, project / built)
    return project


def run(*command, **settings):
    """No assembler is in reach unless `settings` name one."""
    environment = wheels.plain_environment() | settings
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def notes_of(program, noting):
    """The lines under each of the program's headings."""
    done = run(program, **noting)
    assert done.returncode == 0, done.stdout + done.stderr
    parts = (part.splitlines() for part in done.stdout.split("# ")[1:])
    return {heading: lines for heading, *lines in parts}

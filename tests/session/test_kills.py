import subprocess
import sys


def test_fifty_kills_lose_no_edit_and_no_approval(project, tmp_path, pytestconfig):
    command = [
        sys.executable,
        "-m",
        "tests.support.killed_sessions",
        project.sources / "blend.py",
        tmp_path,
        "50",
    ]
    finished = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
    assert finished.stdout.startswith("50 of ")

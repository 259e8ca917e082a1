"""The commands as a script sees them: real processes, real compilers."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from workbench.cli.reporting import reporting
from workbench.source.samples import FOLDER

pytestmark = pytest.mark.slow

KERNEL = "vector_add:vector_add_kernel"
SOURCE = (FOLDER / "vector_add.py").read_text()
RECORDS = (FOLDER / "vector_add.launches.jsonl").read_text().splitlines()
COMMAND = [sys.executable, "-c", "from workbench.cli.main import main; main()"]


def tileport(folder, *arguments, **variables):
    environment = {**os.environ, **variables}
    done = subprocess.run([*COMMAND, *arguments], cwd=folder, env=environment, capture_output=True, text=True)
    assert "Traceback" not in done.stderr + done.stdout, done.stderr
    return done


def verdicts(done):
    return {entry["kernel"]: entry["verdict"] for entry in json.loads(done.stdout)["kernels"]}


@pytest.fixture(scope="module")
def first_port(toolchain, tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    (folder / "vector_add.py").write_text(SOURCE)
    (folder / "small.jsonl").write_text(RECORDS[1])
    return folder, tileport(
        folder, "port", "vector_add.py", "--launches", "small.jsonl", "--device", "cpu", "--json"
    )


@pytest.fixture
def project(first_port, tmp_path):
    return shutil.copytree(first_port[0], tmp_path / "my project")


def test_port_writes_the_contracts_object(first_port):
    folder, done = first_port
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    [entry] = result["kernels"]
    expected = {
        "kernel": KERNEL,
        "verdict": "passed",
        "message": "",
        "warnings": [],
        "drafted_by": "rules",
        "checks": dict.fromkeys(["cargo", "lower", "assemble", "cpu"], "passed")
        | dict.fromkeys(["gpu", "launcher"], "skipped"),
        "not_ported": [],
        "not_run": [],
        "evidence": "proved",
        "witness": None,
        "safe": True,
        "speedup": None,
        "tokens": 0,
    }
    assert result["version"] == 1 and {key: entry[key] for key in expected} == expected
    assert [(each["index"], each["verdict"], each["sampled"]) for each in entry["launches"]] == [
        (0, "passed", False)
    ]
    assert "fn launch" in (folder / "ports" / entry["rust"]).read_text()
    [operator] = result["operators"]
    assert (operator["operator"], operator["verdict"]) == ("vector_add:vector_add", "passed")
    assert (operator["kernels"], operator["only_found"]) == ([KERNEL], True)


def test_check_fails_a_wrong_edit_which_port_keeps_and_approve_leaves(first_port, project):
    rust = project / "ports" / json.loads(first_port[1].stdout)["kernels"][0]["rust"]
    wrong = rust.read_text().replace("left + right", "left - right")
    assert wrong != rust.read_text()
    rust.write_text(wrong)
    checked = tileport("/", "check", str(project / "ports"), "--device", "cpu")
    assert checked.returncode == 1 and checked.stdout.startswith("failed") and "out differs" in checked.stdout
    ported = tileport(project, "port", "vector_add.py", "--device", "cpu", "--json")
    assert (ported.returncode, verdicts(ported), rust.read_text()) == (1, {KERNEL: "failed"}, wrong)
    approved = tileport(project, "approve", "--json")
    assert (approved.returncode, json.loads(approved.stdout)["left"][0]["kernel"]) == (1, KERNEL)


def test_mutate_scores_planted_faults_and_changes_no_file(first_port, project):
    rust = project / "ports" / json.loads(first_port[1].stdout)["kernels"][0]["rust"]
    before = rust.read_text()
    done = tileport(project, "mutate", "ports", "--count", "1", "--json")
    score = json.loads(done.stdout)["score"]
    assert score["caught"] + score["survived"] + score["equivalent"] == 1
    assert (done.returncode, rust.read_text()) == (score["survived"], before)


def test_approve_takes_a_kernel_that_passed(project):
    approved = tileport(project, "approve", "ports", "--json")
    assert (approved.returncode, json.loads(approved.stdout)["approved"]) == (0, [KERNEL])


def test_bench_without_a_gpu_says_that_nothing_was_timed(project):
    done = tileport(project, "bench", "ports", "--device", "cpu", "--json")
    assert json.loads(done.stdout)["kernels"][0]["speedup"] is None and "Nothing was timed" in done.stderr


@pytest.mark.parametrize("flags", [["--results", "typo.json"], ["--python", "./bare"]])
def test_a_wrong_flag_is_one_message_and_replaces_no_verdict(project, flags):
    [finding] = project.glob("ports/.tileport/cache/*/finding.json")
    before = finding.read_text()
    (project / "bare").write_text(f'#!/bin/sh\nexec {sys.executable} -S "$@"\n')
    (project / "bare").chmod(0o755)
    done = tileport(project, "check", *flags)
    assert (done.returncode, done.stdout, done.stderr.count("error: ")) == (2, "", 1)
    assert finding.read_text() == before


def test_a_renamed_kernel_says_how_to_drop_its_port(project):
    (project / "vector_add.py").write_text(SOURCE.replace("vector_add_kernel", "sum_kernel"))
    [left] = json.loads(tileport(project, "approve", "--json").stdout)["left"]
    _, *command = shlex.split(left["message"].partition("To drop this port: ")[2])
    assert json.loads(tileport(project, *command, "--json").stdout)["removed"] == [KERNEL]
    assert json.loads((project / "ports/tileport.json").read_text())["kernels"] == []


def test_the_form_can_be_changed(project):
    done = tileport(project, "port", "--form", "literal", "--device", "cpu", "--json")
    [entry] = json.loads(done.stdout)["kernels"]
    assert (done.returncode, entry["verdict"], entry["safe"], entry["ir"]) == (0, "passed", False, "same")


NEEDY = "import cuda.tile as ct\n@ct.kernel\ndef k(x): N\n"


def test_each_bad_input_gets_one_message_and_the_good_kernel_goes_on(project):
    sources = {
        "syntax.py": f"def broken(:\n{SOURCE}",
        "raising.py": f"def fail(): raise RuntimeError('[bold]\\x1b[2J')\n{NEEDY}N = fail()",
        "endless.py": f"while True: N = 1\n{NEEDY}",
        "nothing.py": "x = 1\n",
    }
    for name, text in sources.items():
        (project / name).write_text(text)
    (project / "bad.jsonl").write_text(f"{RECORDS[1]}\n{RECORDS[0].replace('shape', 'shap')}\n")
    arguments = ["port", *sources, "vector_add.py", "--launches", "bad.jsonl", "--device", "cpu", "--json"]
    done = tileport(project, *arguments, TILEPORT_IMPORT_SECONDS="15")
    assert (done.returncode, verdicts(done)) == (2, {KERNEL: "passed"})
    assert done.stderr.count("error: ") == len(json.loads(done.stdout)["problems"]) == 5
    for message in (
        "syntax.py:1: Python cannot read this file",
        "raising.py:5: A kernel depends on `N`, but ",
        r"raising.py:1 raises RuntimeError: [bold]\x1b[2J",
        "endless.py:1: Loading endless did not finish",
        "nothing.py: No kernel is defined here",
        "bad.jsonl:2: `a` has the unknown key `shap`.\n    Did you mean `shape`?",
    ):
        assert message in done.stderr


def test_a_kernel_with_no_launch_passes_on_guessed_ones(toolchain, tmp_path):
    (tmp_path / "mine.py").write_text(SOURCE)
    done = tileport(tmp_path, "port", "mine.py", "--device", "cpu", "--json")
    assert (done.returncode, verdicts(done)) == (0, {"mine:vector_add_kernel": "passed"})
    assert any("guessed" in warning for warning in json.loads(done.stdout)["kernels"][0]["warnings"])


def test_a_missing_cargo_is_a_toolchain_fault(project, tmp_path):
    tools = tmp_path / "bin"
    tools.mkdir()
    for program in ("git", "cc"):
        (tools / program).symlink_to(shutil.which(program))
    without_rust = {
        "PATH": str(tools),
        "HOME": str(tmp_path),
        "CARGO_HOME": str(tmp_path),
        "XDG_CACHE_HOME": str(tmp_path),
    }
    checked = tileport(project, "check", "ports", "--json", **without_rust)
    [problem] = json.loads(checked.stdout)["problems"]
    assert checked.returncode == 3 and "cargo" in problem and "rustup" in problem
    examined = tileport(project, "doctor", "--json", **without_rust)
    failed = [each["name"] for each in json.loads(examined.stdout)["findings"] if each["state"] == "failed"]
    assert (examined.returncode, failed) == (3, ["rust", "rustfmt"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["port"], "There is nothing to port"),
        (["port", "--samples", "--arch", "90"], "not of the form sm_90"),
        (["port", "--samples", "--python", "/no/python"], "no Python interpreter at `/no/python`"),
        (["check", "ports", "--widen", "nan"], "not a finite number"),
        (["port", "missing.py"], "missing.py: There is no such file"),
        (["check", "missing"], "missing"),
        (["prot"], "Did you mean `tileport port`?"),
        (["capture", "-o", "out.jsonl"], "Missing argument"),
        ([], "needs a terminal"),
    ],
)
def test_bad_usage_is_status_2_and_leaves_nothing_behind(tmp_path, arguments, message):
    done = tileport(tmp_path, *arguments)
    assert (done.returncode, done.stdout) == (2, "") and message in done.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "lists", "message"),
    [
        (["check", "--colour"], ["kernels", "operators"], "No such option"),
        (
            ["export", "-o", "crate"],
            ["exported", "left", "kept", "removed", "exported_operators", "left_operators"],
            "no workspace here",
        ),
        (["remove"], ["removed", "removed_operators"], "--kernel"),
    ],
)
def test_json_has_its_usual_shape_after_bad_usage(tmp_path, arguments, lists, message):
    done = tileport(tmp_path, *arguments, "--json")
    result = json.loads(done.stdout)
    assert done.returncode == 2 and message in result.pop("problems")[0]
    assert result == {"version": 1, "warnings": []} | {name: [] for name in lists}


def test_a_fault_of_our_own_is_status_70_with_an_object(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with pytest.raises(typer.Exit) as ended, reporting(as_json=True):
        raise KeyError("oops")
    [problem] = json.loads(capsys.readouterr().out)["problems"]
    assert ended.value.exit_code == 70 and "last-error.txt" in problem
    assert "KeyError: 'oops'" in (tmp_path / "tileport/last-error.txt").read_text()


def test_capture_passes_on_output_and_status(tmp_path):
    done = tileport(tmp_path, "capture", "-o", "out.jsonl", "--", "sh", "-c", "echo $0; exit 9", "--help")
    assert (done.returncode, done.stdout) == (9, "--help\n") and "No launch was recorded" in done.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_command_and_its_worker(tmp_path, number):
    os.mkfifo(tmp_path / "pid")
    (tmp_path / "slow.py").write_text(
        f"{NEEDY}import os, time\nN = print(os.getpid(), file=open('pid', 'w')) or time.sleep(600)"
    )
    command = [*COMMAND[:2], f"import signal; signal.signal(2, signal.default_int_handler); {COMMAND[2]}"]
    with subprocess.Popen(
        [*command, "port", "slow.py"], cwd=tmp_path, stderr=subprocess.PIPE, text=True
    ) as process:
        worker = int((tmp_path / "pid").read_text())
        process.send_signal(number)
        assert "Traceback" not in process.communicate()[1]
    assert process.returncode == 128 + number and not Path(f"/proc/{worker}").exists()


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"numpy", "rich", "git", "textual", "litellm"}),
        (["check", "ports", "--device", "cpu"], {"textual", "litellm"}),
    ],
)
def test_slow_libraries_are_imported_only_where_needed(project, arguments, unwanted):
    done = tileport(project, *arguments, PYTHONPROFILEIMPORTTIME="1")
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0 and "typer" in imported and not imported & unwanted

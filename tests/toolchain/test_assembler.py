from pathlib import Path

import pytest

from tests.support.ports import ADD, add
from workbench.base.errors import BadInput, ToolchainError
from workbench.runner import wheels
from workbench.toolchain.results import AssemblerError
from workbench.toolchain.toolchain import Toolchain


@pytest.fixture
def uncached(toolchain, tmp_path):
    return Toolchain(results=tmp_path / "results")


@pytest.fixture
def bytecode(toolchain):
    return toolchain.lower(toolchain.build(ADD, [add()]))[0].bytecode


@pytest.fixture
def tileiras(monkeypatch, tmp_path):
    """Puts a shell script in front of the real assembler."""

    def install(script):
        path = tmp_path / "bin/tileiras"
        path.parent.mkdir()
        path.write_text(f'#!/bin/sh\n{script}\nexec {wheels.assembler()} "$@"\n')
        path.chmod(0o755)
        monkeypatch.setattr(wheels, "assembler", lambda: path)

    return install


def test_another_toolkit_in_the_environment_does_no_harm(
    toolchain, uncached, bytecode, monkeypatch, tmp_path
):
    expected = toolchain.assemble(bytecode)
    monkeypatch.setenv("CUDA_HOME", str(tmp_path))
    assert uncached.assemble(bytecode) == expected


def test_lowering_again_gives_the_same_bytes(uncached, bytecode):
    assert uncached.lower(uncached.build(ADD, [add()]))[0].bytecode == bytecode


@pytest.mark.parametrize(
    ("misdeed", "ending"), [("kill -SEGV $$", "SIGSEGV"), ("while :; do :; done", "time limit")]
)
def test_a_crash_or_hang_on_one_input_is_a_compiler_fault(toolchain, tileiras, monkeypatch, misdeed, ending):
    tileiras(f"if grep -q troublesome kernel.tileirbc; then {misdeed}; fi")
    monkeypatch.setattr("workbench.runner.tileiras.ASSEMBLER_SECONDS", 2)
    with pytest.raises(AssemblerError, match=ending) as raised:
        toolchain.assemble(b"troublesome")
    problem = raised.value.problem
    assert problem.verdict == "compiler-fault"
    assert (Path(problem.reproducer) / "kernel.tileirbc").read_bytes() == b"troublesome"
    assert "--gpu-name=sm_90" in (Path(problem.reproducer) / "README.txt").read_text()


def test_waiting_for_the_processor_does_not_count_against_the_limit(
    uncached, bytecode, tileiras, monkeypatch
):
    tileiras("sleep 2.1")
    monkeypatch.setattr("workbench.runner.tileiras.ASSEMBLER_SECONDS", 2)
    assert uncached.assemble(bytecode).startswith(b"\x7fELF")


def test_an_architecture_that_the_assembler_does_not_know_is_bad_input(toolchain, bytecode):
    with pytest.raises(BadInput, match="does not know sm_91"):
        toolchain.assemble(bytecode, "sm_91")


def test_an_assembler_that_fails_on_everything_is_a_fault_of_the_set_up(toolchain, tileiras):
    tileiras("exit 5")
    with pytest.raises(ToolchainError, match="known-good kernel, with exit status 5"):
        toolchain.assemble(b"anything")


def test_bytes_that_are_no_tile_ir_do_not_disassemble(toolchain):
    with pytest.raises(AssemblerError, match="not valid"):
        toolchain.disassemble(b"anything")

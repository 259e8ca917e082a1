"""The command prefix, with local commands. The host's driver is a stub that only describes a card."""

import shlex
import subprocess
import sys

import pytest

from tests.support.ports import ADD, add, gpu_cases
from workbench.base.errors import BadInput
from workbench.gpu.local import find_gpu
from workbench.runner.device.cases import Device

DRIVER = r"""
#include <string.h>
int cuInit(int flags) { return 0; }
int cuDeviceGet(int *device, int index) { *device = 0; return 0; }
int cuDriverGetVersion(int *version) { *version = 13000; return 0; }
int cuDeviceGetAttribute(int *value, int which, int device) {
    *value = which == 75 ? 9 : which == 76 ? 0 : 132;
    return 0;
}
int cuDeviceGetName(char *text, int size, int device) { strcpy(text, "a far card"); return 0; }
int cuDeviceGetPCIBusId(char *text, int size, int device) { strcpy(text, "0:0"); return 0; }
"""
# As ssh does, it greets, and hands its words to a shell as one line.
SHELL = ["sh", "-c", 'printf "Welcome"; eval "$*"', "sh"]


@pytest.fixture
def behind(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.setenv("TILEPORT_GPU_PYTHON", sys.executable)

    def find(*prefix):
        monkeypatch.setenv("TILEPORT_GPU_PREFIX", shlex.join(prefix))
        return find_gpu()

    return find


def test_work_goes_through_the_prefix_and_the_answers_come_back(behind, toolchain, tmp_path):
    compile = ["cc", "-shared", "-fPIC", "-x", "c", "-", "-o", tmp_path / "libcuda.so.1"]
    subprocess.run(compile, input=DRIVER, text=True, check=True)
    (tmp_path / "cupy.py").write_text("raise MemoryError('the far card is full')")
    gpu = behind("env", f"LD_LIBRARY_PATH={tmp_path}", f"PYTHONPATH={tmp_path}", *SHELL)
    assert gpu.device == Device("a far card", "sm_90", 132, "CUDA 13.0")
    (outcome,) = gpu.compare(gpu_cases(toolchain, ADD, ADD, [add()]))
    assert outcome.state == "skipped" and "the far card is full" in outcome.message


@pytest.mark.parametrize(
    ("prefix", "words"),
    [
        (["env", "CUDA_VISIBLE_DEVICES="], "exit status 3 and gave no results: No GPU can be used"),
        (["sh", "-c", "echo 'queue closed' >&2; exit 9"], "exit status 9 and gave no results: queue closed"),
        (["sh", "-c", "echo tileport-results:e30="], "came back damaged"),
        (["no-such-scheduler"], "Cannot start no-such-scheduler"),
    ],
)
def test_a_prefix_that_leads_to_no_gpu_says_why(behind, prefix, words):
    assert words in behind(*prefix)


def test_a_prefix_with_an_open_quote_is_refused(behind, monkeypatch):
    monkeypatch.setenv("TILEPORT_GPU_PREFIX", "ssh 'host")
    with pytest.raises(BadInput, match="TILEPORT_GPU_PREFIX: gpu_prefix cannot be used"):
        find_gpu()

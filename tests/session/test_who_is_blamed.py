"""Who is blamed, and what is advised, when a kernel gets no port."""

import json
from dataclasses import replace

import pytest

from tests.support.workspaces import KERNEL, ON_CPU, launch_line, port, replace_in
from workbench.base.jobs import Job
from workbench.intake.rejection import certain_rejection
from workbench.model.facts import KernelRef
from workbench.session.batch import Batch
from workbench.workspace.workspace import Workspace

REJECTED = {
    "backward": ("for r in range(x.shape[0], 0, -1): ct.store(out, (r,), t)", "Step must be positive"),
    "undefined": ("ct.store(out, (0,), t * GAIN)", "Undefined variable GAIN"),
    "method": ("ct.store(out, (0,), t.relu())", "No such attribute 'relu'"),
    "assigns": ("out[0] = 1.0", "item assignment"),
    "syntax": ("import math", "Unsupported syntax"),
    "hint": ("pass", "num_ctas should be power of 2"),
}


def write_kernels(folder, bodies, parameters="x, out, T: ct.Constant[int]"):
    """Each kernel takes four lines, from line 2 on."""
    kernels = [
        f"@ct.kernel{'(num_ctas=3)' * (name == 'hint')}\ndef {name}({parameters}):\n"
        f"    t = ct.load(x, (ct.bid(0),), (T,))\n    {body}\n"
        for name, body in bodies.items()
    ]
    (folder / "ops.py").write_text("import cuda.tile as ct\n" + "".join(kernels))
    return folder / "ops.py"


def write_launches(folder, names, dtype="float32"):
    arguments = {"x": {"dtype": dtype, "shape": [64]}, "out": {"dtype": "float32", "shape": [64]}, "T": 32}
    records = [json.dumps({"kernel": f"ops:{name}", "grid": [2], "args": arguments}) for name in names]
    (folder / "ops.launches.jsonl").write_text("\n".join(records))


@pytest.mark.parametrize("has_launches", [True, False])
def test_what_cuda_tile_rejects_is_the_originals_fault(toolchain, tmp_path, has_launches):
    source = write_kernels(tmp_path, {name: body for name, (body, _) in REJECTED.items()})
    write_launches(tmp_path, REJECTED if has_launches else ())
    outcome = port(tmp_path / "ports", source)
    assert (outcome.exit_status, outcome.problems, outcome.warnings) == (1, [], [])
    statuses = {status.kernel: status for status in outcome.statuses}
    for number, (name, (_, expected)) in enumerate(REJECTED.items()):
        status = statuses[f"ops:{name}"]
        assert status.verdict == "original-fails" and expected in status.message
        assert f"ops.py:{4 * number + (3 if name == 'hint' else 5)}: " in status.message


@pytest.mark.parametrize(
    "body",
    [
        "ct.static_assert(T == 4096 * 3)",
        "ct.store(out, (0,), t * option.gain)",
        "ct.store(out, (0,), t.astype(option))",
        "ct.store(out, (0,), ct.zeros((U * 1024,), ct.float32).reshape((T,)))",
    ],
)
def test_a_kernel_that_is_only_hard_to_guess_is_not_blamed(loader, tmp_path, body):
    write_kernels(tmp_path, {"k": body}, "x, out, T: ct.Constant[int], U: ct.Constant[int], option")
    assert certain_rejection(loader, loader.facts(KernelRef("ops:k", str(tmp_path))), Job()) is None


def test_a_type_of_a_newer_gpu_names_the_architecture(toolchain, tmp_path):
    source = write_kernels(
        tmp_path, {"k": "ct.store(out, (0,), ct.bitcast(t, ct.float8_e8m0fnu).astype(out.dtype))"}
    )
    write_launches(tmp_path, ["k"], "uint8")
    for archs, advice in [((), "`--arch sm_100`."), (("sm_90", "sm_100"), "`--arch sm_100` first.")]:
        [status] = port(tmp_path / "ports", source, options=replace(ON_CPU, archs=archs)).statuses
        assert status.verdict == "original-fails" and status.message.endswith(advice)


def test_port_is_advised_only_where_it_would_help(project, tmp_path):
    project.launches.write_text(launch_line().replace("float32", "float16", 1))
    with Workspace.open(project.root, ON_CPU) as workspace:
        [status] = Batch(workspace).check().statuses
    assert status.verdict == "unsupported" and "`tileport port`" in status.message

    source = write_kernels(
        tmp_path, {"k": "ct.store(out, (0,), t)"}, "x: ct.IndexedWithInt64, out, T: ct.Constant"
    )
    write_launches(tmp_path, ["k"])
    replace_in(tmp_path / "ops.launches.jsonl", '[64]}, "out"', f'[{2**32}]}}, "out"')
    [status] = port(tmp_path / "wide", source).statuses
    assert status.verdict == "unsupported" and "tileport port" not in status.message


def test_a_missing_package_is_not_the_originals_fault(own_project):
    replace_in(own_project.sources / "blend.py", "from shading", "from absent")
    with Workspace.open(own_project.root, ON_CPU) as workspace:
        outcome = Batch(workspace).check()
    assert (outcome.statuses[0].kernel, outcome.statuses[0].verdict, outcome.exit_status) == (
        KERNEL,
        "unchecked",
        2,
    )

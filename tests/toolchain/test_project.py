import subprocess

from tests.support.ports import ADD, add, gpu_cases
from workbench.gpu.launcher_tests import write_kernel_tests
from workbench.toolchain.project import write_project


def test_cargo_works_by_hand_after_a_move_and_beside_broken_kernels(toolchain, tmp_path):
    root = tmp_path / "first place"
    for name, rust in {"2d_add": ADD, "broken": "fn ("}.items():
        (root / "kernels" / name / "src").mkdir(parents=True)
        (root / "kernels" / name / "src/lib.rs").write_text(rust)
    (root / "kernels/without_rust").mkdir()
    write_project(root, toolchain)
    write_kernel_tests(
        root / "kernels/2d_add", ADD, gpu_cases(toolchain, ADD, ADD, [add()], launcher=True), toolchain
    )
    root = root.rename(tmp_path / "second place")

    def cargo(*arguments):
        # The cache's dependencies, and no optimising, save minutes.
        settings = [
            f"--config=profile.dev.package.tileport_{crate}.opt-level=0" for crate in ("support", "harness")
        ]
        provided = toolchain.stage.build_settings()
        environment = {
            name: value for name, value in toolchain.stage.environment().items() if name not in provided
        }
        environment["CUDA_VISIBLE_DEVICES"] = ""
        command = ["cargo", *arguments, "--offline", *settings]
        return subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True)

    tested = cargo("test", "-p", "kernel_2d_add", "--test", "launcher")
    assert tested.returncode == 0, tested.stderr
    assert "warning" not in tested.stderr
    assert "test launch_0 ... skipped: there is no GPU" in tested.stdout
    assert "unclosed delimiter" in cargo("build", "-p", "broken").stderr


def test_only_the_cargo_settings_hold_paths_of_this_machine(toolchain, tmp_path):
    write_project(tmp_path, toolchain)
    files = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*") if path.is_file()}
    local = [path.name for path in files if str(toolchain.cache) in path.read_text()]
    assert local == ["config.toml"]
    write_project(tmp_path, toolchain)
    assert files == {path: path.stat().st_mtime_ns for path in files}

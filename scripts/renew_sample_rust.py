"""Drafts every sample again, into sample_kernels/rust: `python scripts/renew_sample_rust.py`."""

from collections.abc import Sequence

from workbench.intake.collect import collect
from workbench.model.launches import Launch
from workbench.source.loader import KernelLoader
from workbench.source.samples import FOLDER, sample_files
from workbench.translate.translator import translate

RUST_FOLDER = FOLDER / "rust"


def sample_drafts() -> dict[str, tuple[str, Sequence[Launch]]]:
    """By name, each sample's Rust and the launches that it was drafted from."""
    drafts = {}
    with KernelLoader() as loader:
        for path in sample_files():
            [kernel] = collect(loader, sources=[str(path)]).kernels
            drafts[path.stem] = translate(loader.facts(kernel.ref), kernel.launches).rust, kernel.launches
    return drafts


if __name__ == "__main__":
    for name, (rust, _) in sample_drafts().items():
        (RUST_FOLDER / f"{name}.rs").write_text(rust)

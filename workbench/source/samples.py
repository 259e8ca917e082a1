"""The sample kernels that ship with tileport."""

from pathlib import Path

FOLDER = Path(__file__).parents[2] / "sample_kernels"


def sample_files() -> list[Path]:
    """Simplest first."""
    return [FOLDER / name for name in (FOLDER / "order.txt").read_text().split()]


def operator_files() -> list[Path]:
    """They have no kernels of their own."""
    return [FOLDER / "layers.py", FOLDER / "gpt.py"]

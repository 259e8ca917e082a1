"""Makes the README's picture: the real workbench, while a model's recorded repair is replayed.

python -m scripts.screenshot [docs/screenshot.svg]
"""

import asyncio
import os
import re
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from benchmarks.hard_tasks.tasks import WARM_UPS
from tests.agents.test_model_written import replies_with_tools
from tests.support.model_server import ModelServer, calling
from tests.support.pilots import workbench
from tests.support.workspaces import ON_CPU
from workbench.session import approving, batch
from workbench.source import samples
from workbench.workspace.workspace import Workspace

SIZE = (180, 46)
SAMPLES = ("vector_add", "axpy", "softmax")
TASK = "peak"


async def photograph(root: Path, kernel: str) -> str:
    """The model has made its edit, and waits for the engineer's leave to check it."""
    script = [calling(*calls, text=text) for text, calls in replies_with_tools(TASK) if calls]
    with ModelServer(script) as server:
        options = replace(ON_CPU, model=server.model, api_base=server.api_base)
        async with workbench(root, options=options, size=SIZE) as user:
            while user.state.place.kernel != kernel:
                await user.press("n")
            await user.press("3", "ctrl+f", *"PAD_ZERO", "enter", ">", "R")
            await user.sees("Next: edit")
            await user.press(".")
            await user.sees("Next: check")
            user.panes.notices.clear()
            await user.drawn()
            return str(user.app.export_screenshot(title="tileport"))


def main() -> None:
    os.environ.update(LOGNAME="you", COLORTERM="truecolor")
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder, "ports")
        with Workspace.open(root, ON_CPU, create=True) as workspace:
            batch.Batch(workspace, ["*"]).port([str(samples.FOLDER / f"{name}.py") for name in SAMPLES])
            approving.approve(workspace, ["vector_add*", "axpy*"])
        picture = asyncio.run(photograph(WARM_UPS[TASK].set_up(Path(folder)), WARM_UPS[TASK].unit))
    assert folder not in picture and str(Path.cwd()) not in picture, "a path of this machine is on screen"
    without_web_fonts = re.sub(r"@font-face \{.*?\}", "", picture, flags=re.DOTALL)
    Path(sys.argv[1] if sys.argv[1:] else "docs/screenshot.svg").write_text(
        without_web_fonts, encoding="utf-8"
    )


if __name__ == "__main__":
    main()

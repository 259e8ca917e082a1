"""Makes the README's screenshot from the real workbench, on some samples.

python -m scripts.screenshot [docs/screenshot.svg]
"""

import asyncio
import os
import re
import sys
import tempfile
from pathlib import Path

from tests.support.pilots import workbench
from tests.support.workspaces import ON_CPU
from workbench.session import batch
from workbench.source import samples
from workbench.workspace.workspace import Workspace

SIZE = (180, 44)
SAMPLES = ("vector_add", "axpy", "softmax")
SHOWN, STEP = "softmax:softmax_kernel", "write"


async def photograph(root: Path) -> str:
    async with workbench(root, size=SIZE) as user:
        while user.state.place.kernel != SHOWN:
            await user.press(*"aaaaa")
        await user.press("a", "j")
        while user.state.plan_key != STEP:
            await user.press("a")
        await user.settle()
        user.panes.notices.clear()
        await user.drawn()
        return str(user.app.export_screenshot(title="tileport"))


def main() -> None:
    os.environ.update(LOGNAME="you", COLORTERM="truecolor")
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder, "ports")
        with Workspace.open(root, ON_CPU, create=True) as workspace:
            sources = [str(samples.FOLDER / f"{name}.py") for name in SAMPLES]
            batch.Batch(workspace, ["*"]).port(sources)
        picture = asyncio.run(photograph(root))
    assert folder not in picture and str(Path.cwd()) not in picture, "a path of this machine is on screen"
    without_web_fonts = re.sub(r"@font-face \{.*?\}", "", picture, flags=re.DOTALL)
    Path(sys.argv[1] if sys.argv[1:] else "docs/screenshot.svg").write_text(
        without_web_fonts, encoding="utf-8"
    )


if __name__ == "__main__":
    main()

"""The conditions under which a verdict is reached."""

from workbench.model.reports import Conditions
from workbench.runner.numbers import seeded_data
from workbench.toolchain.toolchain import Toolchain
from workbench.verify.options import Options

CPU = "cpu"
# Rises when the checks learn to fail what they passed before.
_CHECKS_VERSION = 8


def conditions_of(toolchain: Toolchain, options: Options, device: str = CPU) -> Conditions:
    tools = {**toolchain.stamp(), "data": str(seeded_data.VERSION), "checks": str(_CHECKS_VERSION)}
    return Conditions(tools, device, options.seed, options.widen)

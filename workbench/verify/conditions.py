"""The conditions under which a verdict is reached."""

from workbench.toolchain.toolchain import Toolchain
from workbench.verify import data
from workbench.verify.options import Options
from workbench.verify.report import Conditions

CPU = "cpu"
# Rises when the checks learn to fail what they passed before.
_CHECKS_VERSION = 6


def conditions_of(toolchain: Toolchain, options: Options, device: str = CPU) -> Conditions:
    tools = {**toolchain.stamp(), "data": str(data.VERSION), "checks": str(_CHECKS_VERSION)}
    return Conditions(tools, device, options.seed, options.widen)

"""Sample kernels for the tuner, and a track on which the times follow from a formula."""

import dataclasses

from workbench.model.facts import KernelRef
from workbench.runner.device.cases import Lap
from workbench.source.launch_files import read_launches
from workbench.source.samples import FOLDER
from workbench.source.signature import check_launch


def sample(loader, name):
    """Its facts, and its last launch, which is the largest."""
    launch = read_launches(FOLDER / f"{name}.launches.jsonl")[-1]
    facts = loader.facts(KernelRef(launch.kernel, str(FOLDER)))
    return facts, check_launch(facts, launch)


@dataclasses.dataclass
class ModelTrack:
    """`milliseconds` and `agrees` are asked with an entrant and its heat."""

    milliseconds: object
    agrees: object = lambda entrant, heat: True
    heats: list = dataclasses.field(default_factory=list)

    def race(self, heat, job=None):
        self.heats.append(heat)
        return [Lap((self.milliseconds(each, heat),) * 10, self.agrees(each, heat)) for each in heat.entrants]

    def restart(self):
        self.heats.append("restart")

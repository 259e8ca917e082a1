"""The plan's table `[tuned]`: the settings that the tuner found, and the launches that they hold for."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, StrictBool, StrictInt

_Count = Annotated[int, Field(gt=0)]
_Grid = tuple[_Count, _Count, _Count]
_Numbers = dict[str, StrictBool | StrictInt]


class BranchCondition(BaseModel):
    """The launches that take a branch. The tables go by the names of the Python parameters."""

    model_config = ConfigDict(extra="forbid")
    arch: str = Field(pattern=r"^sm_[0-9]+[a-z]?$")
    grid: _Grid | None = None
    dtypes: dict[str, str] = {}
    shapes: dict[str, tuple[int, ...]] = {}
    values: _Numbers = {}


class TunedBranch(BaseModel):
    """Hints, and perhaps another grid and other `sizes`, for some launches. `note` follows "Tuned on"."""

    model_config = ConfigDict(extra="forbid")
    note: str = ""
    when: BranchCondition
    grid: _Grid | None = None
    sizes: _Numbers = {}
    occupancy: _Count | None = None
    num_ctas: _Count | None = None
    num_worker_warps: _Count | None = None


class TunedSettings(BaseModel):
    """What all loads or stores get, and the launcher's branches, of which a later one goes first."""

    model_config = ConfigDict(extra="forbid")
    latency: int | None = Field(default=None, ge=1, le=10)
    load_tma: bool | None = None
    store_tma: bool | None = None
    branches: list[TunedBranch] = []

"""One run of an operator's Python: what it is given, and what it did."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from workbench.base.errors import Place
from workbench.model.calls import Call, CallValue
from workbench.model.launches import Number

# As docs/operators.md gives them.
Event = dict[str, Any]
Arc = tuple[str, int, int]
Turn = tuple[str, int, int, int]


@dataclass(frozen=True)
class Experiment:
    """A call, with all else that an operator can depend on.

    Search k takes `choices[k] % count`, and the last choice serves all later searches.
    The first reads give `reads`, and the others a value drawn from `seed`. The seed 0 looks for values
    under which the call goes through, and takes the record's own contents where it can.
    With `repeat` the call is made a second time in the same process, to see whether it does the same.
    The run ends at a limit once it has `most_events`.
    """

    call: Call
    arch: str = "sm_90"
    sm_count: int = 132
    seed: int = 0
    choices: tuple[int, ...] = ()
    reads: tuple[Number, ...] = ()
    repeat: bool = False
    most_events: int = 4096


@dataclass(frozen=True)
class Failure:
    """Why a run has no result. `cls` and `message` are an exception's.

    By `kind`: `raised` by a `raise` or `assert` of the user's; `refused` by Python or a library;
    `outside` the events, of which the last says so; `unfit` arguments, which the operator's signature does
    not take; past a `limit` on lines, events, memory or time; or the process `crashed`.
    """

    kind: Literal["raised", "refused", "outside", "unfit", "limit", "crashed"]
    cls: str
    message: str
    place: Place | None = None


@dataclass(frozen=True)
class Trace:
    """What an operator's Python did.

    `result` is a view, a number, text, None, a list, `{"fields": {...}}`, `{"element_type": name}` or
    `{"foreign": description}`. For a backward pass it has a gradient for each parameter of the forward,
    whose own is `forward_result`. The backward was given `gradients`: the call's, with a contiguous array
    in place of each that is missing or does not fit its output.

    An arc is a file of the operator, a line, and the next line of that function; 0 is its entry.
    A turn is a file, a line, and the two ends of a jump in its bytecode, so it tells apart the arms of
    `a if c else b`. `keeps_state` says that the repeated call did something else, at `state_place`.
    """

    events: tuple[Event, ...] = ()
    result: Any = None
    failure: Failure | None = None
    forward_result: Any = None
    gradients: tuple[CallValue, ...] = ()
    defaults: Mapping[str, CallValue] = field(default_factory=dict)
    arcs: frozenset[Arc] = frozenset()
    turns: frozenset[Turn] = frozenset()
    keeps_state: bool = False
    state_place: Place | None = None

    @property
    def lines(self) -> set[tuple[str, int]]:
        return {(file, line) for file, _, line in self.arcs}

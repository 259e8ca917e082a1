"""Takes what could show the contents of a launch's arrays out of the words of the checks."""

import math
import re
from collections.abc import Iterable

from workbench.model.calls import Call, arrays_of
from workbench.model.launches import Launch
from workbench.runner.numbers.seeded_data import named_arrays

_WITHHELD = "?"
# An output may be a copy of an input, and a place in an array may be an index that was loaded.
_WORST_ELEMENT = re.compile(r"^(  worst:  |  where, in |    \|.*\|$).*\n?", re.MULTILINE)
_HAZARD = re.compile(r"\bBlock \(.*")
_NUMBER = re.compile(r"(?<!line )(?<![\w.])-?\d+\b")
_ANY_NUMBER = re.compile(r"(?<!line )(?<![\w.:])-?\d[\d.]*(e[-+]?\d+)?")


def lists_contents(launches: Iterable[Launch], calls: Iterable[Call] = ()) -> bool:
    """Whether some array is given element by element, or by a constant that is not 0, 1, infinite or NaN."""
    given = (launch for launch in launches if not launch.witness)
    fills = [spec.fill for launch in given for spec in named_arrays(launch).values()]
    fills += [spec.fill for call in calls if not call.witness for spec in arrays_of(call)]
    return any(
        fill.data is not None or (fill.constant and fill.constant != 1 and math.isfinite(fill.constant))
        for fill in fills
    )


def withhold_contents(text: str) -> str:
    return _HAZARD.sub(lambda hazard: _NUMBER.sub(_WITHHELD, hazard[0]), _WORST_ELEMENT.sub("", text))


def withhold_numbers(text: str) -> str:
    """For an operator, in whose trace any number may come from a read."""
    return _ANY_NUMBER.sub(_WITHHELD, withhold_contents(text))

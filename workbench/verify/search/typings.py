"""The element types that the search gives to a launcher's generics."""

import re
from collections.abc import Iterator, Sequence

from workbench.model.element_types import FLOATS, RECORD_TYPES, RUST_NAMES
from workbench.model.launches import Launch
from workbench.model.sharing import arrays_in
from workbench.toolchain.calls import LauncherSignature
from workbench.verify.examination import Examination
from workbench.verify.search.changes import Change, retyped

# In this order a narrow input meets a wide output, which shows a sum that is kept in the input's type.
_COMMON_FLOATS = ("float16", "bfloat16", "float32")


class Typings:
    """They follow from the Rust and a launch alone, so the first build can have the calls for all of them."""

    def __init__(self, session: Examination) -> None:
        launcher = LauncherSignature.from_outline(session.tools.outline(session.rust), "launch")
        names = [each.name for each in session.facts.parameters]
        parameters = dict(zip(names, launcher.parameters[1:] if launcher else (), strict=False))
        self._outputs = {name for name, each in parameters.items() if each.is_output}
        # The first array of a generic tells its type, which a placeholder may not have.
        ordered = sorted(parameters.items(), key=lambda pair: pair[1].may_be_placeholder)
        self._generics = [
            [name for name, each in ordered if each.element == generic and each.kind != "scalar"]
            for generic in (launcher.generics if launcher else ())
        ]
        self._named = re.findall(r'"(\w+)"', session.rust)

    def in_turn(self, turn: int) -> Change:
        """Each generic gets another type than its neighbours; or else the inputs get one; or else all do."""

        def readings(launch: Launch) -> Iterator[Launch]:
            groups = sorted(self._groups(launch, _COMMON_FLOATS), key=self._outputs.issuperset)
            ranks = [len(arrays_in(launch.args[names[0]])[0].shape) for names in groups]
            are_outputs = [self._outputs.issuperset(names) for names in groups]
            # An output of statistics, one for each row, often must stay as wide as it is.
            main = [
                None if is_output and rank < max(ranks) else 0
                for is_output, rank in zip(are_outputs, ranks, strict=True)
            ]
            for steps in (range(len(groups)), are_outputs, main, [0] * len(groups)):
                pairs = ((names, step) for names, step in zip(groups, steps, strict=True) if step is not None)
                yield retyped(
                    launch,
                    {name: _COMMON_FLOATS[(turn + step) % 3] for names, step in pairs for name in names},
                )

        return Change(readings)

    def further(self, launch: Launch) -> Iterator[dict[str, str]]:
        """The types that the Rust names for each generic by itself, and the wide ones for all like ones."""
        groups = self._groups(launch, _COMMON_FLOATS)
        yield from (dict.fromkeys(names, dtype) for dtype in _COMMON_FLOATS for names in groups)
        for dtype in RECORD_TYPES:
            akin = self._groups(
                launch, [each for each in RECORD_TYPES if (each in FLOATS) == (dtype in FLOATS)]
            )
            is_named = RUST_NAMES[dtype] in self._named
            if akin and (dtype in ("float64", "int32", "int64") or is_named):
                yield {name: dtype for names in akin for name in names}
            if len(akin) > 1 and is_named and dtype not in _COMMON_FLOATS:
                yield from (dict.fromkeys(names, dtype) for names in akin)

    def _groups(self, launch: Launch, dtypes: Sequence[str]) -> list[list[str]]:
        """The arrays of each generic that has one of these types."""
        groups = ([name for name in names if arrays_in(launch.args[name])] for names in self._generics)
        return [names for names in groups if names and dtype_of(launch, names) in dtypes]


def expected_types(session: Examination) -> list[Launch]:
    """Launches with the lists of element types that the search will ask for. Each other one costs a build."""
    typings, expected = Typings(session), list[Launch]()
    by_types = {
        tuple(spec.dtype for value in launch.args.values() for spec in arrays_in(value)): launch
        for launch in session.given
    }
    for launch in by_types.values():
        expected += [each for turn in range(3) for each in typings.in_turn(turn).readings(launch)]
        expected += [retyped(launch, types) for types in typings.further(launch)]
    return expected


def dtype_of(launch: Launch, names: Sequence[str]) -> str:
    return arrays_in(launch.args[names[0]])[0].dtype

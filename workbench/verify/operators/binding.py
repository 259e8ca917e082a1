"""Which parameter of the Rust takes which argument of the Python, and the Rust's run on a traced call."""

import re
from collections.abc import Iterable, Sequence

from workbench.base.jobs import Job
from workbench.model.calls import Call, CallValue, Fields, Items, arrays_of
from workbench.model.operators import OperatorFacts
from workbench.toolchain.operators import recording
from workbench.toolchain.operators.building import OperatorBuild
from workbench.toolchain.operators.entry import Uncallable
from workbench.toolchain.operators.recording import CannotHold, Recording, Request, spelled
from workbench.toolchain.operators.signature import Type
from workbench.translate.operators.parameters import rust_names
from workbench.verify.operators.paths import GRADIENTS
from workbench.verify.operators.results import has_forward_result
from workbench.verify.operators.specimens import Specimen
from workbench.verify.operators.tried import Tried
from workbench.verify.operators.wording import value_text

# A port may store what the Python fuses, and choose where the Python remembers.
_EVENTS_FOR_ONE, _SPARE_EVENTS = 4, 200
_BEYOND_ALL_BUFFERS = 1 << 20


class Binding:
    def __init__(
        self, facts: OperatorFacts, calls: Sequence[Call], texts: Iterable[str], build: OperatorBuild
    ) -> None:
        """Any of the code's `texts` may be a key of `**kwargs`. Raises Uncallable."""
        assert build.entry
        self.build, self._entry, self.own = build, build.entry, build.own
        # Each value is held, so that its id stays its own.
        self._spelled: dict[tuple[int, int], tuple[CallValue, str]] = {}
        declared = [each.name for each in facts.parameters]
        known = rust_names([*declared, *(name for call in calls for name in call.args)])
        by_rust = {rust_names([text])[text]: text for text in texts if text.isidentifier()} | {
            rust: name for name, rust in known.items()
        }
        by_rust = {rust.lstrip("_"): name for rust, name in by_rust.items()} | by_rust
        self.results = [known[name] for name in declared] if facts.is_backward else []
        self._gradients = self._entry.gradients
        self.kinds: dict[str, Type] = {}
        for parameter, kind in self._entry.parameters.items():
            if (name := by_rust.get(parameter, by_rust.get(parameter.lstrip("_")))) is None:
                cause = f"The Python has no parameter for `{parameter}`; it has: {', '.join(known.values())}"
                raise Uncallable(cause, self._entry.first.line)
            self.kinds[name] = kind

    def request(self, tried: Tried, glue: bool = False) -> Request:
        """Raises CannotHold, with the reason."""
        experiment, events = tried.experiment, tried.trace.events
        call, words = experiment.call, []
        taken = [(f"`{name}`", kind, call.args.get(name)) for name, kind in self.kinds.items()]
        gradients: list[CallValue] = [*call.gradients, *[None] * len(self._entry.gradients)]
        # A forward that raises leaves its backward nothing to take.
        if self._entry.backward:
            taken.append(("", Type("bool"), has_forward_result(tried.trace)))
        if has_forward_result(tried.trace):
            taken += [
                (f"gradient {at}", kind, gradients[at]) for at, kind in enumerate(self._entry.gradients)
            ]
        for name, kind, value in taken:
            try:
                words.append(spelled(kind, _in_rust_names(value)))
            except CannotHold:
                raise CannotHold(
                    f"{name} is {value_text(value)}, which the Rust's `{kind.text}` cannot hold"
                ) from None
        return Request(
            " ".join(words),
            _capability(experiment.arch),
            experiment.sm_count,
            choice=experiment.choices[0] if experiment.choices else 0,
            reads=[event["value"] for event in events if event["op"] == "read"],
            supplied=[event["out"] for event in events if event["op"] == "supplied"],
            first_buffer=1 + max((array.buffer for array in arrays_of(call)), default=0),
            most_events=_EVENTS_FOR_ONE * len(events) + _SPARE_EVENTS + 10_000 * bool(tried.trace.failure),
            with_glue=glue,
        )

    def line(self, call: Specimen, most_events: int) -> str:
        """For a sketch. Raises CannotHold."""
        words = [self._spell(kind, call.args.get(name)) for name, kind in self.kinds.items()]
        if self._entry.backward:
            kinds = self._gradients
            words += [
                "1",
                *(self._spell(kind, call.values.get((GRADIENTS, at))) for at, kind in enumerate(kinds)),
            ]
        conditions = call.conditions
        request = Request(
            " ".join(words),
            _capability(conditions["arch"]),
            conditions["sm_count"],
            choice=(*conditions["choices"], 0)[0],
            reads=conditions["reads"],
            supplied=call.supplied,
            first_buffer=_BEYOND_ALL_BUFFERS,
            most_events=most_events,
        )
        return recording.line_of(request)

    def _spell(self, kind: Type, value: CallValue) -> str:
        if (key := (id(kind), id(value))) not in self._spelled:
            self._spelled[key] = value, spelled(kind, _in_rust_names(value))
        return self._spelled[key][1]

    def record(
        self, all_tried: Iterable[Tried], job: Job, glue: bool = False
    ) -> list[tuple[Tried, Recording | str]]:
        """Each with what the Rust did, or with why it cannot be given that call. A hang is the last."""
        held: list[tuple[Tried, Request]] = []
        results: list[tuple[Tried, Recording | str]] = []
        for tried in all_tried:
            try:
                held.append((tried, self.request(tried, glue)))
            except CannotHold as error:
                results.append(
                    (tried, str(error) or "a supplied function gives an array that no port can hold")
                )
        recordings = recording.record(self.build, [request for _, request in held], job)
        return results + [(tried, recorded) for (tried, _), recorded in zip(held, recordings, strict=False)]


def _capability(arch: str) -> tuple[int, int]:
    digits = re.sub(r"\D", "", arch)
    return int(digits[:-1]), int(digits[-1])


def _in_rust_names(value: CallValue) -> CallValue:
    if isinstance(value, Items):
        return Items(value.kind, tuple(map(_in_rust_names, value.values)))
    if isinstance(value, Fields):
        return Fields(
            value.cls,
            {name: _in_rust_names(value.values[key]) for key, name in rust_names(value.values).items()},
        )
    return value

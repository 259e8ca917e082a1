"""Compares what two programs compute, without running them.

`same` means that each block leaves the same memory behind, whatever the arrays hold, for all extents,
strides and scalars for which both programs are compiled as they are. Promises to the compiler are
taken to be true; the interpreter checks those.
"""

from collections.abc import Iterator, Mapping

from workbench.model.launches import Argument
from workbench.model.programs import Program
from workbench.tileir.dataflow.congruence import Classes, congruence, operand_key
from workbench.tileir.dataflow.differences import differences
from workbench.tileir.dataflow.findings import Difference, FlowComparison
from workbench.tileir.dataflow.ordering import unordered_pairs
from workbench.tileir.dataflow.padding import forget_dropped_padding
from workbench.tileir.dataflow.parameters import FlowSide, Memories, match_parameters, split_memory
from workbench.tileir.dataflow.regions import Evaluation
from workbench.tileir.dataflow.terms import TermUse, Undecidable, reachable
from workbench.tileir.errors import MISFITS, MalformedBytecode, UnknownOperation
from workbench.tileir.ir import LOADS, Operation

__all__ = ["Difference", "FlowComparison", "compare"]

_MOST_DIFFERENCES = 20
_Hints = Mapping[str, Mapping[str, int]]
# For each access that matters, the classes of its terms: several if its loop runs in two parts.
_Accesses = dict[Operation, set[int]]


def compare(original: Program, port: Program, args: Mapping[str, Argument]) -> FlowComparison:
    try:
        return _compare(original, port, args)
    except (Undecidable, RecursionError) as reason:
        cause = "its branches nest too deeply" if isinstance(reason, RecursionError) else reason
        return FlowComparison("unknown", (Difference("control", f"The comparison gave up: {cause}."),))
    except (UnknownOperation, MalformedBytecode) as error:
        return FlowComparison("unknown", (Difference("value", error.cause),))
    except MISFITS as error:
        return FlowComparison(
            "unknown", (Difference("value", f"Operands do not fit their operation: {error}."),)
        )


def _compare(original: Program, port: Program, args: Mapping[str, Argument]) -> FlowComparison:
    sides = FlowSide(original, args), FlowSide(port, args)
    match_parameters(*sides)
    memories = split_memory(*sides)
    flows = [Evaluation(side, memories) for side in sides]
    terms = [term for flow in flows for term in reachable(flow.final)]
    classes = congruence(terms)
    roots = list(zip(flows[0].final, flows[1].final, strict=True))
    same, found = _equal(roots, classes), differences(roots, classes)
    if not same and forget_dropped_padding(terms) and _equal(roots, relaxed := congruence(terms)):
        same, found, classes = True, [], relaxed
    if original.grid != port.grid:
        same = False
        found.insert(
            0, Difference("grid", f"The original's grid is {original.grid}, the port's {port.grid}.")
        )
    accesses = [_accesses(flow, classes) for flow in flows]
    pairs = [unordered_pairs(side.entry, own) for side, own in zip(sides, accesses, strict=True)]
    if same:
        possible = {pair for pair in pairs[1] if not flows[1].exclusive(*pair)}
        lost = list(_lost_order(accesses, [pairs[0], possible], memories))
        same = not lost
        found += lost + list(_extra_order(accesses, pairs))
    entry_hints = _hint_changes(sides[0].entry.hints, sides[1].entry.hints, "the kernel")
    found += [Difference("hint", text, sides[0].entry.place, sides[1].entry.place) for text in entry_hints]
    found += _access_hints(*accesses)
    return FlowComparison("same" if same else "differs", tuple(dict.fromkeys(found))[:_MOST_DIFFERENCES])


def _equal(roots: list[tuple[TermUse, TermUse]], classes: Classes) -> bool:
    return all(operand_key(left, classes) == operand_key(right, classes) for left, right in roots)


def _accesses(flow: Evaluation, classes: Classes) -> _Accesses:
    found = {op: {classes[term] for term in terms if term in classes} for op, terms in flow.accesses.items()}
    return {operation: numbers for operation, numbers in found.items() if numbers}


def _class_pairs(accesses: _Accesses, pairs: set[tuple[Operation, Operation]]) -> set[tuple[int, int]]:
    return {(a, b) for earlier, later in pairs for a in accesses[earlier] for b in accesses[later]}


def _counterpart(accesses: _Accesses, numbers: set[int]) -> Operation | None:
    return next((operation for operation, own in accesses.items() if own & numbers), None)


def _in_order(
    accesses: _Accesses, pairs: set[tuple[Operation, Operation]]
) -> list[tuple[Operation, Operation]]:
    return [(earlier, later) for later in accesses for earlier in accesses if (earlier, later) in pairs]


def _noun(operation: Operation) -> str:
    return "load" if operation.name in LOADS else "store" if operation.name.startswith("store") else "atomic"


def _mention(earlier: Operation, later: Operation) -> str:
    if earlier is later:
        return "the one of the round before"
    return f"the {_noun(earlier)} at line {earlier.place.line}" if earlier.place else f"a {_noun(earlier)}"


def _lost_order(
    accesses: list[_Accesses], pairs: list[set[tuple[Operation, Operation]]], memories: Memories
) -> Iterator[Difference]:
    allowed = _class_pairs(accesses[0], pairs[0])
    for earlier, later in _in_order(accesses[1], pairs[1]):
        part = memories.of.get(earlier)
        only_reads = all(op.name in LOADS and op.attributes["order"] == "weak" for op in (earlier, later))
        conflict = part is not None and part == memories.of.get(later) and not only_reads
        if conflict and not _class_pairs(accesses[1], {(earlier, later)}) <= allowed:
            twin = _counterpart(accesses[0], accesses[1][later])
            message = f"No token orders this {_noun(later)} after {_mention(earlier, later)}."
            yield Difference("token", message, twin.place if twin else None, later.place)


def _extra_order(
    accesses: list[_Accesses], pairs: list[set[tuple[Operation, Operation]]]
) -> Iterator[Difference]:
    """One finding for each access that waits longer than the original's."""
    free = _class_pairs(accesses[1], pairs[1])
    reported: set[Operation] = set()
    for earlier, later in _in_order(accesses[0], pairs[0]):
        first, second = (_counterpart(accesses[1], accesses[0][op]) for op in (earlier, later))
        both_ways = _class_pairs(accesses[0], {(earlier, later), (later, earlier)})
        if first and second and second not in reported and not both_ways & free:
            if first is second and earlier is not later:
                continue
            reported.add(second)
            message = (
                f"This {_noun(second)} waits for {_mention(first, second)}, which the original's does not."
            )
            yield Difference("token", message, later.place, second.place)


def _hint_changes(original: _Hints, port: _Hints, subject: str) -> Iterator[str]:
    targets = sorted((original.keys() | port.keys()) - {"default"}) or ["default"]
    for target in targets:
        before, after = (
            {"allow_tma": 1, **hints.get("default", {}), **hints.get(target, {})}
            for hints in (original, port)
        )
        for name in sorted(before.keys() | after.keys()):
            if before.get(name) != after.get(name):
                was, now = (_hint_value(name, hints.get(name)) for hints in (before, after))
                yield f"The hint `{name}` of {subject} is {was} in the original and {now} in the port."


def _hint_value(name: str, value: int | None) -> str:
    return "not set" if value is None else str(bool(value)).lower() if name == "allow_tma" else str(value)


def _access_hints(original: _Accesses, port: _Accesses) -> Iterator[Difference]:
    for operation, numbers in port.items():
        hints, subject = operation.attributes.get("hints", {}), f"this {_noun(operation)}"
        twins = [twin for twin, own in original.items() if own & numbers]
        changes = [list(_hint_changes(twin.attributes.get("hints", {}), hints, subject)) for twin in twins]
        if changes and all(changes):
            yield from (Difference("hint", text, twins[0].place, operation.place) for text in changes[0])

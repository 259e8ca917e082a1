"""Tries thousands of calls on the Rust alone, and picks the few that are worth a run of the Python.

A call is kept, and changed further, if it takes a new turn or brings a comparison closer to its edge.
Beside an edited port runs the rules' draft, to find calls on which they differ. Only the Python decides.
"""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

from workbench.base.jobs import Job
from workbench.toolchain.operators import recording
from workbench.toolchain.operators.building import OperatorBuild
from workbench.toolchain.operators.recording import CannotHold, Sketch
from workbench.verify.operators.binding import Binding
from workbench.verify.operators.constants import Constants, rust_constants, rust_literals
from workbench.verify.operators.draws import Draw
from workbench.verify.operators.mutating import Mutator
from workbench.verify.operators.specimens import Specimen
from workbench.verify.operators.tried import Tried
from workbench.verify.operators.values import Vocabulary

_Item = TypeVar("_Item")
_ROUND, _MOST_SEEDS, _MOST_HOLDERS, _MOST_REPAIRS = 250, 60, 12, 3
_SPARE_EVENTS, _EVENTS_FOR_A_CALL = 40, 8
_NEAR_LINES, _MOST_SWEEPS, _MOST_ODD_SEEDS = 2, 12, 12


class Port(NamedTuple):
    rust: str
    build: OperatorBuild


class _Pair(NamedTuple):
    """Two numbers that a port compared or divided. `watch` is that port's index and the place's."""

    watch: tuple[int, int]
    left: float
    right: float


@dataclass(frozen=True)
class _Run:
    call: Specimen
    is_accepted: bool
    pairs: list[_Pair]
    last_pairs: list[_Pair]


class _Plan(NamedTuple):
    """`repairs` counts the changes that were made to get it past refusals."""

    call: Specimen
    parent: _Run | None = None
    repairs: int = 0


def _edge(left: float, right: float, divides: bool) -> Hashable:
    if not divides or not right:
        gap = left - right
        return gap if gap in (-1, 0, 1) else 2 if gap > 0 else -2
    whole, rest = divmod(left, right)
    return max(
        min(whole, 2), -1
    ), rest if rest < 2 else -1 if rest == right - 1 else 3 if 2 * rest == right else 2


class Fuzzer:
    """`ports` has the one that is judged, and may have a draft with the same parameters after it."""

    def __init__(self, ports: Sequence[Port], binding: Binding, words: Vocabulary, job: Job) -> None:
        self._ports, self._binding, self._job = ports, binding, job
        self._chooser = words.chooser("fuzzing")
        literals = [set(rust_literals(port.rust)) for port in ports]
        numbers = sorted({*words.constants.numbers, *literals[0], *literals[-1]})
        edited = sorted(literals[0] ^ literals[-1])
        known, own = words.constants, rust_constants(ports[0].rust)
        words = replace(
            words, constants=Constants.of([*numbers, *known.texts, *own.texts], known.dtypes + own.dtypes)
        )
        self._mutator = Mutator(words, numbers + edited * (len(numbers) // 4), self._chooser)
        self._edited_lines = _edited_lines(ports)
        self._edited = {
            (at, number)
            for at, port in enumerate(ports)
            for number, watch in enumerate(port.build.watches)
            if any(abs(watch.line - line) <= _NEAR_LINES for line in self._edited_lines[at])
        }
        # The ways through the edited lines whose calls got every form, and the forms that have yet to run.
        self._swept: set[Hashable] = set()
        self._forms: list[_Plan] = []
        # The calls that show each feature. A plan picks a feature first, so rare ones get their share.
        self._holders: dict[Hashable, list[_Run]] = {}
        self._all: list[list[_Run]] = []
        self._near: list[list[_Run]] = []
        self._ways: set[Hashable] = set()
        self._asked: set[str] = set()
        self._waiting: list[_Plan] = []
        self._new: list[Specimen] = []
        self._mixed: list[Specimen] = []
        self._differing: dict[Hashable, list[Specimen]] = {}
        self._most_events = 0

    def picks(self, known: Sequence[Tried], effort: int, most: int) -> Iterator[list[Draw]]:
        """After about `effort` calls. A few that differ come at once, as they often settle it."""
        self._most_events = _SPARE_EVENTS + 2 * max(
            len(each.trace.events) for each in known if not each.draw.changes
        )
        effort -= self._run([_Plan(Specimen.of(each)) for each in self._seeds(known)])
        self._new.clear()
        self._mixed.clear()
        told = 0
        while effort > 0 and self._all:
            plans, self._waiting = self._some(self._waiting, _ROUND // 2), []
            plans += [self._plan() for _ in range(_ROUND - len(plans))]
            forms, self._forms = self._forms, []
            effort -= self._run([*forms, *plans])
            first = [calls[0] for calls in self._differing.values()][told : most // 4]
            told += len(first)
            yield [call.draw() for call in first]
        rarest = sorted(self._differing.values(), key=len)
        calls = [call for some in rarest for call in self._some(some, max(most // len(rarest), 2))][:most]
        calls += self._some(self._new, most)
        calls += self._some(self._mixed, max(most - len(calls), most // 4))
        others = dict.fromkeys(run.call for runs in self._holders.values() for run in runs if run.is_accepted)
        calls += self._some([*others], max(most - len(calls), 0))
        yield [call.draw() for call in dict.fromkeys(calls)]

    def _seeds(self, known: Sequence[Tried]) -> list[Tried]:
        """One for each path. An edit may lie on one that only a NaN or an infinity takes."""
        finite: dict[Hashable, Tried] = {}
        odd: dict[Hashable, Tried] = {}
        for each in filter(_is_seed, reversed(known)):
            (finite if each.draw.is_finite else odd)[each.trace.arcs, each.trace.turns] = each
        others = [each for path, each in odd.items() if path not in finite and len(self._ports) > 1]
        return [*others[:_MOST_ODD_SEEDS], *[*finite.values()][-_MOST_SEEDS:]]

    def _some(self, items: list[_Item], most: int) -> list[_Item]:
        return items if len(items) <= most else self._chooser.sample(items, most)

    def _plan(self) -> _Plan:
        chooser = self._chooser
        parent = chooser.choice(
            chooser.choice(self._near if self._near and chooser.random() < 0.5 else self._all)
        )
        call, count = parent.call, chooser.choice((1, 1, 1, 2, 2, 3, 4))
        if parent.pairs and chooser.random() < 0.35:
            near = [pair for pair in parent.pairs if pair.watch in self._edited]
            pair = chooser.choice(near if near and chooser.random() < 0.5 else parent.pairs)
            call, count = self._aimed(call, pair, chooser.choice((0, 0, 1, -1))), chooser.choice((0, 0, 1))
        for _ in range(count):
            call = self._mutator.mutated(call)
        return _Plan(call, parent)

    def _aimed(self, call: Specimen, pair: _Pair, step: int) -> Specimen:
        """So that the pair's numbers are equal, or one divides the other, but for the step."""
        pick, (_, left, right) = self._chooser.choice, pair
        if self._divides(pair) and right:
            times = pick((1, 2, 3, left // right, left // right + 1, left // right + 1))
            return self._mutator.solved(call, left, times * right + step * pick((1, 1, right // 2)))
        known = call.integers.values()
        sides = [(left, right)] * (1 + 3 * (left in known)) + [(right, left)] * (1 + 2 * (right in known))
        have, want = pick(sides)
        # A refusal may lie between, so it also aims well past the edge.
        want = pick((*[want] * 10, 2 * want, want // 2))
        return self._mutator.solved(call, have, want + step * (want == int(want)))

    def _divides(self, pair: _Pair) -> bool:
        return self._ports[pair.watch[0]].build.watches[pair.watch[1]].divides

    def _run(self, plans: Sequence[_Plan]) -> int:
        """Returns what it cost, in calls with few events."""
        lines: dict[str, _Plan] = {}
        for plan in plans:
            try:
                line = self._binding.line(plan.call, self._most_events)
            except CannotHold:
                continue
            if line not in self._asked:
                self._asked.add(line)
                lines[line] = plan
        answers = [recording.sketch(port.build, [*lines], self._job) for port in self._ports]
        for plan, *sketches in zip(lines.values(), *answers, strict=False):
            self._note(plan, sketches)
        if (count := min(map(len, answers))) < len(lines):
            # That call hangs a port or ends its program, and so might each later round.
            self._new += [[*lines.values()][count].call] * (len(answers[0]) == count)
            self._all.clear()
        return len(plans) + sum(len(each.lines) for each in answers[0]) // _EVENTS_FOR_A_CALL

    def _note(self, plan: _Plan, sketches: Sequence[Sketch]) -> None:
        call, endings = plan.call, tuple(each.ending for each in sketches)
        if endings[-1] in ("endless", "overflow"):
            return
        if (fitted := self._mutator.fitted(call, _outputs(sketches[-1].forward))) is not call:
            self._waiting.append(plan._replace(call=fitted))
            return
        pairs = [[_Pair((at, n), a, b) for n, a, b in each.pairs] for at, each in enumerate(sketches)]
        last = [pair for some in pairs for pair in some[-2:]]
        is_accepted = "result" in endings
        run = _Run(call, is_accepted, [pair for some in pairs for pair in some], last)
        way = endings, *((*each.turns, frozenset(each.lines)) for each in sketches)
        if sketches[0].digest != sketches[-1].digest:
            self._differing.setdefault(way, []).append(call)
        edges = {(pair.watch, _edge(pair.left, pair.right, self._divides(pair))): None for pair in run.pairs}
        turns = [((at, turn // 2), str(turn)) for at, each in enumerate(sketches) for turn in each.turns]
        events = [((0, -1), line) for line in sketches[0].lines]
        # An edge counts anew on each way, since a later turn may hide what it changes.
        mixes = {way, *((way, edge) for edge in edges if edge[1] == 0 or edge[0] in self._edited)}
        is_mixed, is_new = not mixes <= self._ways, False
        self._ways |= mixes
        for watch, what in (*edges, *turns, *events, ((0, -1), endings)) if is_mixed or is_accepted else ():
            if (holders := self._holders.get(key := (watch, what, is_accepted))) is None:
                holders, is_new = self._holders.setdefault(key, [run]), True
                self._all += [holders] * (1 + 3 * is_accepted)
                self._near += [holders] * (1 + 3 * is_accepted) * (watch in self._edited)
            elif len(holders) < _MOST_HOLDERS:
                holders += [run] * (is_mixed or self._chooser.random() < 0.02)
            elif is_mixed or self._chooser.random() < 0.02:
                holders[self._chooser.randrange(1, _MOST_HOLDERS)] = run
        if is_new or is_mixed:
            (self._new if is_new else self._mixed).append(call)
        if is_accepted and len(self._ports) > 1:
            self._sweep(call, sketches)
        self._follow(plan, run)

    def _sweep(self, call: Specimen, sketches: Sequence[Sketch]) -> None:
        """The first call on each way through the edited lines gets every layout and type."""
        reached = frozenset(
            mark
            for at, each in enumerate(sketches)
            for mark in (
                *((at, "turn", turn) for turn in each.turns if (at, turn // 2) in self._edited),
                *((at, "line", line) for line in self._edited_lines[at].intersection(each.lines)),
            )
        )
        if reached and reached not in self._swept and len(self._swept) < _MOST_SWEEPS:
            self._swept.add(reached)
            self._forms += map(_Plan, self._mutator.forms(call))

    def _follow(self, plan: _Plan, run: _Run) -> None:
        """Mends a refusal by the numbers that were last compared, and follows a slope to an edge."""
        chooser = self._chooser
        if not plan.parent or plan.repairs >= _MOST_REPAIRS:
            return
        if not run.is_accepted and run.last_pairs and chooser.random() < 0.7:
            pair = chooser.choice([run.last_pairs[-1], *run.last_pairs])
            mended = self._aimed(run.call, pair, chooser.choice((0, 0, 0, 0, 1, -1)))
            self._waiting.append(_Plan(mended, run, plan.repairs + 1))
        before, after = plan.parent.call.integers, run.call.integers
        moved = [site for site, n in after.items() if before.get(site, n) != n]
        if len({(before[site], after[site]) for site in moved}) != 1 or chooser.random() < 0.5:
            return
        earlier = {pair.watch: pair.left - pair.right for pair in plan.parent.pairs}
        gaps = [(earlier[each.watch], each.left - each.right) for each in run.pairs if each.watch in earlier]
        if slopes := [
            (old, new) for old, new in gaps if old != new and new and max(abs(old), abs(new)) < 2**53
        ]:
            (old, new), start, end = chooser.choice(slopes), before[moved[0]], after[moved[0]]
            root = end - round(new / (new - old) * (end - start)) + chooser.choice((0, 0, 1, -1))
            self._waiting.append(_Plan(self._mutator.resized(run.call, moved, root), run, plan.repairs + 1))


def _is_seed(tried: Tried) -> bool:
    failure, changes = tried.trace.failure, tried.draw.changes
    is_vast = any(each.kind == "extent" and each.value > 1 << 24 for each in changes)
    return (not failure or failure.kind == "raised") and not is_vast


def _outputs(result: object) -> list[dict[str, object]]:
    if isinstance(result, list):
        return [output for part in result for output in _outputs(part)]
    return [result if isinstance(result, dict) else {}]


def _edited_lines(ports: Sequence[Port]) -> list[set[int]]:
    """Of each port, those that the two do not have equally often."""
    texts = [[line.strip() for line in port.rust.split("\n")] for port in ports]
    first, last = Counter(texts[0]), Counter(texts[-1])
    return [
        {number for number, line in enumerate(text, 1) if first[line] != last[line] and len(line) > 2}
        for text in texts
    ]

"""The least and the most that a launcher's integers can be, and which of its steps can overflow."""

from collections.abc import Iterable, Iterator, Mapping

from workbench.translate.conditions import terms_of
from workbench.translate.symbols import COMPARISONS, FUNCTIONS, ONE, Sym, apply, known

LEAST, MOST = -(2**31), 2**31 - 1
# A launcher refuses its arguments if one of these overflows.
CHECKED = ("add", "sub", "mul", "neg", "abs")
_NATURAL = ("extent_of", "size_of", "rank_of", "blocks")
_LARGEST_POWER = 2**30
Span = tuple[int, int]


def is_on_floats(sym: Sym) -> bool:
    """Whether the launcher works out this operation in `f64`."""
    is_wide = any(arg.known and arg.kind == "int" and not LEAST <= arg.value <= MOST for arg in sym.args)
    kinds = {sym.kind, *(arg.kind for arg in sym.args)}
    return "float" in kinds or sym.op == "isnan" or (is_wide and sym.kind == "bool")


def operands(sym: Sym) -> Iterator[tuple[Sym, bool]]:
    """The values that the launcher computes for an operation, and whether it computes each every time."""
    for at, arg in enumerate(() if sym.name else sym.args):
        is_always = not at or sym.op not in ("and", "or", "if")
        for each in _widened(arg) if is_on_floats(sym) else [arg]:
            yield each, is_always


def _widened(sym: Sym) -> list[Sym]:
    """Within a float, a sum or a product of integers is formed from floats."""
    is_formed = sym.kind == "int" and sym.op in ("add", "sub", "mul")
    return [each for arg in sym.args for each in _widened(arg)] if is_formed else [sym]


def steps_of(sym: Sym, only_certain: bool = False) -> list[Sym]:
    """All that is computed for a value, outermost first. A test for overflow does not compute its subject."""
    inner = operands(sym.args[0] if sym.op == "fits" else sym)
    taken = (arg for arg, is_always in inner if is_always or not only_certain)
    return [sym, *(step for arg in taken for step in steps_of(arg, only_certain))]


class Spans:
    """The bounds that follow from `facts`, and from the formulas that `definitions` has for parameters."""

    def __init__(self, facts: Iterable[Sym] = (), definitions: Mapping[Sym, Sym] | None = None) -> None:
        self.facts = terms_of(list(facts))
        self._known: dict[Sym, Span] = {}
        self._found: dict[Sym, Span] = {}
        self.definitions: Mapping[Sym, Sym] = {}
        # Twice, since a fact may rest on a later one.
        for fact in self.facts * 2:
            self._learn(fact)
        self.definitions = definitions or {}
        self._found.clear()

    def given(self, condition: Sym) -> "Spans":
        return Spans([*self.facts, condition], self.definitions)

    def _learn(self, fact: Sym) -> None:
        if fact.op == "is_power_of_2":
            self._narrow(fact.args[0], 1, _LARGEST_POWER)
        elif fact.op in COMPARISONS and is_on_integers(fact) and fact.op != "ne":
            small, large = fact.args[::-1] if fact.op in ("gt", "ge") else fact.args
            gap = int(fact.op in ("lt", "gt"))
            for low, high in [(small, large), (large, small)][: 1 + (fact.op == "eq")]:
                self._narrow(low, LEAST, self.of(high)[1] - gap)
                self._narrow(high, self.of(low)[0] + gap, MOST)

    def _narrow(self, sym: Sym, low: int, high: int) -> None:
        least, most = self.of(sym)
        self._known[sym] = max(least, low), min(most, high)
        self._found.clear()

    def of(self, sym: Sym) -> Span:
        """Where it is computed without an overflow."""
        if sym.known and sym.kind in ("int", "bool"):
            return int(sym.value), int(sym.value)
        if sym not in self._found:
            (low, high), (least, most) = self._exact(sym), self._known.get(sym, (LEAST, MOST))
            # Bounds cross only where the launcher refuses anyway.
            low = min(max(low, least), MOST)
            self._found[sym] = low, max(low, min(high, most))
        return self._found[sym]

    def can_overflow(self, sym: Sym) -> bool:
        if sym.op not in CHECKED or sym.kind != "int":
            return False
        low, high = self._exact(sym)
        return low < LEAST or high > MOST

    def _exact(self, sym: Sym) -> Span:
        if sym.kind == "bool":
            return 0, 1
        if sym in self.definitions:
            return self.of(self.definitions[sym])
        if sym.name or not sym.args or is_on_floats(sym):
            return 0 if sym.op in _NATURAL else LEAST, MOST
        (a, b), (c, d) = self.of(sym.args[sym.op == "if"]), self.of(sym.args[-1])
        match sym.op:
            case "add":
                return a + c, b + d
            case "sub":
                return a - d, b - c
            case "mul":
                return min(a * c, a * d, b * c, b * d), max(a * c, a * d, b * c, b * d)
            case "neg":
                return -b, -a
            case "abs":
                return 0, max(-a, b)
            case "min":
                return min(a, c), min(b, d)
            case "max":
                return max(a, c), max(b, d)
            case "if":
                return min(a, c), max(b, d)
            case "floordiv" if c > 0:
                return min(a // c, a // d), max(b // c, b // d)
            case "cdiv" if c > 0:
                return -max(-a // c, -a // d), -min(-b // c, -b // d)
            case "mod" if c > 0:
                return 0, d - 1
            case "bit_length":
                return 0, 32
            case "next_power_of_2" if b <= _LARGEST_POWER:
                return 1, max(1, min(2 * b, _LARGEST_POWER))
        return LEAST, MOST

    def decide(self, comparison: Sym) -> bool | None:
        """None unless it compares two integers, and their bounds settle it."""
        if comparison.op not in COMPARISONS or not is_on_integers(comparison):
            return None
        (a, b), (c, d) = map(self.of, comparison.args)
        low, high = (0, 0) if comparison.args[0] == comparison.args[1] else (a - d, b - c)
        signs = [sign for sign, occurs in ((-1, low < 0), (0, low <= 0 <= high), (1, high > 0)) if occurs]
        outcomes = {bool(FUNCTIONS[comparison.op](sign, 0)) for sign in signs}
        return outcomes.pop() if len(outcomes) == 1 else None


def rounded_up(total: Sym, size: Sym) -> Sym | None:
    """The `n` of `n + size - 1`."""
    added = known(size.value - 1) if size.known else apply("sub", size, ONE)
    if total.op == "sub" and total.args[1] == ONE:
        total, added = total.args[0], size
    is_sum = total.op == "add" and is_on_integers(total) and added in total.args
    return total.args[1 - total.args.index(added)] if is_sum else None


def is_on_integers(sym: Sym) -> bool:
    return all(arg.kind == "int" for arg in sym.args) and not is_on_floats(sym)

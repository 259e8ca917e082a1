"""Says a launcher's conditions and values more briefly. It still accepts and refuses the same arguments.

A launcher also refuses where a step overflows. So a step that is simplified away leaves a test behind,
unless it cannot overflow or is computed elsewhere, or the kernel has no such step.
"""

import itertools
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from workbench.translate.conditions import follows, terms_of
from workbench.translate.host.conditions import JUNCTIONS, opposite
from workbench.translate.spans import LEAST, Spans, is_on_floats, is_on_integers, rounded_up, steps_of
from workbench.translate.symbols import (
    TRUE,
    ZERO,
    Sym,
    all_of,
    any_of,
    apply,
    choose,
    factors,
    known,
    negate,
)


def computed_by(conditions: Iterable[Sym], values: Iterable[Sym] = ()) -> set[Sym]:
    """The steps that have not overflowed if the conditions are met and the values worked out."""
    required = (each.args[0] if each.op == "fits" else each for each in conditions)
    return {step for each in (*required, *values) for step in steps_of(each, only_certain=True)}


@dataclass
class Demands:
    """What a launcher requires, with the reasons, and the `values` that it works out in any case.

    `values` maps each to its simpler form. `facts` are required elsewhere, and `definitions` has the
    formulas of the parameters that are worked out. Host code has integers of any size, so with
    `is_host_code` no test for overflow is left behind.
    """

    conditions: dict[Sym, str]
    values: dict[Sym, Sym]
    facts: Sequence[Sym] = ()
    definitions: Mapping[Sym, Sym] = field(default_factory=dict)
    is_host_code: bool = False

    def simplify(self) -> None:
        self.conditions = _merged({_either(_options(each)): why for each, why in self.conditions.items()})
        # Twice, since one simplification may allow another.
        for _ in range(2):
            for key, value in self.values.items():
                rewriter = self._rewriter(self.conditions, (v for k, v in self.values.items() if k != key))
                self.values[key] = rewriter.rewritten(value)
                self.conditions |= rewriter.left_behind
            for condition in list(self.conditions):
                self._simplify_condition(condition)

    def _simplify_condition(self, condition: Sym) -> None:
        others = [each for each in self.conditions if each != condition]
        rewriter = self._rewriter(others, self.values.values())
        simpler = rewriter.rewritten(condition)
        if not rewriter.risks(simpler) and follows(simpler, tuple(others)):
            simpler = TRUE
        rows: dict[Sym, str] = {}
        for each, why in self.conditions.items():
            rows |= rewriter.left_behind | {simpler: why} if each == condition else {each: why}
        self.conditions = {each: why for each, why in rows.items() if each != TRUE}

    def _rewriter(self, conditions: Iterable[Sym], values: Iterable[Sym]) -> "_Rewriter":
        facts = [*self.facts, *conditions]
        return _Rewriter(Spans(facts, self.definitions), computed_by(facts, values), self.is_host_code)

    def same_as(self, sym: Sym) -> Sym:
        """A part of the demands as it now stands in them."""
        return self._rewriter(self.conditions, self.values.values()).rewritten(sym)


def briefest(ways: Sym) -> Sym:
    """An `or` of `and`s without the terms that make no difference: `a` for `a and b or a and not b`."""
    if any(map(Spans().can_overflow, steps_of(ways))):
        return ways
    options = [list(terms_of([each])) for each in _options(ways)]
    for terms in options:
        for term in list(terms):
            if follows(ways, tuple(each for each in terms if each != term)):
                terms.remove(term)
    kept = list(dict.fromkeys(map(all_of, options)))
    for option in list(kept):
        if follows(any_of([each for each in kept if each != option]), (option,)):
            kept.remove(option)
    return any_of(kept)


def _options(condition: Sym) -> list[Sym]:
    """The ways to meet a condition, in the order in which they are tried."""
    if condition.op == "not" and condition.args[0].op == "and":
        condition = opposite(condition.args[0])
    return [each for arg in condition.args for each in _options(arg)] if condition.op == "or" else [condition]


def _either(options: list[Sym]) -> Sym:
    """Unlike `any_of` it keeps all, since a step may overflow before `flag or not flag` is reached."""
    return Sym("or", "bool", tuple(options)) if options[1:] else options[0]


def _merged(conditions: dict[Sym, str]) -> dict[Sym, str]:
    """Makes `x` of two conditions `flag or x` and `x`, or of `flag or x` and `not flag or x`."""
    spans = Spans()
    for first, second in itertools.permutations(conditions, 2):
        own, other = _options(first), _options(second)
        shared, guards = [each for each in own if each in other], [each for each in own if each not in other]
        if not guards or any(spans.can_overflow(step) for each in guards for step in steps_of(each)):
            continue
        rest = [each for each in other if len(guards) > 1 or each != opposite(guards[0])]
        if shared and shared == rest:
            rows = (row for row in conditions.items() if row[0] != first)
            return _merged({_either(shared) if each == second else each: why for each, why in rows})
    return conditions


@dataclass
class _Rewriter:
    spans: Spans
    # The steps whose overflow is refused elsewhere.
    computed: set[Sym]
    is_host_code: bool
    left_behind: dict[Sym, str] = field(default_factory=dict)

    def rewritten(self, sym: Sym, is_always: bool = True) -> Sym:
        if sym.name or not sym.args:
            return sym
        if is_on_floats(sym):
            is_truncated = sym.op == "int" and self.is_host_code
            return (is_truncated and self._as_division(sym.args[0])) or _on_integers(sym)
        args, inner = [], self
        for at, arg in enumerate(sym.args):
            args.append(inner.rewritten(arg, is_always and not (at and sym.op in (*JUNCTIONS, "if"))))
            if sym.op == "or":
                inner = replace(inner, spans=inner.spans.given(opposite(args[-1])))
        sym = replace(sym, args=tuple(args))
        if (simpler := self._simpler(sym)) == sym:
            return sym
        kept = set(steps_of(simpler))
        lost = [step for step in self.risks(sym) if step not in kept]
        if lost and not (is_always and set(lost) <= set(steps_of(sym, only_certain=True))):
            return sym
        self.left_behind.update({apply("fits", step): "" for step in lost})
        return simpler

    def risks(self, sym: Sym) -> list[Sym]:
        """The steps whose overflow only this value would refuse."""
        return [step for step in steps_of(sym) if not self._fits(step)]

    def _fits(self, step: Sym) -> bool:
        if self.is_host_code or not self.spans.can_overflow(step) or step in self.computed:
            return True
        for count, size in itertools.permutations(step.args) if step.op == "mul" else ():
            if count.op == "floordiv" and count.args[1] == size and self._is_power(size):
                return True
        wholes = (factors(each) for each in self.computed if each.op == step.op == "mul")
        return any(
            Counter(factors(step)) <= Counter(whole) and all(map(self._is_positive, whole))
            for whole in wholes
        )

    def _is_positive(self, sym: Sym) -> bool:
        return self.spans.of(sym)[0] > 0

    def _is_power(self, sym: Sym) -> bool:
        return apply("is_power_of_2", sym) in (TRUE, *self.spans.facts)

    def _divides(self, divisor: Sym, total: Sym) -> bool:
        return Sym("eq", "bool", (Sym("mod", "int", (total, divisor)), ZERO)) in self.spans.facts

    def _as_division(self, quotient: Sym) -> Sym | None:
        """For `int(a / b)`. In a double, no quotient of two `i32` rounds up to a whole number."""
        if quotient.op != "truediv" or any(arg.kind != "int" for arg in quotient.args):
            return None
        total, divisor = (self.rewritten(arg) for arg in quotient.args)
        is_natural = min(self.spans.of(total)[0], self.spans.of(divisor)[0]) >= 0
        return apply("floordiv", total, divisor) if is_natural or self._divides(divisor, total) else None

    def _divisor_for(self, quotient: Sym, total: Sym) -> Sym | None:
        """The `b` for which `quotient` is exactly `total // b`."""
        formula = self.spans.definitions.get(quotient, quotient)
        is_exact = formula.op == "floordiv" and formula.args[0] == total
        return formula.args[1] if is_exact and self._divides(formula.args[1], total) else None

    def _simpler(self, sym: Sym) -> Sym:
        first, last = sym.args[0], sym.args[-1]
        if sym.op == "or" and _covers_equal_floats(sym.args):
            return TRUE
        if sym.op in JUNCTIONS:
            needless = _equal_by_remainder(sym.args) if sym.op == "or" else []
            return JUNCTIONS[sym.op]([each for each in sym.args if each not in needless])
        if sym.op == "not":
            return negate(first)
        if sym.op == "if" and first.known and sym.args[1].kind == last.kind:
            return choose(*sym.args)
        if (decided := self.spans.decide(sym)) is not None:
            return known(decided)
        if not is_on_integers(sym):
            return sym
        match sym.op:
            case "fits" if self._fits(first):
                return TRUE
            case "can_divide" if self._is_positive(last):
                return TRUE
            case "can_divide" if self.spans.of(first)[0] > LEAST or self.spans.of(last)[0] >= 0:
                return apply("ne", last, ZERO)
            case "is_power_of_2" if first.op == "mul" and all(map(self._is_power, factors(first))):
                return TRUE
            case "eq" if last == apply("next_power_of_2", first):
                return apply("is_power_of_2", first)
            case "floordiv" if self._is_positive(last) and (length := rounded_up(first, last)):
                return apply("cdiv", length, last)
            case "floordiv" if self.is_host_code and (divisor := self._divisor_for(last, first)):
                return divisor
            case "floordiv" if all(map(self._is_positive, factors(last))):
                rest = list((Counter(factors(first)) - Counter(factors(last))).elements())
                return rest[0] if len(rest) == 1 == len(factors(first)) - len(factors(last)) else sym
        return sym


def _equal_by_remainder(options: Sequence[Sym]) -> list[Sym]:
    """The `a == b` for each `a % b == 0`, which takes it in."""
    tests = (each.args for each in options if each.op == "eq")
    return [apply("eq", *left.args) for left, right in tests if left.op == "mod" and right == ZERO]


def _covers_equal_floats(options: Sequence[Sym]) -> bool:
    """Whether one is `a - b != 0.0` in `f32`, which fails only where `a == b`, and another holds there."""
    for each in options:
        gap = each.args[0].args[0] if each.op == "ne" and each.args[0].op == "as_f32" else each
        is_exact = gap.op == "sub" and all(apply("as_f32", arg) == arg for arg in gap.args)
        tests = (set(other.args) for other in options if other.op in ("eq", "le", "ge"))
        if is_exact and each.args[1].value == 0 and set(gap.args) in tests:
            return True
    return False


def _on_integers(sym: Sym) -> Sym:
    """A product that is too large for an integer is zero just where a factor is."""
    if sym.op == "ne" and sym.args[0].op == "float" and sym.args[1] == known(0.0):
        parts = factors(sym.args[0].args[0])
        if all(part.name and part.kind == "int" for part in parts):
            return all_of([apply("ne", part, ZERO) for part in parts])
    return sym

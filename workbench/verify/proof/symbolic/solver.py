"""Asks z3, within a budget of steps, what follows from the facts of one proof."""

import itertools
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import z3

from workbench.verify.proof.results import NoProof
from workbench.verify.proof.symbolic.evaluating import below
from workbench.verify.proof.symbolic.terms import Formula, Terms, by_age

STEPS = 10_000_000
_STEPS_FOR_A_GLANCE = 60_000
_STEPS_FOR_A_QUESTION = 500_000
# What it takes to put a question counts too, so that easy ones cannot go on for ever.
_STEPS_FOR_A_TERM = 10
_MOST_PRODUCTS = 24
_WORTH_STATING = 1 << 64
_SORTS = {"Int": "Int", "Bool": "Bool", "Float": "Opaque"}
_OPERATORS = {"if": "ite", "same": "=", "not": "not", "and": "and", "product": "*"}


class Solver:
    """Facts, and a context of z3's that no other proof has touched."""

    def __init__(self, terms: Terms, steps: int = STEPS) -> None:
        self.terms, self.spent, self._steps = terms, 0, steps
        self._context = z3.Context()
        self._facts: list[Formula] = []
        self._guards: dict[Formula, list[frozenset[Formula]]] = {}
        self._glances: dict[Formula, bool] = {}
        self._proved: set[Formula] = set()
        self._parser = z3.ParserContext(self._context)
        self._parser.from_string("(declare-sort Opaque 0)")
        # With and without products: what z3 has read of each term, and the facts that come with it.
        self._read: dict[bool, dict[Formula, str]] = {True: {}, False: {}}
        self._meanings: dict[Formula, Formula] = {}
        self._lemmas: dict[tuple[Formula, Formula, Formula], Formula] = {}
        self._functions: dict[Hashable, str] = {}
        self._counted = self._wanted = 0

    def assume(self, fact: Formula, guard: Formula | None = None) -> None:
        guard = self.terms.true if guard is None else guard
        for part in fact.conjuncts:
            if not self._is_known(part, guard):
                self._guards.setdefault(part, []).append(frozenset(guard.conjuncts))
                self._facts.append(guard.implies(part))

    def glance(self, claim: Formula, guard: Formula) -> bool:
        """Whether little effort shows the claim, which would make a term simpler."""
        if (doubt := self._doubt(claim, guard)).is_constant or claim is self.terms.false:
            return doubt is self.terms.false
        if doubt not in self._glances:
            self._glances[doubt] = self._refutes(doubt, _STEPS_FOR_A_GLANCE, thorough=False)
        return self._glances[doubt]

    def proves(self, claim: Formula, guard: Formula) -> bool:
        doubt = self._doubt(claim, guard)
        if doubt is self.terms.false or doubt in self._proved or self._refutes(doubt, _STEPS_FOR_A_QUESTION):
            self._proved.add(doubt)
            return True
        return False

    def is_impossible(self, condition: Formula) -> bool:
        """Under all of the facts."""
        return bool(self._check([condition, *self._facts], _STEPS_FOR_A_QUESTION)[0] == z3.unsat)

    def example(self, condition: Formula, wanted: Sequence[Formula]) -> list[int] | None:
        """Values of the integers `wanted` for which the condition and the facts hold."""
        answer, solver = self._check([condition, *self._facts], _STEPS_FOR_A_QUESTION // 2, wanted=wanted)
        if answer != z3.sat:
            return None
        model, names = solver.model(), (z3.Int(f"w{n}", self._context) for n in range(len(wanted)))
        return [model.eval(name, model_completion=True).as_long() for name in names]

    def allow(self, steps: int) -> None:
        self._steps = self.spent + steps

    def _is_known(self, claim: Formula, guard: Formula) -> bool:
        known = guard.conjuncts
        return claim in known or any(needed.issubset(known) for needed in self._guards.get(claim, ()))

    def _doubt(self, claim: Formula, guard: Formula) -> Formula:
        return guard & ~self.terms.all(part for part in claim.conjuncts if not self._is_known(part, guard))

    def _refutes(self, doubt: Formula, steps: int, thorough: bool = True) -> bool:
        """First with each product as an unknown that grows with its factors, which is mostly enough."""
        claims = [doubt, *self._bearing_on(doubt)]
        needed = self._needed(claims)
        products = [term for term in needed if term.op == "product"]
        products += [term * term.args[1] for term in needed if term.op == "div" and _is_scaled(term.args[1])]
        for old, new in (pair for claim in claims for pair in _equal_variables(claim)):
            products += [
                each.by_factor(old)[0] * new for each in products if old in each.args and each.op == "product"
            ]
        answer = self._check([*claims, *self._growth(products)], steps, multiplies=False)[0]
        if answer != z3.unsat and products and thorough:
            answer = self._check(claims, steps)[0]
        return bool(answer == z3.unsat)

    def _growth(self, products: Sequence[Formula]) -> Iterator[Formula]:
        """How the multiples of one factor compare with each other, with the factor and with 0."""
        multiples: dict[Formula, list[Formula]] = {}
        for product in products[:_MOST_PRODUCTS]:
            ((factors, _),) = [item for item in product.polynomial().items() if item[1]]
            for factor in dict.fromkeys(factors):
                rest = product.by_factor(factor)[0]
                multiples.setdefault(factor, [self.terms.of(0), self.terms.of(1)]).append(rest)
        for factor, rests in multiples.items():
            for a, b in list(itertools.combinations(rests, 2))[1:]:
                if (factor, a, b) not in self._lemmas:
                    gap = factor * (b - a)
                    grows = (a < b).implies(gap >= factor) & (a > b).implies(gap <= -factor)
                    self._lemmas[factor, a, b] = (factor >= 0).implies(grows) & a.equals(b).implies(
                        gap.equals(0)
                    )
                yield self._lemmas[factor, a, b]

    def _bearing_on(self, doubt: Formula) -> list[Formula]:
        symbols = doubt.symbols
        facts = [fact for fact in self._facts if not fact.symbols & self.terms.local & ~symbols]
        while True:
            chosen, before = [fact for fact in facts if fact.symbols & symbols], symbols
            for fact in chosen:
                symbols |= fact.symbols
            if symbols == before:
                return chosen

    def _needed(self, roots: Sequence[Formula]) -> list[Formula]:
        needed: set[Formula] = set()
        while found := below(roots, needed):
            needed.update(found)
            roots = [self._meaning(term) for term in found if term.op in ("div", "mod")]
        return sorted(needed, key=by_age)

    def _meaning(self, term: Formula) -> Formula:
        if term not in self._meanings:
            dividend, divisor = term.args
            rest = dividend - divisor * self.terms.node("div", "Int", term.args)
            holds = rest.within(0, divisor - 1) if term.op == "div" else term.equals(rest)
            self._meanings[term] = (divisor > 0).choose(holds, term.equals(0))
        return self._meanings[term]

    def _check(
        self, claims: Sequence[Formula], steps: int, multiplies: bool = True, wanted: Sequence[Formula] = ()
    ) -> tuple[Any, Any]:
        if self.spent >= self._steps:
            raise NoProof("the solver used up its budget of steps")
        needed = self._needed([*claims, *wanted])
        read, lines, tag = self._read[multiplies], list[str](), "m" if multiplies else "t"
        for term in (term for term in needed if term not in read):
            lines += self._declaration(term) if term.op == "call" else ()
            definition, fact = self._definition(term, multiplies, tag)
            lines += [definition, f"(define-fun of{_name(term, tag)} () Bool {fact})" if fact else ""]
            read[term] = f"of{_name(term, tag)}" if fact else ""
        meanings = [self._meanings[term] for term in needed if term.op in ("div", "mod")]
        facts = [*filter(None, map(read.get, needed)), *(_name(claim, tag) for claim in (*claims, *meanings))]
        lines += [f"(declare-const w{n} Int)" for n in range(self._wanted, len(wanted))]
        self._wanted = max(self._wanted, len(wanted))
        facts += [f"(= w{n} {_name(term, tag)})" for n, term in enumerate(wanted)]
        question = self._parser.from_string(f"{''.join(lines)}(assert (and true {' '.join(facts)}))")
        solver = z3.SimpleSolver(ctx=self._context)
        # The complete method for products counts too few of its steps for a limit to hold it.
        solver.set("rlimit", min(steps, self._steps - self.spent), "arith.nl.nra", False)
        z3.Z3_solver_assert(self._context.ref(), solver.solver, question[0].as_ast())
        answer = solver.check()
        counted = int(solver.statistics().get_key_value("rlimit count"))
        self.spent += counted - self._counted + _STEPS_FOR_A_TERM * len(needed)
        self._counted = counted
        return answer, solver

    def _declaration(self, call: Formula) -> list[str]:
        if (key := _signature(call)) in self._functions:
            return []
        self._functions[key] = f"f{len(self._functions)}"
        sorts = " ".join(_SORTS[arg.sort] for arg in call.args)
        return [f"(declare-fun {self._functions[key]} ({sorts}) {_SORTS[call.sort]})"]

    def _definition(self, term: Formula, multiplies: bool, tag: str) -> tuple[str, str]:
        """The command that names the term, and what holds of it."""
        name, sort, args = _name(term, tag), _SORTS[term.sort], [_name(arg, tag) for arg in term.args]
        if term.is_constant and term.sort != "Float":
            return "", ""
        if term.op in ("constant", "variable", "div", "mod") or (term.op == "product" and not multiplies):
            return f"(declare-const {name} {sort})", _all(_bounds(term, name))
        facts = _bounds(term, name) if term.op in ("call", "product") else []
        if term.op == "call":
            body = _applied(function := self._functions[_signature(term)], args)
            if isinstance(term.data, Commuting):
                facts.append(f"(= {name} {_applied(function, [args[1], args[0], *args[2:]])})")
        elif term.op == "sum":
            addends = [f"(* {_number(n)} {arg})" for n, arg in zip(term.data[1:], args, strict=True)]
            body = _applied("+", [_number(term.data[0]), *addends])
        elif term.op in ("le", "eq"):
            body = f"({'<=' if term.op == 'le' else '='} {args[0]} 0)"
        else:
            body = _applied(_OPERATORS[term.op], args)
        return f"(define-fun {name} () {sort} {body})", _all(facts)


class Commuting(str):
    """The name of a function whose first two operands can change places."""


def _equal_variables(claim: Formula) -> list[tuple[Formula, ...]]:
    if claim.op != "eq" or claim.args[0].data != (0, 1, -1):
        return []
    pair = claim.args[0].args
    return [pair, pair[::-1]] if all(term.op == "variable" for term in pair) else []


def _is_scaled(term: Formula) -> bool:
    return term.op == "sum" and len(term.args) == 1 and not term.data[0]


def _applied(function: str, args: Sequence[str]) -> str:
    return f"({function} {' '.join(args)})" if args else function


def _number(value: int) -> str:
    return str(value) if value >= 0 else f"(- {-value})"


def _signature(call: Formula) -> Hashable:
    return call.data, call.sort, tuple(arg.sort for arg in call.args)


def _name(term: Formula, tag: str) -> str:
    if term.is_constant and term.sort != "Float":
        return str(term.data).lower() if term.sort == "Bool" else _number(term.data)
    return f"{tag}{term.number}"


def _bounds(term: Formula, name: str) -> list[str]:
    ends = ((">=", term.low), ("<=", term.high)) if term.sort == "Int" else ()
    return [f"({test} {name} {_number(end)})" for test, end in ends if abs(end) <= _WORTH_STATING]


def _all(facts: Sequence[str]) -> str:
    return _applied("and", facts) if facts else ""

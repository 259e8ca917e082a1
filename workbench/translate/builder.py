"""The state of one attempt at translating an entry."""

import ast
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from workbench.base.errors import Place, Unsupported
from workbench.model.facts import KernelFacts
from workbench.translate import symbols
from workbench.translate.conditions import Given, follows, terms_of
from workbench.translate.symbols import Sym, all_of, known, negate
from workbench.translate.tree import Block, Op, Set, Var, read
from workbench.translate.values import Const, Value, parts_of
from workbench.translate.variants import LocalSplit, Split, Variant

MAX_RANK = 6
REWRITE = "Rewrite this line, or write the Rust by hand."


class Rejected(Unsupported):
    """A line that the Python kernel itself refuses to compile, so nothing is missing from the port."""


class OwnWords(str):
    """A reason that the kernel's author wrote, which a launcher gives unchanged."""


class NotPorted(str):
    """Why a branch has no Rust. The launcher has it as a comment, and tells its caller only what to avoid."""


@dataclass
class Findings:
    """What the launcher and the plan need to know about an entry, besides its tree."""

    # The tile sizes inside branches on constants, each with the paths that reach it.
    branch_sizes: dict[Sym, list[Sym]] = field(default_factory=dict)
    # For each array, the conditions under which it is used.
    uses: dict[str, list[Sym]] = field(default_factory=dict)
    # For each array, the conditions under which a gather or a scatter gives it so many indices.
    indexed: dict[str, dict[int, list[Sym]]] = field(default_factory=dict)
    requirements: dict[Sym, str] = field(default_factory=dict)
    # Integer constants that may outgrow their bits, each with a condition under which Python computes it.
    may_overflow: dict[tuple[Sym, Sym], None] = field(default_factory=dict)
    differences: dict[tuple[Place, str], None] = field(default_factory=dict)
    names: dict[Sym, str] = field(default_factory=dict)
    # The module's constants that a parameter is compared with, by that parameter and their value.
    modes: dict[tuple[Sym, ...], str] = field(default_factory=dict)
    translated: set[Place] = field(default_factory=set)
    left_out: set[Place] = field(default_factory=set)
    # Lines on the other side of this entry's assumptions.
    elsewhere: set[Place] = field(default_factory=set)


Caller = Callable[["Builder", Value, Sequence[Value], Mapping[str, Value]], Value]


@dataclass
class Builder:
    facts: KernelFacts
    variant: Variant
    place: Place
    # The ways back up into the evaluator, which calls the handlers and is called by them:
    # one evaluates a call in place, and the other runs statements in a `CallFrame`.
    inline: Caller
    run: Callable[["Builder", Any, list[ast.stmt]], None]
    block: Block = field(default_factory=list)
    # The conditions on constants that hold on the way to the current line.
    path: list[Sym] = field(default_factory=list)
    findings: Findings = field(default_factory=Findings)
    # The functions that are being evaluated, by their keys or their nodes.
    calling: list[object] = field(default_factory=list)
    # Inside `static_eval` and its kin, where expressions have Python's own meaning.
    is_static: bool = False
    inside_fixed_loop: bool = False
    # The part of `path` that comes from split statements.
    cases: tuple[Sym, ...] = ()

    @property
    def given(self) -> Given:
        """All that is known of the constants at the current line."""
        certain = (condition for path, condition in self.variant.certain if set(path) <= set(self.path))
        return (*self.variant.assumed, *self.path, *certain)

    def given_also(self, condition: Sym) -> Given:
        with self.into([], condition):
            return self.given

    def join(self, condition: Sym, reason: str) -> None:
        """Notes that one entry serves both sides of the condition, although their types differ."""
        self.variant.joined.append(Split(all_of([*self.path, condition]), reason))

    def refuse(self, cause: str, next_step: str = REWRITE) -> Unsupported:
        return Unsupported(cause, next_step, self.place)

    def reject(self, cause: str) -> Rejected:
        return Rejected(cause, "Port it with a launch that it accepts.", self.place)

    def differs(self, how: str) -> None:
        """Tells the plan that the Rust cannot mirror the current line."""
        self.findings.differences[self.place, how] = None

    def require(self, condition: Sym, reason: str) -> None:
        """Narrows the port's domain, for launches that reach the current line."""
        needed = symbols.any_of([*map(negate, self.path), condition])
        if needed != symbols.TRUE and condition not in self.findings.requirements:
            self.findings.requirements.setdefault(needed, reason)

    def keeps(self, condition: Sym, reason: str) -> bool:
        """Whether every launch that gets here meets the condition. If so, the launcher holds others to it."""
        if (decided := self.decide(condition)) is not None:
            return decided
        reaching = [each for each in self.variant.launches if symbols.holds(all_of(self.path), each)]
        if not all(symbols.holds(condition, each) for each in reaching):
            return False
        self.require(condition, reason)
        return True

    def use(self, array: str) -> None:
        when = all_of(self.path)
        uses = self.findings.uses.setdefault(array, [])
        if when not in uses:
            uses.append(when)
            self.variant.note_use(array, when)

    @contextmanager
    def into(self, block: Block, condition: Sym | None = None) -> Iterator[None]:
        outer = self.block, self.path, self.place, self.inside_fixed_loop
        self.block, self.path = block, [*self.path, *([condition] if condition else [])]
        try:
            yield
        finally:
            self.block, self.path, self.place, self.inside_fixed_loop = outer

    def emit(self, value: Op, *targets: Var) -> None:
        if (rank := max(len(op.shape) for op in value.walk())) > MAX_RANK:
            cause = f"this needs a tile of rank {rank}; cutile's have at most {MAX_RANK}"
            raise self.refuse(cause, "Merge some axes with reshape.")
        self.block.append(Set(self.place, list(targets), value))

    def temporary(self, value: Op, name: str) -> Var:
        """Computes `value` here."""
        self.emit(value, var := Var(name, value.type, temporary=True))
        return var

    def bind(self, value: Op, name: str) -> Op:
        return read(self.temporary(value, name))

    def share(self, value: Op, name: str = "value") -> Callable[[], Op]:
        """For a value that is used more than once."""
        return (self.bind(value, name) if value.args else value).copy

    def decide(self, condition: Sym) -> bool | None:
        """The condition's value, if the entry's assumptions and the way here settle it."""
        if condition.known:
            return bool(condition.value)
        facts = (*self.given, *terms_of(self.given))
        if condition in facts or negate(condition) in facts:
            return condition in facts
        if (decided := follows(condition, self.given)) is not None:
            return decided
        if condition.op == "not":
            inner = self.decide(condition.args[0])
            return None if inner is None else not inner
        if condition.op in ("and", "or"):
            terms = [self.decide(term) for term in condition.args]
            decisive = condition.op == "or"
            return decisive if decisive in terms else None if None in terms else not decisive
        if condition.op in ("eq", "ne") and condition.args[0].kind == "dtype":
            left, right = map(symbols.possible, condition.args)
            if condition.args[0] == condition.args[1] or not left & right:
                return bool(left & right) == (condition.op == "eq")
        return None

    def pin(self, value: Value, purpose: str) -> None:
        """Fixes each constant that the value, or a tile's shape in it, depends on."""
        for sym in (value.sym,) if isinstance(value, Const) else value.shape if isinstance(value, Op) else ():
            if sym.kind != "dtype":
                for leaf in (part for part in sym.walk() if part.op in symbols.LEAF_TEXT):
                    self.concrete(leaf, purpose)
        for part in parts_of(value).values():
            self.pin(part, purpose)

    def concrete(self, sym: Sym, purpose: str) -> Sym:
        """The value itself, at the price of a copy of this line for each value that the launches give."""
        if sym.known:
            return sym
        reason = f"{self.place.file.rpartition('/')[2]}:{self.place.line}: {purpose} must be fixed in Rust"
        if sym.kind == "bool":
            if (decided := self.decide(sym)) is None:
                raise LocalSplit(sym, reason)
            return known(decided)
        if sym.op == "if":
            return self.concrete(sym.args[1 if self.concrete(sym.args[0], purpose).value else 2], purpose)
        if sym.op not in symbols.LEAF_TEXT:
            return symbols.apply(sym.op, *(self.concrete(arg, purpose) for arg in sym.args))
        if (pinned := self.variant.pinned(sym)).known:
            return pinned
        values = list(dict.fromkeys(known(symbols.evaluate(sym, each)) for each in self.variant.launches))
        is_local = len(values) > 1 and sym.op == "param" and {each.kind for each in values} == {"int"}
        if is_local:
            values = [each for each in values if self.decide(symbols.apply("eq", sym, each)) is not False]
        if not values:
            raise self.refuse(
                f"{purpose} must be fixed in Rust, and no launch gives this value of {sym}",
                "Add a launch with that value and port again.",
            )
        condition = symbols.apply("eq", sym, values[0])
        if is_local and self.decide(condition):
            return values[0]
        raise (LocalSplit if is_local else Split)(condition, reason)

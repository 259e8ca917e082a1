"""Emits statements, and keeps the Python's variables and mutable objects."""

import contextlib
import itertools
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NoReturn

from workbench.base.errors import Place, Unsupported
from workbench.model.calls import Call
from workbench.model.operators import KernelUse, OperatorFacts, Slots, library_of
from workbench.translate.operators import kinds
from workbench.translate.operators.conversions import Converter, Misfit, borrowed, loaded, owned, type_of
from workbench.translate.operators.decisions import Decisions, StartAgain
from workbench.translate.operators.kinds import Type
from workbench.translate.operators.spelling import constant
from workbench.translate.operators.tree import Block, Code, Expression, Statement, Var, code, variables
from workbench.translate.operators.values import (
    ITEMS,
    MISSING,
    Dyn,
    Items,
    Known,
    Library,
    Ref,
    Struct,
    Unusable,
    Value,
)

Heap = dict[int, dict[Any, Value]]

# The number of the heap's object that has what was last put in each of the modules' caches.
CACHES = -1
# Each may double the Rust.
_MOST_FORKS = 6
_BY_HAND = "Write this part of the operator by hand."


class Diverged(Exception):
    """The path has ended in a statement that leaves it."""


class Builder(Converter, ABC):
    """The state of one attempt. `constants` has the file's, with their values; `notes` are for the plan.

    `general` has the helpers and loops being translated for any values, innermost last.
    """

    def __init__(
        self,
        facts: OperatorFacts,
        calls: Sequence[Call],
        kernels: Mapping[str, KernelUse],
        decided: Decisions,
    ) -> None:
        super().__init__()
        self.facts, self.calls, self.kernels, self.decided = facts, calls, kernels, decided
        self.is_torch = library_of(facts, calls[0]) == "torch"
        self.gpu = Var(kinds.NONE, "gpu", is_global=True, rust="gpu")
        # Outside an autograd pass a copy requires a gradient if its source does. Few operators ask.
        self.copies_keep_grad = any(
            re.search("requires_grad|needs_input_grad", each.source) for each in facts.functions.values()
        )
        self.block, self.place = Block(), facts.place
        self.heap: Heap = {CACHES: {}}
        self.constants: dict[object, tuple[Var, Code | None]] = {}
        self.general: list[object] = []
        self.notes: dict[str, None] = {}
        # What each test so far has rested on.
        self.assumptions: list[str] = []
        self.supplied_slots: dict[Var, Slots] = {}
        self.fallbacks: dict[str, Type] = {}
        self.cache_writers: dict[int, set[object]] = {}
        # Where each list was made, by its number.
        self.sites: dict[int, object] = {}
        self._numbers = itertools.count()

    @abstractmethod
    def call(self, function: Value, args: Sequence[Value], keywords: Mapping[str, Value]) -> Value: ...

    @abstractmethod
    def repeat(self, items: Value, turn: Callable[[Value], object]) -> None:
        """Runs `turn` for each of the items, here or in a Rust loop."""

    def error(self, what: str) -> Unsupported:
        return Unsupported(f"The rules cannot port {what}.", _BY_HAND, self.place)

    def refuse(self, what: str, *values: Value) -> NoReturn:
        """If one of the `values` is unusable, that is the real cause."""
        for value in values:
            self.usable(value)
        raise self.error(what)

    def usable(self, value: Value) -> Value:
        if isinstance(value, Unusable):
            self.fork(value.fork)
            if value.site and value.site not in self.decided.expanded:
                self.expand(value.site)
            raise value.error
        return value

    def fork(self, branch: Place | None) -> None:
        """Starts again with that branch forked, unless that has been tried."""
        if branch and branch not in self.decided.forked and len(self.decided.forked) < _MOST_FORKS:
            self.decided.forked.add(branch)
            raise StartAgain

    def need_constant(self, what: str) -> NoReturn:
        """For a value that might be a constant if the helper or the loop around it were written out."""
        if self.general:
            self.expand(self.general[-1])
        self.refuse(what)

    def expand(self, *sites: object) -> NoReturn:
        self.decided.expanded.update(sites)
        raise StartAgain

    def decide(self, value: Value, type: Type) -> None:
        """Settles a parameter that every call left None, by its first use."""
        own = value.type if isinstance(value, Dyn) else kinds.NONE
        while own.is_optional:
            own = own.inner
        if own.kind == "undecided" and not type.has("undecided"):
            self.settle(own.names[0], type)
            raise StartAgain

    def settle(self, parameter: str, type: Type) -> None:
        type = kinds.STR if type.is_text else type
        self.decided.parameters[parameter] = kinds.join(kinds.NONE, type) or kinds.NONE

    def constant(self, key: object, name: str, type: Type, value: Code | None) -> Var:
        """An item of the file. One with no value is imported or supplied."""
        return self.constants.setdefault(key, (Var(type, name, is_global=True), value))[0]

    def emit(self, statement: Statement) -> Statement:
        self.block.statements.append(statement)
        return statement

    def let(self, type: Type, value: Expression, name: str = "", is_ref: bool = False) -> Dyn:
        is_ref = is_ref and not type.is_copy
        bases = tuple(variables(value)) if is_ref or type.has("str") else ()
        var = Var(type, name, is_ref, bases)
        self.emit(Statement("let", self.place, value, [var], "{}"))
        return Dyn(type, var, is_ref)

    def result(self, type: Type, value: Code, natural: bool = False) -> Dyn:
        """What may fail or touches the device gets a statement, which keeps Python's order."""
        is_inert = not (value.fails or value.effect) and type.is_copy
        return replace(Dyn(type, value) if is_inert else self.let(type, value), natural=natural)

    def do(self, value: Code) -> None:
        self.emit(Statement("let", self.place, value))

    def leave(self, how: Code) -> NoReturn:
        self.emit(Statement("exit", self.place, how))
        raise Diverged

    def fail(self, reason: str) -> NoReturn:
        """Where Python raises by itself."""
        self.leave(code("return Err(OpError::Invalid({}.into()))", constant(reason), tag="raise"))

    @contextlib.contextmanager
    def inside(self, block: Block) -> Iterator[None]:
        outer, self.block, place = self.block, block, self.place
        try:
            yield
        finally:
            self.block, self.place = outer, place

    def new(self, kind: Any, slots: Mapping[Any, Value], site: object = None) -> Ref:
        ref = Ref(next(self._numbers), kind)
        self.sites[ref.number] = site
        self.heap[ref.number] = dict(slots)
        return ref

    def slots(self, ref: Ref) -> dict[Any, Value]:
        return self.heap.setdefault(ref.number, {})

    def snapshot(self) -> Heap:
        return {number: dict(slots) for number, slots in self.heap.items()}

    def new_list(self, items: Value, site: object) -> Ref:
        items = replace(items, flavour="list", whole=None) if isinstance(items, Items) else items
        if item := self.decided.lists.get(site):
            type = kinds.list_of(item)
            if not self.fits(items, type):
                self.grow_list(site, items)
            items = self.let(type, self.owned_as(items, type))
        return self.new("list", {ITEMS: items}, site)

    def grow_list(self, site: object, *contents: Value) -> NoReturn:
        """Makes the list a `Vec` that can hold all of these."""
        known = self.decided.lists.get(site)
        joined = kinds.join_all([kinds.list_of(known or kinds.NEVER), *map(self.type_of, contents)])
        if joined is None or joined.kind != "list" or joined.inner == known:
            self.need_constant("a list whose length varies and whose items have no one type")
        self.decided.lists[site] = joined.inner
        raise StartAgain

    def contents(self, value: Value) -> Value:
        return self.slots(value)[ITEMS] if isinstance(value, Ref) and value.kind == "list" else value

    def freeze(self, value: Value, heap: Heap | None = None, depth: int = 0) -> Value:
        """Without mutable objects: as they are now, or in `heap`."""
        if isinstance(value, Items):
            return replace(value, values=tuple(self.freeze(each, heap, depth) for each in value.values))
        if not isinstance(value, Ref) or value.kind in ("cache", "frame") or depth > 20:
            return value
        slots = (self.heap if heap is None else heap).get(value.number, {})
        frozen = {key: self.freeze(each, heap, depth + 1) for key, each in slots.items() if each != MISSING}
        return frozen[ITEMS] if value.kind == "list" else Struct(frozen, "dict" * (value.kind == "dict"))

    def type_of(self, value: Value) -> Type | None:
        return type_of(self.freeze(value))

    def fits(self, value: Value, type: Type) -> bool:
        own = self.type_of(value)
        return own is not None and kinds.holds(type, own)

    def owned_as(self, value: Value, type: Type) -> Expression:
        return self._converted(self.give, value, type)

    def lent_as(self, value: Value, type: Type) -> Expression:
        return self._converted(self.lend, value, type)

    def _converted(self, how: Callable[[Value, Type], Expression], value: Value, type: Type) -> Expression:
        try:
            return how(self.freeze(value), type)
        except Misfit:
            self.refuse(f"this value as a `{self.types.owned(type)}`", value)

    def present(self, value: Value) -> Value:
        """A value that may be absent, where Python would raise if it were."""
        return self._unwrapped(value) if isinstance(value, Dyn) and value.type.kind == "maybe" else value

    def given(self, value: Value, wanted: Type | None = None) -> Value:
        """A value that may be None, where Python would raise if it were."""
        if wanted:
            self.decide(value, wanted)
        while isinstance(value, Dyn) and value.type.is_optional:
            value = self._unwrapped(value)
        return value

    def _unwrapped(self, value: Dyn) -> Value:
        return loaded(self.let(value.type.inner, code("{}.given()?", borrowed(value)), is_ref=True))

    def scalar(self, value: Value, type: Type) -> Expression:
        """A number, a flag or an element type, for a place that takes only that."""
        value = self.given(value, type)
        if type == kinds.DTYPE and isinstance(value, Library):
            self.refuse(f"`{value.name}` as an element type")
        if value == Known(None):
            self.fail("a value that is needed here is None")
        if not self.fits(value, type):
            self.refuse(f"this value as a `{self.types.owned(type)}`", value)
        return self.owned_as(value, type)

    def integer(self, value: Value) -> Expression:
        return self.scalar(value, kinds.INT)

    def tensor(self, value: Value) -> Dyn:
        value = self.given(value, kinds.TENSOR)
        if value == Known(None):
            self.fail("an array that is needed here is None")
        if not (isinstance(value, Dyn) and value.type.kind == "tensor"):
            self.refuse("this value as an array", value)
        return value

    def integers(self, value: Value) -> Expression:
        """A shape, a grid or a list of axes, as anything that lends a slice."""
        value = self.contents(self.given(value, kinds.list_of(kinds.INT)))
        if isinstance(value, Items) and value.whole and value.whole.type.kind == "array":
            return value.whole.code
        if isinstance(value, Dyn) and value.type.kind in ("shape", "list") and value.type.inner == kinds.INT:
            return borrowed(value)
        parts = [self.integer(item) for item in (value.values if isinstance(value, Items) else [value])]
        return code(f"[{', '.join(['{}'] * len(parts))}]", *parts)

    def named(self, value: Value, name: str) -> Value:
        """The value as a Python variable holds it: computed once, and under that name in the Rust."""
        if isinstance(value, Ref) and value.kind == "list":
            self.slots(value)[ITEMS] = self.named(self.contents(value), name)
        if isinstance(value, Known) and type(value.value) in (int, float) and (own := type_of(value)):
            is_variable = isinstance(value.spelling, Var)
            return (
                value if is_variable else Known(value.value, self.let(own, self.give(value, own), name).code)
            )
        if isinstance(value, Items):
            return self._named_items(value, name)
        if not isinstance(value, Dyn):
            return value
        if not isinstance(value.code, Var):
            meaning = value.code if value.code.tag in ("is_some", "is_none") else None
            made = self.let(value.type, borrowed(value), name, is_ref=True)
            return replace(made, natural=value.natural, meaning=meaning)
        value.code.name = value.code.name or name
        return value

    def _named_items(self, value: Items, name: str) -> Value:
        if value.whole:
            whole = self.named(value.whole, name)
            return loaded(whole) if isinstance(whole, Dyn) and whole != value.whole else value
        are_integers = all(type_of(item) == kinds.INT for item in value.values)
        if not are_integers or not 0 < len(value.values) <= kinds.MOST_AXES or value.flavour == "list":
            return value
        type = Type("array", (kinds.INT,) * len(value.values))
        return replace(value, whole=self.let(type, self.give(value, type), name))

    def copy_of(self, value: Dyn) -> Dyn:
        """A variable of its own, which may be altered."""
        return self.let(value.type, owned(value))

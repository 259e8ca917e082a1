"""The typed tree between Python and Rust: Python's operations, with every conversion made explicit."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from workbench.base.errors import Place
from workbench.translate.opcodes import Opcode
from workbench.translate.symbols import Sym

Shape = tuple[Sym, ...]


@dataclass(frozen=True)
class Type:
    """A value's type. A tile with no `shape` is a scalar; for other forms, `shape` gives the rank."""

    dtype: Sym
    shape: Shape = ()
    # Or one of: array and list (parameters, whose `dtype` names them), tensor (made in the kernel),
    # lanes, view, loaded (a tile with its token), coordinates, token, how, nothing,
    # summand (a tile that may keep its factors). A safe entry's written
    # parameters are an output (`shape` is its piece) or mapped (its tile, then its band).
    form: str = "tile"


_NO_DTYPE = Sym("value", "dtype")
TOKEN = Type(_NO_DTYPE, form="token")
HOW = Type(_NO_DTYPE, form="how")
NOTHING = Type(_NO_DTYPE, form="nothing")


@dataclass(eq=False)
class Var:
    """One Python assignment's variable. Those that meet after a branch or a loop share a `root`."""

    name: str
    type: Type
    # The translator's own temporaries are folded into their use where Rust allows.
    temporary: bool = False
    merged_into: "Var | None" = None
    # The value also flows out of its branch or into the next iteration.
    escapes: bool = False
    # The Python has no such name: it is a flag, or a part of a tuple or a dataclass.
    is_invented: bool = False
    # The conditions on constants under which Python's compiled code uses it once more, in leaving a helper.
    given_back: tuple[tuple[Sym, ...], ...] = ()

    @property
    def root(self) -> "Var":
        return self.merged_into.root if self.merged_into else self


@dataclass(eq=False)
class Op:
    """An expression: an operation with its operands."""

    code: Opcode
    args: list["Op"]
    type: Type
    options: dict[str, Any] = field(default_factory=dict)
    # A condition on constants that decides whether Python sees an untyped constant here.
    loose_when: Sym | None = None

    @property
    def dtype(self) -> Sym:
        return self.type.dtype

    @property
    def shape(self) -> Shape:
        return self.type.shape

    @property
    def var(self) -> Var | None:
        return self.options.get("var")

    @property
    def access(self) -> "Access | None":
        return self.options.get("access")

    def walk(self) -> Iterator["Op"]:
        yield self
        for arg in self.args:
            yield from arg.walk()

    def reads(self) -> set[Var]:
        return {op.var.root for op in self.walk() if op.var}

    def copy(self) -> "Op":
        return Op(self.code, list(map(Op.copy, self.args)), self.type, dict(self.options), self.loose_when)

    def become(self, other: "Op") -> None:
        self.code, self.args, self.options = other.code, other.args, other.options


def read(var: Var) -> Op:
    return Op(Opcode.VAR, [], var.type, {"var": var})


@dataclass(frozen=True)
class Access:
    """What an operation does to memory, kept in its option "access". No `array` means all of them."""

    array: str | None
    writes: bool
    order: str = "WEAK"
    is_ordered: bool = True


@dataclass(eq=False)
class Set:
    place: Place
    targets: list[Var]
    value: Op
    declares: bool = False


@dataclass(eq=False)
class If:
    """A branch. `constant` is its condition, if fixed at compile time. Each arm ends with `yields`.

    Its last statement sets the only one, or is a `return` operation.
    """

    place: Place
    condition: Op
    then: "Block"
    otherwise: "Block"
    constant: Sym | None = None
    yields: tuple[Var, ...] = ()
    # Python has no such `if`: both arms are one statement of its.
    is_split: bool = False
    # A condition on constants without which the first arm is never taken.
    only_if: Sym | None = None


@dataclass(eq=False)
class For:
    place: Place
    index: Var
    start: Op
    stop: Op
    step: Op | None
    body: "Block"


@dataclass(eq=False)
class While:
    """A `while` loop, whose `test` runs before each look at `condition`."""

    place: Place
    test: "Block"
    condition: Op
    body: "Block"


@dataclass(eq=False)
class Comment:
    """A comment of the Python source or, with no `text`, an empty line."""

    place: Place
    text: str | None
    # It stands at the end of its Python line.
    is_trailing: bool = False
    # The element type that its Python line chooses. That line has no Rust.
    subject: Sym | None = None


Statement = Set | If | For | While | Comment
Block = list[Statement]


@dataclass(eq=False)
class Function:
    """An entry, or a helper as one call uses it."""

    name: str
    place: Place
    notes: list[str]
    params: list[Var] = field(default_factory=list)
    body: Block = field(default_factory=list)
    # The sides that its call is on, of the statements that were split.
    cases: tuple[Sym, ...] = ()
    # The arguments of its call that are plain values, by name.
    fixed: dict[str, Sym] = field(default_factory=dict)
    # Also those that this call does not use, so that it stays one function with that of another call.
    keeps_results: bool = False

    @property
    def results(self) -> list[Op]:
        """A helper's body ends with a `return` operation."""
        last = self.body[-1] if self.body else None
        return last.value.args if isinstance(last, Set) and last.value.code == Opcode.RETURN else []


def move_out(op: Op, name: str, place: Place) -> Set:
    """Makes `op` a read of a new temporary, and gives the statement that sets that."""
    statement = Set(place, [Var(name, op.type, temporary=True)], Op(op.code, op.args, op.type, op.options))
    op.become(read(statement.targets[0]))
    return statement

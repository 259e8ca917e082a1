"""How an operation says what it does: once for each use in a kernel, it builds a closure."""

from collections.abc import Callable
from typing import Protocol, TypeVar

from workbench.tileir.dtypes import Array
from workbench.tileir.ir import Entry, Operation, Region, Value
from workbench.tileir.state import Body, Step


class OperationBuilder(Protocol):
    entry: Entry

    def body(self, region: Region, receivers: dict[str, tuple[Value, ...]]) -> Body:
        """`receivers` has, for each terminator of the region's owner, the values that it sets."""

    def is_live(self, value: Value) -> bool:
        """Whether anything uses the value."""


# From the operands to the one result; such an operation is folded when its operands are constant.
Function = Callable[..., Array]
# From the operands to the lanes for which a promise is false, with the promise in words.
Promise = tuple[Function, str]

FUNCTIONS: dict[str, Callable[[Operation], Function]] = {}
STEPS: dict[str, Callable[[Operation, OperationBuilder], Step]] = {}
PROMISES: dict[str, Callable[[Operation], Promise | None]] = {}

Maker = TypeVar("Maker")


def _registrar(table: dict[str, Maker]) -> Callable[..., Callable[[Maker], Maker]]:
    def for_names(*names: str) -> Callable[[Maker], Maker]:
        def register(maker: Maker) -> Maker:
            table.update(dict.fromkeys(names, maker))
            return maker

        return register

    return for_names


function = _registrar(FUNCTIONS)
step = _registrar(STEPS)
promise = _registrar(PROMISES)


def unchanged(value: Array) -> Array:
    return value

"""Why a Tile IR program could not be read or run to its end."""

from workbench.base.errors import Place, TileportError

# What NumPy raises when operands do not fit an operation in a way that validation does not look for.
MISFITS = (ArithmeticError, AssertionError, AttributeError, LookupError, TypeError, ValueError)


class MalformedBytecode(TileportError):
    """Bytes that are not valid Tile IR, or bindings that do not fit the entry."""

    exit_status = 1

    def __init__(self, cause: str, next_step: str = "", place: Place | None = None) -> None:
        super().__init__(
            cause, next_step or "Build it again; if that does not help, run `tileport doctor`.", place
        )


class UnknownOperation(TileportError):
    """Valid Tile IR, perhaps, but with a meaning that the interpreter does not know."""

    exit_status = 1

    def __init__(self, cause: str, next_step: str = "", place: Place | None = None) -> None:
        super().__init__(cause, next_step or "Check this kernel on a GPU.", place)


class OutOfTime(TileportError):
    """A run that went past its limit on time, work or memory."""

    exit_status = 1


class OutOfWork(OutOfTime):
    """A run that went past its limit on work, and that a higher one may let end."""

"""A request that cannot be met, in the form that the loader turns into a message."""

from typing import Any


class Refusal(Exception):
    """Why there is no answer: bad `input`, an unfit `python`, a `missing` value that a kernel depends on,
    or an `original` that cuda.tile refuses. `details` are fields of its error in `source/problems.py`.
    """

    def __init__(
        self, cause: str, next_step: str, file: str = "", line: int = 0, kind: str = "input", **details: Any
    ) -> None:
        super().__init__(cause)
        self.reply: dict[str, Any] = {"kind": kind, "cause": cause, "next_step": next_step}
        self.reply |= {"file": file, "line": line, "details": details}

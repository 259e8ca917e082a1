"""A request that cannot be met, in the form that the loader turns into a message."""


class Refusal(Exception):
    """Why there is no answer: bad `input`, an unfit `python`, or an `original` that cuda.tile refuses.

    Refusals with the same `root` have one cause.
    """

    def __init__(
        self, cause: str, next_step: str, file: str = "", line: int = 0, kind: str = "input", root: str = ""
    ) -> None:
        super().__init__(cause)
        self.reply = {"kind": kind, "cause": cause, "next_step": next_step, "file": file, "line": line}
        self.reply["root"] = root

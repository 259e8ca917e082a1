"""What a task has spent."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Usage:
    """What was spent on a model. `cost` is in US dollars, and None once any part had no known price.

    `steps` are calls of tools, and `attempts` the replies that call none.
    """

    prompt_tokens: int = 0
    reply_tokens: int = 0
    cost: float | None = 0.0
    attempts: int = 0
    steps: int = 0

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.reply_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.prompt_tokens + other.prompt_tokens,
            self.reply_tokens + other.reply_tokens,
            None if self.cost is None or other.cost is None else self.cost + other.cost,
            self.attempts + other.attempts,
            self.steps + other.steps,
        )

    def __sub__(self, other: "Usage") -> "Usage":
        cost = None if other.cost is None else -other.cost
        return self + Usage(-other.prompt_tokens, -other.reply_tokens, cost, -other.attempts, -other.steps)

    def __str__(self) -> str:
        return f"{self.tokens:,} tokens, " + ("price unknown" if self.cost is None else f"${self.cost:.4f}")

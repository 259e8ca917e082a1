"""What a task has spent."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Usage:
    """What was spent on a model. `cost` is in US dollars, and None once any part had no known price."""

    prompt_tokens: int = 0
    reply_tokens: int = 0
    cost: float | None = 0.0
    attempts: int = 0

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.reply_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.prompt_tokens + other.prompt_tokens,
            self.reply_tokens + other.reply_tokens,
            None if self.cost is None or other.cost is None else self.cost + other.cost,
            self.attempts + other.attempts,
        )

    def __str__(self) -> str:
        return f"{self.tokens:,} tokens, " + ("price unknown" if self.cost is None else f"${self.cost:.4f}")

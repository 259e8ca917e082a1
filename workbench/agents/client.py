"""One task's line to a model: it fits the prompt, streams the reply, retries, and keeps to the budget."""

import queue
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from workbench.agents import provider
from workbench.agents.faults import (
    LibraryFault,
    ModelFault,
    PassingFault,
    PromptTooLong,
    explain_fault,
    required_model,
)
from workbench.agents.secrets import StreamRedactor, redact
from workbench.agents.usage import Usage
from workbench.base.jobs import Job, ReplyChunk
from workbench.base.settings import Role, Settings

CHANNEL = "model"
RETRY_WAITS = (1.0, 4.0)
LONGEST_WAIT = 60.0
# Room that a request must leave for its reply.
SHORTEST_REPLY = 1_000
# The model's own tokenizer may need this many tokens for each of ours.
TOKENIZER_MARGIN = 1.25


@dataclass(frozen=True)
class ModelPrompt:
    system: str
    user: str

    @property
    def tokens(self) -> int:
        return provider.count_tokens(self.system) + provider.count_tokens(self.user)


@dataclass(frozen=True)
class Answer:
    text: str
    truncated: bool


class ModelClient:
    def __init__(self, settings: Settings, role: Role, job: Job) -> None:
        self.usage = Usage()
        self._name, self._settings, self._job = required_model(settings, role), settings, job
        self._model: provider.Model | None = None
        self._refused_tokens: int | None = None

    def ask(self, prompts: Callable[[], Iterable[ModelPrompt]]) -> Answer:
        """Sends the first of `prompts`, longest first, that fits. Raises ModelFault when it gives up."""
        model = self._model = self._model or self._find_model()
        waits = iter(RETRY_WAITS)
        while True:
            self._job.raise_if_cancelled()
            prompt, limit = self._fit(model, prompts())
            try:
                answer = self._stream(model, prompt, limit)
            except PromptTooLong:
                self._refused_tokens = prompt.tokens
                if all(other.tokens >= self._refused_tokens for other in prompts()):
                    raise
                self._job.say(CHANNEL, "The server found the prompt too long. Sending a shorter one.")
            except PassingFault as fault:
                wait = next(waits, None)
                if wait is None or (fault.wait or 0) > LONGEST_WAIT:
                    raise
                wait = wait if fault.wait is None else fault.wait
                self._job.say(CHANNEL, f"{fault.cause}. Trying again in {wait:g} s.")
                self._job.stop.wait(wait)
            else:
                self.usage += Usage(attempts=1)
                return answer

    def _find_model(self) -> provider.Model:
        self._job.say(CHANNEL, f"Asking {self._name} at {self._settings.host_for(self._name)}.")
        model = provider.find_model(self._name, self._settings, self._job)
        if not model.prices:
            self._job.say(
                CHANNEL,
                f"The price of {self._name} is unknown, so max_cost cannot apply; max_tokens does. "
                "Set prompt_price and reply_price to count the cost.",
            )
        return model

    def _fit(self, model: provider.Model, prompts: Iterable[ModelPrompt]) -> tuple[ModelPrompt, int]:
        """The prompt to send, and the most tokens that its reply may have."""
        least = min(SHORTEST_REPLY, model.longest_reply)
        tokens, tightest = 0, "window"
        for prompt in prompts:
            tokens = prompt.tokens
            if self._refused_tokens is not None and tokens >= self._refused_tokens:
                continue
            room = self._room(model, round(tokens * TOKENIZER_MARGIN))
            tightest = min(room, key=lambda name: room[name])
            if room[tightest] >= least:
                return prompt, min(room[tightest], model.longest_reply)
        if tightest == "window":
            raise ModelFault(
                f"the shortest prompt ({tokens:,} tokens) and a reply do not fit the window of {self._name}",
                f"If that is larger than {model.window:,}, set context_window. Else choose another model.",
            )
        limit = getattr(self._settings, tightest)
        raise ModelFault(
            f"another request could pass the limit {tightest} = {limit:,} (spent: {self.usage})",
            f"Raise TILEPORT_{tightest.upper()}, or ask for less.",
        )

    def _room(self, model: provider.Model, prompt_tokens: int) -> dict[str, int]:
        """Reply tokens that each limit leaves after such a prompt."""
        room = {
            "window": model.window - prompt_tokens,
            "max_tokens": self._settings.max_tokens - self.usage.tokens - prompt_tokens,
        }
        if model.prices:
            dollars = self._settings.max_cost - (self.usage.cost or 0) - model.prices[0] * prompt_tokens
            room["max_cost"] = int(dollars / max(model.prices[1], 1e-12))
        return room

    def _stream(self, model: provider.Model, prompt: ModelPrompt, limit: int) -> Answer:
        arrivals: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        system, user = redact(prompt.system), redact(prompt.user)
        stream = provider.start_stream(model, self._settings, system, user, limit, arrivals.put)
        stream.add_done_callback(lambda _: arrivals.put(None))
        pieces: list[str] = []
        ending = provider.Ending(None, 0, 0)
        try:
            if not self._receive(arrivals, pieces, limit):
                ending = provider.Ending("length", 0, 0)
            elif isinstance(error := stream.exception(), LibraryFault):
                if not any(pieces):
                    raise explain_fault(error, self._name, self._settings)
            else:
                ending = provider.Ending(**stream.result())
        finally:
            stream.cancel()
            # A reply that broke off is billed all the same.
            if pieces:
                read = ending.prompt_tokens or prompt.tokens
                written = ending.reply_tokens or provider.count_tokens("".join(pieces))
                self.usage += Usage(read, written, model.cost(read, written))
        if ending.reason is None:
            raise PassingFault(f"the reply of {self._name} was cut off", "Check the server, and ask again.")
        return Answer(redact("".join(pieces)), truncated=ending.reason == "length")

    def _receive(self, arrivals: queue.SimpleQueue[str | None], pieces: list[str], limit: int) -> bool:
        """Passes pieces on until the stream ends. False if the server went on beyond `limit` tokens."""
        redactor = StreamRedactor()
        patience = self._settings.stall_seconds
        last_heard = time.monotonic()
        unchecked = 0
        while True:
            self._job.raise_if_cancelled()
            try:
                piece = arrivals.get(timeout=provider.POLL_SECONDS)
            except queue.Empty:
                if time.monotonic() - last_heard > patience:
                    advice = "Check the server, or raise TILEPORT_STALL_SECONDS for a slow model."
                    raise PassingFault(f"{self._name} sent nothing for {patience:g} s", advice) from None
                continue
            last_heard = time.monotonic()
            if text := redactor.finish() if piece is None else redactor.feed(piece):
                self._job.emit(ReplyChunk(text))
            if piece is None:
                return True
            pieces.append(piece)
            unchecked += len(piece)
            if unchecked > limit // 10:
                unchecked = 0
                if provider.count_tokens("".join(pieces)) > limit:
                    return False

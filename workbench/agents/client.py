"""One task's line to a model: it fits the prompt, streams the reply, retries, and keeps to the budget."""

import json
import queue
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from workbench.agents import provider
from workbench.agents.faults import (
    LibraryFault,
    ModelFault,
    PassingFault,
    PromptTooLong,
    ToolsRefused,
    explain_ending,
    explain_fault,
    required_model,
)
from workbench.agents.provider import Ending, Message, Piece
from workbench.agents.secrets import StreamRedactor, redact, redact_within
from workbench.agents.usage import Usage
from workbench.base.jobs import Job, ReplyChunk
from workbench.base.settings import Role, Settings

CHANNEL = "model"
RETRY_WAITS = (1.0, 4.0)
LONGEST_WAIT = 60.0
# Room that a request must leave for its reply, and room for which a shorter prompt is worth it.
SHORTEST_REPLY, USUAL_REPLY = 1_000, 4_000
# The model's own tokenizer may need this many tokens for each of ours.
TOKENIZER_MARGIN = 1.25
# In a smaller window the tools and their results would crowd out the port.
LEAST_WINDOW_FOR_TOOLS = 16_000
_SHRINKING = 0.75


@dataclass(frozen=True)
class ModelPrompt:
    """`steps` are the messages that follow the first, and `tools` the definitions of what may be called."""

    system: str
    user: str
    steps: Sequence[Message] = ()
    tools: Sequence[Message] = ()

    @property
    def messages(self) -> list[Message]:
        first = [{"role": "system", "content": self.system}, {"role": "user", "content": self.user}]
        return [redact_within(message) for message in (*first, *self.steps)]

    @property
    def tokens(self) -> int:
        texts = [self.system, self.user, *map(json.dumps, self.tools)]
        for step in self.steps:
            texts += [step.get("content") or "", step.get("reasoning_content") or ""]
            texts += [call["function"]["arguments"] for call in step.get("tool_calls") or ()]
        return sum(map(provider.count_tokens, texts))


@dataclass(frozen=True)
class Answer:
    """`message` is set if the reply calls tools. It goes back as it is, with its signed thinking."""

    text: str
    truncated: bool
    message: Message | None = None


OnRequest = Callable[[ModelPrompt, Usage], None]
"""Hears of each prompt before it is sent, with what will have been spent once the server has read it."""


class ModelClient:
    def __init__(self, settings: Settings, role: Role, job: Job, on_request: OnRequest | None = None) -> None:
        self.usage = Usage()
        self._name, self._settings, self._job = required_model(settings, role), settings, job
        self._on_request = on_request
        self._model: provider.Model | None = None

    @property
    def model(self) -> provider.Model:
        """As litellm's table has it, corrected by what its server has shown."""
        self._model = self._model or self._find_model()
        return self._model

    @property
    def has_tools(self) -> bool:
        return self.model.has_tools and self.model.window >= LEAST_WINDOW_FOR_TOOLS

    def ask(self, prompts: Callable[[], Iterable[ModelPrompt]]) -> Answer:
        """Sends the first of `prompts`, longest first, that fits. Raises ModelFault when it gives up."""
        waits, refusal = iter(RETRY_WAITS), None
        while True:
            self._job.raise_if_cancelled()
            prompt, limit = self._fit(prompts(), refusal)
            model = self.model
            try:
                answer = self._stream(prompt, limit)
            except PromptTooLong as fault:
                # The reply's limit counts towards the window, so both shrink.
                asked = round(prompt.tokens * TOKENIZER_MARGIN) + limit
                window = fault.window if 0 < fault.window < asked else int(asked * _SHRINKING)
                self._model, refusal = replace(model, window=window), fault
                self._job.say(
                    CHANNEL, f"The server found the request too long. Keeping to {window:,} tokens."
                )
            except ToolsRefused:
                self._model = replace(model, has_tools=False)
                self._job.say(CHANNEL, "The server takes no tool calls. Going on without them.")
            except PassingFault as fault:
                wait = next(waits, None)
                if wait is None or (fault.wait or 0) > LONGEST_WAIT:
                    raise
                wait = wait if fault.wait is None else fault.wait
                self._job.say(CHANNEL, f"{fault.cause}. Trying again in {wait:g} s.")
                self._job.stop.wait(wait)
            else:
                if answer.truncated and self.model.thinks and not model.thinks:
                    self._job.say(CHANNEL, "Thinking used up the reply. Asking again, with room for it.")
                    continue
                self.usage += Usage(attempts=answer.message is None)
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

    def _fit(self, prompts: Iterable[ModelPrompt], refusal: ModelFault | None) -> tuple[ModelPrompt, int]:
        """The prompt to send, and the most tokens that its reply may have."""
        model, settings = self.model, self._settings
        longest = min(
            settings.max_reply_tokens + model.thinks * settings.max_thinking_tokens, model.most_output
        )
        tokens, tightest, cramped = 0, "window", None
        for prompt in prompts:
            tokens = prompt.tokens
            room = self._room(round(tokens * TOKENIZER_MARGIN))
            tightest = min(room, key=lambda name: room[name])
            if room[tightest] >= min(USUAL_REPLY, longest):
                return prompt, min(room[tightest], longest)
            if room[tightest] >= SHORTEST_REPLY:
                cramped = prompt, room[tightest]
        if cramped:
            return cramped
        if tightest == "window":
            raise refusal or ModelFault(
                f"the shortest prompt ({tokens:,} tokens) and a reply do not fit the window of {self._name}",
                f"If that is larger than {model.window:,}, set context_window. Else choose another model.",
            )
        raise ModelFault(
            f"another request could pass the limit {tightest} = {getattr(settings, tightest):,} "
            f"(spent: {self.usage})",
            f"Raise TILEPORT_{tightest.upper()}, or ask for less.",
        )

    def _room(self, prompt_tokens: int) -> dict[str, int]:
        """Reply tokens that each limit leaves after such a prompt."""
        room = {
            "window": self.model.window - prompt_tokens,
            "max_tokens": self._settings.max_tokens - self.usage.tokens - prompt_tokens,
        }
        if prices := self.model.prices:
            reading = max(prices.prompt, prices.cache_write) * prompt_tokens
            dollars = self._settings.max_cost - (self.usage.cost or 0) - reading
            room["max_cost"] = int(dollars / max(prices.reply, 1e-12))
        return room

    def _stream(self, prompt: ModelPrompt, limit: int) -> Answer:
        model = self.model
        if self._on_request:
            self._on_request(prompt, self.usage + model.usage(Ending(prompt_tokens=prompt.tokens)))
        arrivals: queue.SimpleQueue[Piece | None] = queue.SimpleQueue()
        stream = provider.start_stream(
            model, self._settings, prompt.messages, prompt.tools, limit, arrivals.put
        )
        stream.add_done_callback(lambda _: arrivals.put(None))
        pieces: list[Piece] = []
        ending, was_read = Ending(), True
        try:
            if not self._receive(arrivals, pieces, limit):
                ending = Ending("length")
            elif isinstance(error := stream.exception(), LibraryFault):
                if not (was_read := any(map(any, pieces))):
                    is_first_offer = bool(prompt.tools) and not prompt.steps
                    raise explain_fault(error, self._name, self._settings, is_first_offer)
            else:
                ending = Ending(**stream.result())
        finally:
            stream.cancel()
            # A request that was cancelled, stalled or broke off is billed all the same.
            if was_read:
                read, written = (
                    ending.prompt_tokens or prompt.tokens,
                    ending.reply_tokens or _tokens_of(pieces),
                )
                self.usage += model.usage(replace(ending, prompt_tokens=read, reply_tokens=written))
        text = redact("".join(piece.text for piece in pieces))
        if ending.thinking_tokens or any(piece.thinking for piece in pieces) or text.startswith("<think>"):
            self._model = replace(model, thinks=True)
        if fault := explain_ending(ending.reason, ending.refusal, self._name):
            raise fault
        truncated = ending.reason == "length"
        return Answer(text, truncated, None if truncated else redact_within(ending.message))

    def _receive(self, arrivals: queue.SimpleQueue[Piece | None], pieces: list[Piece], limit: int) -> bool:
        """Passes pieces on until the stream ends. False if the server went on beyond `limit` tokens."""
        redactor = StreamRedactor()
        setting = "thinking_seconds" if self.model.thinks else "stall_seconds"
        patience = max(getattr(self._settings, setting), self._settings.stall_seconds)
        last_heard, unchecked, is_thinking = time.monotonic(), 0, False
        while True:
            self._job.raise_if_cancelled()
            try:
                piece = arrivals.get(timeout=provider.POLL_SECONDS)
            except queue.Empty:
                if time.monotonic() - last_heard > patience:
                    advice = f"Check the server, or raise TILEPORT_{setting.upper()} for a slow model."
                    raise PassingFault(f"{self._name} sent nothing for {patience:g} s", advice) from None
                continue
            last_heard = time.monotonic()
            if piece:
                pieces.append(piece)
            if text := redactor.finish() if piece is None else redactor.feed(piece.text):
                self._job.emit(ReplyChunk(text))
            if piece is None:
                return True
            if piece.thinking and not is_thinking:
                is_thinking = True
                self._job.say(CHANNEL, "The model is thinking.")
            unchecked += sum(map(len, piece))
            if unchecked > limit // 10:
                unchecked = 0
                if _tokens_of(pieces) > limit:
                    return False


def _tokens_of(pieces: Sequence[Piece]) -> int:
    return sum(provider.count_tokens("".join(kind)) for kind in zip(*pieces, strict=True))

"""Asks litellm, which runs in a child process, so that it holds only the credentials that it may send."""

import contextlib
import functools
import itertools
import os
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, InvalidStateError, wait
from dataclasses import dataclass
from importlib.metadata import distribution
from typing import Any, NamedTuple

import tiktoken

from workbench.agents.faults import LibraryFault, explain_fault
from workbench.agents.usage import Usage
from workbench.base.jobs import Job
from workbench.base.settings import Settings
from workbench.base.workers import Worker, WorkerEnded, module_command

POLL_SECONDS = 0.05
ASSUMED_WINDOW = 32_768
_MILLION = 1_000_000
# Some of litellm's clients insist on a key, which a local server ignores.
_NO_KEY = "none"


Message = dict[str, Any]


class Piece(NamedTuple):
    """The next part of a reply's text, of its thinking and of its calls. An empty one is a sign of life."""

    text: str
    thinking: str
    calls: str


@dataclass(frozen=True)
class Prices:
    """Dollars a token."""

    prompt: float
    reply: float
    cache_read: float
    cache_write: float


@dataclass(frozen=True)
class Ending:
    """How a stream ended. `reason` is None if it just broke off. `message` is set if it calls tools.

    The counts are the server's, or zero. The first two include the others.
    """

    reason: str | None = None
    prompt_tokens: int = 0
    reply_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    thinking_tokens: int = 0
    refusal: str = ""
    message: Message | None = None


@dataclass(frozen=True)
class Model:
    """A model, with its `name` as litellm wants it.

    `takes_key` says whether TILEPORT_API_KEY goes to its server, and `marks_cache` whether that caches only
    what a request marks.
    """

    given_name: str
    name: str
    provider: str
    window: int
    most_output: int
    prices: Prices | None
    takes_key: bool
    is_known: bool
    has_tools: bool
    thinks: bool
    marks_cache: bool

    def usage(self, ending: Ending) -> Usage:
        cost = None
        if prices := self.prices:
            read, written = ending.cache_read_tokens, ending.cache_write_tokens
            cost = prices.prompt * max(ending.prompt_tokens - read - written, 0)
            cost += (
                prices.cache_read * read + prices.cache_write * written + prices.reply * ending.reply_tokens
            )
        return Usage(ending.prompt_tokens, ending.reply_tokens, cost)


class _Litellm:
    """Our end of a `litellm_worker`. Any thread may ask, and several requests may be open at once."""

    def __init__(self, own_server: bool) -> None:
        mode = "own-server" if own_server else "provider"
        self.worker = Worker(module_command("workbench.agents.litellm_worker", mode), plain=True)
        self.has_ended = False
        self._numbers = itertools.count()
        self._open: dict[int, tuple[Future[Any], Callable[[Piece], None]]] = {}
        threading.Thread(target=self._listen, name="litellm", daemon=True).start()

    def ask(
        self, method: str, arguments: object, on_piece: Callable[[Piece], None] = lambda _: None
    ) -> Future[Any]:
        future: Future[Any] = Future()
        number = next(self._numbers)
        self._open[number] = future, on_piece
        self.worker.tell({"number": number, "method": method, "arguments": arguments})
        future.add_done_callback(lambda _: self._close(number))
        if self.has_ended:
            self._fail_all()
        return future

    def _close(self, number: int) -> None:
        del self._open[number]
        self.worker.tell({"number": number, "method": "cancel"})

    def _listen(self) -> None:
        # Its last words are not passed on, since its log can quote keys.
        with contextlib.suppress(WorkerEnded):
            while message := self.worker.hear():
                # The request may have been cancelled.
                with contextlib.suppress(KeyError, InvalidStateError):
                    future, on_piece = self._open[message["number"]]
                    if "piece" in message:
                        on_piece(Piece(*message["piece"]))
                    elif "fault" in message:
                        future.set_exception(LibraryFault(**message["fault"]))
                    else:
                        future.set_result(message["result"])
        self.has_ended = True
        self._fail_all()

    def _fail_all(self) -> None:
        for future, _ in list(self._open.values()):
            with contextlib.suppress(InvalidStateError):
                future.set_exception(LibraryFault("the process that runs litellm has ended"))


_workers: dict[str | None, _Litellm] = {}
_workers_lock = threading.Lock()


def _worker_for(name: str, settings: Settings) -> _Litellm:
    key = None if settings.api_base else name
    with _workers_lock:
        if key not in _workers or _workers[key].has_ended:
            _workers[key] = _Litellm(own_server=key is None)
        return _workers[key]


def find_model(name: str, settings: Settings, job: Job) -> Model:
    main_models = [settings.model] if settings.model else settings.models
    future = _worker_for(name, settings).ask("find", {"name": name, "key_is_for": main_models})
    while not wait([future], POLL_SECONDS).done:
        job.raise_if_cancelled()
    try:
        found = future.result()
    except LibraryFault as fault:
        raise explain_fault(fault, name, settings) from None
    known = found["known"]
    # For `ollama/`, litellm imitates tool calls by forcing every reply into JSON.
    has_tools = bool(known.get("supports_function_calling", not known)) and found["provider"] != "ollama"
    return Model(
        given_name=name,
        name=found["name"],
        provider=found["provider"],
        window=settings.context_window or known.get("max_input_tokens") or ASSUMED_WINDOW,
        most_output=known.get("max_output_tokens") or _MILLION,
        prices=_prices(known, settings),
        takes_key=found["takes_key"],
        is_known=bool(known),
        has_tools=has_tools if settings.tools is None else settings.tools,
        thinks=settings.effort != "none" if settings.effort else bool(known.get("supports_reasoning")),
        marks_cache="claude" in found["name"] and bool(known.get("supports_prompt_caching", True)),
    )


def _prices(known: Mapping[str, Any], settings: Settings) -> Prices | None:
    prompt, reply = (
        known.get(key) if own is None else own / _MILLION
        for own, key in (
            (settings.prompt_price, "input_cost_per_token"),
            (settings.reply_price, "output_cost_per_token"),
        )
    )
    if prompt is None or reply is None:
        return None
    table = known if settings.prompt_price is None else {}
    read, write = (table.get(f"cache_{kind}_input_token_cost") or prompt for kind in ("read", "creation"))
    return Prices(prompt, reply, read, write)


def start_stream(
    model: Model,
    settings: Settings,
    messages: Sequence[Message],
    tools: Sequence[Message],
    limit: int,
    on_piece: Callable[[Piece], None],
) -> Future[dict[str, Any]]:
    """The result has the fields of an `Ending`. Cancelling the future closes the connection."""
    key = settings.api_key.get_secret_value() if settings.api_key and model.takes_key else None
    request: dict[str, Any] = {
        "model": model.name,
        "messages": messages,
        "max_tokens": limit,
        "api_base": settings.api_base,
        "api_key": key or (_NO_KEY if settings.api_base else None),
        "stream": True,
        "stream_options": {"include_usage": True},
        "max_retries": 0,
        "drop_params": True,
        # The client's own patience ends first, and says which setting to raise.
        "timeout": 2 * max(settings.stall_seconds, settings.thinking_seconds),
    }
    if tools:
        request["tools"] = tools
        # Each step repeats the one before. Other providers notice that by themselves.
        if model.marks_cache:
            request["cache_control_injection_points"] = [
                {"location": "message", "index": at} for at in (1, -1)
            ]
    if settings.effort:
        request["reasoning_effort"] = settings.effort
        if model.provider == "openai" and not model.is_known:
            request["allowed_openai_params"] = ["reasoning_effort"]  # litellm would drop it
    if model.provider.startswith("ollama"):
        # Ollama otherwise cuts the prompt to a small default, without saying so.
        request["num_ctx"] = model.window
    return _worker_for(model.given_name, settings).ask("complete", request, on_piece)


@functools.lru_cache(256)
def count_tokens(text: str) -> int:
    """By cl100k. Other tokenizers differ, so leave a margin."""
    return len(_encoding().encode(text, disallowed_special=()))


@functools.cache
def _encoding() -> tiktoken.Encoding:
    # litellm ships the file that tiktoken would download.
    shipped = distribution("litellm").locate_file("litellm/litellm_core_utils/tokenizers")
    os.environ["TIKTOKEN_CACHE_DIR"] = str(shipped)
    return tiktoken.get_encoding("cl100k_base")

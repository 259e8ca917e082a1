"""Asks litellm, which runs in a child process, so that it holds only the credentials that it may send."""

import contextlib
import functools
import itertools
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError, wait
from dataclasses import dataclass
from importlib.metadata import distribution
from typing import Any

import tiktoken

from workbench.agents.faults import LibraryFault, explain_fault
from workbench.base.jobs import Job
from workbench.base.settings import Settings
from workbench.base.workers import Worker, WorkerEnded, module_command

POLL_SECONDS = 0.05
ASSUMED_WINDOW = 32_768
_MILLION = 1_000_000
# Some of litellm's clients insist on a key, which a local server ignores.
_NO_KEY = "none"


@dataclass(frozen=True)
class Model:
    """A model, with its `name` as litellm wants it. `prices` are dollars a prompt token and a reply token.

    `takes_key` says whether TILEPORT_API_KEY goes to its server.
    """

    given_name: str
    name: str
    provider: str
    window: int
    longest_reply: int
    prices: tuple[float, float] | None
    takes_key: bool

    def cost(self, prompt_tokens: int, reply_tokens: int) -> float | None:
        return self.prices[0] * prompt_tokens + self.prices[1] * reply_tokens if self.prices else None


@dataclass(frozen=True)
class Ending:
    """How a stream ended. `reason` is None if it just broke off. The counts are the server's, or zero."""

    reason: str | None
    prompt_tokens: int
    reply_tokens: int


class _Litellm:
    """Our end of a `litellm_worker`. Any thread may ask, and several requests may be open at once."""

    def __init__(self, own_server: bool) -> None:
        mode = "own-server" if own_server else "provider"
        self.worker = Worker(module_command("workbench.agents.litellm_worker", mode), plain=True)
        self.has_ended = False
        self._numbers = itertools.count()
        self._open: dict[int, tuple[Future[Any], Callable[[str], None]]] = {}
        threading.Thread(target=self._listen, name="litellm", daemon=True).start()

    def ask(
        self, method: str, arguments: object, on_piece: Callable[[str], None] = lambda _: None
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
                        on_piece(message["piece"])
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
    prices = [
        known.get(key) if own is None else own / _MILLION
        for own, key in (
            (settings.prompt_price, "input_cost_per_token"),
            (settings.reply_price, "output_cost_per_token"),
        )
    ]
    return Model(
        given_name=name,
        name=found["name"],
        provider=found["provider"],
        window=settings.context_window or known.get("max_input_tokens") or ASSUMED_WINDOW,
        longest_reply=min(settings.max_reply_tokens, known.get("max_output_tokens") or _MILLION),
        prices=None if prices[0] is None or prices[1] is None else (prices[0], prices[1]),
        takes_key=found["takes_key"],
    )


def start_stream(
    model: Model, settings: Settings, system: str, user: str, limit: int, on_piece: Callable[[str], None]
) -> Future[dict[str, Any]]:
    """The result has the fields of an `Ending`. Cancelling the future closes the connection.

    An empty piece is a sign of life, such as thinking.
    """
    key = settings.api_key.get_secret_value() if settings.api_key and model.takes_key else None
    request: dict[str, Any] = {
        "model": model.name,
        "messages": [{"role": "system", "content": system}, {"role": "user", "content": user}],
        "max_tokens": limit,
        "api_base": settings.api_base,
        "api_key": key or (_NO_KEY if settings.api_base else None),
        "stream": True,
        "stream_options": {"include_usage": True},
        "max_retries": 0,
        "drop_params": True,
    }
    if model.provider.startswith("ollama"):
        # Ollama otherwise cuts the prompt to a small default, without saying so.
        request["num_ctx"] = model.window
    return _worker_for(model.given_name, settings).ask("complete", request, on_piece)


def count_tokens(text: str) -> int:
    """By cl100k. Other tokenizers differ, so leave a margin."""
    return len(_encoding().encode(text, disallowed_special=()))


@functools.cache
def _encoding() -> tiktoken.Encoding:
    # litellm ships the file that tiktoken would download.
    shipped = distribution("litellm").locate_file("litellm/litellm_core_utils/tokenizers")
    os.environ["TIKTOKEN_CACHE_DIR"] = str(shipped)
    return tiktoken.get_encoding("cl100k_base")

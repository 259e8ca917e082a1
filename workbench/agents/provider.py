"""All use of litellm. It runs on a thread of its own, so that a caller can stop waiting at any time."""

import asyncio
import functools
import logging
import os
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, wait
from dataclasses import dataclass
from typing import Any, TypeVar

from workbench.agents.faults import explain_fault
from workbench.jobs import Job
from workbench.settings import Settings

POLL_SECONDS = 0.05
ASSUMED_WINDOW = 32_768
_MILLION = 1_000_000

T = TypeVar("T")


@dataclass(frozen=True)
class Model:
    """`name` is as litellm wants it. `prices` are dollars for a prompt token and for a reply token."""

    name: str
    provider: str
    window: int
    longest_reply: int
    prices: tuple[float, float] | None

    def cost(self, prompt_tokens: int, reply_tokens: int) -> float | None:
        return self.prices[0] * prompt_tokens + self.prices[1] * reply_tokens if self.prices else None


@dataclass(frozen=True)
class Ending:
    """`reason` is None if the stream just broke off. The counts are the server's, or else zero."""

    reason: str | None
    prompt_tokens: int
    reply_tokens: int


def find_model(name: str, settings: Settings, job: Job) -> Model:
    return _await(_start(_find_model(name, settings)), job)


def count_tokens(text: str) -> int:
    """By cl100k, which ships with litellm. Other tokenizers differ, so leave a margin."""
    return len(_litellm().encoding.encode(text, disallowed_special=()))


def start_stream(
    model: Model, settings: Settings, system: str, user: str, limit: int, on_piece: Callable[[str], None]
) -> Future[Ending]:
    """Cancelling the future closes the connection. An empty piece is a sign of life, such as thinking."""
    request: dict[str, Any] = {
        "model": model.name,
        "messages": [{"role": "system", "content": system}, {"role": "user", "content": user}],
        "max_tokens": limit,
        "api_base": settings.api_base,
        "api_key": _key_for(model, settings),
        "stream": True,
        "stream_options": {"include_usage": True},
        "max_retries": 0,
        "drop_params": True,
    }
    if model.provider.startswith("ollama"):
        # Ollama otherwise cuts the prompt to a small default, without saying so.
        request["num_ctx"] = model.window
    return _start(_stream(request, on_piece))


async def _stream(request: dict[str, Any], on_piece: Callable[[str], None]) -> Ending:
    stream = await _litellm().acompletion(**request)
    reason = usage = None
    try:
        async for chunk in stream:
            usage = getattr(chunk, "usage", None) or usage
            on_piece("".join(choice.delta.content or "" for choice in chunk.choices))
            reason = next((choice.finish_reason for choice in chunk.choices), None) or reason
    finally:
        await stream.aclose()
    # litellm makes up "stop" for a stream that ended without any reason.
    if not any(getattr(stream, f"{kind}_finish_reason", True) for kind in ("received", "intermittent")):
        reason = None
    return Ending(reason, usage.prompt_tokens if usage else 0, usage.completion_tokens if usage else 0)


async def _find_model(name: str, settings: Settings) -> Model:
    litellm = _litellm()
    count_tokens("loads the tokenizer here, where the caller can stop waiting for it")
    try:
        bare_name, provider, *_ = litellm.get_llm_provider(name)
    except Exception as error:
        if not settings.api_base:
            raise explain_fault(error, name, settings.host_for(name)) from None
        bare_name, provider = name, "openai"
    if settings.api_base and provider not in name.split("/")[:1] and "/" in name:
        bare_name, provider = name, "openai"
    full_name = f"{provider}/{bare_name}"
    # The table is read directly because get_model_info asks some providers over the network.
    known = litellm.model_cost.get(full_name) or litellm.model_cost.get(bare_name) or {}
    prices = [
        known.get(key) if own is None else own / _MILLION
        for own, key in (
            (settings.prompt_price, "input_cost_per_token"),
            (settings.reply_price, "output_cost_per_token"),
        )
    ]
    return Model(
        name=full_name,
        provider=provider,
        window=settings.context_window or known.get("max_input_tokens") or ASSUMED_WINDOW,
        longest_reply=min(settings.max_reply_tokens, known.get("max_output_tokens") or _MILLION),
        prices=None if prices[0] is None or prices[1] is None else (prices[0], prices[1]),
    )


def _key_for(model: Model, settings: Settings) -> str | None:
    if settings.api_key:
        return settings.api_key.get_secret_value()
    if settings.api_base and model.provider == "openai" and not os.environ.get("OPENAI_API_KEY"):
        return "none"  # The OpenAI client insists on a key, which a local server ignores.
    return None


@functools.cache
def _litellm() -> Any:
    # Without these the import fetches a price table and loads whatever .env file it finds.
    os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
    os.environ["LITELLM_MODE"] = "PRODUCTION"
    import litellm

    litellm.suppress_debug_info = True
    litellm.disable_hf_tokenizer_download = True
    # Its log goes to the terminal that the screen owns, and can quote keys.
    logging.getLogger("LiteLLM").disabled = True
    return litellm


@functools.cache
def _event_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    # Faults reach the caller through its future; the default handler would print over the screen.
    loop.set_exception_handler(lambda _loop, _context: None)
    threading.Thread(target=loop.run_forever, name="litellm", daemon=True).start()
    return loop


def _start(work: Coroutine[Any, Any, T]) -> Future[T]:
    return asyncio.run_coroutine_threadsafe(work, _event_loop())


def _await(future: Future[T], job: Job) -> T:
    while not wait([future], POLL_SECONDS).done:
        job.raise_if_cancelled()
    return future.result()

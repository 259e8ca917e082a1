"""All use of litellm: a child process that answers requests, and ends when its input does.

litellm looks for credentials in many variables and files, differently for each provider. So for a server that
the user named, this process gives them all up before it loads litellm, and connects nowhere else.
"""

import asyncio
import os
import re
import socket
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies

from workbench.base.workers import Parent

Message = dict[str, Any]

_FOR_THE_NETWORK = re.compile(r"(?i:(https?|all|no)_proxy)|SSL_(CERT_FILE|CERT_DIR|VERIFY|SECURITY_LEVEL)")
# Without these litellm fetches tables from the network, and loads whatever .env file it finds.
_OFFLINE = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_MODE": "PRODUCTION",
}
# Others speak these two protocols, and litellm hands them these variables when they lack their own.
_BORROWED = re.compile(r"OPENAI_|ANTHROPIC_(?!AWS_)")
# For some providers litellm looks up a model's chat template here.
_HUB = "huggingface.co"
# litellm reports these reasons for the end of a reply as "stop".
_ERRORS = (
    *("error", "abort", "network_error", "insufficient_system_resource", "ERROR", "MALFORMED_RESPONSE"),
    *("MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL", "TOO_MANY_TOOL_CALLS", "MISSING_THOUGHT_SIGNATURE"),
)
_PORTS = {"http": 80, "https": 443}


class _Fence:
    """A guard that refuses each look-up and connection, except those for the admitted servers."""

    def __init__(self) -> None:
        self._names: set[str] = set()
        self._addresses: set[tuple[str, int]] = set()
        self._look_up, socket.getaddrinfo = socket.getaddrinfo, self._noting_addresses
        sys.addaudithook(self._audit)

    def admit(self, url: str) -> None:
        proxies = getproxies()
        proxy = proxies.get(urlsplit(url).scheme) or proxies.get("all")
        for each in filter(None, (url, proxy)):
            parts = urlsplit(each if "://" in each else f"http://{each}")
            name, port = _ascii(parts.hostname), parts.port or _PORTS.get(parts.scheme, 1080)
            self._names.add(name)
            self._addresses.add((name, port))

    def _noting_addresses(self, host: Any, *rest: Any, **options: Any) -> Any:
        found = self._look_up(host, *rest, **options)
        ports = [port for name, port in list(self._addresses) if name == _ascii(host)]
        self._addresses.update((str(entry[4][0]), port) for entry in found for port in ports)
        return found

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in ("socket.getaddrinfo", "socket.gethostbyname"):
            target, is_admitted = _ascii(arguments[0]), _ascii(arguments[0]) in self._names
        elif event in ("socket.connect", "socket.sendto"):
            target, is_admitted = arguments[1], arguments[1][:2] in self._addresses
        else:
            return
        if not is_admitted:
            raise PermissionError(f"tileport lets litellm reach only the chosen server, not {target}")


def _ascii(host: str | bytes | None) -> str:
    return (host if isinstance(host, bytes) else (host or "").encode("idna")).decode().lower()


class _Responder:
    """The caller of litellm, for one provider's model, or with `own_server` for any at an `api_base`."""

    def __init__(self, own_server: bool) -> None:
        for name in list(os.environ):
            if name.startswith("TILEPORT_") or (own_server and not _FOR_THE_NETWORK.fullmatch(name)):
                del os.environ[name]
        os.environ.update(_OFFLINE | ({"HOME": os.devnull} if own_server else {}))
        self._fence = _Fence() if own_server else None
        self._may_reach_hub = own_server  # then the fence decides
        sys.addaudithook(self._refuse_the_hub)
        litellm: Any = import_module("litellm")
        litellm.disable_hf_tokenizer_download = True
        # aiohttp may look names up in C, where the fence would not learn their addresses.
        litellm.disable_aiohttp_transport = True
        self._litellm = litellm
        reasons = getattr(import_module("litellm.litellm_core_utils.core_helpers"), "_FINISH_REASON_MAP", {})
        reasons.update(dict.fromkeys(_ERRORS, "error"))

    async def find(self, _on_piece: object, name: str, key_is_for: list[str]) -> Message:
        """`takes_key` says whether tileport's own key may go to this model's server."""
        if self._fence:
            bare_name, provider = self._split_or_openai(name)
        else:
            bare_name, provider, *_ = self._litellm.get_llm_provider(name)
            self._keep_to(provider)
        # The table is read directly because get_model_info asks some providers over the network.
        table = self._litellm.model_cost
        return {
            "name": f"{provider}/{bare_name}",
            "provider": provider,
            "known": table.get(f"{provider}/{bare_name}") or table.get(bare_name) or {},
            "takes_key": bool(self._fence)
            or (
                all(self._split_or_openai(other)[1] == provider for other in key_is_for)
                and self._wants_our_key(name, provider)
            ),
        }

    async def complete(self, on_piece: Callable[[list[str]], None], **request: Any) -> Message:
        if self._fence:
            self._fence.admit(request["api_base"])
        else:
            self._keep_to(request["model"].partition("/")[0])
        stream = await self._litellm.acompletion(**request)
        reason = usage = None
        chunks, refusal, has_calls = [], "", False
        try:
            async for chunk in stream:
                chunks.append(chunk)
                usage = getattr(chunk, "usage", None) or usage
                for choice in chunk.choices:
                    on_piece(_piece(choice.delta))
                    refusal += getattr(choice.delta, "refusal", None) or ""
                    has_calls |= bool(choice.delta.tool_calls)
                    native = (getattr(choice, "provider_specific_fields", None) or {}).get(
                        "native_finish_reason"
                    )
                    reason = (
                        "error" if reason == "error" or native in _ERRORS else choice.finish_reason or reason
                    )
        finally:
            await stream.aclose()
        # litellm makes up "stop" for a stream that ended without any reason.
        if not any(getattr(stream, f"{kind}_finish_reason", True) for kind in ("received", "intermittent")):
            reason = None
        ending = {"reason": reason, "refusal": refusal, **(_counts(usage) if usage else {})}
        if has_calls and reason in ("stop", "tool_calls"):
            message = self._litellm.stream_chunk_builder(chunks).choices[0].message
            ending["message"] = message.model_dump(exclude_none=True) if message.tool_calls else None
        return ending

    def _split_or_openai(self, name: str) -> tuple[str, str]:
        """A name that does not start with a provider is the server's own."""
        try:
            bare_name, provider, *_ = self._litellm.get_llm_provider(name)
        except Exception:
            return name, "openai"
        is_guess = self._fence and "/" in name and provider != name.partition("/")[0]
        return (name, "openai") if is_guess else (bare_name, provider)

    def _keep_to(self, provider: str) -> None:
        own = provider.removeprefix("text-completion-").removesuffix("_text").upper() + "_"
        for name in list(os.environ):
            if _BORROWED.match(name) and not name.startswith(own):
                del os.environ[name]
        self._may_reach_hub = provider == "huggingface"

    def _refuse_the_hub(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "socket.getaddrinfo" and _ascii(arguments[0]) == _HUB and not self._may_reach_hub:
            raise PermissionError(f"tileport lets litellm reach only the chosen provider, not {_HUB}")

    def _wants_our_key(self, name: str, provider: str) -> bool:
        """A provider does if it has none of its own, or if a variable has moved it to another server."""
        family = re.split("[_-]", provider)[0].upper()
        own = [each for each, value in os.environ.items() if each.startswith(family) and value]
        if any(each.endswith(("_BASE_URL", "_API_BASE")) for each in own):
            return True
        has_key = any(each.endswith(("_KEY", "_TOKEN")) for each in own)
        return not (has_key or self._litellm.validate_environment(name)["keys_in_environment"])


def _piece(delta: Any) -> list[str]:
    """The fields of a `Piece`."""
    calls = "".join(call.function.arguments or "" for call in delta.tool_calls or ())
    return [delta.content or "", getattr(delta, "reasoning_content", None) or "", calls]


def _counts(usage: Any) -> Message:
    prompt, reply = usage.prompt_tokens_details, usage.completion_tokens_details
    return {
        "prompt_tokens": usage.prompt_tokens,
        "reply_tokens": usage.completion_tokens,
        "cache_read_tokens": getattr(prompt, "cached_tokens", 0) or 0,
        "cache_write_tokens": getattr(usage, "cache_creation_input_tokens", 0) or 0,
        "thinking_tokens": getattr(reply, "reasoning_tokens", 0) or 0,
    }


def _retry_after(error: Exception) -> str:
    """litellm leaves the server's headers in one of three places."""
    places = (
        getattr(error, "litellm_response_headers", None),
        getattr(error, "headers", None),
        getattr(getattr(error, "response", None), "headers", None),
    )
    return next((headers["retry-after"] for headers in places if headers and "retry-after" in headers), "")


async def _serve(own_server: bool, parent: Parent) -> None:
    worker = _Responder(own_server)
    tasks: dict[int, asyncio.Task[None]] = {}

    def send(number: int, **message: object) -> None:
        parent.tell({"number": number, **message})

    async def answer(number: int, method: str, arguments: Message) -> None:
        try:
            result = await getattr(worker, method)(lambda piece: send(number, piece=piece), **arguments)
            send(number, result=result)
        except Exception as error:
            fault = {"kind": type(error).__name__, "text": str(error), "wait": _retry_after(error)}
            send(number, fault=fault | {"status": getattr(error, "status_code", None)})
        finally:
            del tasks[number]

    requests = iter(parent)
    while request := await asyncio.to_thread(next, requests, None):
        if request["method"] != "cancel":
            tasks[request["number"]] = asyncio.create_task(answer(**request))
        elif task := tasks.get(request["number"]):
            task.cancel()
    os._exit(0)


def main() -> None:
    asyncio.run(_serve(sys.argv[1] == "own-server", Parent(plain=True)))

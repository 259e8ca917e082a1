"""The ways in which asking a model goes wrong, each with its advice."""

import contextlib
import re
import time
from dataclasses import dataclass
from email.utils import parsedate_to_datetime

from workbench.agents.secrets import redact
from workbench.base.errors import BadInput, TileportError
from workbench.base.settings import Role, Settings, settings_file

_OVERLONG = re.compile(
    r"context (length|window|size|limit)|too many tokens|prompt is too long"
    r"|max_model_len|`max_new_tokens` must",
    re.IGNORECASE,
)
# As vLLM, llama.cpp, TGI and Anthropic state it.
_WINDOW = re.compile(
    r"(?:context length is|context size \(|max_model_len=(?:\w+=)?|must be <=|\d (?:tokens )?>) ?(\d+)"
)
_NO_TOOLS = re.compile(r"tool|function.?call", re.IGNORECASE)
_LIBRARY_WORDS = re.compile(r"litellm\.\w+: ?|\w+Error: |\w+Exception -\s*")
_LONGEST_QUOTE = 300

_KEY_ADVICE = "Set the provider's key variable (such as ANTHROPIC_API_KEY), or TILEPORT_API_KEY."
_OWN_SERVER_KEY_ADVICE = "Set TILEPORT_API_KEY. A provider's own key is never sent to an --api-base."
_NAME_ADVICE = "Check --model and --api-base. A name starts with its provider, as in ollama_chat/NAME."


class NoModel(BadInput):
    """A request for a role that has no model."""


class ModelFault(TileportError):
    """A failure to get a reply, after which the task cannot go on."""

    exit_status = 1


class PassingFault(ModelFault):
    """A failure that may be over a little later; `wait` is the server's own estimate in seconds."""

    wait: float | None = None


class PromptTooLong(ModelFault):
    """A refusal that a shorter request may not meet. `window` is 0 unless the server has named it."""

    window = 0


class ToolsRefused(ModelFault):
    """A refusal by a server or a model that takes no tool calls."""


@dataclass
class LibraryFault(Exception):
    """What litellm raised. `kind` is the name of its class, and `wait` the server's Retry-After."""

    text: str
    kind: str = ""
    status: object = None
    wait: str = ""


def required_model(settings: Settings, role: Role) -> str:
    if model := settings.model_for(role):
        return model
    raise NoModel(
        f"No model is set for the {role}.",
        "Pass --model PROVIDER/NAME (with --api-base URL for a server of your own), "
        f'set TILEPORT_MODEL, or write model = "PROVIDER/NAME" in {settings_file()}.',
    )


def explain_fault(
    error: LibraryFault, model: str, settings: Settings, offers_tools: bool = False
) -> ModelFault:
    """Turns it into one short message."""
    status = error.status
    first_line = redact(error.text).strip().partition("\n")[0]
    said = _LIBRARY_WORDS.sub("", first_line)[:_LONGEST_QUOTE]
    who = f"{model} at {settings.host_for(model)}"
    if status in (401, 403) or re.search(r"api[ _]key|credentials", said, re.IGNORECASE):
        # Providers quote part of the key in this message, so it is not passed on.
        advice = _OWN_SERVER_KEY_ADVICE if settings.api_base else _KEY_ADVICE
        return ModelFault(f"{who} has no key that it accepts", advice)
    if status == 429:
        return _passing(f"{who} is limiting the rate: {said}", "Wait, or check the account's quota.", error)
    if error.kind == "ContextWindowExceededError" or _OVERLONG.search(said):
        advice = "Choose a model with a larger window, or raise the server's context size."
        fault = PromptTooLong(f"the prompt is too long for {who}: {said}", advice)
        fault.window = int(stated[1]) if (stated := _WINDOW.search(error.text)) else 0
        return fault
    if offers_tools and _NO_TOOLS.search(said):
        return ToolsRefused(f"{who} takes no tool calls: {said}", "Set TILEPORT_TOOLS to false.")
    if status == 404 or "Provider NOT provided" in said:
        return ModelFault(f"{who} was not found: {said}", _NAME_ADVICE)
    if not isinstance(status, int) or status == 408 or status >= 500:
        return _passing(f"{who} did not answer: {said}", "Check that the server is up, and ask again.", error)
    return ModelFault(f"{who} refused the request: {said}", "Check --model, --api-base and the account.")


def explain_ending(reason: str | None, refusal: str, model: str) -> ModelFault | None:
    """None if the reply is the model's own, whole or up to its limit."""
    if refusal or reason == "content_filter":
        why = f": {redact(refusal)[:_LONGEST_QUOTE]}" if refusal else ""
        cause = f"{model} refused to answer, or its provider filtered the reply{why}"
        return ModelFault(cause, "Put the request in other words, or choose another model.")
    if reason in (None, "error"):
        how = "ended in an error" if reason else "was cut off"
        return PassingFault(f"the reply of {model} {how}", "Check the server, and ask again.")
    return None


def _passing(cause: str, advice: str, error: LibraryFault) -> PassingFault:
    """Retry-After is a number of seconds or a date."""
    fault = PassingFault(cause, advice)
    with contextlib.suppress(ValueError):
        is_date = error.wait[:1].isalpha()
        seconds = (
            parsedate_to_datetime(error.wait).timestamp() - time.time() if is_date else float(error.wait)
        )
        fault.wait = max(0.0, seconds)
    return fault

"""The ways in which asking a model goes wrong, each with its advice."""

import re
from dataclasses import dataclass

from workbench.agents.secrets import redact
from workbench.base.errors import BadInput, TileportError
from workbench.base.settings import Role, Settings, settings_file

_OVERLONG = re.compile(r"context (length|window|size)|too many tokens|prompt is too long", re.IGNORECASE)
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
    """A refusal that a shorter prompt may not meet."""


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


def explain_fault(error: LibraryFault, model: str, settings: Settings) -> ModelFault:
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
        fault = PassingFault(f"{who} is limiting the rate: {said}", "Wait, or check the account's quota.")
        fault.wait = _retry_after(error)
        return fault
    if error.kind == "ContextWindowExceededError" or _OVERLONG.search(said):
        advice = "Choose a model with a larger window, or raise the server's context size."
        return PromptTooLong(f"the prompt is too long for {who}: {said}", advice)
    if status == 404 or "Provider NOT provided" in said:
        return ModelFault(f"{who} was not found: {said}", _NAME_ADVICE)
    if not isinstance(status, int) or status == 408 or status >= 500:
        return PassingFault(f"{who} did not answer: {said}", "Check that the server is up, and ask again.")
    return ModelFault(f"{who} refused the request: {said}", "Check --model, --api-base and the account.")


def _retry_after(error: LibraryFault) -> float | None:
    try:
        return max(0.0, float(error.wait))
    except ValueError:
        return None

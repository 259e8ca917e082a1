"""Typed settings. A flag wins over the environment, and the environment over the settings file."""

import os
import shlex
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, get_args
from urllib.parse import urlsplit

from platformdirs import user_config_path
from pydantic import Field, PositiveInt, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, EnvSettingsSource, PydanticBaseSettingsSource, SettingsConfigDict

from workbench.base.errors import BadInput, Place
from workbench.base.text import without_bom

FILE_VERSION = 1
ENVIRONMENT_PREFIX = "TILEPORT_"

Role = Literal["analyst", "translator", "repairer", "tuner"]
ROLES: tuple[Role, ...] = get_args(Role)

_Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
_Price = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Settings(BaseSettings):
    """The user's choices of models, limits and GPU.

    The limits hold for one task: a draft, a repair or a re-prompt. Prices are dollars a million tokens.
    """

    model_config = SettingsConfigDict(
        env_prefix=ENVIRONMENT_PREFIX, env_ignore_empty=True, frozen=True, extra="forbid"
    )

    model: str | None = None
    analyst_model: str | None = None
    translator_model: str | None = None
    repairer_model: str | None = None
    tuner_model: str | None = None
    api_base: str | None = None
    api_key: SecretStr | None = None
    max_attempts: PositiveInt = 4
    max_steps: PositiveInt = 40
    max_tokens: PositiveInt = 500_000
    max_cost: _Positive = 1.0
    max_reply_tokens: PositiveInt = 12_000
    max_thinking_tokens: PositiveInt = 20_000
    effort: Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"] | None = None
    tools: bool | None = None
    context_window: PositiveInt | None = None
    stall_seconds: _Positive = 90.0
    thinking_seconds: _Positive = 600.0
    prompt_price: _Price | None = None
    reply_price: _Price | None = None
    gpu_prefix: str | None = None
    gpu_python: str = "python3"

    @classmethod
    def settings_customise_sources(
        cls, settings_cls: type[BaseSettings], init_settings: PydanticBaseSettingsSource, *_: Any, **__: Any
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        # load_settings merges the layers itself, so that it can say which one holds a bad value.
        return (init_settings,)

    @field_validator("api_base")
    @classmethod
    def _is_web_address(cls, value: str | None) -> str | None:
        if value is not None and not _host_of(value):
            raise ValueError("it should be an address such as http://localhost:8000/v1")
        return value

    @field_validator("gpu_prefix")
    @classmethod
    def _is_command(cls, value: str | None) -> str | None:
        shlex.split(value or "")
        return value

    def model_for(self, role: Role) -> str | None:
        own: str | None = getattr(self, f"{role}_model")
        return own or self.model

    @property
    def models(self) -> list[str]:
        return list(dict.fromkeys(model for role in ROLES if (model := self.model_for(role))))

    def destination(self) -> str:
        """Says where a kernel's source goes when an agent is asked."""
        if not self.models:
            return "No model is set: nothing leaves this machine"
        return "Source goes to " + " and ".join(f"{model} at {self.host_for(model)}" for model in self.models)

    def host_for(self, model: str) -> str:
        provider = model.partition("/")[0].upper() if "/" in model else "OPENAI" if "gpt" in model else ""
        # litellm follows these variables, so the screen has to.
        redirect = os.environ.get(f"{provider}_BASE_URL") or os.environ.get(f"{provider}_API_BASE")
        return _host_of(self.api_base or redirect or "") or "its provider"


def settings_file() -> Path:
    """The user's own file. A workspace has none: it may come from elsewhere and must not redirect keys."""
    return user_config_path("tileport") / "settings.toml"


def load_settings(model: str | None = None, api_base: str | None = None) -> Settings:
    """The arguments are the values of `--model` and `--api-base`."""
    path = settings_file()
    environment = EnvSettingsSource(Settings)()
    flags = {key: value for key, value in {"model": model, "api_base": api_base}.items() if value}
    values: dict[str, Any] = {}
    for layer in (_read_file(path), environment, flags):
        if "model" in layer:
            values = {key: value for key, value in values.items() if not key.endswith("_model")}
        values |= layer
    try:
        return Settings(**values)
    except ValidationError as error:
        problem = error.errors()[0]
        key = str(problem["loc"][0])
        if key in flags:
            origin = "--" + key.replace("_", "-")
        else:
            origin = ENVIRONMENT_PREFIX + key.upper() if key in environment else str(path)
        reason = problem["msg"].removeprefix("Value error, ")
        raise BadInput(f"{key} cannot be used: {reason}", "Correct or remove it.", Place(origin)) from None


def _read_file(path: Path) -> dict[str, Any]:
    place = Place(str(path))
    try:
        values = tomllib.loads(without_bom(path.read_text("utf-8")))
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError) as error:
        raise BadInput(f"the settings cannot be read: {error}", "Correct or remove it.", place) from None
    version = values.pop("version", FILE_VERSION)
    if version != FILE_VERSION:
        cause = f"the settings are of version {version!r}, and this tileport reads version {FILE_VERSION}"
        raise BadInput(cause, "Upgrade tileport, or correct the version.", place)
    if "api_key" in values:
        raise BadInput("a key does not belong in this file", "Move it to TILEPORT_API_KEY.", place)
    known = [name for name in Settings.model_fields if name != "api_key"]
    if unknown := [key for key in values if key not in known]:
        raise BadInput(f"{unknown[0]} is not a setting", f"The settings are: {', '.join(known)}.", place)
    return values


def _host_of(address: str) -> str:
    """Host and port without any password; empty unless this is a web address."""
    try:
        parts = urlsplit(address)
    except ValueError:
        return ""
    return parts.netloc.rpartition("@")[2] if parts.scheme in ("http", "https") else ""

"""Which key reaches which server, and that litellm contacts no other. Every server here is on loopback."""

import contextlib
import os
import signal

import pytest

from tests.support.model_server import ModelServer, Reply
from workbench.agents import provider
from workbench.agents.client import ModelClient, ModelPrompt
from workbench.agents.faults import ModelFault
from workbench.base.jobs import Job
from workbench.base.settings import Settings

pytestmark = pytest.mark.slow

OURS = "tileport-key-0123456789"
VARIABLES = """
    OPENAI_API_KEY OPENAI_ORGANIZATION OPENAI_ORG_ID OPENAI_PROJECT_ID ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN
    AZURE_API_KEY AZURE_AD_TOKEN GEMINI_API_KEY GOOGLE_API_KEY OLLAMA_API_KEY HOSTED_VLLM_API_KEY
    OPENROUTER_API_KEY MISTRAL_API_KEY AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_BEARER_TOKEN_BEDROCK
""".split()  # noqa: SIM905
MODELS = [
    "openai/gpt-4o",
    "anthropic/claude-sonnet-4-5",
    "azure/deployment",
    "gemini/gemini-2.5-pro",
    "bedrock/anthropic.claude-3-haiku-20240307-v1:0",
    "ollama_chat/small",
    "hosted_vllm/small",
    "openrouter/someone/small",
    "mistral/small",
    "groq/small",
]
# Loaded into the worker. Python calls it after tileport's own hooks, so it sees what they let through.
WATCH = """
import sys

def watch(event, arguments):
    if event in ("socket.getaddrinfo", "socket.connect"):
        host, port = arguments[:2] if event == "socket.getaddrinfo" else arguments[1][:2]
        with open({log!r}, "a") as log:
            print(host.decode() if isinstance(host, bytes) else host, port, file=log)
        if host not in ("127.0.0.1", b"127.0.0.1"):
            raise PermissionError("not on loopback")

def start(event, arguments):
    if event == "import" and arguments[0].startswith("litellm") and not started:
        started.append(sys.addaudithook(watch))

started = []
sys.addaudithook(start)
"""


@pytest.fixture
def contacted(monkeypatch, tmp_path):
    """Gives new workers, started with a secret in every variable, and tells where they tried to connect."""
    log, workers = tmp_path / "connections", {}
    (tmp_path / "sitecustomize.py").write_text(WATCH.format(log=str(log)))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    for name in VARIABLES:
        monkeypatch.setenv(name, f"secret-{name}")
    monkeypatch.setattr(provider, "_workers", workers)
    yield lambda: {
        f"http://{line.replace(' ', ':')}/v1" for line in log.read_text().splitlines() if "None" not in line
    }
    for each in workers.values():
        os.kill(each.worker.pid, signal.SIGKILL)


def heard(server, **settings):
    """The heads and bodies of the requests that one question causes."""
    server.script[:] = [Reply("no", status=400)]
    server.heads.clear()
    server.requests.clear()
    with contextlib.suppress(ModelFault):
        ModelClient(Settings(**settings), "analyst", Job()).ask(lambda: [ModelPrompt("Be brief.", "Speak.")])
    assert server.heads, settings
    return f"{server.heads} {server.requests}"


def test_a_named_server_gets_only_our_key_and_no_other_is_contacted(contacted):
    with ModelServer() as server, ModelServer(["never asked for"]) as other:
        for model in MODELS:
            assert "secret-" not in heard(server, model=model, api_base=server.api_base), model
            request = heard(server, model="a/b", analyst_model=model, api_base=server.api_base, api_key=OURS)
            assert OURS in request and "secret-" not in request, model

        server.script[:] = [Reply(status=307, headers={"Location": f"{other.api_base}/chat/completions"})]
        server.script *= 3
        with pytest.raises(ModelFault, match="did not answer"):
            client = ModelClient(Settings(model=server.model, api_base=server.api_base), "analyst", Job())
            client.ask(lambda: [ModelPrompt("Be brief.", "Speak.")])
    assert not other.requests
    assert contacted() == {server.api_base}


def test_a_provider_gets_its_own_key_and_ours_only_if_it_is_meant(contacted, monkeypatch):
    with ModelServer() as server:
        # Only looked up, since nothing here redirects it.
        hosted = Settings(model="anthropic/claude-sonnet-4-5", api_key=OURS)
        assert not provider.find_model(hosted.model, hosted, Job()).takes_key

        for name in ("OPENAI_BASE_URL", "DEEPINFRA_API_BASE"):
            monkeypatch.setenv(name, server.api_base)
        assert "secret-OPENAI_API_KEY" in heard(server, model="openai/x")
        request = heard(server, model="openai/x", api_key=OURS)
        assert OURS in request and "secret-OPENAI_API_KEY" not in request

        keyless = "deepinfra/small"
        assert OURS in heard(server, model=keyless, api_key=OURS)
        server.heads.clear()
        for settings in (
            {"model": keyless},
            {"model": "openai/x", "analyst_model": keyless, "api_key": OURS},
        ):
            with contextlib.suppress(ModelFault):
                ModelClient(Settings(**settings), "analyst", Job()).ask(lambda: [ModelPrompt("", "Speak.")])
        assert not any("secret-" in head or OURS in head for head in server.heads)
    assert contacted() == {server.api_base}


def test_a_worker_that_dies_is_replaced():
    with ModelServer(["one", "two"]) as server:
        client = ModelClient(Settings(model=server.model, api_base=server.api_base), "analyst", Job())
        assert client.ask(lambda: [ModelPrompt("", "Speak.")]).text == "one"
        os.kill(provider._workers[None].worker.pid, signal.SIGKILL)
        assert client.ask(lambda: [ModelPrompt("", "Speak.")]).text == "two"

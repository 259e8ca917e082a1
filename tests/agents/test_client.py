"""The real litellm against a scripted server: streaming, every fault, and the budget."""

import subprocess
import sys

import pytest

from tests.support.model_server import ModelServer, Reply
from workbench.agents.client import ModelClient, ModelPrompt
from workbench.agents.faults import ModelFault, NoModel
from workbench.base.jobs import Cancelled, Job, Output, ReplyChunk
from workbench.base.settings import Settings

pytestmark = pytest.mark.slow

SHORT = ModelPrompt("Be brief.", "Say something.")
LONG = ModelPrompt("Be brief.", "word " * 3000)
KEY = "sk-test-0123456789abcdefghij"
OVERLONG = Reply("This model's maximum context length is 2048 tokens", status=400)


class Line:
    def __init__(self, server, **settings):
        self.events = []
        self.job = Job(self.events.append)
        settings = Settings(**{"model": server.model, "api_base": server.api_base} | settings)
        self.client = ModelClient(settings, "analyst", self.job)

    def ask(self, *prompts):
        return self.client.ask(lambda: prompts or [SHORT])

    def fault(self, *prompts):
        with pytest.raises(ModelFault) as raised:
            self.ask(*prompts)
        assert raised.value.next_step
        assert "Traceback" not in str(raised.value) and "litellm." not in str(raised.value)
        return str(raised.value)

    def heard(self, kind):
        return [event.text for event in self.events if isinstance(event, kind)]


def test_a_reply_streams_and_is_billed_by_the_servers_count():
    text = "A reply long enough to arrive in several pieces. " * 4
    with ModelServer([Reply(text, usage=(1000, 500))]) as server:
        line = Line(server, prompt_price=2, reply_price=10)
        assert line.ask().text == text
    assert len(line.heard(ReplyChunk)) > 3 and "".join(line.heard(ReplyChunk)) == text
    assert (line.client.usage.tokens, line.client.usage.attempts) == (1500, 1)
    assert line.client.usage.cost == pytest.approx(0.007)


def test_a_known_model_is_priced_from_litellms_table():
    with ModelServer(["yes"]) as server:
        line = Line(server, model="openai/gpt-4o")
        line.ask()
    assert 0 < line.client.usage.cost < 0.01


def test_an_unknown_price_is_said_once_and_tokens_still_count():
    with ModelServer(["one", "two"]) as server:
        line = Line(server)
        line.ask()
        line.ask()
    assert sum("price of openai/scripted is unknown" in text for text in line.heard(Output)) == 1
    assert line.client.usage.cost is None and line.client.usage.tokens > 0


@pytest.mark.parametrize("name", ["my-model", "Someone/My-Model"])
def test_a_name_without_a_provider_goes_to_the_given_server_as_it_is(name):
    with ModelServer(["yes"]) as server:
        assert Line(server, model=name).ask().text == "yes"
    assert server.requests[0]["model"] == name


PASSING_FAULTS = {
    "rate limit": (Reply("slow down", status=429), "limiting the rate"),
    "server error": (Reply("overloaded", status=503), "did not answer"),
    "stall": (Reply("half a rep", ending="stall"), "sent nothing for"),
    "cut": (Reply("half a rep", ending="cut"), "cut off"),
    "dropped": (Reply("half a rep", ending="drop"), "cut off"),
}


@pytest.mark.parametrize("kind", PASSING_FAULTS)
def test_a_passing_fault_is_retried_and_then_given_up_with_one_message(kind):
    fault, words = PASSING_FAULTS[kind]
    with ModelServer(["warm", fault, "whole", fault, fault, fault, "never asked for"]) as server:
        Line(server).ask()
        line = Line(server, stall_seconds=3 if kind == "stall" else 30)
        assert line.ask().text == "whole"
        assert words in line.fault()
    assert server.script == ["never asked for"]


def test_the_servers_own_wait_is_kept_unless_it_is_too_long():
    soon, late = (Reply(status=429, headers={"Retry-After": wait}) for wait in ("0.01", "3600"))
    with ModelServer([soon, "yes", late, "never asked for"]) as server:
        line = Line(server)
        line.ask()
        assert "limiting the rate" in line.fault()
    assert any("again in 0.01 s" in text for text in line.heard(Output))
    assert len(server.requests) == 3


def test_a_wrong_key_is_not_retried_or_shown(monkeypatch, capfd):
    monkeypatch.setenv("TILEPORT_API_KEY", KEY)
    with ModelServer([Reply(f"Incorrect key: {KEY[:14]}", status=401)]) as server:
        line = Line(server, api_key=KEY)
        message = line.fault()
    assert server.keys == [KEY]
    assert "no key that it accepts" in message
    assert KEY[:10] not in message + repr(line.events) + "".join(capfd.readouterr())


def test_a_key_is_masked_in_the_prompt_and_across_the_pieces_of_a_reply(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with ModelServer(["x" * 30 + KEY + " sk-"]) as server:
        line = Line(server)
        answer = line.ask(ModelPrompt("", f"my key is {KEY}"))
    assert KEY not in server.prompts[0]
    assert answer.text == "".join(line.heard(ReplyChunk)) == "x" * 30 + "[hidden] sk-"


def test_an_unknown_model_is_not_retried():
    with ModelServer([Reply("no such model", status=404)]) as server:
        assert "was not found" in Line(server).fault()
    assert len(server.requests) == 1


def test_the_longest_prompt_that_fits_the_window_is_sent():
    with ModelServer(["yes"]) as server:
        line = Line(server, context_window=3000)
        line.ask(LONG, SHORT)
        assert "do not fit the window" in line.fault(LONG)
    assert [SHORT.user in prompt for prompt in server.prompts] == [True]
    assert server.requests[0]["max_tokens"] < 3000


def test_a_prompt_that_the_server_finds_too_long_is_shortened():
    with ModelServer([OVERLONG, "yes", OVERLONG]) as server:
        line = Line(server)
        assert line.ask(LONG, SHORT).text == "yes"
        assert "too long" in line.fault(LONG, SHORT)
    assert [SHORT.user in prompt for prompt in server.prompts] == [False, True, True]


@pytest.mark.parametrize(
    ("limit", "settings"),
    [
        ("max_tokens", {"max_tokens": 5000}),
        ("max_cost", {"max_cost": 0.05, "prompt_price": 10, "reply_price": 10}),
    ],
)
def test_no_request_is_made_that_could_pass_a_limit(limit, settings):
    with ModelServer([Reply("yes", usage=(4000, 500))]) as server:
        line = Line(server, **settings)
        line.ask()
        assert limit in line.fault()
    assert [body["max_tokens"] <= 5000 for body in server.requests] == [True]


def test_a_server_that_ignores_the_reply_limit_is_hung_up_on():
    with ModelServer([Reply("word " * 400, ending="stall")]) as server:
        line = Line(server, max_reply_tokens=100)
        assert line.ask().truncated
        assert server.hung_up.wait(20)
    assert line.client.usage.reply_tokens < 120


def test_cancelling_ends_a_stalled_stream_and_closes_the_connection():
    with ModelServer([Reply("half a rep", ending="stall")]) as server:
        job = Job(lambda event: isinstance(event, ReplyChunk) and job.cancel())
        client = ModelClient(Settings(model=server.model, api_base=server.api_base), "analyst", job)
        with pytest.raises(Cancelled):
            client.ask(lambda: [SHORT])
        assert server.hung_up.wait(20)
    assert len(server.requests) == 1


def test_without_a_model_nothing_is_sent_and_the_message_says_how_to_set_one():
    with ModelServer() as server, pytest.raises(NoModel, match=r"(?s)--model.*TILEPORT_MODEL.*settings.toml"):
        Line(server, model=None)
    assert not server.requests


def test_starting_tileport_does_not_import_litellm():
    code = (
        "import sys, workbench.cli.main, screens.app, workbench.agents.agents;"
        "assert 'litellm' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0

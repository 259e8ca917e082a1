"""The real litellm against a scripted server: streaming, every fault, and the budget."""

import re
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
    "error": (Reply("half a rep", ending="error"), "did not answer|cut off|ended in an error"),
    "network error": (Reply("half a rep", ending="network_error"), "ended in an error"),
    "dropped": (Reply("half a rep", ending="drop"), "cut off"),
}


@pytest.mark.parametrize("kind", PASSING_FAULTS)
def test_a_passing_fault_is_retried_and_then_given_up_with_one_message(kind):
    fault, words = PASSING_FAULTS[kind]
    with ModelServer(["warm", fault, "whole", fault, fault, fault, "never asked for"]) as server:
        Line(server).ask()
        line = Line(server, stall_seconds=3 if kind == "stall" else 30)
        assert line.ask().text == "whole"
        assert re.search(words, line.fault())
    assert server.script == ["never asked for"]


@pytest.mark.parametrize("status", [429, 503])
def test_the_servers_own_wait_is_kept_unless_it_is_too_long(status):
    waits = "0.01", "Fri, 01 Jan 2100 00:00:00 GMT"
    soon, late = (Reply(status=status, headers={"Retry-After": wait}) for wait in waits)
    with ModelServer([soon, "yes", late, "never asked for"]) as server:
        line = Line(server)
        line.ask()
        line.fault()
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
    with ModelServer([OVERLONG, "yes", OVERLONG, OVERLONG, OVERLONG]) as server:
        line = Line(server)
        assert line.ask(LONG, SHORT).text == "yes"
        assert "too long" in line.fault(LONG, SHORT)
    assert [SHORT.user in prompt for prompt in server.prompts[:3]] == [False, True, True]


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
    assert len(server.requests) == 1 and client.usage.prompt_tokens == SHORT.tokens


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


@pytest.mark.parametrize(
    "refusal",
    [
        "This model's maximum context length is 16384 tokens. However, you requested 18000 tokens",
        "max_tokens=12000 cannot be greater than max_model_len=max_total_tokens=16384.",
        "the request exceeds the available context size, try increasing it",
    ],
)
def test_a_server_with_a_small_window_gets_a_smaller_reply_limit_and_the_same_prompt(refusal):
    prompt = ModelPrompt("", "word " * 6000)
    with ModelServer([Reply(refusal, status=400), "yes"]) as server:
        assert Line(server).ask(prompt, SHORT).text == "yes"
    assert [body["max_tokens"] + 6000 <= 16384 for body in server.requests] == [False, True]
    assert server.prompts[0] == server.prompts[1]


@pytest.mark.parametrize(
    "reply",
    [Reply("half a rep", ending="content_filter"), Reply(deltas=[{"role": "assistant", "refusal": "No."}])],
)
def test_a_refusal_is_no_reply_and_is_not_retried(reply):
    with ModelServer([reply, "never asked for"]) as server:
        line = Line(server)
        assert "refused to answer" in line.fault()
    assert len(server.requests) == 1 and line.client.usage.prompt_tokens > 0


def test_hidden_thinking_is_no_stall_and_has_room_of_its_own():
    with ModelServer([Reply("yes", silence=0.5)]) as server:
        assert Line(server, effort="high", stall_seconds=0.1).ask().text == "yes"
    (body,) = server.requests
    assert (body["reasoning_effort"], body["max_tokens"]) == ("high", 32_000)


def test_a_model_that_turns_out_to_think_is_asked_again_with_room_for_it():
    with ModelServer([Reply(deltas=[{"reasoning_content": "hm"}], ending="length"), "yes"]) as server:
        line = Line(server)
        assert line.ask().text == "yes"
    assert [body["max_tokens"] for body in server.requests] == [12_000, 32_000]
    assert line.client.usage.attempts == 1


def test_a_request_that_is_cancelled_before_its_first_word_is_costed():
    with ModelServer([Reply(ending="stall")]) as server:
        line = Line(server, prompt_price=2, reply_price=10)
        server.next_reply = lambda: line.job.cancel() or Reply(ending="stall")
        with pytest.raises(Cancelled):
            line.ask(LONG)
    assert line.client.usage.cost == pytest.approx(LONG.tokens * 2e-6)


def from_anthropic(*blocks, stop, **usage):
    start = {"id": "1", "type": "message", "role": "assistant", "content": [], "model": "m"}
    events = [{"type": "message_start", "message": {**start, "usage": {"input_tokens": 10, **usage}}}]
    for index, (block, *deltas) in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": block})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    end = {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 100}}
    return Reply(events=[*events, end, {"type": "message_stop"}])


def test_anthropic_gets_its_signed_thinking_back_and_its_cache_is_marked_and_priced():
    thinking = (
        {"type": "thinking", "thinking": ""},
        {"type": "thinking_delta", "thinking": "hm"},
        {"type": "signature_delta", "signature": "signed"},
    )
    call = (
        {"type": "tool_use", "id": "toolu_1", "name": "check", "input": {}},
        {"type": "input_json_delta", "partial_json": "{}"},
    )
    cached = {"cache_read_input_tokens": 10_000, "cache_creation_input_tokens": 1000}
    script = [from_anthropic(thinking, call, stop="tool_use", **cached), from_anthropic(stop="refusal")]
    tools = [{"type": "function", "function": {"name": "check", "parameters": {"type": "object"}}}]
    with ModelServer(script) as server:
        line = Line(server, model="anthropic/claude-sonnet-4-5", effort="low")
        message = line.ask(ModelPrompt("Be brief.", "Check.", tools=tools)).message
        assert line.client.usage.cost == pytest.approx((10 * 3 + 10_000 * 0.3 + 1000 * 3.75 + 100 * 15) / 1e6)
        steps = [message, {"role": "tool", "tool_call_id": "toolu_1", "content": "passed"}]
        assert "refused to answer" in line.fault(ModelPrompt("Be brief.", "Check.", steps, tools))
    first, said, result = server.requests[1]["messages"]
    assert said["content"][0] == {"type": "thinking", "thinking": "hm", "signature": "signed"}
    assert "cache_control" in str(first) and "cache_control" in str(result)

import pytest

from tests.support.model_server import edit_reply, file_reply
from workbench.agents.replies import Setback, changed_text, read_reply

FILE = "fn f() {\n    let a = 1;\n    let b = a + a;\n    g();\n    g();\n}\n"


def changed(reply, current=FILE):
    return changed_text(read_reply(reply), current, "rust")


def test_a_fence_is_the_whole_file_and_the_rest_is_prose():
    reply = file_reply("fn g() {}", prose="<think>```rust\n</think>Before.") + "After."
    assert changed(reply) == "fn g() {}\n"
    assert read_reply(reply).prose == "Before.\n\nAfter."


def test_prose_and_quotations_change_nothing():
    reply = "It adds:\n```text\na + a\n```"
    assert changed(reply) is None
    assert read_reply(reply).prose == reply


@pytest.mark.parametrize(
    "reply",
    [
        edit_reply("    let a = 1;", "    let a = 2;"),
        edit_reply("let a = 1;  ", "    let a = 2;"),
        edit_reply("a = 1", "a = 2"),
        edit_reply("a = 1", "a = 3") + edit_reply("a = 3", "a = 2"),
        "```diff\n" + edit_reply("a = 1", "a = 2", prose="") + "```",
        edit_reply("a = 1", "a = 2").replace("\n", "\r\n"),
    ],
)
def test_edits_apply(reply):
    assert changed(reply) == FILE.replace("a = 1", "a = 2")


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (edit_reply("    g();", ""), "matches in 2 places"),
        (edit_reply("    let b = a * a;", ""), "(?s)nearest lines.*a \\+ a"),
        (edit_reply("", "more"), "searches for nothing"),
        ("<<<<<<< SEARCH\ng();\n", "=======` line is still due"),
        ("g();\n>>>>>>> REPLACE\n", "no `<<<<<<< SEARCH`"),
        ("```rust\nfn f() {", "```` line is still due"),
        (file_reply("a") + file_reply("b"), "several code blocks"),
        (file_reply("a") + "Cargo.toml:\n```toml\n[dependencies]\n```", "only the one rust file"),
    ],
)
def test_a_malformed_reply_gives_its_reason(reply, reason):
    with pytest.raises(Setback, match=reason):
        changed(reply)

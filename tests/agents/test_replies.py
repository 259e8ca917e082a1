import pytest

from tests.support.model_server import edit_reply, file_reply
from workbench.agents.replies import Setback, TextEdit, apply_edits, changed_text, read_reply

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
        edit_reply("let a = 1;", "let a = 2;"),
        edit_reply("\tlet a = 1;\n\tlet b = a + a;", "\tlet a = 2;\n\tlet b = a + a;"),
        edit_reply("a = 1", "a = 2"),
        edit_reply("a = 1", "a = 3") + edit_reply("a = 3", "a = 2"),
        "```diff\n" + edit_reply("a = 1", "a = 2", prose="") + "```",
        edit_reply("a = 1", "a = 2").replace("\n", "\r\n"),
    ],
)
def test_edits_apply(reply):
    for file in (FILE, "\ufeff" + FILE.replace("\n", "\r\n")):
        assert changed(reply, file) == file.replace("a = 1", "a = 2")


@pytest.mark.parametrize("file", [FILE, FILE.replace("    ", "\t")])
@pytest.mark.parametrize(("mark", "end"), [("", "\n"), ("\ufeff", "\r\n")])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("let a = 1;", "let a = 2;"),
        ("let a = 1;", ""),
        ("let a = 1;\n", ""),
        ("fn f() {", "// a\u2028b\nfn f() {"),
        ("a + a;", "a + a;\n"),
        ("\n}", "\n\n}"),
    ],
)
def test_a_text_edit_does_exactly_what_it_says(file, mark, end, old, new):
    edited = apply_edits([TextEdit(old, new)], mark + file.replace("\n", end))
    assert edited == mark + file.replace(old, new).replace("\n", end)


def test_a_text_edit_keeps_mixed_line_ends_and_guesses_no_place():
    assert apply_edits([TextEdit("b\nc", "c\nb")], "a\nb\r\nc\r\nd\n") == "a\nc\r\nb\r\nd\n"
    for old, text in [("g();", "g();\nlet a = g();\n"), ("a\na", "a\na\na"), ("  a;", "\ta;\n")]:
        with pytest.raises(Setback):
            apply_edits([TextEdit(old, "")], text)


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

from hypothesis import given
from hypothesis import strategies as st

from workbench.workspace.diffs import apply_hunks, carry_lines, hunks, merge

texts = st.text("ab\n\r\x0c", max_size=30)
BASE = "".join(f"line {number}\n" for number in range(1, 10))


@given(texts, texts)
def test_all_hunks_give_the_new_text_and_none_the_old(old, new):
    assert apply_hunks(old, new, range(len(hunks(old, new)))) == new
    assert apply_hunks(old, new, ()) == old


def test_a_merge_keeps_changes_to_different_lines():
    merged = merge(BASE, BASE.replace("line 2", "mine"), BASE.replace("line 8", "theirs"))
    assert merged.text == BASE.replace("line 2", "mine").replace("line 8", "theirs")
    assert merged.conflicts == ()


def test_a_merge_keeps_my_line_ends_and_takes_them_for_no_change():
    def on_windows(text):
        return "\ufeff" + text.replace("\n", "\r\n")

    merged = merge(BASE, on_windows(BASE.replace("line 2", "mine")), BASE + "more\n")
    assert (merged.text, merged.conflicts) == (on_windows(BASE.replace("line 2", "mine") + "more\n"), ())


def test_leaving_out_the_conflicts_keeps_my_lines():
    mine = BASE.replace("line 2", "mine")
    merged = merge(BASE, mine, BASE.replace("line 2", "theirs").replace("line 8", "more"))
    assert merged.conflicts == (0,)
    assert apply_hunks(mine, merged.text, [1]) == mine.replace("line 8", "more")


def test_lines_are_followed_through_insertions_rewrites_and_indentation():
    old = "let a = x;\nlet b = a + y;\nstore(b);\n"
    new = "// note\n    let a = x;\nlet b =\n    a - y;\nstore(b);\n"
    assert carry_lines({1: "a", 2: "b", 3: "store"}, old, new) == {2: "a", 3: "b", 4: "b", 5: "store"}

import os

from workbench.base.content_store import Store, digest, trim


def test_a_digest_tells_where_its_parts_end():
    assert digest("ab", "c") != digest("a", "bc")


def test_trimming_keeps_what_was_read_last(tmp_path):
    store = Store(tmp_path)
    for age, key in enumerate("abc"):
        store.put(key, b"1234")
        os.utime(tmp_path / key, (age, age))
    store.get("a")
    trim(tmp_path, 8)
    assert [store.get(key) for key in "abc"] == [b"1234", None, b"1234"]


def test_a_damaged_entry_is_a_miss(tmp_path):
    (tmp_path / "key").write_text('{"cut')
    assert Store(tmp_path).get_json("key") is None

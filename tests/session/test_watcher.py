import queue
import threading

from workbench.session.watcher import Interest, Watcher


def test_a_file_that_comes_back_or_is_made_counts_as_saved(tmp_path):
    module, records = tmp_path / "ops.py", tmp_path / "ops.launches.jsonl"
    module.touch()
    told = queue.Queue()
    watcher = Watcher(lambda changed, new: told.put((changed, new)))
    watcher.extend(Interest(source_folders=frozenset([tmp_path])))
    threading.Thread(target=watcher.run, daemon=True).start()
    try:
        assert told.get(timeout=60) == (set(), {module})
        for path, act in ((module, module.unlink), (module, module.touch), (records, records.touch)):
            act()
            while path not in told.get(timeout=60)[0]:
                pass
    finally:
        watcher.stop()

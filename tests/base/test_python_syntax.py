import gc
import time
from concurrent.futures import ThreadPoolExecutor

from workbench.base.python_syntax import parse_module


def test_threads_may_parse_while_the_collector_switches_between_them():
    source = "x = " + "[" * 30 + "1" + "]" * 30 + "\n"

    def let_others_run(phase, info):
        time.sleep(0)

    gc.callbacks.append(let_others_run)
    try:
        with ThreadPoolExecutor(4) as pool:
            modules = list(pool.map(parse_module, [source * 40] * 40))
    finally:
        gc.callbacks.remove(let_others_run)
    assert {len(module.body) for module in modules} == {40}

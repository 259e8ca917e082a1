"""Which of an operator's outside values count as state that other code changes."""

import pytest

from workbench.model.facts import KernelRef
from workbench.source.loader import KernelLoader

FILES = {
    "shop/__init__.py": "from .settings import LIMITS as SHARED\n",
    "shop/settings.py": """
import dataclasses

FLAG = EARLY = TESTED = BY_NAME = 1
LIMITS = {"inner": {"tile": 32}}


class Base:
    INHERITED = BY_CLASS = KEPT = 1

    @classmethod
    def choose(cls, value):
        cls.BY_CLASS = value


class Config(Base):
    pass


@dataclasses.dataclass
class Options:
    gain: float = 1.0

    def boost(self):
        self.gain *= 2


options = Options()
""",
    "shop/ops.py": """
import os
from . import settings
from .settings import Config, LIMITS, options

settings.EARLY = 2
_filled, _listed, _aliased, _cache, _primed, _defaulted = {}, [], {}, {}, {}, {}
HANDLERS = {"plain": lambda x: x, "absolute": abs}


def configure(key, value):
    _filled[key] = value
    _listed.append(value)
    table = _aliased
    table.update(key=value)
    _primed.setdefault(key, value)
    _defaulted[key] = value
    HANDLERS[key] = value
    _cache.clear()


def _make():
    level = 1

    def read():
        return level

    def write(value):
        nonlocal level
        level = value

    return read, write


get_level, set_level = _make()


def operator(x, table=_defaulted):
    _cache[x] = _primed[x] = x
    return (
        (_filled, _listed, _aliased, HANDLERS, LIMITS, options.gain, get_level()),
        (settings.FLAG, settings.EARLY, settings.TESTED, settings.BY_NAME),
        (Config.INHERITED, Config.BY_CLASS, Config.KEPT),
        (os.getenv("SHOP_MODE"), os.getenv("SHOP_KEPT")),
    )
""",
    "shop/admin.py": """
from . import SHARED


def widen():
    from . import settings as chosen

    SHARED["inner"]["tile"] = 64
    setattr(chosen, "BY_NAME", 2)
""",
    "train.py": """import os
import shop.settings
shop.settings.FLAG = 2
shop.settings.Base.INHERITED += 1
os.environ["SHOP_MODE"] = "fast"
raise SystemExit("it must not be run")
""",
    "test_shop.py": "import shop.settings\nshop.settings.TESTED = 2\n",
}


@pytest.fixture
def operator(tmp_path):
    (tmp_path / "shop").mkdir()
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    return KernelRef("shop.ops:operator", str(tmp_path))


def test_each_changer_is_found_and_caches_registries_imports_and_tests_are_not(operator):
    with KernelLoader() as loader:
        facts = loader.operator_facts(operator)
    assert facts.scopes[facts.entry]["defaults"]["table"]["changed_by"] == "configure"
    assert facts.state == {
        **dict.fromkeys(("_filled", "_listed", "_aliased", "_primed"), "configure"),
        "LIMITS": "widen (admin.py:8)",
        "settings.BY_NAME": "widen (admin.py:9)",
        "options": "boost (settings.py:25)",
        "Config.BY_CLASS": "choose (settings.py:13)",
        "level": "write",
        "settings.FLAG": "train.py:3",
        "Config.INHERITED": "train.py:4",
        "$SHOP_MODE": "train.py:5",
    }


def test_changers_and_the_environment_make_a_verdict_stale_but_are_no_values(operator, tmp_path, monkeypatch):
    with KernelLoader() as loader:
        found = [loader.operator_facts(operator)]
        (tmp_path / "train.py").write_text("")
        found.append(loader.operator_facts(operator))
        monkeypatch.setenv("SHOP_KEPT", "1")
        loader.reload()
        found.append(loader.operator_facts(operator))
    assert len({each.fingerprint for each in found}) == 3
    assert len({each.scopes[""]["fingerprint"] for each in found}) == 1
    assert "SHOP_KEPT" in found[0].scopes[""]["variables"]


def test_a_default_that_is_drawn_at_import_is_no_value_and_leaves_the_verdict_standing(tmp_path):
    (tmp_path / "noisy.py").write_text(
        "import random\n"
        "import cuda.tile as ct\n"
        "@ct.kernel\n"
        "def kernel(x, seed: int, rate: float):\n"
        "    pass\n"
        "def drop(x, seed=random.getrandbits(60), *, rate=float('0.5')):\n"
        "    ct.launch(0, (1,), kernel, (x, seed, rate))\n"
    )
    found = []
    for _ in range(2):
        with KernelLoader() as loader:
            found.append(loader.operator_facts(KernelRef("noisy:drop", str(tmp_path))))
    assert found[0].fingerprint == found[1].fingerprint
    assert found[0].defaults == {"rate": 0.5}

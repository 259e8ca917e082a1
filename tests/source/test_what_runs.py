"""Each kernel here reads `N`. It is 8 if the loader is right, or else the error is given."""

import importlib.util
import sysconfig
import textwrap
import venv
from pathlib import Path

import cuda.tile
import pytest

from workbench.base.errors import Place
from workbench.intake.collect import collect
from workbench.model.facts import KernelRef, Symbol
from workbench.model.launches import ArraySpec, Launch
from workbench.source.loader import KernelLoader
from workbench.source.problems import MissingValue

HEAD = "import cuda.tile as ct; from device import query, work\n"
KERNEL = "@ct.kernel\ndef k(x):\n    return N"
DEVICE = """
import os
def query(*args):
    raise RuntimeError("no CUDA device")
def work(*args):
    os._exit(9)
    import torch
"""


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    """A loader whose Python has cuda.tile and nothing else."""
    folder = tmp_path_factory.mktemp("bare")
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", vars={"base": folder}))
    installed = Path(cuda.tile.__file__).parents[2]
    for name in ("cuda", "cutile_cache", Path(importlib.util.find_spec("typing_extensions").origin).name):
        (packages / name).symlink_to(installed / name)
    with KernelLoader(str(folder / "bin/python")) as loader:
        loader.packages = packages
        yield loader


@pytest.fixture
def load(bare, write):
    """Writes the files and loads the one kernel of the first. `{k}` places the kernel, else it comes last."""

    def load_kernel(text, others=(), name="ops.py"):
        text = textwrap.dedent(text).strip()
        text += "" if "{k}" in text or "def k(" in text else "\n{k}"
        lines = [
            textwrap.indent(KERNEL, line.partition("{k}")[0]) if "{k}" in line else line
            for line in text.splitlines()
        ]
        path = write(name, HEAD + "\n".join(lines))
        write("pyproject.toml", "")
        write("device.py", DEVICE)
        for other, content in dict(others).items():
            write(other, content)
        finder = load_kernel.finder = bare.finder()
        finder.search(str(path))
        assert not finder.problems
        [ref] = finder.kernels
        return bare.facts(ref)

    return load_kernel


def value_of_n(facts):
    return facts.functions[facts.entry].names["N"]


NEEDLESS = {
    "missing packages": "import torch, triton.language as tl, matplotlib.pyplot as plt\nN = 8",
    "a device query": "SMS = query()\nN = 8",
    "a benchmark": "N = 8\n{k}\nfor size in (1, 2):\n    print(work(size, N))\nRESULT = work()",
    "a benchmark of a table": """
        SIZES = [8]
        N = SIZES[0]
        import matplotlib.pyplot as p
        p.plot(SIZES, work(SIZES))
        """,
    "an endless loop": "while True: pass\nN = 8",
    "an exit": "import sys\nif not query():\n    sys.exit('no GPU')\nraise SystemExit\nN = 8",
    "the environment": "import os\nHOME = os.environ['TILEPORT_UNSET']\nN = 8",
    "a command line": """
        import argparse
        p = argparse.ArgumentParser()
        p.add_argument('a')
        A = p.parse_args()
        N = 8
        """,
    "a notebook": "get_ipython().system('nvidia-smi')\nN = 4\nwork(N)\nN = 8",
    "a launch": """
        N = 8
        {k}
        def run():
            work()
            ct.launch(0, (1,), k.replace_hints(), ())
        out = run()
        """,
    "a star": "from absent import *\nN = 8",
    "one name of two": "from math import no_such_name, sqrt\nN = int(sqrt(64))",
    "a submodule": "import cuda.tile, cuda.absent\nN = cuda.tile.cdiv(15, 2)",
    "an item": "C = {'n': 8, 'sms': query()}\nN, SMS = C['n'], query()",
    "a stored item": "C = {'n': 8}\nC['sms'] = query()\nN = C['n']",
    "a copy": "T = [8]\ndef bench():\n    sorted(T).append(work())\nbench()\nN = T[0]",
    "a benchmark of the settings": """
        import dataclasses, torch
        @dataclasses.dataclass
        class C:
            n: int = 8
            runs: int = 0
        c, times = C(), []
        N = c.n
        def bench(c):
            c.runs += 1
            times.append(work(torch.ones(c.n)))
        bench(c)
        """,
    "a later file": "import os\nN = 8 * os.path.exists(__file__)\nopen('out', 'w').write(work())",
    "a log": """
        import logging
        log = logging.getLogger()
        def size(): return log.info('') or 8
        log.info(query())
        N = size()
        """,
    "another variable": "import os\nos.environ['ARCH'] = query()\nN = int(os.getenv('TILEPORT_UNSET', 8))",
    "an exit with a result": "STATUS = query()\nN = 8\nraise SystemExit(STATUS)",
    "other random numbers": "import random, torch\nX = torch.randn(4)\nN = random.choice([8])",
    "a with": "import warnings\nwith warnings.catch_warnings():\n    import absent, math\nN = math.isqrt(64)",
    "another package's kernel": "import warp\n@warp.kernel\ndef other(x): ...\nN = 8",
    "cuda.tile only with a GPU": "if query():\n    import cuda.tile as ct\nelse:\n    ct = None\nN = 8",
    "a table of types": "import torch\nN = {torch.float16: 8, torch.float: 4}[torch.half]",
    "a default": """
        import torch
        def size(x: torch.nn.Module = None, d=torch.device('cuda')): return 8
        N = size()
        """,
    "a field": """
        import dataclasses, torch
        @dataclasses.dataclass(frozen=True)
        class C:
            dtype: torch.dtype = torch.float16
            stream: torch.cuda.Stream = torch.cuda.Stream()
            n: int = 8
        N = C().n
        """,
    "a host class": """
        import torch
        class Op(torch.autograd.Function):
            SMS = query()
            SIZE = 8
            @staticmethod
            @torch.amp.custom_fwd(device_type="cuda")
            def forward(ctx, x: torch.Tensor): ...
            @staticmethod
            {k}
        N = Op.SIZE
        """,
    "annotations": "import torch, cupy\nN = 8\n@ct.kernel\ndef k(x: torch.Tensor, y: cupy.ndarray): return N",
    "a guarded import": "try:\n    import cupy\nexcept ImportError:\n    raise SystemExit(1)\nN = 8",
    "a flag": """
        try:
            import torch
            import cuda.tile as ct
            HAS_ALL = True
        except ImportError:
            HAS_ALL = False
        if HAS_ALL:
            N = 8
            {k}
        """,
    "a condition that fails": "if query():\n    N = 8\n    {k}\nelse:\n    k = None",
    "a condition that is false": "import os\nif os.path.exists('/no/gpu'):\n    N = 8\n    {k}",
    "a main guard": "if __name__ == '__main__':\n    N = 8\n    {k}\n    work()",
    "a test": """
        import pytest
        torch = pytest.importorskip('torch')
        N = 8
        @pytest.mark.gpu
        def test():
            {k}
        """,
    "a layer": """
        import torch
        N = 8
        {k}
        class Layer(torch.nn.Module):
            def __init__(self):
                self.tuned = k.replace_hints(occupancy=2)
        layer = Layer()
        """,
    "a wrapper": "N = 8\ndef tuned(kernel): return [kernel]\n@tuned\n{k}",
}


@pytest.mark.parametrize("case", NEEDLESS)
def test_what_a_kernel_does_not_need_neither_runs_nor_matters(load, case):
    assert value_of_n(load(NEEDLESS[case])) == 8


SETTER = "N = 1\ndef set_n(n):\n    global N\n    N = n\n"
CLOSURE = """
def make(n):
    def set_n(value):
        nonlocal n
        n = value
    return set_n, lambda: n
set_n, get_n = make(1)
"""
FILE = "import pathlib\nP = pathlib.Path(__file__).with_name('n.txt')\n"
NEEDED = {
    "a closure": CLOSURE + "set_n(8)\nN = get_n()",
    "a closure, through a table": CLOSURE + "set_n(8)\nT = {}\nT['n'] = get_n()\nN = T['n']",
    "a default value": "def add(n, kept=[]):\n    kept += [n]\n    return kept\nadd(3)\nN = sum(add(5))",
    "a function's attribute": "def f(): f.n += 7\nf.n = 1\nf()\nN = f.n",
    "a bound method": "T = []\nadd = T.append\nadd(8)\ndel add\nN = sum(T)",
    "a list of hooks": SETTER + "HOOKS = []\nHOOKS.append(set_n)\nfor hook in HOOKS: hook(8)",
    "a count of instances": "class C:\n    n = 7\n    def __init__(s): type(s).n += 1\nc = C()\nN = C.n",
    "a package's object": "import decimal as d\nc = d.getcontext()\nc.prec = 8\nN = d.getcontext().prec",
    "vars": "N = 1\nvars().update(N=8)",
    "a file": FILE + "P.write_text('8')\nN = int(P.read_text()) if P.exists() else 1",
    "a package's state": "import decimal as d\nd.getcontext().prec = 1\nN = float(d.Decimal(83) / 10)",
    "a call": "def size(): return 4\nN = size()\nN *= 2",
    "a loop": "N = 0\nfor i in range(8):\n    N += 1",
    "a global": SETTER + "set_n(8)",
    "a global, indirectly": SETTER
    + "class A:\n    def go(self): set_n(8)\ndef make(): return A()\na = make()\na.go()",
    "a base class": SETTER + "class A:\n    def __init__(self): set_n(8)\nclass B(A): ...\nB()",
    "a callback": SETTER + "list(map(set_n, [8]))",
    "a container": "def size(): return 8\nT = {'n': 1}\nT.update(n=size())\nN = T['n']",
    "an alias": "def size(): return 8\nT = {'a': [1]}\nA = T['a']\nA[0] = size()\nN = T['a'][0]",
    "a loop's alias": "T = [[1]]\nfor each in T:\n    each[0] = 8\nN = T[0][0]",
    "a parameter": "def fill(t): t['n'] = 8\ndef prepare(u): fill(u)\nT = {'n': 1}\nprepare(T)\nN = T['n']",
    "a result": "T = {'n': 1}\ndef table(): return T\nt = table()\nt['n'] = 8\nN = T['n']",
    "a method": "class C:\n    n = 1\n    def grow(self): self.n = 8\nc = C()\nc.grow()\nN = c.n",
    "a registry": "T = {'f': int}\ndef add(f): T[f.__name__] = f\n@add\ndef f(): return 8\nN = T['f']()",
    "globals": "N = 1\ndef size(): return 8\nglobals()['N'] = size()",
    "the environment": """
        import os
        os.environ.setdefault('TILEPORT_N', '8')
        N = int(os.getenv('TILEPORT_N', 1))
        """,
    "random numbers": "import random\nrandom.seed(3)\nFIRST = random.random()\nN = int(random.random() * 16)",
    "a default option": """
        import argparse
        parser = argparse.ArgumentParser()
        parser.add_argument_group("sizes").add_argument("--n", default=8)
        N = parser.parse_args().n
        """,
    "a fallback": "try:\n    from tuned import N\nexcept ImportError:\n    N = 8",
    "a main guard": "{k}\nif __name__ == '__main__':\n    N = 8\n    work()",
    "a factory": "def make(N):\n    {k}\n    return k\nmade = make(8)",
}


@pytest.mark.parametrize("case", NEEDED)
def test_whatever_bears_on_a_value_runs(load, case):
    assert value_of_n(load(NEEDED[case])) == 8


PACKAGES = {
    "re-exports": (
        "from pkg import SIZE\nfrom . import util\nN = util.twice(SIZE)\ndef op(): ...",
        {
            "src/pkg/__init__.py": "import torch\nSIZE = 4\nfrom .ops import op\nfrom .plots import *",
            "src/pkg/util.py": "import triton\ndef twice(n): return 2 * n",
            "src/pkg/plots.py": "import matplotlib\n(",
        },
    ),
    "stars": (
        "from pkg import *",
        {"src/pkg/__init__.py": "from .util import *", "src/pkg/util.py": "from torch import *\nN = 8"},
    ),
    "a setting of the package": (
        "from .config import N",
        {"src/pkg/__init__.py": "from . import config\nconfig.set_n(8)", "src/pkg/config.py": SETTER},
    ),
    "an import for its effect": (
        "from . import config, plugin\nN = config.N",
        {
            "src/pkg/__init__.py": "",
            "src/pkg/config.py": "N = 1",
            "src/pkg/plugin.py": "from . import config\ndef size(): return 8\nconfig.N = size()",
        },
    ),
    "a conditional export": (
        "from pkg import N",
        {
            "src/pkg/__init__.py": "import torch\nif torch.cuda.is_available():\n    from .a import N",
            "src/pkg/a.py": "N = 8",
        },
    ),
    "a plug-in": (
        "from . import config\ndef load():\n    from . import plugin\nload()\nN = config.N",
        {
            "src/pkg/__init__.py": "",
            "src/pkg/config.py": "N = 1",
            "src/pkg/plugin.py": "from . import config\nsetattr(config, 'N', 8)",
        },
    ),
    "no __init__": (
        "from .a import M\nfrom ..b import L\nN = M * L",
        {"src/pkg/a.py": "M = 2", "src/b.py": "L = 4"},
    ),
    "sys.path": (
        """
        import sys, pathlib
        TOP = pathlib.Path(__file__).parents[2] / "other"
        if str(TOP) not in sys.path:
            sys.path.insert(0, str(TOP))
        from sizes import N
        """,
        {"other/sizes.py": "N = 8", "src/pkg/sizes.py": "N = 1"},
    ),
    "a sibling's factory": (
        "from .makers import make\nmade = make(8)  # def k(",
        {
            "src/pkg/__init__.py": "",
            "src/pkg/makers.py": f"{HEAD}def make(N):\n{textwrap.indent(KERNEL, ' ')}\n return k",
        },
    ),
}


@pytest.mark.parametrize("case", PACKAGES)
def test_across_modules_and_packages(load, case):
    assert value_of_n(load(*PACKAGES[case], name="src/pkg/ops.py")) == 8


NO_DEVICE = "raises RuntimeError: no CUDA device"
MISSING = {
    "a query": ("N = query()", 2, NO_DEVICE),
    "a later value": ("N = 8\nN = query()", 3, NO_DEVICE),
    "a branch": ("N = 8\nif query():\n    N = 4", 3, NO_DEVICE),
    "two kernels": ("N = 8\nif query():\n    {k}\nelse:\n    {k}", 3, NO_DEVICE),
    "a global": (SETTER + "set_n(query())", 6, NO_DEVICE),
    "an item": ("T = {'n': 8}\nT['n'] = query()\nN = T.get('n', 8)", 3, NO_DEVICE),
    "a test for None": ("M = query()\ndef pick(): return 8 if M is None else 4\nN = pick()", 2, NO_DEVICE),
    "a test of the type": ("M = query()\nN = 4 if isinstance(M, int) else 8", 2, NO_DEVICE),
    "a comparison of the type": ("M = query()\nN = 4 if type(M) == int else 8", 2, NO_DEVICE),
    "a bare except": ("M = query()\ntry:\n    N = M + 1\nexcept:\n    N = 8", 2, NO_DEVICE),
    "a closure": ("N = 0" + CLOSURE + "set_n(query())\nN = get_n()", 9, NO_DEVICE),
    "a file": (FILE + "P.write_text(query())\nN = P.exists()", 4, NO_DEVICE),
    "a variable that is set": ("import os\nos.environ['A'] = query()\nN = os.getenv('A')", 3, NO_DEVICE),
    "any variable": ("import os\nos.environ.update(query())\nN = os.getenv('A')", 3, NO_DEVICE),
    "an error with a result": ("M = query()\ndef f(): raise ValueError(M)\nN = f()", 2, NO_DEVICE),
    "a factory": ("def make(N):\n    N += 1\n    {k}\n    return k\nmade = make(query())", 8, NO_DEVICE),
    "a variable": (
        "import os\nN = int(os.environ['TILEPORT_UNSET'])",
        3,
        "TILEPORT_UNSET is not set.\nSet it",
    ),
    "a package": (
        "import torch\nN = torch.cuda.device_count()",
        3,
        "ops.py:2 fails: .* has no module `torch`",
    ),
    "a star": ("from absent import *", 2, "has no module `absent`"),
    "a builtin's name": ("from absent import abs\nN = abs(8)", 3, "has no module `absent`"),
    "a swallowed import": (
        "try:\n    from absent import N\nexcept ImportError:\n    pass",
        3,
        "no module `absent`",
    ),
    "a stranger's change": ("import absent\nT = [8]\nabsent.tune(T)\nN = T[0]", 4, "has no module `absent`"),
    "an annotation": (
        "from absent import Size\n@ct.kernel\ndef k(x: Size): pass",
        4,
        "has no module `absent`",
    ),
    "an inner decorator": (
        "import absent\n@ct.kernel\n@absent.wrap\ndef k(x): pass",
        5,
        "has no module `absent`",
    ),
    "a sibling": ("from .gone import N", 2, "there is no module `gone` in "),
    "an option": (
        "import argparse\np = argparse.ArgumentParser()\np.add_argument('n')\nN = p.parse_args().n",
        5,
        "Give each required option a default",
    ),
}


@pytest.mark.parametrize("case", MISSING)
def test_a_value_is_never_invented(load, tmp_path, case):
    text, line, expected = MISSING[case]
    with pytest.raises(MissingValue, match=expected) as caught:
        load(text)
    assert caught.value.place == Place(str(tmp_path / "ops.py"), line)


@pytest.mark.parametrize(
    ("imports", "name"),
    [
        ("import torch", "torch.long"),
        ("from torch import int64", "int64"),
        ("import cupy as cp", "cp.int64"),
        ("import numpy as np", "np.int64"),
        ("try:\n    import torch\nexcept ImportError:\n    torch = None", "torch.int64"),
    ],
)
def test_the_name_of_a_type_needs_no_package(load, bare, imports, name):
    facts = load(f"{imports}\n@ct.kernel\ndef k(x):\n    ct.store(x, (0,), ct.arange(8, dtype={name}))")
    assert facts.functions[facts.entry].names[name] == Symbol("dtype", "int64")
    assert bare.compile(facts, Launch("ops:k", (1, 1, 1), {"x": ArraySpec("int64", (8,), (1,), 0)})).bytecode


def test_a_kernel_is_the_same_without_a_decorator_that_is_missing(load):
    text = "from marks import mark\nN = 8\n@mark\n{k}"
    without = load(text, name="one/ops.py")
    assert "ops.py:6: A decorator cannot be run" in load.finder.warnings[0]
    whole = load(text, {"two/marks.py": "def mark(kernel): return kernel"}, name="two/ops.py")
    assert (whole.fingerprint, load.finder.warnings) == (without.fingerprint, [])


def test_an_installed_package_is_spared_its_work_too(bare):
    files = {
        "gpu_ops/__init__.py": "import torch\nfrom .add import k",
        "gpu_ops/add.py": f"import cuda.tile as ct\nfrom tile_sizes import N\nSMS = 1 / 0\n{KERNEL}",
        "tile_sizes/__init__.py": "import triton\nN = 8",
    }
    for name, text in files.items():
        (bare.packages / name).parent.mkdir(exist_ok=True)
        (bare.packages / name).write_text(text)
    assert value_of_n(bare.facts(KernelRef("gpu_ops.add:k"))) == 8


def test_an_installed_factory_is_known_by_what_it_does(bare, load):
    (bare.packages / "makers.py").write_text(
        f"import cuda.tile as ct, os\ndef _build(N):\n{textwrap.indent(KERNEL, ' ')}\n return k\n"
        "def adder(n): return _build(n)\ndef timed(): ct.launch(os._exit(9), adder(1))"
    )
    assert value_of_n(load("import makers\nmade = makers.adder(8)  # def k(\nT = makers.timed()")) == 8


@pytest.mark.parametrize("hint", ["SMS", "2 if SMS > 100 else 1", "ct.ByTarget(sm_90=SMS)"])
def test_a_hint_that_is_missing_may_come_from_the_launches(bare, write, hint):
    write("device.py", DEVICE)
    source = str(
        write("ops.py", f"{HEAD}SMS = query()\n@ct.kernel(occupancy={hint}, num_ctas=2)\ndef k(): pass")
    )
    [problem] = collect(bare, sources=[source]).problems
    assert NO_DEVICE in problem.cause and "carry the hint `occupancy`" in problem.next_step

    write("ops.launches.jsonl", '{"kernel": "ops:k", "grid": [1], "args": {}, "hints": {"occupancy": 2}}')
    collection = collect(bare, sources=[source])
    [found], [warning] = collection.kernels, collection.warnings
    facts = bare.facts(found.ref)
    assert facts.hints == {"default": {"num_ctas": 2}} and "takes `occupancy` from its launches" in warning
    assert bare.compile(facts, found.launches[0]).bytecode
    with pytest.raises(MissingValue):
        bare.compile(facts, Launch("ops:k", (1, 1, 1), {}))


def test_a_name_may_hold_a_value_of_an_installed_package(bare, write):
    (bare.packages / "modes.py").write_text("import enum\nclass Mode(enum.IntEnum):\n    FAST = 8")
    path = write(
        "ops.py",
        f"import cuda.tile as ct\nfrom modes import Mode\ndef make(N):\n{textwrap.indent(KERNEL, ' ')}",
    )
    assert value_of_n(bare.facts(KernelRef("ops:make.k(N=modes.Mode.FAST)", str(path.parent)))) == 8

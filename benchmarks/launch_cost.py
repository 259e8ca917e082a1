"""The host's time for a warm launch: by an exported crate, a bare `cuLaunchKernel`, and `ct.launch`.

python -m benchmarks.launch_cost build DIR CRATE_DIR WORK
python -m benchmarks.launch_cost run WORK        # on the GPU's host, with torch, cuda.tile and the kernels

Each kernel's smallest launch is enqueued back to back in batches, and the median batch counts.
"""

import importlib
import json
import multiprocessing
import pickle
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from workbench.model.launches import ArraySpec
from workbench.runner.numbers.seeded_data import buffers
from workbench.runner.rust_answers import read_answers

BATCH, ROUNDS, COMPILERS = 50, 15, 12


def build(directory, crate, work):
    from workbench.source.launch_files import parse_launches

    shutil.copytree(crate / "tests/launches", work / "src", dirs_exist_ok=True)
    shutil.copy(Path(__file__).with_suffix(".rs"), work / "src/gpu.rs")
    main = work / "src/main.rs"
    main.write_text(main.read_text().replace('"../../kernels', f'"{crate.resolve()}/kernels'))
    (work / "Cargo.toml").write_text(
        '[package]\nname = "launch_cost"\nversion = "0.1.0"\nedition = "2021"\n[workspace]\n[dependencies]\n'
        f'{crate.resolve().name} = {{ path = "{crate.resolve()}" }}\n'
        'serde = { version = "1", features = ["derive"] }\nserde_json = "1"\n'
    )
    subprocess.run(["cargo", "install", "--path", work, "--root", work, "--force"], check=True)
    smallest = {}
    for cases in sorted(crate.glob("kernels/*/cases.json")):
        file = directory / f"launches/{cases.parent.name}.jsonl"
        launches = parse_launches(file.read_text(), str(file))
        smallest[file.stem] = min(launches, key=lambda each: sum(b.size for b in buffers(each).values()))
    (work / "launches.pickle").write_bytes(pickle.dumps(smallest))


def python_call(launch):
    """The launch with its stream, kernel and torch tensors held."""
    import cuda.tile as ct
    import numpy
    import torch

    module, name = launch.kernel.split(":")
    kernel = getattr(importlib.import_module(module), name)
    kernel = kernel.replace_hints(**launch.hints) if launch.hints else kernel
    initial = {n: torch.from_numpy(each.contents(numpy, 0)).cuda() for n, each in buffers(launch).items()}
    memory = {number: contents.clone() for number, contents in initial.items()}

    def value(given):
        if isinstance(given, ArraySpec):
            raw, dtype = memory[given.buffer], getattr(torch, given.dtype)
            typed = raw.view(dtype) if len(raw) else raw.to(dtype)
            return typed.as_strided(given.shape, given.strides, given.offset)
        return [value(item) for item in given] if isinstance(given, tuple) else given

    names = kernel._pyfunc.__code__.co_varnames[: len(launch.args)]
    call = (torch.cuda.Stream(), launch.grid, kernel, tuple(value(launch.args[name]) for name in names))

    def batch(count):
        for number, contents in initial.items():
            memory[number].copy_(contents)
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(count):
            ct.launch(*call)
        return (time.perf_counter() - start) * 1e6 / count

    batch(1)
    return batch


def time_python(launches, compiled, turn, results):
    """All workers compile at once, and then time one after the other."""
    batches = {}
    for name, launch in launches:
        try:
            batches[name] = python_call(launch)
        except Exception as error:
            print(f"{name}: {error}"[:300], file=sys.stderr)
    compiled.wait()
    with turn:
        for name, batch in batches.items():
            results[name] = median(batch(BATCH) for _ in range(ROUNDS))


def run(work):
    launches = pickle.loads((work / "launches.pickle").read_bytes())
    said = subprocess.run([work / "bin/launch_cost"], stdout=subprocess.PIPE, text=True).stdout
    _, *parts = re.split(r"^(\w+):$", said, flags=re.MULTILINE)
    answers = dict(zip(parts[::2], parts[1::2], strict=True))
    rows = {name: next(iter(read_answers(answers.get(name, ""))), {}) for name in launches}
    with multiprocessing.Manager() as shared:
        compiled, turn, python = shared.Barrier(COMPILERS), shared.Lock(), shared.dict()
        shares = [list(launches.items())[start::COMPILERS] for start in range(COMPILERS)]
        workers = [
            multiprocessing.Process(target=time_python, args=(s, compiled, turn, python)) for s in shares
        ]
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()
        rows = {name: row | {"python": python.get(name)} for name, row in rows.items()}
    (work / "results.json").write_text(json.dumps(rows, indent=1))

    whole = [row for row in rows.values() if row.get("bare") and row["python"]]
    print(
        f"{len(whole)} kernels; left out: {', '.join(name for name, row in rows.items() if row not in whole)}"
    )
    for side in ("bare", "rust", "python", "allocation"):
        print(f"{side}: {median(row[side] for row in whole):.2f} µs")
    for side in ("bare", "python"):
        ratios = [row["rust"] / row[side] for row in whole]
        print(f"rust / {side}: {median(ratios):.3f} in the median, and at most {max(ratios):.3f}")
    firsts = [row["first_ms"] for row in whole]
    print(f"first result: {median(firsts):.1f} ms in the median, and at most {max(firsts):.1f}")


if __name__ == "__main__":
    {"build": build, "run": run}[sys.argv[1]](*map(Path, sys.argv[2:]))

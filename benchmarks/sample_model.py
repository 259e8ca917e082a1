"""The sample model at GPT-2's size on 64 tokens: Rust against the Python, plain and as a CUDA graph.

python -m benchmarks.sample_model build CRATE_DIR WORK     # the samples, exported with their operators
python -m benchmarks.sample_model run WORK                 # on the GPU's host, with CuPy and cuda.tile
"""

import itertools
import json
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from workbench.source.samples import FOLDER

WORDS, WIDTH, TOKENS, HEADS, ROUNDS = 50_257, 768, 64, 12, 200


def build(crate, work):
    work.mkdir(parents=True, exist_ok=True)
    (work / "Cargo.toml").write_text(
        '[package]\nname = "gpt"\nversion = "0.1.0"\nedition = "2021"\n[workspace]\n[dependencies]\n'
        f'my_kernels = {{ package = "{crate.resolve().name}", path = "{crate.resolve()}" }}\n'
        f'[[bin]]\nname = "gpt"\npath = "{Path(__file__).resolve().with_name("engines")}/gpt.rs"\n'
    )
    subprocess.run(["cargo", "install", "--path", work, "--root", work, "--force"], check=True)


def seeded_weights(cp):
    """As `engines/gpt.rs` makes them."""
    seeds = itertools.count(1)

    def around(middle, *shape):
        bits = cp.arange(shape[0] * (*shape, 1)[1], dtype="uint32") + (next(seeds) * 0x9E3779B9 & 0xFFFFFFFF)
        for factor in (0x85EBCA6B, 0xC2B2AE35):
            bits = (bits ^ bits >> 15) * factor
        return (middle + ((bits >> 16).astype("float32") / 65536 - 0.5) / 16).astype("float16").reshape(shape)

    def norm(name):
        return {f"{name}_scale": around(1, WIDTH), f"{name}_shift": around(0, WIDTH)}

    def linear(name, rows, columns):
        return {name: around(0, rows * WIDTH, columns * WIDTH), f"{name}_bias": around(0, columns * WIDTH)}

    def layer():
        attention = norm("attention") | linear("qkv", 1, 3) | linear("merge", 1, 1)
        return attention | norm("mlp") | linear("up", 1, 4) | linear("down", 4, 1)

    tables = {"words": around(0, WORDS, WIDTH), "positions": around(0, 1024, WIDTH)}
    return tables | {"layers": [layer() for _ in range(12)]} | norm("final")


def run(work):
    import cupy as cp
    import numpy

    sys.path.insert(0, str(FOLDER))
    from gpt import gpt

    done = subprocess.run([work / "bin/gpt", work / "logits"], check=True, stdout=subprocess.PIPE)
    rust = json.loads(done.stdout)
    with cp.cuda.Stream(non_blocking=True) as stream:
        weights, ids = seeded_weights(cp), cp.arange(TOKENS, dtype="int32") * 7919 % WORDS

        def timed(forward):
            def once():
                start = time.perf_counter()
                forward()
                stream.synchronize()
                return (time.perf_counter() - start) * 1e6

            return median(once() for _ in range(ROUNDS))

        expected = gpt(ids, weights, HEADS).get(stream).astype("float32")
        plain = timed(lambda: gpt(ids, weights, HEADS))
        stream.begin_capture()
        replayed = gpt(ids, weights, HEADS)
        graph = timed(stream.end_capture().launch)
        assert (replayed.get(stream) == expected).all(), "Python's graph gives other logits"

    logits = numpy.fromfile(work / "logits", "float16").reshape(expected.shape)
    error, same = abs(logits - expected).max(), (logits.argmax(1) == expected.argmax(1)).sum()
    print(f"logits of up to {abs(expected).max():.2f} differ by at most {error:.4f}")
    print(f"the likeliest word is the same for {same} of {TOKENS} tokens")
    print(f"Python: {plain:.0f} µs, and {graph:.0f} µs as a graph")
    print(f"Rust: {rust['plain']} µs, of which {rust['host']} on the host, and {rust['graph']} µs as a graph")
    print(f"its {rust['launches']} launches alone: {rust['bare']} µs, and {rust['bare_host']} on the host")
    print(f"Rust / Python's graph: {rust['plain'] / graph:.3f}; Python / Rust: {plain / rust['plain']:.2f}")
    sys.exit(not error <= 0.01 * abs(expected).max())


if __name__ == "__main__":
    {"build": build, "run": run}[sys.argv[1]](*map(Path, sys.argv[2:]))

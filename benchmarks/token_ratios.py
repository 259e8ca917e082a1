"""Compares the length of the rules' Rust with that of its Python, in tokens and without comments.

python -m benchmarks.token_ratios [--python EXE FILE...]

With no launch files it takes the samples. A body is what follows a function's signature. The Python is the
kernel with the helpers that it calls, and the Rust is the kernel module.
"""

import argparse
import ast
import io
import statistics
import textwrap
import tokenize
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.corpus import by_kernel
from workbench.base import rust_syntax
from workbench.intake.collect import collect
from workbench.model.facts import KernelFacts, KernelRef
from workbench.model.launches import Launch
from workbench.source.loader import KernelLoader
from workbench.source.samples import sample_files
from workbench.source.signature import check_launch
from workbench.translate.translator import translate

_COUNTED = (tokenize.NAME, tokenize.NUMBER, tokenize.STRING, tokenize.OP)


def python_tokens(source: str) -> tuple[int, int]:
    """Of one function's body, and of all of it. A docstring is a comment."""
    source = textwrap.dedent(source)
    function = ast.parse(source).body[0]
    starts = [
        token.start
        for token in tokenize.generate_tokens(io.StringIO(source).readline)
        if token.type in _COUNTED
    ]
    if not isinstance(function, ast.FunctionDef):
        return len(starts), len(starts)
    first, docstrings = function.body[0], int(ast.get_docstring(function) is not None)
    in_body = sum(start >= (first.lineno, first.col_offset) for start in starts)
    return in_body - docstrings, len(starts) - docstrings


def rust_tokens(rust: str) -> tuple[int, int]:
    """Of the bodies in the kernel module, and of all of it."""
    module = next(node for node in rust_syntax.parse(rust).children if node.type == "mod_item")
    functions = [node for node in rust_syntax.descendants(module) if node.type == "function_item"]
    bodies = [rust_syntax.field_of(function, "body") for function in functions]
    return sum(len(rust_syntax.tokens(body)) for body in bodies), len(rust_syntax.tokens(module))


def ratios(facts: KernelFacts, rust: str) -> tuple[float, float]:
    counts = [python_tokens(function.source) for function in facts.functions.values()]
    bodies, module = rust_tokens(rust)
    return bodies / sum(body for body, _ in counts), module / sum(whole for _, whole in counts)


def kernels(files: Sequence[Path], python: str | None) -> Iterator[tuple[KernelFacts, Sequence[Launch]]]:
    with KernelLoader(python) as loader:
        for name, launches in by_kernel(files).items():
            facts = loader.facts(KernelRef(name))
            yield facts, [check_launch(facts, launch) for launch in launches]
        for path in () if files else sample_files():
            [kernel] = collect(loader, sources=[str(path)]).kernels
            yield loader.facts(kernel.ref), kernel.launches


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", type=Path, nargs="*")
    parser.add_argument("--python")
    arguments = parser.parse_args()
    found = {
        facts.kernel: ratios(facts, translate(facts, launches).rust)
        for facts, launches in kernels(arguments.files, arguments.python)
    }
    for name, (bodies, module) in sorted(found.items(), key=lambda item: item[1][1]):
        print(f"{bodies:5.2f} {module:5.2f}  {name}")
    all_bodies, modules = zip(*found.values(), strict=True)
    print(f"bodies: {statistics.median(all_bodies):.2f} in the median")
    print(f"modules: {statistics.median(modules):.2f} in the median, and {max(modules):.2f} at most")


if __name__ == "__main__":
    main()

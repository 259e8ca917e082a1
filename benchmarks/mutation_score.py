"""Adds up the output of `tileport mutate DIR --json`, by operator, and lists what was not caught.

python benchmarks/mutation_score.py FILE...
"""

import argparse
import json
from collections import Counter
from pathlib import Path
from typing import Any

Mutant = dict[str, Any]


def row(name: str, mutants: list[Mutant]) -> str:
    fates = Counter(mutant["fate"] for mutant in mutants)
    caught = [mutant for mutant in mutants if mutant["fate"] == "caught"]
    counted = fates["caught"] + fates["survived"]
    located = sum(mutant["located"] for mutant in caught)
    cells = (
        name,
        counted + fates["equivalent"],
        fates["equivalent"],
        f"{len(caught)} ({len(caught) / max(counted, 1):.1%})",
        fates["survived"],
        f"{located} ({located / max(len(caught), 1):.1%})",
        sum(mutant["ir"] == "same" for mutant in caught),
    )
    return f"| {' | '.join(map(str, cells))} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    kernels = [
        kernel for file in parser.parse_args().files for kernel in json.loads(file.read_text())["kernels"]
    ]
    mutants = [{**mutant, "kernel": kernel["kernel"]} for kernel in kernels for mutant in kernel["mutants"]]
    print("| Operator | Compiling | Shown equivalent | Caught | Survived | Line named | Caught but `same` |")
    print("|---|---|---|---|---|---|---|")
    for operator in sorted({mutant["operator"] for mutant in mutants}):
        print(row(operator, [mutant for mutant in mutants if mutant["operator"] == operator]))
    print(row("all", mutants), end="\n\n")
    for mutant in sorted(mutants, key=lambda mutant: mutant["fate"]):
        if mutant["fate"] in ("survived", "equivalent"):
            print(
                "{fate}: {kernel} line {line}, {operator}, `{before}` to `{after}`: {note}".format(**mutant)
            )
    for kernel in kernels:
        if kernel["message"]:
            print(f"not mutated: {kernel['kernel']}: {kernel['message']}")


if __name__ == "__main__":
    main()

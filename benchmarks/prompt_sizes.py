"""Counts the tokens of each kernel's prompts. Nothing is sent anywhere.

python benchmarks/prompt_sizes.py [--python EXE] [LAUNCH_FILE...]     with no file, the samples
"""

import argparse
import statistics
from dataclasses import replace
from pathlib import Path

from workbench.agents.guard import refusals
from workbench.agents.prompting import render_prompts
from workbench.agents.task import ExamplePort, Subject, source_of
from workbench.base.errors import Unsupported
from workbench.intake.collect import collect
from workbench.source.loader import KernelLoader
from workbench.translate.translator import translate


def subjects(python: str | None, launch_files: list[Path]) -> list[Subject]:
    found = []
    with KernelLoader(python) as loader:
        for kernel in collect(loader, launch_files=launch_files, samples=not launch_files).kernels:
            subject = Subject(loader.facts(kernel.ref), kernel.launches)
            try:
                draft = translate(subject.facts, subject.launches)
            except Unsupported:
                found.append(subject)
            else:
                found.append(replace(subject, rust=draft.rust, plan=draft.plan))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python")
    parser.add_argument("launch_files", nargs="*", type=Path)
    arguments = parser.parse_args()
    everything = subjects(arguments.python, arguments.launch_files)
    drafted = [subject for subject in everything if subject.rust]
    examples = [ExamplePort(source_of(subject.facts), subject.rust or "") for subject in drafted]
    blank = [replace(subject, rust=None, examples=examples) for subject in everything]
    for template, group in (("translator", blank), ("reprompt", drafted), ("analyst", drafted)):
        sizes = [next(render_prompts(template, subject, "A request.")).tokens for subject in group]
        print(f"{template}: median {statistics.median(sizes):,.0f}, most {max(sizes):,}, of {len(sizes)}")
    for subject in drafted:
        for refusal in refusals(subject.rust or "", subject.rust or ""):
            print(f"the guard would refuse the rules' own {subject.facts.kernel}: {refusal}")


if __name__ == "__main__":
    main()

"""Ten hard tasks for an agent. FOLDER gets a folder for each task; with no TASK, all ten are meant.

python -m benchmarks.hard_tasks loop FOLDER [TASK...] --model NAME [--api-base URL]
python -m benchmarks.hard_tasks mcp FOLDER [TASK...]      prints an entry and a request for a client
python -m benchmarks.hard_tasks score FOLDER [TASK...]
python -m benchmarks.hard_tasks solve FOLDER [TASK...]    proposes the kept solution through the tools
"""

import argparse
import json
import sys
from pathlib import Path

from benchmarks.hard_tasks.scoring import score
from benchmarks.hard_tasks.tasks import TASKS, WARM_UPS
from benchmarks.hard_tasks.ways_in import for_a_client, run_loop, solve


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("action", choices=["loop", "mcp", "score", "solve"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("tasks", nargs="*", metavar="TASK", help=", ".join(known := TASKS | WARM_UPS))
    parser.add_argument("--model")
    parser.add_argument("--api-base")
    asked = parser.parse_intermixed_args()
    names, solved = asked.tasks or list(TASKS), 0
    if unknown := [name for name in names if name not in known]:
        parser.error(f"There is no task {unknown[0]}. There are: {', '.join(known)}.")
    if asked.action == "loop" and not asked.model:
        parser.error("The loop needs --model.")
    if asked.action != "score" and (taken := [name for name in names if (asked.folder / name).exists()]):
        parser.error(f"{asked.folder / taken[0]} exists already. Name a new FOLDER.")
    for name in names:
        task, folder = known[name], asked.folder / name
        if asked.action == "mcp":
            print(json.dumps(for_a_client(task, task.set_up(folder))), flush=True)
            continue
        if asked.action == "loop":
            print(run_loop(task, task.set_up(folder), asked.model, asked.api_base), end="", file=sys.stderr)
        elif asked.action == "solve":
            print(solve(task, task.set_up(folder)), end="", file=sys.stderr)
        found = score(task, folder) if folder.exists() else None
        print(f"{name} | {task.kind} | {found or 'not set up'}", flush=True)
        solved += bool(found and found.is_solved)
    if asked.action == "mcp":
        return 0
    print(f"{solved} of {len(names)} are solved.")
    return int(solved < len(names))


if __name__ == "__main__":
    sys.exit(main())

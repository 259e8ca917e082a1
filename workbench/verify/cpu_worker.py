"""The process that runs the interpreter: one pickled case on a line in, one answer on a line out."""

import base64
import pickle
import sys

from workbench.verify.cases import Case
from workbench.verify.cpu import check_case
from workbench.verify.locate import compare_flow


def main() -> None:
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    for line in sys.stdin.buffer:
        case = pickle.loads(base64.b64decode(line))
        answer = check_case(case) if isinstance(case, Case) else compare_flow(case)
        answers.write(base64.b64encode(pickle.dumps(answer)) + b"\n")
        answers.flush()


if __name__ == "__main__":
    main()

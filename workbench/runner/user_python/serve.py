"""Answers the loader's requests, one JSON line each, until its input ends.

This is the child's end of a plain link of `base/workers.py`, which the user's Python cannot import.
"""

import faulthandler
import importlib.util
import json
import os
import re
import sys
from types import ModuleType
from typing import Any, BinaryIO

from .execution import ModuleRun
from .importer import Importer
from .refusal import Refusal
from .unknowns import Undetermined

_OLDEST_CUDA_TILE = (1, 9)
_described: set[tuple[ModuleType, str]] = set()


def open_link() -> tuple[BinaryIO, BinaryIO]:
    """The requests and the replies. The user's code gets other descriptors, and cannot touch these."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    faulthandler.enable(2)
    return requests, replies


def main() -> None:
    (requests, replies), importer = open_link(), Importer()
    for line in requests:
        request = json.loads(line)
        faulthandler.dump_traceback_later(request["seconds"], exit=True, file=2)
        reply = _reply(request, importer)
        faulthandler.cancel_dump_traceback_later()
        sys.stdout = sys.stdout if sys.stdout and not sys.stdout.closed else sys.stderr
        sys.stdout.flush()
        replies.write(json.dumps(reply).encode() + b"\n")
        replies.flush()
    os._exit(0)


def _reply(request: dict[str, Any], importer: Importer) -> dict[str, Any]:
    reply: dict[str, Any] = {}
    try:
        require_cuda_tile()
        reply["answer"] = _answer(request, importer)
    except Refusal as refusal:
        reply["refusal"] = refusal.reply
        reply["shared"] = importer.serves_several_folders
    answer = reply.get("answer", {})
    reply["sources"] = importer.sources([*answer.get("files", ()), *answer.get("changers", ())])
    return reply


def require_cuda_tile() -> None:
    advice = "Install `cuda-tile==1.9.0` there, or name another interpreter with --python."
    try:
        version = importlib.import_module("cuda.tile").__version__
    except Exception as error:
        raise Refusal(f"{sys.executable} cannot import cuda.tile: {error}.", advice, kind="python") from None
    if tuple(int(part) for part in version.split(".")[:2] if part.isdigit()) < _OLDEST_CUDA_TILE:
        raise Refusal(f"{sys.executable} has cuda-tile {version}, which is too old.", advice, kind="python")


def described_operator(module: ModuleType, run: ModuleRun | None, name: str) -> dict[str, Any]:
    """It stops, as any question does, until all that the operator depends on has run."""
    from .operators import describing  # needs cuda.tile

    try:
        description = describing.describe_operator(module, name)
    except Undetermined:
        if run:
            run.ask_for_definitions()
        raise
    if run:
        function = describing.find_operator(module, name)
        run.require_all_behind(function, name.split(".")[:1])
    return description


def _answer(request: dict[str, Any], importer: Importer) -> dict[str, Any]:
    from . import compiler, describe, missing_hints, naming, tile_internals  # they need cuda.tile
    from .operators import finding

    missing_hints.install()

    def question(module: ModuleType, run: ModuleRun | None) -> dict[str, Any]:
        if request["action"] == "list":
            listing = naming.listing(module, run.is_lost_kernel if run else lambda name, value: False)
            return {**listing, "undecorated": run.undecorated if run else []}
        if request["action"] == "list operators":
            return {"operators": finding.operator_names(module)}
        if request["action"] == "describe operator":
            return described_operator(module, run, request["name"])
        try:
            kernel = naming.find_kernel(module, request["name"])
        except Refusal:
            if run and "(" in request["name"]:
                run.ask_for_imports()  # the values in a name may be those of an installed package
            raise
        # Also before the first compilation, since it finds all that the kernel depends on.
        if request["action"] == "describe" or (module, request["name"]) not in _described:
            description = describe.describe_kernel(kernel)
            if run:
                function = tile_internals.kernel_function(kernel.kernel)
                run.require_all_behind(function, re.findall(r"(?<![\w.])\w+", request["name"]))
            _described.add((module, request["name"]))
        missing = missing_hints.missing_hints(kernel.kernel)
        if request["action"] == "describe":
            return description | {"missing_hints": sorted(missing)}
        missing_hints.require(missing, request["hints"])
        if request["action"] == "hints":
            return {}
        return compiler.compile_kernel(kernel, request["constraints"], request["hints"], request["arch"])

    return importer.ask(request["root"], request["module"], question)

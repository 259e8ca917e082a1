"""Does what `ct.launch` does, with the interpreter in place of a GPU."""

import os
import traceback
import weakref
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import cuda.tile as ct

from .. import journal, tile_internals
from ..arguments import Arguments, UnfitArguments
from ..arrays import BUFFER_ALIGNMENT, DescribedArray, is_torch
from ..compiler import export_bytecode
from ..origins import GENERATED, is_library
from ..repeats import layout_of
from .device import GPU
from .link import InterpreterEnded, InterpreterLink
from .unreal import UnrealResults

_LARGEST_GRID = 2**31 - 1, 2**16 - 1, 2**16 - 1


class CpuLauncher:
    """A process's launches: it compiles them here, and lends their memory to the interpreter."""

    def __init__(self) -> None:
        self.unreal = UnrealResults()
        self._link = InterpreterLink()
        self._compiled: weakref.WeakKeyDictionary[object, dict[Hashable, dict[str, str]]]
        self._compiled = weakref.WeakKeyDictionary()

    def constraints(self, arguments: Arguments) -> list[dict[str, Any]]:
        """What `ct.launch` would let the compiler assume of each parameter."""
        with self._link.lock:
            answer = self._link.ask({"action": "specialise", **_described(arguments)})
        if "error" in answer:
            raise ValueError(answer["error"])
        constraints: list[dict[str, Any]] = answer["constraints"]
        return constraints

    def launch(self, grid: list[int], arguments: Arguments) -> None:
        """Raises where a GPU would."""
        name = tile_internals.kernel_function(arguments.structured.kernel).__name__
        request = {"kernel": name, "grid": grid, **_described(arguments), **self._compile(arguments)}
        with self._link.lock:
            try:
                answer = self._link.ask({"action": "prepare", **request})
                if "skipped" not in answer:
                    answer = self._run(arguments, answer["written"]) | answer
            except InterpreterEnded as ended:
                answer = {"skipped": str(ended)}
        # A fault on made-up inputs is none of the kernel's.
        is_real = not self.unreal.may_reach(arguments.arrays)
        if "error" in answer and is_real:
            raise RuntimeError(f"{name}: {answer['error']}")
        if "error" in answer:
            answer["skipped"] = "it fails an assertion on inputs that may not be real"
        for hazard in answer.get("hazards", ()) if is_real else ():
            journal.write("hazard", hazard)
        if "skipped" in answer:
            written = answer.get("written", [])
            self.unreal.add([array for each in written for array in arguments.arrays_of[each]])
            skip = {"kernel": name, "reason": answer["skipped"], "arrays": written}
            journal.write("skipped", {**skip, "effort": answer.get("effort"), "place": _callers_place()})

    def _compile(self, arguments: Arguments) -> dict[str, str]:
        structured, constraints = arguments.structured, self.constraints(arguments)
        key = repr(constraints), layout_of([*structured.templates.items()], [], [])
        compiled = self._compiled.setdefault(structured.kernel, {})
        if key not in compiled:
            compiled[key] = export_bytecode(structured, constraints, {}, GPU.model.arch)
        return compiled[key]

    def _run(self, arguments: Arguments, written: list[str]) -> dict[str, Any]:
        starts: dict[int, int] = {}
        size = 0
        for array in sorted(arguments.arrays, key=lambda each: each.record["buffer"]):
            start = starts.setdefault(array.record["buffer"], size + -size % BUFFER_ALIGNMENT)
            size = max(size, start + _offset(array) + array.end - array.address)

        def stretch(array: DescribedArray) -> tuple[int, int, int]:
            return starts[array.record["buffer"]] + _offset(array), array.address, array.end

        for array in arguments.arrays:
            self._link.put(*stretch(array))
        answer = self._link.ask({"action": "run", "starts": list(starts.values()), "size": size})
        if "hazards" in answer:
            for array in (array for name in written for array in arguments.arrays_of[name]):
                self._link.take(*stretch(array))
        return answer


def checked_grid(grid: Any) -> list[int]:
    if not isinstance(grid, tuple):
        raise TypeError("Grid must be a tuple")
    if len(grid) > 3:
        raise ValueError(f"Grid dimensions must be at most 3, got length {len(grid)}")
    if not all(isinstance(count, int) for count in grid):
        raise TypeError(f"Grid dimensions must be integers, got {grid}")
    counts = [*grid, 1, 1, 1][:3]
    for axis, (count, most) in enumerate(zip(counts, _LARGEST_GRID, strict=True)):
        if not 0 <= count <= most:
            raise ValueError(f"Grid[{axis}] must be from 0 to {most}, got {count}")
    if 0 in counts:
        raise RuntimeError(f"Failed to launch cuTile kernel: invalid argument: the grid {grid} is empty")
    return counts


def checked_arguments(kernel: Any, args: Any) -> Arguments:
    if not isinstance(kernel, ct.kernel):
        raise TypeError(f"Expected a tile kernel, got {type(kernel).__name__}")
    if not isinstance(args, tuple):
        raise TypeError(f"launch expects a tuple of kernel arguments, got {type(args).__name__}")
    tile_internals.check_argument_types(kernel, args)
    try:
        arguments = Arguments(kernel, args)
    except UnfitArguments as error:
        name = tile_internals.kernel_function(kernel).__name__
        raise TypeError(f"Invalid kernel arguments for {name}: {error}.") from None
    for name, arrays in arguments.arrays_of.items():
        for array in arrays:
            if is_torch(array.value) and not array.value.is_cuda:
                raise ValueError(f"Input array is not on a CUDA device: `{name}`")
            if not array.origin and array.end > array.address:
                raise ValueError(f"`{name}` is not in host memory, so the launch needs a GPU.")
            if not hasattr(ct, array.record["dtype"].replace("bool", "bool_")):
                raise TypeError(f"`{name}` has the unsupported dtype {array.record['dtype']}.")
            if min(array.record["strides"], default=0) < 0:
                raise ValueError(f"`{name}` has a negative stride.")
    return arguments


def _described(arguments: Arguments) -> dict[str, Any]:
    return {"parameters": arguments.parameters, "args": arguments.records}


def _offset(array: DescribedArray) -> int:
    offset: int = array.record["offset"] * array.item_bytes
    return offset


def _callers_place() -> str:
    if test := os.getenv("PYTEST_CURRENT_TEST"):
        return test.rpartition(" (")[0]
    stack = traceback.extract_stack()
    frames = [frame for frame in stack if frame.filename != GENERATED and not is_library(frame.filename)]
    return " > ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames[-3:])

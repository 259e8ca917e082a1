"""Finds out, with no launch to go by, whether cuda.tile rejects a kernel whatever it is given.

A failed guess proves nothing by itself. So the guess that came furthest is varied, one parameter at a time,
and the kernel is blamed only if nothing gets it past the error. In doubt it is not.
"""

import ast
import contextlib
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import cast

from workbench.base.jobs import Job
from workbench.base.python_syntax import parse_excerpt
from workbench.intake.guess.launches import NoGuess, guess_launches
from workbench.model.facts import KernelFacts
from workbench.model.launches import Argument, ArraySpec, Launch, contiguous_strides
from workbench.model.programs import Program
from workbench.source.loader import KernelLoader
from workbench.source.problems import OriginalFails

_ARCH = "sm_100"
_MOST_ATTEMPTS = 400
_SIZE = 32
_SIZES = (0, 1, 2, 16, 64, 128, 256)
_DTYPES = ("float32", "float16", "int32", "uint8", "int16", "int64", "float64", "bool", "float8_e4m3fn")
_NUMBER = re.compile(r"(?i)(?<!IndexedWith)(int|float|bool)(32|64)?\]?$")
_PARTICULARS = re.compile(r"\b(u?int|b?float|bool)\w*|[\d, ]+")


class _Compiles(Exception):
    """The end of the search, with the kernel cleared."""


def certain_rejection(loader: KernelLoader, facts: KernelFacts, job: Job) -> OriginalFails | None:
    with contextlib.suppress(_Compiles):
        return _RejectionSearch(loader, facts, job).run()
    return None


class _RejectionSearch:
    def __init__(self, loader: KernelLoader, facts: KernelFacts, job: Job) -> None:
        self._loader, self._facts, self._job = loader, facts, job
        self._attempts: list[tuple[Launch, OriginalFails]] = []
        entry = facts.functions[facts.entry]
        self._tree = parse_excerpt(entry.source, entry.first_line)
        nodes = list(ast.walk(self._tree))
        annotations = {
            n.arg: ast.unparse(n.annotation) for n in nodes if isinstance(n, ast.arg) and n.annotation
        }
        self._numbers = {
            n: kind[1].lower() for n, text in annotations.items() if (kind := _NUMBER.search(text))
        }
        calls = [node for node in nodes if isinstance(node, ast.Call) and node.args]
        accesses = [
            each for each in calls if re.search("load|store|gather|scatter|atomic", ast.unparse(each.func))
        ]
        # These might be given a string, a tuple or a dataclass, which no launch here can try.
        self._open = {each.name for each in facts.parameters} - self._numbers.keys()
        self._open -= {ast.unparse(each.args[0]) for each in accesses}
        self._literals = {n.value for n in nodes if isinstance(n, ast.Constant) and type(n.value) is int}

    def run(self) -> OriginalFails | None:
        self._attempt(self._plain_launch())
        with contextlib.suppress(NoGuess):
            guess_launches(cast(KernelLoader, self), self._facts, self._job)
        launch, error = max(self._attempts, key=lambda attempt: _lines(attempt[1]))
        while len(self._attempts) < _MOST_ATTEMPTS:
            if error.category == "syntax":
                return error
            swaying = set()
            for name, other in self._variations(launch):
                new = self._attempt(other)
                if _is_further(new, error):
                    launch, error = other, new
                    break
                if name and new.trail == error.trail and _differ_in_particulars(new.cause, error.cause):
                    swaying.add(name)
            else:
                # Two parameters that both show in the message might have to change together.
                is_alone = len(swaying) < 2 or error.category == "attribute"
                return error if is_alone and self._is_beyond_arguments(error) else None
        return None

    def compile(self, facts: KernelFacts, launch: Launch, *_: object, **__: object) -> Program:
        """Stands in for the loader, to see what the guesser tries."""
        raise self._attempt(launch)

    def _attempt(self, launch: Launch) -> OriginalFails:
        try:
            self._loader.compile(self._facts, launch, _ARCH, self._job)
        except OriginalFails as error:
            if not error.needed_arch:
                self._attempts.append((launch, error))
                return error
        raise _Compiles

    def _plain_launch(self) -> Launch:
        args: dict[str, Argument] = {}
        for buffer, parameter in enumerate(self._facts.parameters):
            kind = self._numbers.get(parameter.name, "int" * parameter.constant)
            number = {"float": 0.5, "bool": False}.get(kind, _SIZE)
            args[parameter.name] = number if kind else ArraySpec("float32", (_SIZE,), (1,), buffer)
        return Launch(self._facts.kernel, (1, 1, 1), args)

    def _variations(self, launch: Launch) -> Iterator[tuple[str, Launch]]:
        """Each with the parameter that it changes, if that is one."""
        for parameter in self._facts.parameters:
            for other in self._other_values(launch.args[parameter.name], parameter.name, parameter.constant):
                yield parameter.name, replace(launch, args={**launch.args, parameter.name: other})
        for dtype in _DTYPES:
            alike = {n: replace(a, dtype=dtype) for n, a in launch.args.items() if isinstance(a, ArraySpec)}
            yield "", replace(launch, args={**launch.args, **alike})

    def _other_values(self, value: Argument, name: str, is_constant: bool) -> Iterator[Argument]:
        if isinstance(value, ArraySpec):
            for shape in ((_SIZE,) * rank for rank in range(1, 6) if rank != len(value.shape)):
                yield replace(value, shape=shape, strides=contiguous_strides(shape))
            yield from (replace(value, dtype=dtype) for dtype in _DTYPES if dtype != value.dtype)
        if isinstance(value, bool):
            yield not value
        elif is_constant and isinstance(value, int):
            yield from sorted({*_SIZES, *self._literals} - {value})
        if name in self._open:
            yield from (_SIZE, 0.5, True)

    def _is_beyond_arguments(self, error: OriginalFails) -> bool:
        if error.category == "assertion" or not error.trail:
            return False
        tests = [node.test for node in ast.walk(self._tree) if isinstance(node, ast.If | ast.IfExp)]
        line = error.trail[0][0]
        failing = [
            n
            for n in ast.walk(self._tree)
            if isinstance(n, ast.expr) and n.lineno <= line <= (n.end_lineno or 0)
        ]
        names = {node.id for part in tests + failing for node in ast.walk(part) if isinstance(node, ast.Name)}
        return names.isdisjoint(self._open)


def _lines(error: OriginalFails) -> list[int]:
    return [line for line, _ in error.trail]


def _is_further(new: OriginalFails, old: OriginalFails) -> bool:
    """Few operations take 8-bit floats, so an error about them further right on the line is no progress."""
    return _lines(new) > _lines(old) or (list(new.trail) > list(old.trail) and "float8" not in new.cause)


def _differ_in_particulars(first: str, second: str) -> bool:
    return first != second and _PARTICULARS.sub("", first) == _PARTICULARS.sub("", second)

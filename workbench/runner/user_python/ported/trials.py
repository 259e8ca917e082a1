"""The child that runs an operator's Python and its Rust on a GPU. `runner/device/operator_runs.py` asks it.

It ends after a fault, since that may have spoilt the CUDA context.
"""

import ctypes
import functools
import importlib
import inspect
import json
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from ..importer import Importer
from ..refusal import Refusal
from ..serve import described_operator, open_link, require_cuda_tile
from ..unknowns import Undetermined
from .library import BLANKS, Library

_BATCH, _ROUNDS = 20, 21

Reply = Callable[..., None]
Named = dict[str, Any]


def main() -> None:
    (requests, replies), importer, library = open_link(), Importer(), Library()

    def reply(**fields: Any) -> None:
        replies.write(json.dumps(fields).encode() + b"\n")
        replies.flush()

    for request in map(json.loads, requests):
        try:
            _serve(request, importer, library, reply)
        except Refusal as refusal:
            reply(outcome={"skipped": refusal.reply["cause"]})
        except Undetermined:
            reply(outcome={"skipped": "it reads a value that only running its module in full would give"})
        except Exception as error:
            reason = f"{type(error).__name__}: {(str(error).strip().splitlines() or [''])[0]}"
            is_blameless = isinstance(error, MemoryError) or "out of memory" in reason.lower()
            reply(fault=reason, **({"stage": "set-up"} if is_blameless else {}))
            break
    os._exit(0)


def _serve(request: dict[str, Any], importer: Importer, library: Library, reply: Reply) -> None:
    require_cuda_tile()
    from . import searches  # these need cuda.tile
    from .operator import DIFFERS, Declined, PortedOperator

    searches.install()
    searches.expect(request["call"].get("searches", []))
    module_name, _, name = request["call"]["operator"].partition(":")
    [settings] = (
        each for each in library.settings["operators"] if each["operator"] == f"{module_name}:{name}"
    )
    port = PortedOperator(library, settings)

    def question(module: ModuleType, run: Any) -> dict[str, Any]:
        """It is asked again if it meets a statement that was left out."""
        described_operator(module, run, name)
        if not port.is_port_of(module, lambda _: {}):
            raise Declined(DIFFERS)
        trial = _Trial(module, port, request, reply)
        tasks = {"compare": trial.differences, "time": trial.times, "search": trial.winners}
        return tasks[request["task"]]()

    importlib.import_module(request["call"]["library"])
    try:
        # Real searches get modules of their own, whose caches nothing else has filled.
        variant = port.name if request["task"] == "search" else None
        reply(outcome=importer.ask(request["root"], module_name, question, variant))
    except Declined as declined:
        cause = declined.__cause__
        if cause and not isinstance(cause, library.module.Unsupported):
            raise cause from None
        reply(outcome={"skipped": f"the port declines: {declined}"})


class _Context:
    """What autograd gives a forward pass and its backward pass."""

    def __init__(self, inputs: tuple[Any, ...]) -> None:
        self.needs_input_grad = tuple(getattr(each, "requires_grad", False) is True for each in inputs)
        self.saved_tensors: tuple[Any, ...] = ()

    def save_for_backward(self, *tensors: Any) -> None:
        self.saved_tensors = tensors

    def _ignore(self, *_: object) -> None:
        """These tell only autograd something."""

    mark_dirty = mark_non_differentiable = set_materialize_grads = save_for_forward = _ignore


class _Trial:
    """One call. Each run of a side gets new arrays with the same contents."""

    def __init__(self, module: ModuleType, port: Any, request: dict[str, Any], reply: Reply) -> None:
        from .arrays import arrays_of
        from .operator import signature_of

        self._port, self._call, self._reply = port, request["call"], reply
        self._folder, self._arrays = Path(request["folder"]), arrays_of(self._call["library"])
        cls, _, name = port.name.partition(":")[2].rpartition(".")
        self._owner = getattr(module, cls) if cls else None
        self._function = getattr(self._owner or module, name)
        self._signature = signature_of(self._owner) if cls else inspect.signature(self._function)

    def differences(self) -> dict[str, Any]:
        """The arrays that are not equal to the bit, in files, with those of a second run of the Python."""
        python, rust = self._outputs("original", self._python), self._outputs("port", self._rust)
        for name in {*python, *rust}:
            wanted, got = (side.get(name, ("nothing",))[0] for side in (python, rust))
            if wanted != got:
                return {"unlike": f"{name} is {got}, and the Python's is {wanted}"}
        differing = [name for name in python if python[name] != rust[name]]
        again = self._outputs("original", self._python, BLANKS[1]) if differing else {}
        for at, name in enumerate(differing):
            for word, side in (("python", python), ("again", again), ("rust", rust)):
                (self._folder / f"{at}.{word}").write_bytes(side[name][3])
        return {"differing": [[name, *python[name][1:3]] for name in differing]}

    def winners(self) -> dict[str, Any]:
        """Of the Python's own searches."""
        from .searches import really

        bound, gradients, _ = self._inputs()
        with really() as searches, self._arrays.gradients(not self._owner):
            self._python(bound, gradients, {})()
        self._arrays.wait()
        return {"searches": searches}

    def times(self) -> dict[str, Any]:
        """The host's seconds for a call, in each of some batches. Of two passes it times the second."""
        function = self._port.functions[-1]
        if any(type(kind) is dict and "function" in kind for kind in function.parameters.values()):
            return {"skipped": "it calls a function that its caller supplies"}
        self._reply(stage="timing")
        seconds, times = (ctypes.c_double * (1 + _BATCH))(), dict[str, list[float]](python=[], rust=[])
        # So that the Python's time has none of autograd's.
        with self._arrays.gradients(False):
            python = self._python(*self._inputs()[:2], {})
            rust = self._rust(*self._inputs()[:2], {})
            python()
            self._port.run(function, rust.args[0])
            with function.prepared(*(*rust.args[0], *[None] * 8)[: len(function.parameters)]) as call:
                for _ in range(_ROUNDS):
                    self._arrays.wait()
                    python()
                    start = time.perf_counter()
                    for _ in range(_BATCH):
                        python()
                    times["python"].append((time.perf_counter() - start) / _BATCH)
                    self._arrays.wait()
                    call.through(f"time_{function.symbol}", seconds, ctypes.c_size_t(len(seconds)))
                    times["rust"].append(sum(seconds[1:]) / _BATCH)
        self._arrays.wait()
        return times

    def _inputs(self) -> tuple[inspect.BoundArguments, list[Any], Named]:
        from .arrays import Inputs

        inputs, bound = Inputs(self._arrays, self._folder), self._signature.bind_partial()
        values = {name: inputs.value(name, each) for name, each in self._call["args"].items()}
        for name, parameter in self._signature.parameters.items():
            if parameter.kind is parameter.VAR_KEYWORD:
                bound.arguments[name] = values
            elif name in values:
                bound.arguments[name] = values.pop(name)
        return bound, inputs.value("gradients", self._call.get("gradients", [])), inputs.arrays

    def _outputs(
        self, stage: str, side: Callable[..., Any], blank: int = BLANKS[0]
    ) -> dict[str, tuple[Any, ...]]:
        """The results, and the arguments as they are left: for each its words, type, shape and bytes."""
        self._reply(stage="set-up")
        bound, gradients, arrays = self._inputs()
        self._arrays.wait()
        self._reply(stage=stage)
        results: Named = {}
        with self._arrays.blank_allocations(blank), self._arrays.gradients(not self._owner):
            last = side(bound, gradients, results)()
        if self._port.is_backward:
            gradients = [*last] if isinstance(last, tuple) else [last]
            named = zip(self._signature.parameters, gradients, strict=False)
            results |= {f"the gradient of {name}": each for name, each in named if each is not None}
        else:
            results["the result"] = last
        self._arrays.wait()
        return dict(each for item in (results | arrays).items() for each in self._described(*item))

    def _described(self, name: str, value: Any) -> Iterator[tuple[str, tuple[Any, ...]]]:
        if isinstance(value, tuple | list):
            yield name, (f"a sequence of {len(value)}",)
            for at, each in enumerate(value):
                yield from self._described(f"{name}[{at}]", each)
        elif self._arrays.is_array(value):
            dtype, shape = str(value.dtype).removeprefix("torch."), [*value.shape]
            yield name, (f"{dtype}{shape}", dtype, shape, self._arrays.bytes_of(value))
        elif isinstance(value, float):
            yield name, ("a float", "float32", [], bytes(ctypes.c_float(value)))
        else:
            yield name, (repr(value),)

    def _python(self, bound: inspect.BoundArguments, gradients: list[Any], results: Named) -> Any:
        """What is left to call. A forward pass before a backward one has run, and is in `results`."""
        from .operator import has_setup

        if not self._owner:
            return functools.partial(self._function, *bound.args, **bound.kwargs)
        bound.apply_defaults()
        context, is_apart = _Context(bound.args), has_setup(self._owner)
        forward = functools.partial(self._owner.forward, *[context] * (not is_apart), *bound.args)
        if not self._port.is_backward:
            return forward
        result = results["the forward's result"] = forward()
        if is_apart:
            self._owner.setup_context(context, bound.args, result)
        return functools.partial(self._function, context, *self._completed(gradients, result))

    def _rust(self, bound: inspect.BoundArguments, gradients: list[Any], results: Named) -> Any:
        """As `_python`. The first of its `args` has the arguments of the port's last function."""
        port, arguments = self._port, self._port.arguments(bound)
        if not port.is_backward:
            return functools.partial(lambda given: port.result(port.run(port.functions[0], given)), arguments)
        result, saved = port.run(port.functions[0], arguments)
        result = results["the forward's result"] = port.result(result)
        later = [saved, *self._completed(gradients, result)]
        return functools.partial(lambda given: port.gradients(port.run(port.functions[1], given)), later)

    def _completed(self, gradients: list[Any], result: Any) -> list[Any]:
        """A record may leave a gradient to the shape of its output."""

        def fitted(output: Any, gradient: Any) -> Any:
            if gradient is None or not self._arrays.is_array(output):
                return None
            fits = gradient is not ... and (gradient.dtype, gradient.shape) == (output.dtype, output.shape)
            return gradient if fits else output.new_ones(output.shape)

        outputs = result if isinstance(result, tuple) else (result,)
        return [*map(fitted, outputs, [*gradients, *[...] * len(outputs)])]

"""A call's record, made into arguments on the GPU."""

import contextlib
import ctypes
import functools
import importlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ..operators.values import object_of


class Arrays:
    """What a trial needs of CuPy."""

    def __init__(self, library: Any) -> None:
        self.library = library

    def upload(self, data: bytes) -> Any:
        return self.library.frombuffer(data, "uint8")

    def view(self, memory: Any, record: dict[str, Any]) -> Any:
        size = self.library.dtype(record["dtype"]).itemsize
        strides = tuple(stride * size for stride in record["strides"])
        start = memory.data + record["offset"] * size
        return self.library.ndarray(record["shape"], record["dtype"], start, strides)

    def is_array(self, value: Any) -> bool:
        return isinstance(value, self.library.ndarray)

    def bytes_of(self, array: Any) -> bytes:
        return bytes(array.tobytes())

    def named(self, kind: str, content: Any) -> Any:
        """What a record gives under one key."""
        if kind == "gpu":
            cuda = self.library.cuda
            return cuda.get_current_stream() if content == "stream" else cuda.Device()
        return tuple(content) if kind == "size" else self.library.dtype(content)

    def wait(self) -> None:
        self.library.cuda.Device().synchronize()

    def gradients(self, are_on: bool) -> Any:
        return contextlib.nullcontext()

    @contextlib.contextmanager
    def blank_allocations(self, byte: int) -> Iterator[None]:
        """New arrays are filled with this byte, so that what is never written can be told apart."""

        def blanking(real: Any) -> Any:
            return functools.wraps(real)(lambda *args, **keywords: self._blank(real(*args, **keywords), byte))

        makers = [(home, name, getattr(home, name)) for home, name in self._makers()]
        for home, name, real in makers:
            setattr(home, name, blanking(real))
        try:
            yield
        finally:
            for home, name, real in makers:
                setattr(home, name, real)

    def _makers(self) -> Sequence[tuple[Any, str]]:
        return [(self.library, "empty"), (self.library, "empty_like")]

    def _blank(self, array: Any, byte: int) -> Any:
        if array.nbytes:
            array.data.memset_async(byte, array.nbytes)
        return array


class TorchArrays(Arrays):
    def upload(self, data: bytes) -> Any:
        return self.library.frombuffer(bytearray(data or bytes(8)), dtype=self.library.uint8).cuda()

    def view(self, memory: Any, record: dict[str, Any]) -> Any:
        view = memory.new_empty(0, dtype=getattr(self.library, record["dtype"]))
        view.set_(memory.untyped_storage(), record["offset"], record["shape"], record["strides"])
        return view.requires_grad_(record.get("requires_grad", False))

    def is_array(self, value: Any) -> bool:
        return isinstance(value, self.library.Tensor)

    def bytes_of(self, array: Any) -> bytes:
        copy = array.detach().cpu().contiguous()
        return ctypes.string_at(copy.data_ptr(), copy.nbytes) if copy.nbytes else b""

    def named(self, kind: str, content: Any) -> Any:
        if kind == "gpu":
            return self.library.cuda.current_stream() if content == "stream" else self.library.device("cuda")
        return self.library.Size(content) if kind == "size" else getattr(self.library, content)

    def wait(self) -> None:
        self.library.cuda.synchronize()

    def gradients(self, are_on: bool) -> Any:
        return self.library.set_grad_enabled(are_on)

    def _makers(self) -> Sequence[tuple[Any, str]]:
        return [*super()._makers(), (self.library, "empty_strided"), (self.library.Tensor, "new_empty")]

    def _blank(self, array: Any, byte: int) -> Any:
        array.untyped_storage().fill_(byte)
        return array


def arrays_of(library: str) -> Arrays:
    return (TorchArrays if library == "torch" else Arrays)(importlib.import_module(library))


class Inputs:
    """The maker of one run's arguments. `folder` has each buffer's bytes, and `arrays` gets what was made."""

    def __init__(self, arrays: Arrays, folder: Path) -> None:
        self._library = arrays
        self._memory = functools.cache(lambda number: arrays.upload((folder / f"{number}.in").read_bytes()))
        self.arrays: dict[str, Any] = {}

    def value(self, name: str, record: Any) -> Any:
        if isinstance(record, list):
            return [self.value(f"{name}[{at}]", each) for at, each in enumerate(record)]
        if not isinstance(record, dict):
            return record
        if "shape" in record:
            self.arrays[name] = self._library.view(self._memory(record["buffer"]), record)
            return self.arrays[name]
        if "object" in record:
            return object_of(record["object"], self.value(name, {"dict": record["fields"]}))
        [(kind, content)] = record.items()
        if kind == "dict":
            return {key: self.value(f"{name}.{key}", each) for key, each in content.items()}
        if kind == "tuple":
            return tuple(self.value(name, content))
        if kind in ("float", "foreign"):
            return float(content) if kind == "float" else Foreign()
        return self._library.named(kind, content)


class Foreign:
    """An argument that the record could not hold, and that the operator only passes on."""

    __slots__ = ()

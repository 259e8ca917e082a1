"""What `cupy.cuda` offers: one device, its streams, events and graphs."""

import contextlib
from types import SimpleNamespace
from typing import Any, ClassVar

from ... import journal
from ..device import CUDA_VERSION, GPU, CurrentStreams, Stopwatch, Tape, always, nothing


def _numbers() -> dict[tuple[str, str], int]:
    """Each under its name in `CupyDevice.attributes`, and in `getDeviceProperties`."""
    model = GPU.model
    return {
        ("ComputeCapabilityMajor", "major"): model.capability[0],
        ("ComputeCapabilityMinor", "minor"): model.capability[1],
        ("MultiProcessorCount", "multiProcessorCount"): model.multiprocessors,
        ("L2CacheSize", "l2CacheSize"): model.l2_mib << 20,
        ("MaxSharedMemoryPerBlock", "sharedMemPerBlock"): 48 << 10,
        ("MaxSharedMemoryPerBlockOptin", "sharedMemPerBlockOptin"): (model.shared_kib - 1) << 10,
        ("MaxSharedMemoryPerMultiprocessor", "sharedMemPerMultiprocessor"): model.shared_kib << 10,
        ("MaxThreadsPerBlock", "maxThreadsPerBlock"): 1024,
        ("MaxThreadsPerMultiProcessor", "maxThreadsPerMultiProcessor"): model.threads_per_multiprocessor,
        ("MaxRegistersPerMultiprocessor", "regsPerMultiprocessor"): 1 << 16,
        ("WarpSize", "warpSize"): 32,
    }


class CupyDevice(contextlib.AbstractContextManager["CupyDevice"]):
    """`cupy.cuda.Device`."""

    id = 0
    __init__ = __exit__ = use = synchronize = nothing
    __int__ = __hash__ = always(0)

    @property
    def compute_capability(self) -> str:
        return GPU.model.arch.removeprefix("sm_")

    @property
    def mem_info(self) -> tuple[int, int]:
        return GPU.model.memory, GPU.model.memory

    @property
    def attributes(self) -> dict[str, int]:
        return {name: number for (name, _), number in _numbers().items()}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CupyDevice)

    def __repr__(self) -> str:
        return "<CUDA Device 0>"


class CupyEvent(Stopwatch):
    """`cupy.cuda.Event`."""

    done = True
    __init__ = synchronize = nothing


_current = CurrentStreams()


class CupyStream:
    """`cupy.cuda.Stream`."""

    null: ClassVar["CupyStream"]
    ptds: ClassVar["CupyStream"]
    ptr, device_id, done = 0, 0, True
    synchronize = wait_event = nothing

    def __init__(self, *args: object, **keywords: object) -> None:
        pass

    def __enter__(self) -> "CupyStream":
        _current.stack.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        _current.stack.pop()

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.ptr

    @classmethod
    def from_external(cls, stream: object) -> "CupyStream":
        return cls()

    def use(self) -> "CupyStream":
        _current.stack[-1:] = [self]
        return self

    def record(self, event: CupyEvent | None = None) -> CupyEvent:
        event = event or CupyEvent()
        event.record()
        return event

    def is_capturing(self) -> bool:
        return Tape.capturing is not None

    def begin_capture(self, mode: object = None) -> None:
        journal.warn(
            "Without a GPU, a CuPy graph repeats only its ct.launch calls. Any other work on arrays in it "
            "is done once, during the capture, so the results of that are not real."
        )
        Tape.capturing = Tape()

    def end_capture(self) -> Any:
        tape, Tape.capturing = Tape.capturing or Tape(), None
        return SimpleNamespace(launch=lambda stream=None: tape.play(), upload=nothing)


CupyStream.null, CupyStream.ptds = CupyStream(), CupyStream()


class MemoryPool:
    """`cupy.cuda.MemoryPool`, which holds nothing."""

    __init__ = malloc = free_all_blocks = set_limit = nothing
    used_bytes = free_bytes = total_bytes = n_free_blocks = get_limit = always(0)


class CUDARuntimeError(RuntimeError):
    """An error that programs catch, and that is never raised here."""


class OutOfMemoryError(MemoryError):
    """An error that programs catch, and that is never raised here."""


CUDA: dict[str, Any] = {
    "Device": CupyDevice,
    "Event": CupyEvent,
    "Stream": CupyStream,
    "MemoryPool": MemoryPool,
    "OutOfMemoryError": OutOfMemoryError,
    "ExternalStream": CupyStream,
    "PinnedMemoryPool": MemoryPool,
    "is_available": always(True),
    "get_device_id": always(0),
    "get_compute_capability": lambda: CupyDevice().compute_capability,
    "get_current_stream": lambda device_id=-1: (_current.stack or [CupyStream.null])[-1],
    "get_elapsed_time": CupyEvent.elapsed_time,
    **dict.fromkeys(("set_allocator", "set_pinned_memory_allocator"), nothing),
}

RUNTIME: dict[str, Any] = {
    "CUDARuntimeError": CUDARuntimeError,
    "is_hip": False,
    "getDevice": always(0),
    "getDeviceCount": always(1),
    "getDeviceProperties": lambda device: {
        "name": GPU.model.name.encode(),
        "totalGlobalMem": GPU.model.memory,
        **{name: number for (_, name), number in _numbers().items()},
    },
    **{f"cudaDevAttr{name}": name for name in CupyDevice().attributes},
    "deviceGetAttribute": lambda attrib, device: CupyDevice().attributes[attrib],
    "memGetInfo": lambda: CupyDevice().mem_info,
    **dict.fromkeys(("runtimeGetVersion", "driverGetVersion"), always(CUDA_VERSION[0] * 1000)),
    **dict.fromkeys(("deviceSynchronize", "streamSynchronize", "setDevice"), nothing),
}

MARKERS = dict.fromkeys(("Mark", "RangePush", "RangePop", "start", "stop"), nothing)

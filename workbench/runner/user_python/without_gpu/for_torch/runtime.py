"""What `torch.cuda` and `torch.accelerator` offer: one device, its streams, events and generators."""

import collections
import contextlib
from types import SimpleNamespace
from typing import Any

import torch

from ..device import GPU, CurrentStreams, Stopwatch, Tape, always, nothing
from . import graphs
from .placement import CUDA, means_gpu

_RealGenerator = torch.Generator


class TorchEvent(Stopwatch, torch.Event):  # type: ignore[misc]
    """`torch.cuda.Event`."""

    device, query = CUDA, always(True)
    wait = synchronize = nothing

    def __new__(cls, *args: object, **keywords: object) -> Any:
        return super().__new__(cls, "cpu")


_current = CurrentStreams()


class TorchStream(torch.Stream):  # type: ignore[misc]
    """`torch.cuda.Stream`."""

    device, device_index, cuda_stream, priority, query = CUDA, 0, 0, 0, always(True)
    synchronize = wait_event = wait_stream = nothing
    __eq__, __ne__, __hash__ = object.__eq__, object.__ne__, object.__hash__

    def __new__(cls, *args: object, **keywords: object) -> Any:
        return super().__new__(cls, "cpu")

    def __enter__(self) -> "TorchStream":
        _current.stack.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        _current.stack.pop()

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.cuda_stream

    def is_capturing(self) -> bool:
        return Tape.capturing is not None

    def record_event(self, event: TorchEvent | None = None) -> TorchEvent:
        event = event or TorchEvent()
        event.record()
        return event


class _AnyGenerator(type(_RealGenerator)):  # type: ignore[misc]
    """A metaclass by which torch's own generators stay instances of `torch.Generator`."""

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, _RealGenerator)


class TorchGenerator(_RealGenerator, metaclass=_AnyGenerator):  # type: ignore[misc,valid-type]
    """`torch.Generator`. One for the GPU draws the CPU's numbers."""

    device = torch.device("cpu")

    def __new__(cls, device: Any = "cpu") -> Any:
        on_gpu = means_gpu(device)
        generator = super().__new__(cls, "cpu" if on_gpu else device)
        generator.device = CUDA if on_gpu else torch.device(device)
        return generator


class OnlyDevice(contextlib.nullcontext[None]):
    """`torch.cuda.device`, when there is one to choose from."""

    def __init__(self, device: object) -> None:
        super().__init__()


_DEFAULT_STREAM = TorchStream()


def _properties(device: object = None) -> SimpleNamespace:
    model = GPU.model
    return SimpleNamespace(
        name=model.name,
        major=model.capability[0],
        minor=model.capability[1],
        multi_processor_count=model.multiprocessors,
        total_memory=model.memory,
        L2_cache_size=model.l2_mib << 20,
        shared_memory_per_block=48 << 10,
        shared_memory_per_block_optin=(model.shared_kib - 1) << 10,
        shared_memory_per_multiprocessor=model.shared_kib << 10,
        max_threads_per_block=1024,
        max_threads_per_multi_processor=model.threads_per_multiprocessor,
        regs_per_multiprocessor=1 << 16,
        warp_size=32,
        is_integrated=0,
        is_multi_gpu_board=0,
        gcnArchName=model.name,
        uuid="00000000-0000-0000-0000-000000000000",
    )


def _set_stream(stream: TorchStream) -> None:
    _current.stack[-1:] = [stream]


def _seed(seed: int) -> None:
    torch.default_generator.manual_seed(int(seed))


_WITHOUT_EFFECT = (
    *("init", "synchronize", "set_device", "set_device_index", "empty_cache", "ipc_collect", "_sleep"),
    *("reset_peak_memory_stats", "reset_max_memory_allocated", "reset_accumulated_memory_stats"),
    *("set_per_process_memory_fraction", "set_sync_debug_mode"),
    *("range_push", "range_pop", "range_start", "range_end", "mark", "start", "stop"),
)
_ZERO = (
    *("current_device", "current_device_index"),
    *("memory_allocated", "max_memory_allocated", "memory_reserved", "max_memory_reserved"),
)

# Each takes the place of whatever has its name in `torch.cuda`, `torch.accelerator` or a part of those.
REPLACEMENTS: dict[str, Any] = {
    **dict.fromkeys(_WITHOUT_EFFECT, nothing),
    **dict.fromkeys(_ZERO, always(0)),
    **dict.fromkeys(("is_available", "is_bf16_supported", "is_tf32_supported"), always(True)),
    **dict.fromkeys(("device", "device_of", "device_index"), OnlyDevice),
    "device_count": always(1),
    "current_accelerator": always(torch.device("cuda")),
    "get_arch_list": lambda: [GPU.model.arch],
    "get_device_capability": lambda device=None: GPU.model.capability,
    "get_device_name": lambda device=None: GPU.model.name,
    "get_device_properties": _properties,
    **dict.fromkeys(("mem_get_info", "get_memory_info"), lambda device=None: (GPU.model.memory,) * 2),
    "memory_stats": lambda *args, **keywords: collections.defaultdict(int),
    "cudart": always(SimpleNamespace(cudaProfilerStart=always(0), cudaProfilerStop=always(0))),
    "memory_summary": always(""),
    "Event": TorchEvent,
    **dict.fromkeys(("Stream", "ExternalStream"), TorchStream),
    **dict.fromkeys(("stream", "StreamContext"), lambda stream: stream or contextlib.nullcontext()),
    "current_stream": lambda device=None: (_current.stack or [_DEFAULT_STREAM])[-1],
    "default_stream": always(_DEFAULT_STREAM),
    "set_stream": _set_stream,
    "CUDAGraph": graphs.CUDAGraph,
    "graph": graphs.graph,
    "graph_pool_handle": always((0, 0)),
    "make_graphed_callables": lambda callables, *args, **keywords: callables,
    "is_current_stream_capturing": _DEFAULT_STREAM.is_capturing,
    # The CPU's generator serves the GPU too.
    "default_generators": (torch.default_generator,),
    **dict.fromkeys(("manual_seed", "manual_seed_all"), _seed),
    "initial_seed": torch.initial_seed,
    "get_rng_state": lambda device=None: torch.get_rng_state(),
    "get_rng_state_all": lambda: [torch.get_rng_state()],
    "set_rng_state": lambda new_state, device=None: torch.set_rng_state(new_state),
    "set_rng_state_all": lambda new_states: torch.set_rng_state(new_states[0]),
}

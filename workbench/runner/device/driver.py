"""Asks the CUDA driver what is there. It runs as a child, so that our own process never loads the driver."""

import ctypes
import os
from collections.abc import Mapping

from workbench.base.errors import BadInput
from workbench.base.workers import Parent, Worker, WorkerEnded, module_command
from workbench.runner.device.cases import Device

_MULTIPROCESSORS, _MAJOR, _MINOR = 16, 75, 76
_NO_DRIVER = "no NVIDIA driver is installed"


def selecting(index: int | None, environment: Mapping[str, str] = os.environ) -> dict[str, str]:
    """The environment in which GPU `index`, counted among those that are visible now, is device 0."""
    if index is None:
        return dict(environment)
    listed = environment.get("CUDA_VISIBLE_DEVICES")
    visible = None if listed is None else [name for name in listed.split(",") if name.strip()]
    if index < 0 or (visible is not None and index >= len(visible)):
        among = "" if listed is None else f" among CUDA_VISIBLE_DEVICES={listed}"
        raise BadInput(f"There is no GPU {index}{among}.", "Count the visible GPUs from 0.")
    return {**environment, "CUDA_VISIBLE_DEVICES": str(index) if visible is None else visible[index]}


def find_device(environment: Mapping[str, str]) -> tuple[Device, str] | str:
    """Device 0 and its place on the PCI bus, or the reason why there is none."""
    with Worker(module_command(__name__), env=environment) as worker:
        try:
            found: tuple[Device, str] | str = worker.hear(timeout=60)
        except WorkerEnded as ended:
            return f"the NVIDIA driver does not answer: asking it ended with {ended.finished.ending}"
    return found


def _describe() -> tuple[Device, str] | str:
    try:
        cuda = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return _NO_DRIVER
    device, number, text = ctypes.c_int(), ctypes.c_int(), ctypes.create_string_buffer(256)
    if status := cuda.cuInit(0) or cuda.cuDeviceGet(ctypes.byref(device), 0):
        reason = ctypes.c_char_p()
        cuda.cuGetErrorString(status, ctypes.byref(reason))
        return f"the NVIDIA driver says: {(reason.value or b'error').decode()} ({status})"

    def attribute(which: int) -> int:
        cuda.cuDeviceGetAttribute(ctypes.byref(number), which, device)
        return number.value

    cuda.cuDriverGetVersion(ctypes.byref(number))
    driver = f"CUDA {number.value // 1000}.{number.value % 1000 // 10}"
    if number.value < 13000 or attribute(_MAJOR) < 8:
        return f"cuTile needs compute capability 8.0 and a driver for CUDA 13; this one is for {driver}"
    cuda.cuDeviceGetName(text, len(text), device)
    name = text.value.decode()
    cuda.cuDeviceGetPCIBusId(text, len(text), device)
    arch = f"sm_{attribute(_MAJOR)}{attribute(_MINOR)}"
    return Device(name, arch, attribute(_MULTIPROCESSORS), driver), text.value.decode()


def main() -> None:
    Parent().tell(_describe())

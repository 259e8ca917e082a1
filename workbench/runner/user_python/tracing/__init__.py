"""Runs an operator on arrays without data, and notes what it asks of the GPU. `source/tracer.py` asks.

`for_torch` and `for_cupy` turn their library's operations into the events of a `Recording`. Where that has
memory, they also carry them out on the CPU.
"""

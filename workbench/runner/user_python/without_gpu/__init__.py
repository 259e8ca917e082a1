"""Lets a program that wants a GPU run on the CPU, under `tileport capture`.

`tile` has each launch carried out by the interpreter, which runs under tileport's own Python. `for_torch` and
`for_cupy` keep those libraries' arrays in host memory. They load only when the program imports them.
"""

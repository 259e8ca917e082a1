"""The user's Python and launch files: finding kernels, loading them, and compiling the original."""

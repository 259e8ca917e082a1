"""Code that travels alone: into the user's Python, or to a GPU host in a bundle.

It imports only `base`, `model`, the standard library, NumPy and CuPy, or cuda.tile in `user_python`.
"""

"""A stand-in for CuPy on top of NumPy. CuPy itself need not be installed, and is not used if it is."""

"""CuPy under the tracer. NumPy works out views and types, and on real numbers the stand-in computes."""

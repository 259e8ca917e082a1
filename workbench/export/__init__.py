"""Writes ports out as a crate that needs nothing of tileport, with a C library and a Python module."""

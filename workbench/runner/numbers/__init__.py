"""Seeded test data, and the bounds within which results agree, on NumPy or CuPy."""

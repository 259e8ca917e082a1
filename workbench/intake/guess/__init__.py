"""Infers launches for a kernel that has none, from its source alone."""

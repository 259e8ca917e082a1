"""Printing the typed tree as a Rust file. Importing a spelling module registers its rules."""

from workbench.translate.rust import arithmetic_spelling, memory_spelling, shape_spelling, spelling

__all__ = ["arithmetic_spelling", "memory_spelling", "shape_spelling", "spelling"]

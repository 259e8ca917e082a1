"""Printing the typed tree as a Rust file. Importing a spelling module registers its rules."""

from workbench.translate.rust import memory_spelling, spelling

__all__ = ["memory_spelling", "spelling"]

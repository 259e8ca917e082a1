"""Printing the typed tree as a Rust file. Importing a spelling module registers its rules."""

from workbench.translate.rust import memory, spelling

__all__ = ["memory", "spelling"]

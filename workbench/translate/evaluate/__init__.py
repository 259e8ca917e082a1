"""Partial evaluation of a Python kernel into the typed tree."""

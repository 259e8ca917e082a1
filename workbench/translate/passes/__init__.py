"""Rewrites of the typed tree, between evaluation and printing."""

"""Operators in the user's Python: finding them, describing them and running them."""

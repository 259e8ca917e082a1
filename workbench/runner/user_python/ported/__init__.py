"""Calls the ports' library from the user's Python: under `tileport run`, and in the check on a GPU."""

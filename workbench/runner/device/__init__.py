"""Runs and times cubins through CuPy, in a child process."""

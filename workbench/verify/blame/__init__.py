"""Chooses the lines at which a failure is shown."""

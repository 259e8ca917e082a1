"""Reaches a GPU: on this machine, behind a command, or through a bundle."""

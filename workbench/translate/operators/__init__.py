"""Translates operators: the host code around launches."""

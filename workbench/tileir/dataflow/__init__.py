"""Compares the data flow of two programs."""

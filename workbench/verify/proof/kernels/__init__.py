"""Runs both Tile IR programs on terms: first the original, then the port against it."""

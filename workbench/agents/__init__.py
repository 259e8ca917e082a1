"""Models that explain, draft and repair."""

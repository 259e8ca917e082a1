"""Real CPU torch, made to answer as if it had a GPU."""

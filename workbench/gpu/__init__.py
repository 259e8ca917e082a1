"""Running and timing both sides on a GPU."""

"""What Python, torch, CuPy and cuda.tile offer to an operator."""

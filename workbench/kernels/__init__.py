"""Finding kernels and their launches."""

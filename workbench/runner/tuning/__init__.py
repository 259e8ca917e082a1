"""The search for faster settings, which runs where the GPU is."""

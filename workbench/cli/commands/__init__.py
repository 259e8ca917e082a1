"""The commands that run without a screen. `main.py` imports only the file of the one that was asked for."""

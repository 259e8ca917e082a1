"""The engine behind the screen and the command line."""

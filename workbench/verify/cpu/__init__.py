"""Runs both sides of one launch in the interpreter, in a child process, and compares them."""

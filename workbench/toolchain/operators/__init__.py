"""Reads, builds and runs the Rust of an operator, with neither cargo nor a GPU."""

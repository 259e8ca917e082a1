"""Reads a launcher's Rust: which launches it admits, and the plan that it makes for each."""

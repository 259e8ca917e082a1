"""The rules that draft Rust from a Python kernel."""

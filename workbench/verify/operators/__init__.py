"""The check of an operator: its Rust must do what its Python does, on given and drawn calls."""

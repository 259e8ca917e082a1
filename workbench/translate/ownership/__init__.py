"""The safe form: proves which elements each block writes, and rewrites the entry to own them."""

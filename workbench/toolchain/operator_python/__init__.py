"""The Python that operators need beside their own. It is ported like any kernel."""

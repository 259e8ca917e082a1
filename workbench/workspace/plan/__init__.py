"""The numbered steps of a port's plan, and the order of work in a workspace."""

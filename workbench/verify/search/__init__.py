"""The search for a launch on which a port differs: seeded draws from all that its launcher accepts."""

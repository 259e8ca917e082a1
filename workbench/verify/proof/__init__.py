"""Proves a port equal to its original. `prover` is the way in, and `results` has what it answers."""

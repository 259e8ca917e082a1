"""Searches for faster settings of a port on a GPU, and offers the winner as a change to its plan."""

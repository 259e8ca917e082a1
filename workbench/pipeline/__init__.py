"""The steps of one port, in order, and what a person can do at each."""

"""Plants faults in a port, to test the checks themselves."""

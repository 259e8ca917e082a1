"""The checks that the judge runs, one in each file."""

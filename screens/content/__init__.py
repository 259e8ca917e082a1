"""Pure functions from the state of a workspace to the rows that show it."""

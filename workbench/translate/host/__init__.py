"""The host code's arithmetic for the grid and the sizes, which gives the convenient launcher."""

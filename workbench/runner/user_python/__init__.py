"""Code that runs in the user's Python (3.10 or later), with only the standard library and cuda.tile.

It is loaded under a private name and imports its own modules relatively, since the user may have a
`workbench` of their own.
"""

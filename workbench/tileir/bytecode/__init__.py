"""The binary format of Tile IR, versions 13.1 to 13.5."""

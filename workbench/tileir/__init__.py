"""Reading, running and comparing Tile IR."""

def darken(tile):
    return tile * 0.5

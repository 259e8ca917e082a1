"""A helper in a module of its own: each result goes to its own row, so a mismatch names the operation."""

import cuda.tile as ct


def store_rows(out, results):
    for row, result in ct.static_iter(enumerate(results)):
        ct.store(out, (row, 0), ct.reshape(result, (1, -1)).astype(out.dtype))

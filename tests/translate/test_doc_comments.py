"""The docs of a draft say only what is true of its Rust."""

import re

from tests.support.arrays import floats

HOST = """
import cuda.tile as ct

@ct.kernel
def rotate(
    x,  # (B*(L+1), 2*HALF) saved input
    cos,
    bias,  # (HALF,) bias, or dummy 1-element tensor when HAS_BIAS=0
    out,  # 2D outputs
    heads: ct.Constant[int],
    HALF: ct.Constant[int],
    HAS_BIAS: ct.Constant[bool],
):
    row = ct.bid(0)
    # For 1D arrays, indices are passed directly (not as tuple)
    tile = ct.load(x, (row, 0), (1, HALF)) * ct.load(cos, (row, 0), (1, HALF))
    if HAS_BIAS:
        tile = tile + ct.load(bias, (0,), (HALF,))
    # The result is flat.
    # Compute the linear index of this row
    columns = ct.arange(HALF, dtype=ct.int32)
    places = row * HALF + columns
    ct.scatter(
        out,
        places,
        tile.reshape((HALF,)),
        check_bounds=False,
        latency=3,  # +3%
    )

@ct.kernel
def copy(a, out, TILE: ct.Constant[int]):
    ct.store(out, (ct.bid(0), 0), ct.load(a, (ct.bid(0), 0), (TILE, TILE)))

@ct.kernel
def scale(x, out, n_rows: int, n_cols: int, BLOCK: ct.Constant[int], ALIGNED: ct.Constant[bool]):
    '''Scales rows (check_bounds=False -> hardware TMA).

    ALIGNED=True: check_bounds=False, ~10% faster. Rows are independent.
    TODO: try check_bounds=False for the store.
    '''
    columns = ct.arange(BLOCK, dtype=ct.int32)
    for row in range(ct.bid(0), n_rows, ct.num_blocks(0)):
        # Read one row; unchecked loads are faster. The factor is fixed.
        tile = ct.gather(x, (row, columns), check_bounds=not ALIGNED)
        ct.scatter(out, (row, columns), (tile * 2).astype(ct.float16))

def run_scale(x, out):
    n_rows, n_cols = x.shape
    ct.launch(None, (n_rows,), scale, (x, out, n_rows, n_cols, 16, True))

def run(x, cos, bias, out):
    rows, heads = cos.shape
    ct.launch(None, (rows,), rotate, (x, cos, bias, out, 3, 8, True))

def run_copy(a, out, flipped):
    if flipped:
        k, m = a.shape
    else:
        m, k = a.shape
    ct.launch(None, (-(a.shape[0] // -16),), copy, (a, out, 16))
"""


def prose(porting, tmp_path, kernel, launch):
    (tmp_path / "noted.py").write_text(HOST)
    rust = porting(f"noted:{kernel}", launch, root=tmp_path).draft().rust
    return " ".join(" ".join(re.findall(r"//+(.*)", rust)).split())


def test_shapes_and_comments_are_those_that_hold_for_the_rust(porting, tmp_path):
    text = prose(
        porting, tmp_path, "rotate", (4, floats(4, 16), floats(4, 8), floats(8), floats(32), 3, 8, True)
    )
    assert "`grid`: `(rows, 1, 1)`." in text
    assert "`x`: `[b * (l + 1), 2 * half]`, read; saved input." in text
    # The host's `heads` is not the parameter of that name.
    assert "`cos`: `[rows, half]`, read." in text
    assert "`bias`: `[half]`, read if `has_bias`. - `out`: rank 1, written. The caller" in text
    assert "Every access is masked." in text
    assert "The result is flat. `out` is just this block's HALF elements" in text
    assert "`latency`: +3%" in text
    assert not re.search("tuple|linear index", text)


def test_an_axis_with_two_names_has_none_and_the_grid_rounds_up_plainly(porting, tmp_path):
    text = prose(porting, tmp_path, "copy", (1, floats(16, 16), floats(16, 16), 16))
    assert "`grid`: `(ceil(a.shape[0] / tile), 1, 1)`. - `a`: rank 2, read." in text
    assert "masked" not in text


def test_a_safe_port_drops_claims_of_unchecked_accesses_and_says_what_it_needs(porting, tmp_path):
    text = prose(porting, tmp_path, "scale", (4, floats(4, 16), floats(4, 16), 4, 16, 16, True))
    assert "Scales rows. Rows are independent. TODO: try check_bounds=False for the store." in text
    assert "Read one row. The factor is fixed." in text
    assert not re.search("TMA|faster", text)
    assert "`grid`: any `(blocks, 1, 1)`; the blocks stride over the rows." in text
    assert "its values are rounded to `f16`, whatever its type." in text
    assert "must be at least" not in text and "zero-filled" not in text, "`launch` checks both"

"""What operators do between their kernels: copies, casts, fills, element-wise arithmetic and reductions.

No size or operation is compiled in, so a cubin depends only on element types. `glue.rs` plans the launches.
"""

import cuda.tile as ct

ROWS, COLUMNS = 16, 64
TILE = (ROWS, COLUMNS)
INTEGERS = (ct.bool_, ct.int8, ct.int16, ct.int32, ct.int64, ct.uint8, ct.uint16, ct.uint32, ct.uint64)

# A program is up to 30 of these steps, in 6 bits each. It works on a stack of four tiles.
A, B, C, OUT, K0, K1, K2, K3, TOP = range(9)
NEG, ABS, TO_BOOL, TO_I8, TO_I16, TO_I32, TO_F16, TO_BF16, EXP, LOG, SQRT, RSQRT, TANH, SIGMOID = range(9, 23)
ADD, SUB, MUL, MINIMUM, MAXIMUM, EQ, NE, LT, LE, AND, OR, DIV, POW, WHERE = range(23, 37)

SUM, MAX, MIN = range(3)


def work_type(dtype):
    """The type in which elements of `dtype` are computed with."""
    return ct.float64 if dtype == ct.float64 else ct.int64 if dtype in INTEGERS else ct.float32


def converted(tile, dtype):
    """As in torch, narrow floats are reached through float32, and integers through int64."""
    if dtype == ct.bool_:
        tile = tile.astype(work_type(tile.dtype)) != 0
    elif work_type(tile.dtype) != work_type(dtype):
        tile = tile.astype(work_type(dtype))
    return tile.astype(dtype)


def number_tile(bits, work):
    """A float comes as the bits of a float64."""
    return ct.full(TILE, bits if work == ct.int64 else ct.bitcast(bits, ct.float64).astype(work), work)


def own_tile(array):
    """An input has five axes, of which the output has the first three as one."""
    plane = ct.bid(2)
    outer = plane // array.shape[2]
    rows = ct.bid(0) * ROWS + ct.arange(ROWS, dtype=ct.int32)[:, None]
    columns = ct.bid(1) * COLUMNS + ct.arange(COLUMNS, dtype=ct.int32)[None, :]
    return ct.gather(
        array, (outer // array.shape[1], outer % array.shape[1], plane % array.shape[2], rows, columns)
    )


def old_tile(out, is_read):
    """Call it before the other loads, so that none waits for another."""
    tile = ct.zeros((1, ROWS, COLUMNS), out.dtype)
    if is_read:
        place = (ct.bid(2), ct.bid(0), ct.bid(1))
        tile = ct.load(out, place, (1, ROWS, COLUMNS), padding_mode=ct.PaddingMode.ZERO, allow_tma=False)
    return tile.reshape(TILE)


def store_own_tile(out, tile):
    ct.store(out, (ct.bid(2), ct.bid(0), ct.bid(1)), tile.reshape((1, ROWS, COLUMNS)), allow_tma=False)


@ct.kernel
def copy_kernel(source, out, fills: bool, bits: ct.ScalarInt64):
    """Sets `out` to `source`, or with `fills` to a number."""
    if fills:
        values = converted(number_tile(bits, work_type(out.dtype)), out.dtype)
    else:
        values = converted(own_tile(source), out.dtype)
    store_own_tile(out, values)


def operand(code, a, b, old, number):
    return ct.where(code < C, ct.where(code == A, a, b), ct.where(code == OUT, old, number))


@ct.kernel
def combine_kernel(a, b, out, left: int, right: int, code: int, k0: ct.ScalarInt64):
    """Runs a program of two operands and one of `+ - * /`, in half the time of `compute_kernel`."""
    work = work_type(a.dtype)
    old, a_tile, b_tile = old_tile(out, left == OUT or right == OUT), own_tile(a), own_tile(b)
    old, a_tile, b_tile, number = (
        old.astype(work),
        a_tile.astype(work),
        b_tile.astype(work),
        number_tile(k0, work),
    )
    x, y = operand(left, a_tile, b_tile, old, number), operand(right, a_tile, b_tile, old, number)
    if code == ADD:
        x = x + y
    elif code == SUB:
        x = x - y
    elif work == ct.int64:  # noqa: SIM114, since this test is settled when it is compiled
        x = x * y
    elif code == MUL:
        x = x * y
    else:
        x = x / y
    store_own_tile(out, converted(x, out.dtype))


def unary(code, x):
    if code == NEG:
        x = -x
    elif code == ABS:
        x = ct.abs(x)
    elif code == TO_BOOL:
        x = (x != 0).astype(x.dtype)
    elif x.dtype == ct.int64:
        spare = 56 if code == TO_I8 else 48 if code == TO_I16 else 32
        x = (x << spare) >> spare
    elif code == TO_F16:
        x = x.astype(ct.float16).astype(x.dtype)
    elif code == TO_BF16:
        x = x.astype(ct.bfloat16).astype(x.dtype)
    elif code == EXP:
        x = ct.exp(x)
    elif code == LOG:
        x = ct.log(x)
    elif code == SQRT:
        x = ct.sqrt(x)
    elif code == RSQRT:
        x = ct.rsqrt(x)
    elif code == TANH:
        x = ct.tanh(x)
    else:
        x = 1 / (1 + ct.exp(-x))
    return x


def binary(code, x, y):
    if code == ADD:
        x = x + y
    elif code == SUB:
        x = x - y
    elif code == MUL:
        x = x * y
    elif code == MINIMUM:
        x = ct.minimum(x, y, propagate_nan=True)
    elif code == MAXIMUM:
        x = ct.maximum(x, y, propagate_nan=True)
    elif code == EQ:
        x = (x == y).astype(x.dtype)
    elif code == NE:
        x = (x != y).astype(x.dtype)
    elif code == LT:
        x = (x < y).astype(x.dtype)
    elif code == LE:
        x = (x <= y).astype(x.dtype)
    elif x.dtype == ct.int64:
        x = x & y if code == AND else x | y
    elif code == DIV:
        x = x / y
    else:
        x = ct.pow(x, y)
    return x


@ct.kernel
def compute_kernel(
    a,
    b,
    c,
    out,
    reads_out: bool,
    steps: int,
    first_ten: ct.ScalarInt64,
    second_ten: ct.ScalarInt64,
    last_ten: ct.ScalarInt64,
    k0: ct.ScalarInt64,
    k1: ct.ScalarInt64,
    k2: ct.ScalarInt64,
    k3: ct.ScalarInt64,
):
    """Runs a program for each element, in the work type of `a`. The `k`s are its numbers."""
    work = work_type(a.dtype)
    old, a_tile, b_tile, c_tile = old_tile(out, reads_out), own_tile(a), own_tile(b), own_tile(c)
    old, a_tile, b_tile, c_tile = (
        old.astype(work),
        a_tile.astype(work),
        b_tile.astype(work),
        c_tile.astype(work),
    )

    top, second, third, fourth = a_tile, a_tile, a_tile, a_tile
    for step in range(min(steps, 30)):
        word = first_ten if step < 10 else second_ten if step < 20 else last_ten
        code = ((word >> (step % 10 * 6)) & 63).astype(ct.int32)
        if code <= TOP:
            fourth, third, second = third, second, top
            if code == A:
                top = a_tile
            elif code == B:
                top = b_tile
            elif code == C:
                top = c_tile
            elif code == OUT:
                top = old
            elif code != TOP:
                top = number_tile(k0 if code == K0 else k1 if code == K1 else k2 if code == K2 else k3, work)
        elif code < ADD:
            top = unary(code, top)
        elif code < WHERE:
            top, second, third = binary(code, second, top), third, fourth
        else:
            top, second = ct.where(third != 0, second, top), fourth
    store_own_tile(out, converted(top, out.dtype))


@ct.kernel
def reduce_kernel(source, out, kind: int, span: int, divisor: ct.ScalarInt64):
    """`out[part, i, j]` comes from the `span` tiles of `source[i, j, :]` that make up that part."""
    work = work_type(source.dtype)
    length = source.shape[2]
    rows = ct.bid(0) * ROWS + ct.arange(ROWS, dtype=ct.int32)[:, None]
    lanes = ct.arange(COLUMNS, dtype=ct.int32)[None, :]
    first = ct.bid(1) * span
    total = ct.zeros(TILE, dtype=work)
    for step in range(first, min(first + span, ct.cdiv(length, COLUMNS))):
        columns = step * COLUMNS + lanes
        # Past the end, a sum takes zeros, and the others take the last element again.
        last = length if kind == SUM else length - 1
        values = ct.gather(source, (ct.bid(2), rows, ct.minimum(columns, last))).astype(work)
        if kind == SUM:
            total = total + values
        elif step == first:
            total = values
        elif kind == MAX:
            total = ct.maximum(total, values, propagate_nan=True)
        else:
            total = ct.minimum(total, values, propagate_nan=True)

    if kind == SUM:
        result = ct.sum(total, axis=1)
        if work != ct.int64:
            result = result / divisor.astype(work)
    elif kind == MAX:
        result = ct.max(total, axis=1, propagate_nan=True)
    else:
        result = ct.min(total, axis=1, propagate_nan=True)
    result = converted(result, out.dtype).reshape((1, 1, ROWS))
    ct.store(out, (ct.bid(1), ct.bid(2), ct.bid(0)), result, allow_tma=False)

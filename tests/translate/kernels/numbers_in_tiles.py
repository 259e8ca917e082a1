"""Element-by-element operations."""

import cuda.tile as ct
from rows import store_rows


@ct.kernel
def integer_operators(x, y, out, TILE: ct.Constant[int]):
    a, b = ct.load(x, 0, TILE), ct.load(y, 0, TILE)
    b = ct.where(b == 0, 3, b)
    quotient, remainder = ct.divmod(a, b)
    store_rows(
        out,
        (
            *(a + b, a - b, a * b, a // b, a % b, ct.cdiv(a, b), quotient, remainder, a / b),
            *(a & b, a | b, a ^ b, ~a, -a, abs(a), a << (b & 3), a >> (b & 3), 7 - a, 100 // b, a % 3),
            *(ct.minimum(a, b), ct.maximum(a, 1), a < b, a <= b, a > b, a >= b, a == b, a != b),
        ),
    )


@ct.kernel
def scalar_operators(x, out, n: int, scale: float, flag: bool):
    a = ct.load(x, ct.bid(0), ()) - 7
    f = a * scale
    results = (
        *(
            a // n,
            a % n,
            a // -3,
            a % -3,
            ct.cdiv(a, n),
            -a,
            ~a,
            abs(a),
            a << 2,
            a >> 1,
            min(a, n),
            max(a, 0),
        ),
        *(
            a / n,
            f // 0.75,
            f % 0.75,
            -f,
            abs(f),
            ct.exp(f / 50),
            min(f, 1.0),
            f**2,
            ct.int32(f),
            ct.float32(a),
        ),
        *(a > 0 and flag, a > 0 or not flag, (a > 0) + n, 0 < a < n, f != f, n if flag else a),
    )
    for row, result in ct.static_iter(enumerate(results)):
        ct.store(out, (row, ct.bid(0)), ct.astype(result, ct.float32))


@ct.kernel
def float_functions(x, y, out, TILE: ct.Constant[int]):
    a, b = ct.load(x, 0, TILE), ct.load(y, 0, TILE)
    size = abs(a) + 0.5
    store_rows(
        out,
        (
            *(
                ct.exp(a),
                ct.exp2(a),
                ct.log(size),
                ct.log2(size),
                ct.sqrt(size),
                ct.rsqrt(size),
                size**b,
                a**3,
            ),
            *(ct.sin(a), ct.cos(a), ct.tan(a), ct.sinh(a), ct.cosh(a), ct.tanh(a), ct.atan2(a, b), 2**a),
            *(ct.floor(a), ct.ceil(a), a // b, a % b, a * b + size, size - a * b, a * b - size, 1 / size),
        ),
    )


@ct.kernel
def special_values(x, y, out, TILE: ct.Constant[int]):
    a, b = ct.load(x, 0, TILE), ct.load(y, 0, TILE)
    a = ct.where(ct.arange(TILE, dtype=ct.int32) % 3 == 0, float("nan"), a)
    b = ct.where(ct.arange(TILE, dtype=ct.int32) % 4 == 0, -float("inf"), b)
    store_rows(
        out,
        (
            *(a < b, a <= b, a > b, a >= b, a == b, a != b, ct.isnan(a), a.astype(ct.bool_), ~(a < b)),
            *(ct.maximum(a, b), ct.minimum(a, b), ct.maximum(a, b, propagate_nan=True), ct.where(a, 1, 2)),
            *(ct.max(a) + b, ct.max(a, propagate_nan=True) + b, ct.argmax(a) + b),
            ct.argmin(a, propagate_nan=True) + b,
        ),
    )


@ct.kernel
def rounding_modes(x, y, out, TILE: ct.Constant[int]):
    a, b = ct.load(x, 0, TILE), ct.load(y, 0, TILE)
    mode = ct.RoundingMode
    store_rows(
        out,
        (
            ct.add(a, b, rounding_mode=mode.RZ),
            ct.sub(a, b, flush_to_zero=True),
            ct.mul(a, b, rounding_mode=mode.RP),
            ct.truediv(a, b, rounding_mode=mode.APPROX, flush_to_zero=True),
            ct.truediv(a, b, rounding_mode=mode.FULL),
            ct.sqrt(abs(a), rounding_mode=mode.APPROX),
            ct.exp(a, rounding_mode=mode.APPROX),
            ct.tanh(a, rounding_mode=mode.APPROX),
            ct.exp2(a, flush_to_zero=True),
            ct.astype(a, ct.float16, rounding_mode=mode.RZ),
            ct.sum(a, flush_to_zero=True) + b,
        ),
    )


@ct.kernel
def conversions(x, y, out, TILE: ct.Constant[int]):
    f, i = ct.load(x, 0, TILE), ct.load(y, 0, TILE)
    wide = i.astype(ct.int64) * 5_000_000_000
    store_rows(
        out,
        (
            *(
                f.astype(ct.float16),
                f.astype(ct.bfloat16),
                f.astype(ct.tfloat32),
                f.astype(ct.float64) * (3.0 * 0.044715),
            ),
            *(
                f.astype(ct.float8_e4m3fn),
                f.astype(ct.float8_e5m2),
                (f * 9).astype(ct.int32),
                f.astype(ct.int8),
            ),
            *(i.astype(ct.uint8), i.astype(ct.uint16), i.astype(ct.uint32), i.astype(ct.uint64), wide),
            *(
                i.astype(ct.uint8).astype(ct.int32),
                i.astype(ct.int8).astype(ct.uint32),
                wide.astype(ct.int16),
            ),
            *(
                (i > 0).astype(ct.int64),
                (i > 0) * f,
                i + f.astype(ct.float16),
                i.astype(ct.int8) + i,
                wide >> 33,
            ),
            *(
                ct.bitcast(f, ct.int32) & 0xFFFF,
                ct.bitcast(abs(i) << 23, ct.float32),
                i.astype(ct.uint32) * 0x9E3779B9,
            ),
            ct.unpack_from_bytes(ct.pack_to_bytes(f), ct.uint32) >> 8,
            ct.full(TILE, 3.75, ct.float8_e4m3fn),
            ct.ones(TILE, ct.uint8) + ct.arange(TILE, dtype=ct.uint8, start=250, step=2),
        ),
    )


@ct.kernel
def narrow_floats(x, out, TILE: ct.Constant[int]):
    f = ct.load(x, 0, TILE)
    nibbles = ct.pack_to_bytes(f.astype(ct.float4_e2m1fn))
    power = abs(f).astype(ct.float8_e8m0fnu, rounding_mode=ct.RoundingMode.RZ)
    store_rows(out, (ct.unpack_from_bytes(nibbles, ct.float4_e2m1fn), power))


@ct.kernel
def overwritten_factor(x, out, ROUNDS: ct.Constant[int]):
    total = ct.zeros(8, ct.float32)
    for index in range(ROUNDS):
        step = ct.load(x, index, 8)
        total = total * step
        total = total + 1.0
    ct.store(out, 0, total)


@ct.kernel
def compared_masks(x, y, out):
    a, b = ct.load(x, 0, 16), ct.load(y, 0, 16)
    flip = a > 0
    joined = (ct.where((a > b) & flip, a, b), ct.where((a < b) & (b < 1) | flip, a, b), ~(a > b) ^ flip)
    store_rows(out, ((a > b) != flip, flip == (a < b), (a > b) < flip, flip >= (b > 0), *joined))

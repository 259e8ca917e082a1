"""Dataclasses, enums, dictionaries, context managers, recursion and compile-time Python."""

import contextlib
import enum
import functools
import itertools
from dataclasses import dataclass, replace

import cuda.tile as ct
import numpy as np
from rows import store_rows

Size = ct.Constant[int]


@dataclass(frozen=True)
class Running:
    peak: ct.Tile
    total: ct.Tile
    count: int = 0

    @classmethod
    def start(cls, size):
        return cls(ct.full(size, -1.0, ct.float32), ct.zeros(size, ct.float32))

    @property
    def mean(self):
        return self.total / self.count

    def update(self, value, *, weight=1.0):
        peak = ct.maximum(self.peak, value)
        return replace(self, peak=peak, total=self.total + value * weight, count=self.count + 1)


@dataclass(frozen=True, order=True)
class Complex:
    re: float
    im: float

    def __mul__(self, other):
        return Complex(self.re * other.re - self.im * other.im, self.re * other.im + self.im * other.re)

    def __rmul__(self, factor):
        return Complex(self.re * factor, self.im * factor)


@dataclass(frozen=True)
class Rows:
    array: ct.Array

    def __getitem__(self, row):
        return ct.load(self.array, (row, 0), (1, 8)).reshape((8,))

    def __setitem__(self, row, value):
        ct.store(self.array, (row, 0), value[None])


UNIT = Complex(0.0, 1.0)


@ct.kernel
def dataclasses(x, out, skipped: int):
    state, rows = Running.start(8), Rows(x)
    for row in range(4):
        if row != skipped:
            state = state.update(rows[row], weight=0.5)
    turned = 2.0 * Complex(rows[0], rows[1]) * UNIT
    is_less = Complex(1, skipped) < Complex(1, 3)
    store_rows(out, (state.peak, state.mean, turned.re, turned.im + is_less))
    Rows(out)[0] += 1.0


class Activation(enum.Enum):
    RELU = 0
    TANH = 1


def amplified(function):
    @functools.wraps(function)
    def wrapper(*args, gain=1.0, **options):
        return function(*args, **options) * gain * options.get("latency", 1)

    return wrapper


@amplified
def first_row(x, **options):
    return ct.load(x, 0, 8, **options)


@contextlib.contextmanager
def counted(x):
    yield ct.load(x, 0, 8, padding_mode=ct.PaddingMode.ZERO)
    ct.store(x, 0, ct.load(x, 0, ()) + 1)


def leaves_early(x, n):
    with counted(x) as value:
        if n > 1:
            return value
    return -value


DOUBLE = 1 / np.sqrt(2)


@ct.kernel
def other_objects(x, out, n: int, MODE: Size, BITS: Size):
    value = first_row(x, gain=3.0, padding_mode=ct.PaddingMode.ZERO, latency=2)
    scalers = tuple((lambda tile, k=k: tile * k) for k in ct.static_iter(range(3)))
    chosen = ct.maximum(value, 0) if Activation(MODE) == Activation.RELU else ct.tanh(value)
    chosen += 1 << (BITS - 1) if BITS > 0 else int(BITS * 0.5)
    # A NumPy scalar keeps its type, and `or` gives a boolean.
    error = (value * DOUBLE - value * 0.7071067811865476) * 1e8
    store_rows(out, (scalers[1](value), chosen, error, value + (n or 5), leaves_early(x, n)))


def next_power(n):
    power = 1
    while power < n:
        power *= 2
    return power


def halved(tile):
    if tile.shape[0] == 1:
        return tile
    half = tile.shape[0] // 2
    return halved(ct.extract(tile, 0, half)) - halved(ct.extract(tile, 1, half))


STEPS = {"coarse": (1, 2), "fine": (3, 4)}
LIMITS = {ct.float32: 3.0, ct.float16: 2.0}


@ct.kernel
def python_at_compile_time(x, out, N: Size, SALT: Size):
    value = ct.load(x, 0, ct.static_eval(next_power(N)))
    mixed = value
    for first, second in ct.static_iter(itertools.product(range(2), STEPS["fine"])):
        mixed = mixed * first + second
    limit = ct.static_eval(LIMITS[x.dtype] if str(x.dtype) == "float32" and isinstance(value, ct.Tile) else 0)
    store_rows(out, (mixed, value * limit, value + halved(value), value + (SALT * 0x9E3779B9 & 0xFF)))


def never_ends(n):
    while n:
        n += 1


@ct.kernel
def endless_at_compile_time(x):
    ct.store(x, 0, ct.static_eval(never_ends(1)))


@ct.kernel
def too_many_axes(x):
    ct.store(x, 0, ct.sum(ct.load(x, 0, 128).reshape((2,) * 7)))


@dataclass(frozen=True)
class Scaling:
    weights: ct.Array
    factor: float
    activation: Activation


@ct.kernel
def structured(
    x, out, bias, scaling, shape: ct.Constant[tuple[int, int]], mode: ct.Constant, dtype: ct.Constant
):
    value = ct.load(x, (0, 0), shape).astype(dtype) * ct.load(scaling.weights, 0, shape[1]) * scaling.factor
    if bias is not None:
        value += ct.load(bias, 0, shape[1])
    if mode == "negated" and scaling.activation == Activation.TANH:
        value = -ct.tanh(value)
    ct.store(out, (0, 0), value)


def leaves(status):
    raise SystemExit(status)


@ct.kernel
def exits_at_compile_time(x):
    ct.store(x, 0, ct.static_eval(leaves(7)))


@ct.kernel
def stuck_at_compile_time(x):
    ct.store(x, 0, ct.static_eval(max(itertools.repeat(1))))

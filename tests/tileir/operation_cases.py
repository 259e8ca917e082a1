"""One small program for each elementwise operation, type and mode, on values chosen to be awkward."""

import functools
import itertools
import random
import struct

import numpy as np

from tests.support.tile_builder import bc, build
from workbench.tileir.dtypes import stored

LANES = 256
WIDTHS = {"i1": 8, "f8e4m3fn": 8, "f8e5m2": 8, "bf16": 16, "tf32": 32}
FLOATS = ("f16", "bf16", "f32", "f64")
INTEGERS = ("i8", "i16", "i32", "i64")
Round = bc.RoundingMode
NEAREST = Round.NEAREST_EVEN
DIRECTED = (NEAREST, Round.ZERO, Round.NEGATIVE_INF, Round.POSITIVE_INF)
NO_PROMISE = bc.IntegerOverflow.NONE


def width(element):
    return WIDTHS.get(element) or int(element[1:])


def float_bits(element, numbers):
    with np.errstate(all="ignore"):
        bits = np.array(numbers).astype(stored(element)).view(f"u{width(element) // 8}")
    return (bits & 0xFFFFE000 if element == "tf32" else bits).tolist()


@functools.cache
def column(element, position, kind):
    """Operand `position`. The first 144 lanes pair every special value with every other."""
    rng = random.Random(position)
    bits = width(element)
    if element == "i1":
        return [lane >> position & 1 for lane in range(LANES)]
    if kind == "shift" and position == 1:
        return [lane % bits for lane in range(LANES)]
    if kind == "exponent" and position == 1:
        return [(lane % 13 - 6) % (1 << bits) for lane in range(LANES)]
    if element[0] == "i":
        top = 1 << bits - 1
        special = [0, 1, -1, 2, -2, 7, -7, top - 1, -top, 1 - top, top // 2 + 1, 100]
        if kind == "division":
            special = [3 if value in ((0, -1) if position else ()) else value for value in special]
        others = [
            (rng.getrandbits(bits) - top >> rng.randrange(bits - 2)) | 1 ^ 2 for _ in range(LANES - 144)
        ]
        others = [5 if kind == "division" and value == -1 else value for value in others]
    else:
        tiny = {"f16": 3e-7, "f64": 1e-310}.get(element, 1e-39)
        huge = {"f16": 65504, "f64": 1.7e308}.get(element, 3.3e38)
        special = [0.0, -0.0, 1.0, -1.0, np.inf, -np.inf, np.nan, tiny, -tiny, huge, 0.5, -2.5]
        others = [rng.uniform(-2, 2) * 2.0 ** rng.randint(-6, 4) for _ in range(LANES - 144)]
    crossed = [special[(lane % 12, lane // 12, (lane + lane // 12) % 12)[position]] for lane in range(144)]
    if kind == "conversion" and element[0] != "i":
        # Ties and near ties at every precision, and each narrow type's limits.
        ties = [1 + step * 2.0**-digits for digits in (3, 4, 8, 11, 24) for step in (1, 3, 1.001, -0.5)]
        limits = [
            448,
            464,
            465,
            57344,
            61440,
            65519,
            65520,
            2.0**-10,
            2.0**-17,
            2.0**-25,
            3 * 2.0**-25,
            1e-45,
        ]
        limits += [
            127.9,
            128,
            255.9,
            256,
            32768,
            65536,
            2.0**31,
            2.0**32,
            2.0**63,
            2.0**64,
            1e-3,
            0.99,
            3.4e38,
        ]
        crossed[12:126] = [
            sign * value for value in ties + limits + [v * 300 for v in others[:12]] for sign in (1, -1)
        ]
    if element[0] == "i":
        return [value % (1 << bits) for value in crossed + others]
    return float_bits(element, crossed + others)


def case(operation, sources, target, *attributes, kind=""):
    """Arrays hold bits, so that loading and storing cannot change a value."""

    def emit(builder, *pointers):
        operands = []
        for pointer, source in zip(pointers, sources, strict=False):
            value = builder.load(pointer, f"i{width(source)}", LANES)
            if source == "i1":
                value = builder.TruncIOp(builder.tile("i1", LANES), value, NO_PROMISE)
            elif source == "tf32":
                single = builder.BitcastOp(builder.tile("f32", LANES), value)
                value = builder.FToFOp(builder.tile(source, LANES), single, NEAREST)
            elif source[0] != "i":
                value = builder.BitcastOp(builder.tile(source, LANES), value)
            operands.append(value)
        result = getattr(builder, f"{operation}Op")(builder.tile(target, LANES), *operands, *attributes)
        bits = builder.tile(f"i{width(target)}", LANES)
        if target == "tf32":
            result = builder.FToFOp(builder.tile("f32", LANES), result, NEAREST)
        if target == "i1":
            result = builder.ExtIOp(bits, result, bc.Signedness.Unsigned)
        elif target[0] != "i":
            result = builder.BitcastOp(bits, result)
        builder.store(pointers[-1], f"i{width(target)}", LANES, result)

    @functools.cache
    def make():
        arrays = [(f"uint{width(source)}", column(source, n, kind)) for n, source in enumerate(sources)]
        return build(emit, *arrays, (f"uint{width(target)}", LANES))

    words = [getattr(attribute, "name", str(attribute)) for attribute in attributes]
    return "-".join([operation, *dict.fromkeys(sources), target, *words]).lower(), (make, target)


def float_cases():
    for element in FLOATS:
        single = element == "f32"
        flushing = (False, True) if single else (False,)
        for name, count in (("AddF", 2), ("SubF", 2), ("MulF", 2), ("DivF", 2), ("Sqrt", 1), ("Fma", 3)):
            modes = DIRECTED if element in ("f32", "f64") else (NEAREST,)
            modes += {"DivF": (Round.APPROX, Round.FULL), "Sqrt": (Round.APPROX,)}.get(name, ()) * single
            for mode, flush in itertools.product(modes, flushing):
                yield case(name, [element] * count, element, mode, flush)
        for name in ("AbsF", "NegF", "Ceil", "Floor", "Cos", "CosH", "Sin", "SinH", "Tan", "Log", "Log2"):
            yield case(name, [element], element)
        for name in ("Atan2", "FPowF", "RemF"):
            yield case(name, [element] * 2, element)
        yield case("FPowI", [element, "i32"], element, kind="exponent")
        for name, mode in itertools.product(("Exp", "TanH"), (Round.FULL, Round.APPROX)[: 1 + single]):
            yield case(name, [element], element, mode)
        for name, flush in itertools.product(("Exp2", "Rsqrt"), flushing):
            yield case(name, [element], element, flush)
        for name, nan, flush in itertools.product(("MaxF", "MinF"), (False, True), flushing):
            yield case(name, [element] * 2, element, nan, flush)
    for predicate, ordering in itertools.product(bc.ComparisonPredicate, bc.ComparisonOrdering):
        yield case("CmpF", ["f32"] * 2, "i1", predicate, ordering)
    yield case("Select", ["i1", "f16", "f16"], "f16")


def integer_cases():
    for element in ("i1", "i8", "i32", "i64"):
        pair = [element] * 2
        for name in ("AddI", "SubI", "MulI"):
            yield case(name, pair, element, NO_PROMISE)
        for name in ("AndI", "OrI", "XOrI"):
            yield case(name, pair, element)
        for name, sign in itertools.product(("MaxI", "MinI"), bc.Signedness):
            yield case(name, pair, element, sign)
        for predicate, sign in itertools.product(bc.ComparisonPredicate, bc.Signedness):
            if element == "i32" or predicate.name == "LESS_THAN":
                yield case("CmpI", pair, "i1", predicate, sign)
    for element in INTEGERS:
        pair = [element] * 2
        yield case("NegI", [element], element, NO_PROMISE)
        yield case("AbsI", [element], element)
        yield case("MulhiI", pair, element)
        yield case("ShLI", pair, element, NO_PROMISE, kind="shift")
        for sign in bc.Signedness:
            yield case("ShRI", pair, element, sign, kind="shift")
            yield case("RemI", pair, element, sign, kind="division")
            for mode in (Round.ZERO, Round.POSITIVE_INF, Round.NEGATIVE_INF)[: 2 + (sign.name == "Signed")]:
                yield case("DivI", pair, element, sign, mode, kind="division")


def conversion_cases():
    for narrow, wide in itertools.combinations(("i1", "i8", "i32", "i64"), 2):
        yield case("TruncI", [wide], narrow, NO_PROMISE)
        for sign in bc.Signedness:
            yield case("ExtI", [narrow], wide, sign)
    for source, target in itertools.permutations((*FLOATS, "tf32", "f8e4m3fn", "f8e5m2"), 2):
        if source in FLOATS or target in ("f16", "f32"):
            yield case("FToF", [source], target, NEAREST, kind="conversion")
    for mode in DIRECTED[1:]:
        yield case("FToF", ["f64"], "f32", mode, kind="conversion")
    for target in ("f16", "bf16", "tf32"):
        yield case("FToF", ["f32"], target, Round.ZERO, kind="conversion")
    yield case("FToF", ["f32"], "tf32", Round.NEAREST_AWAY, kind="conversion")
    for real, whole, sign in itertools.product(FLOATS, ("i1", *INTEGERS), bc.Signedness):
        if real == "f32" or whole in ("i32", "i64"):
            yield case("IToF", [whole], real, sign, NEAREST)
            yield case("FToI", [real], whole, sign, Round.NEAREST_INT_TO_ZERO, False, kind="conversion")
        if real == "f32" and whole != "i1":
            yield case("FToI", [real], whole, sign, Round.NEAREST_INT_TO_ZERO, True, kind="conversion")


def pointer_arithmetic(builder, source, out):
    """Reads bytes, then whole words, of 16-bit elements, through an address that has been a number."""
    number = builder.AddIOp(
        builder.tile("i64"),
        builder.PtrToIntOp(builder.tile("i64"), source),
        builder.constant(8, "i64"),
        NO_PROMISE,
    )
    words = builder.load(builder.IntToPtrOp(builder.tile("*i32"), number), "i32", 16)
    small = builder.load(builder.PtrToPtrOp(builder.tile("*i8"), source), "i8", 16)
    widened = builder.ExtIOp(builder.tile("i32", 16), small, bc.Signedness.Signed)
    builder.store(out, "i32", 16, builder.XOrIOp(builder.tile("i32", 16), words, widened))


def scratch_memory(builder, source, out):
    """Each block reverses its number plus the source through memory of its own."""
    lanes = builder.tile("i32", 16)
    scratch = builder.AllocaOp(builder.tile("*i32"), 16, 16, True)
    block = builder.spread(builder.block_id(), "i32", 16)
    token = builder.store(
        scratch, "i32", 16, builder.AddIOp(lanes, builder.load(source, "i32", 16), block, NO_PROMISE)
    )
    backwards = builder.SubIOp(lanes, builder.constant(15, "i32", 16), builder.IotaOp(lanes), NO_PROMISE)
    pointers, weak = builder.pointers(scratch, "i32", 16, backwards), bc.MemoryOrderingSemantics.WEAK
    value, _ = builder.LoadPtrTkoOp(lanes, builder.types.Token, pointers, None, None, token, weak, None, None)
    start = builder.MulIOp(builder.tile("i32"), builder.block_id(), builder.constant(16), NO_PROMISE)
    builder.store(builder.OffsetOp(builder.tile("*i32"), out, start), "i32", 16, value)


def global_table(builder, out):
    data = struct.pack("<16i", *range(-5, 43, 3))
    builder.writer.global_section.define_global("table", builder.tile("i32", 16), data)
    builder.store(out, "i32", 16, builder.load(builder.GetGlobalOp(builder.tile("*i32"), "table"), "i32", 16))


def waits_and_fences(builder, source, out):
    token = builder.GdcWaitTkoOp(builder.types.Token, builder.MakeTokenOp(builder.types.Token))
    token = builder.store(out, "i32", 16, builder.load(source, "i32", 16, token), token)
    token = builder.MemoryFenceAliasTkoOp(builder.types.Token, token)
    value = builder.NegIOp(builder.tile("i32", 16), builder.load(out, "i32", 16, token), NO_PROMISE)
    builder.GdcLaunchDependentsTkoOp(builder.types.Token, builder.store(out, "i32", 16, value, token))


def tensor_extent(builder, out):
    i32 = builder.tile("i32")
    kind = builder.types.tensor_view(builder.types.I32, [bc.DYNAMIC_SHAPE, 3], [3, 1], bc.PtrAttr.Missing)
    rows, columns = builder.GetTensorShapeOp(
        [i32, i32], builder.MakeTensorViewOp(kind, out, [builder.constant(5)], [])
    )
    builder.store(out, "i32", 16, builder.spread(builder.SubIOp(i32, rows, columns, NO_PROMISE), "i32", 16))


SQUARES = ("int32", [n * n for n in range(16)])
# Each name's maker of a launch and program, and the element type of the bits in its last array.
CASES = {
    **dict(itertools.chain(float_cases(), integer_cases(), conversion_cases())),
    "pointer-arithmetic": (
        lambda: build(pointer_arithmetic, ("int16", range(-9000, 9000, 450)), ("int32", 16)),
        "i32",
    ),
    "alloca": (lambda: build(scratch_memory, SQUARES, ("int32", 48), blocks=3), "i32"),
    "global": (lambda: build(global_table, ("int32", 16)), "i32"),
    "waits-and-fences": (lambda: build(waits_and_fences, SQUARES, ("int32", 16)), "i32"),
    "tensor-shape": (lambda: build(tensor_extent, ("int32", 16)), "i32"),
}

"""Seeded arithmetic on the integers A, B and C, the floats R and S and the flag F, and values for them."""

import random

_INTEGER = (
    *(f"({{i}} {operator} {{i}})" for operator in ("+", "-", "*", "//", "%", "&", "|", "^")),
    *("({i} << C)", "({i} >> C)", "({i} ** C)", "(-{i})", "(~{i})", "abs({i})", "({i} + F)"),
    *("min({i}, {i})", "max({i}, {i})", "ct.cdiv({i}, {i})", "({i} if {b} else {i})"),
    *("int({f})", "ct.floor({f})", "ct.ceil({f})"),
)
_FLOAT = (
    *(f"({{f}} {operator} {{n}})" for operator in ("+", "-", "*", "/", "//", "%", "**")),
    *("({i} / {n})", "({i} * {f})", "(-{f})", "(+{f})", "abs({f})", "float({n})", "({f} if {b} else {f})"),
    *("min({f}, {f})", "max({f}, {f})", "ct.cdiv({f}, {n})", "ct.atan2({f}, {n})", "ct.exp2({f})"),
    *(f"ct.{function}({{n}})" for function in ("sqrt", "rsqrt", "log", "log2", "exp", "sin", "tanh")),
    "ct.static_eval(R * {leaf} * 0.1 + math.log2(S))",
)
_BOOLEAN = (
    *(f"({{n}} {operator} {{n}})" for operator in ("<", "<=", "==", "!=")),
    *("bool({n})", "(not {n})", "ct.isnan({n})", "({b} and {b})", "({b} or {b})"),
)
_FORMS = {"i": _INTEGER, "f": _FLOAT, "b": _BOOLEAN}
_LEAVES = {"i": ("A", "B", "A", "B", "3", "100"), "f": ("R", "S", "R", "S", "0.1", "0.9"), "b": ("F",)}

_EDGE_INTEGERS = (0, 1, -1, -7, 100, 46341, 65536, 2**24 + 1, 2**31 - 1, -(2**31))
_EDGE_FLOATS = (0.0, -0.0, 0.9, -0.1, 1.0, 2.99999999999, 1e-60, 3e9, 1e300, float("-inf"), float("nan"))


def random_expression(chance, kind, depth):
    kind = chance.choice("if") if kind == "n" else kind
    if depth == 0:
        return chance.choice(_LEAVES[kind])
    first, *parts = chance.choice(_FORMS[kind]).split("{")
    for part in parts:
        inner, rest = part.split("}")
        is_leaf = inner == "leaf"
        first += random_expression(
            chance, "n" if is_leaf else inner, 0 if is_leaf else chance.randrange(depth)
        )
        first += rest
    return first


def random_expressions(seed, count):
    chance = random.Random(seed)
    return [random_expression(chance, chance.choice("iiffb"), 3) for _ in range(count)]


def random_values(seed, count):
    """Ordinary ones, then as many with each second value at an edge."""
    chance = random.Random(seed)

    def values(edges):
        def pick(ordinary, rare):
            return chance.choice(rare) if chance.random() < edges else ordinary

        integers = [pick(chance.randint(-50, 200), _EDGE_INTEGERS) for _ in "AB"]
        floats = [pick(chance.randint(-10, 40) / 10, _EDGE_FLOATS) for _ in "RS"]
        return (*integers, pick(chance.randrange(4), (-1, 0, 30, 31, 70)), *floats, chance.random() < 0.5)

    return [values(edges) for edges in (0, 0.6) for _ in range(count)]

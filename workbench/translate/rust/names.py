"""Rust names for Python's, and text that stays text in a comment or a string."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping

from workbench.translate.symbols import COMPARISONS, Plain, Sym


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


KEYWORDS = _words("""
    abstract as async await become box break const continue crate do dyn else enum extern false final fn for
    gen if impl in let loop macro match mod move mut override priv pub ref return self static struct super
    trait true try type typeof union unsafe unsized use virtual where while yield
""")
# Types that are also tuple structs, which a `let` would read as a pattern.
PATTERNS = _words("""
    f16 bf16 tf32 i4 f8e4m3fn f8e5m2 f8e8m0fnu f8e5m3fnu f4e2m1fn f4e2m1fnx2
""")
# What `#[cutile::module]` expands to uses these names, or their PascalCase as types.
MACRO_FUNCTIONS = _words("""
    zip value with_context tile_kernel device_op device_error driver_error device_future launch_config
    hash_map compile_options kernel_args kernel_input kernel_output element_type into_future
    execution_context
""")
# The support module's constants, and names that the tile compiler confuses with generics of its own.
_RESERVED_CAPITALS = _words("""
    E S DI PLAIN UNPADDED PAD_ZERO PAD_NEG_ZERO PAD_NAN PAD_POS_INF PAD_NEG_INF OWNED WHOLE COMMON_FLOATS
    LOG2_E LN_2
""")
_SPOKEN = {
    **{"add": "plus", "sub": "minus", "mul": "times", "floordiv": "div", "truediv": "over"},
    **{"eq": "is", "ne": "is_not", "lt": "below", "le": "at_most", "gt": "above", "ge": "at_least"},
}
_NUMBERS: dict[float, str] = {0: "zero", 0.5: "half", 1: "one", 2: "two", 3: "three", 4: "four"}
_IDIOMS = {("one", "truediv"): "inv", ("two", "mul"): "twice", ("half", "mul"): "half"}
_LONGEST = 48
_MOST_AXES = 6
_TENSOR_PARTS = _words("ptr dims dims_shape strides strides_array token tensor partition partition_shape")
_TENSOR_AXIS_PARTS = ("dim", "stride", "partition_dim", "partition_stride")


def snake(name: str) -> str:
    plain = unicodedata.normalize("NFKD", name)
    plain = "".join(
        c if c.isascii() else "" if unicodedata.combining(c) else f"_{_spoken(c)}_" for c in plain
    )
    words = re.sub(r"(?<=[a-z]{2})(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", "_", plain)
    result = re.sub(r"[^a-z0-9]+", "_", words.lower()).strip("_")
    return result if result[:1].isalpha() else f"v{result}" if result else "unnamed"


def _spoken(character: str) -> str:
    """The Greek letter alpha becomes `alpha`."""
    last_word = unicodedata.name(character, "").rpartition(" ")[2]
    return last_word if last_word.isalpha() else f"u{ord(character):x}"


def pascal(name: str) -> str:
    return "".join(word.capitalize() for word in snake(name).split("_"))


def unique(name: str, taken: Collection[str], separator: str = "_") -> str:
    if name not in taken:
        return name
    stem = name.rstrip("_") + separator
    return next(each for number in range(2, len(taken) + 3) if (each := f"{stem}{number}") not in taken)


def variable(name: str, reserved: Collection[str] = ()) -> str:
    plain = snake(name)
    return f"{plain}_" if plain in KEYWORDS or plain in PATTERNS or plain in reserved else plain


def entry(name: str) -> str:
    """An entry also becomes a struct, and a name of one word could be a type's, such as `Tile`."""
    plain = snake(name)
    return f"{plain}_kernel" if "_" not in plain else f"{plain}_port" if plain in MACRO_FUNCTIONS else plain


def comment_text(text: str) -> str:
    """rustc refuses a bare carriage return and direction marks even in a comment."""
    return "".join(c if c.isprintable() else " " for c in text).rstrip()


def string(text: str) -> str:
    escapes = {"\\": "\\\\", '"': '\\"', "\n": "\\n"}
    return (
        '"' + "".join(escapes.get(c) or (c if c.isprintable() else f"\\u{{{ord(c):x}}}") for c in text) + '"'
    )


def made_for_tensor(name: str) -> set[str]:
    """cutile's wrapper of an entry declares these, and they would silently replace a parameter."""
    numbered = (f"{part}_{axis}" for part in _TENSOR_AXIS_PARTS for axis in range(_MOST_AXES))
    return {f"{name}_{part}" for part in (*_TENSOR_PARTS, *numbered)}


def _number(value: Plain) -> str:
    if isinstance(value, float) and value in _NUMBERS:
        return _NUMBERS[value]
    # A float constant has been through a float32, which adds digits.
    digits = f"{value:.7g}" if isinstance(value, float) else str(value)
    return digits.replace("-", "minus_")


def described(sym: Sym) -> str:
    """As one would say it: `1.0 / (1.0 - p)` is `inv_one_minus_p`."""
    if sym.op in ("as_f32", "float"):
        return described(sym.args[0])
    if sym.known:
        return _number(sym.value)
    if sym.op in ("extent_of", "stride_of"):
        return f"{sym.name}_{sym.op.removesuffix('_of')}_{sym.args[0]}"
    if sym.name:
        return f"{sym.name}_aligned" if sym.op == "aligned" else sym.name
    parts, word = list(map(described, sym.args)), _SPOKEN.get(sym.op, sym.op)
    if sym.op == "if":
        return f"{parts[1]}_if_{parts[0]}_else_{parts[2]}"
    if len(parts) == 1 or sym.op in ("min", "max"):
        return "_".join([word, *parts])
    if sym.op in COMPARISONS and parts[1] == "0":
        parts[1] = "zero"
    if sym.args[0].known:
        parts[0] = _NUMBERS.get(sym.args[0].value, parts[0])
        if idiom := _IDIOMS.get((parts[0], sym.op)):
            return f"{idiom}_{parts[1]}"
        if sym.op in ("add", "mul"):
            parts = [parts[1], described(sym.args[0])]
    return f"_{word}_".join(parts)


def _name_for(sym: Sym) -> str:
    """Of a value that the Python does not name."""
    words = described(sym)
    return shortened(f"{sym.kind}_{words}" if words[0].isdigit() else words)


def shortened(words: str) -> str:
    return words if len(words) <= _LONGEST else words[: _LONGEST + 1].rsplit("_", 1)[0]


def commonest(dtypes: Iterable[Sym]) -> Sym | None:
    """The generic element type that more arrays have than any other."""
    counts = Counter(sym for sym in dtypes if sym.op == "dtype_of").most_common(2)
    return counts[0][0] if counts[1:] and counts[0][1] > counts[1][1] else None


class Capitals:
    """The generics and constants of one file, which share their names across its functions."""

    def __init__(
        self, generics: Iterable[Sym], suggested: Mapping[Sym, str], main_type: Sym | None = None
    ) -> None:
        self._taken = set(_RESERVED_CAPITALS)
        self._names: dict[object, str] = {}
        # The source's own parameters choose first.
        ordered = sorted(generics, key=lambda sym: (sym.op != "param", sym.op != "dtype_of"))
        is_only_dtype = sum(sym.op == "dtype_of" for sym in ordered) == 1
        for sym in ordered:
            base = sym.name if sym.op in ("param", "dtype_of") else suggested.get(sym) or _name_for(sym)
            if sym.kind == "dtype":
                is_main = (sym == main_type and "T" not in self._taken) or (
                    is_only_dtype and sym.op == "dtype_of"
                )
                self._add(sym, "T" if is_main else self._type_name(sym, base), "")
            else:
                self._add(sym, snake(base).upper() + ("_BITS" if sym.kind == "float" else ""), "_")

    def _type_name(self, sym: Sym, base: str) -> str:
        word = pascal(base).removesuffix("Dtype")
        if sym.op == "dtype_of":
            brief = f"T{re.sub('(?<=.)(Input|Output|Ptr|Tensor)$', '', word)}"
            return f"T{word}" if brief in self._taken else brief
        if not word or word == "ChoiceValue" or base == _name_for(sym):
            return "TCompute"
        # The type of a variable is named after it, unless an array's is.
        brief = f"T{word.removesuffix('Value') or word}"
        return f"T{word}" if brief in self._taken else brief

    def _add(self, key: object, name: str, separator: str) -> str:
        name = f"{name}_" if name in _RESERVED_CAPITALS else name
        self._names[key] = unique(name, self._taken, separator)
        self._taken.add(self._names[key])
        return self._names[key]

    def generic(self, sym: Sym) -> str:
        """One that was not known at the start is a helper's own, or else is only being surveyed."""
        return self._names.get(sym) or self._add(
            sym, sym.name or "UNNAMED", "" if sym.kind == "dtype" else "_"
        )

    def constant(self, name: str, value: str) -> str:
        return self._names.get((name, value)) or self._add((name, value), snake(name).upper(), "_")

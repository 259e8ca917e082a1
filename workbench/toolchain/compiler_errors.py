"""A cause and a way on for the tile compiler's errors that name neither, in code that rustc accepts."""

import re
from collections.abc import Mapping

_COMPOUND_ASSIGNMENT = r"(?:[-+*/%&|^]|<<|>>)=(?!=)"
_WRONG_RANK = r"each_axis_takes_one_index"
_WRONG_INDEX = r"method `widen` not found"
_WRONG_ORDER = r"dim_map must be a permutation|out of bounds for compound value.*owned\.rs"
_WRONG_MAP = r"a_map_must_be_a_band_of_rows|a_mapped_tile_must_have_several_elements"
_LANES = r"\b(?:at|own)(?:\d\w*|_(?:in_)?(?:row|column|element)\w*)\("
_FOR_TILES = "The tile compiler takes only a part of Rust."

# The compiler's words, and what to add. `{0}` is the first group of the pattern.
_ADVICE = {
    _WRONG_RANK: (
        "An `at` or `own` function got an array of another rank than it has indices. "
        "Use the one for that rank, such as `at2` or `own2` for a matrix."
    ),
    _WRONG_INDEX: "An index must be a tile of `i32` or `i64`. Convert it to one of them first.",
    _WRONG_ORDER: "The order must name each of the array's axes once, as `const_array![1, 0]` does.",
    _WRONG_MAP: (
        "`store_mapped` takes tiles of several elements, and a map of `[ROWS, 1]` or `[1, ROWS, 1]`. "
        "For any other output, take `&mut Tensor` and use `store_own`."
    ),
    r"the tile compiler panicked: - \d+$": "An extent in a tensor's type must be positive, or -1 for any.",
    r"unrecognized macro `unreachable`": (
        "This line calls a method that cutile declares for rustc but cannot compile, such as `shape()` or "
        "`add()` on a tile. Write the shape as `shape![..]`, and arithmetic with its operator."
    ),
    r"unrecognized macro `(?:e?print(?:ln)?|dbg)`": "A kernel cannot use it. Write `cuda_tile_print!`.",
    r"unrecognized macro `(?:(?:debug_)?assert\w*|panic|todo|unimplemented)`": (
        'A kernel cannot panic. Use `cuda_tile_assert!(condition, "text")`, or `require` in the launcher.'
    ),
    r"unrecognized macro": "The tile compiler expands no macros but cutile's own. Write this one out.",
    r"this binary operator is not supported": ("A kernel has no assignment such as `+=`. Write `x = x + y`."),
    r"[Uu]nary expressions? not supported": (
        "In a kernel, `-` works only on a literal, and `!` not at all. "
        "Write `0i32 - n` or `flag == false`, and for floats and their tiles `neg(x)`."
    ),
    r"this expression form is not supported": (
        f"{_FOR_TILES} Write a `match` or a `?` as `if` and `else`, and any other expression in `let` steps."
    ),
    r"method `(\w+)` not found for receiver type": (
        "rustc found `{0}` in the standard library, which a kernel lacks. "
        "Use cutile's function for it, such as `min(a, b)` or `sqrt(tile)`. A tile needs no `clone`."
    ),
    r"unsupported cast from `\w+` to `(\w+)`": (
        "In a kernel, `as` does not convert between these. Write `let y: {0} = convert_scalar(x);`."
    ),
    r"let bindings must have an initializer": f"{_FOR_TILES} Declare it `mut`, and give it a first value.",
    r"Failed to infer type for lit expr|Failed to determine typeck return type|[Uu]nable to infer": (
        "The tile compiler infers fewer types than rustc. Give each number of this line a suffix, as in "
        "`0i32`, and each call its own `let` with a type."
    ),
    r"the tile compiler panicked": (
        "It names no line. Undo the last edit in halves to find it, then split that line into `let` "
        "statements with their types written out."
    ),
}

# These errors come with the entry's line. The code that can cause each; `{0}` is as above.
_SUSPECTS = {
    r"this binary operator is not supported": _COMPOUND_ASSIGNMENT,
    _WRONG_RANK: _LANES,
    _WRONG_INDEX: _LANES,
    _WRONG_ORDER: r"_permuted\w*\(",
    _WRONG_MAP: r"\b(?:store_mapped\w*|mapped_tile)\(",
    r"inlined function call `(?:# \[[^]]*\] )?(\w+) .*\(at src/device/": r"\b{0}\(",
}


def explained(message: str, line: int | None, rust: str) -> tuple[str, int | None]:
    """The message with advice on a line of its own, and a better line of the Rust if there is one."""
    if not (advice := _looked_up(_ADVICE, message)):
        return message, line
    suspect = _looked_up(_SUSPECTS, message)
    lines = _lines_with(suspect, rust, line) if suspect else []
    if others := ", ".join(map(str, lines[1:])):
        advice += f" If not on this line, look at line {others}."
    return f"{message}\n{advice}", lines[0] if lines else line


def _looked_up(table: Mapping[str, str], message: str) -> str | None:
    for pattern, text in table.items():
        if found := re.search(pattern, message):
            return text.format(*found.groups())
    return None


def _lines_with(pattern: str, rust: str, start: int | None) -> list[int]:
    """Within the module that has `start`, which is the entry's line. Those from there on come first."""
    lines = rust.split("\n")
    end = next((n for n in range(start or 0, len(lines)) if lines[n].startswith("}")), len(lines))
    found = [n + 1 for n in range(end) if re.search(pattern, lines[n].partition("//")[0])]
    return sorted(found, key=lambda number: number < (start or 0))

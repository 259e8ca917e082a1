"""A cause and a way on for the tile compiler's errors that name neither, in code that rustc accepts."""

import re

_COMPOUND_ASSIGNMENT = r"(?:[-+*/%&|^]|<<|>>)=(?!=)"
_FOR_TILES = "The tile compiler takes only a part of Rust."

# The compiler's words, and what to add. `{0}` is the first group of the pattern.
_ADVICE = {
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
    r"each_axis_takes_one_index": (
        "An `at` or `own` function got an array of another rank than it has indices. "
        "Use the one for that rank, such as `at2` or `own2` for a matrix."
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


def explained(message: str, line: int | None, rust: str) -> tuple[str, int | None]:
    """The message with advice on a line of its own, and a better line of the Rust if there is one."""
    for pattern, advice in _ADVICE.items():
        if found := re.search(pattern, message):
            is_unplaced = "binary operator" in pattern
            line = _first_line_with(_COMPOUND_ASSIGNMENT, rust, line) if is_unplaced else line
            return f"{message}\n{advice.format(*found.groups())}", line
    return message, line


def _first_line_with(pattern: str, rust: str, start: int | None) -> int | None:
    """Within the module that has `start`, which is the entry's line. The launcher may use all of Rust."""
    lines = rust.split("\n")
    end = next((n for n in range(start or 0, len(lines)) if lines[n].startswith("}")), len(lines))
    found = [n + 1 for n in range(end) if re.search(pattern, lines[n].partition("//")[0])]
    return next((number for number in found if number >= (start or 0)), next(iter(found), start))

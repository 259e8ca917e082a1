"""The fields of each operation, in the order in which bytecode holds them.

    T  T*        one result type; a counted list of them
    flags        a bit for each later `+` and `?` field, lowest first
    +name        a flag that is an attribute by itself
    name=kind    an attribute
    %role        an operand; `%role*` a counted list; `%role...` the rest of those that `count` announced
    {}           regions
A trailing `?` marks an optional field, and `@4` one that exists from version 13.4 on.
"""

import re
from dataclasses import dataclass

ENUMS = {
    "atomic": ("and", "or", "xor", "add", "addf", "max", "min", "umax", "umin", "xchg"),
    "order": ("weak", "relaxed", "acquire", "release", "acq_rel"),
    "overflow": ("none", "nsw", "nuw", "nw"),
    "predicate": ("eq", "ne", "lt", "le", "gt", "ge"),
    "rounding": ("nearest", "zero", "down", "up", "approx", "full", "truncate", "away"),
    "scope": ("block", "device", "system"),
}

_UNARY = "T %x"
_BINARY = "T %x %y"
_ROUNDED = "T flags +ftz rounding=rounding"
_WRAPPING = "T overflow=overflow %x %y"
_SIGNED = "T signed=bool %x %y"
_EXTREME = "T flags +propagate_nan +ftz %x %y"
_LEAVE = "T* %values*"
_ACCESS = "flags order=order scope=scope? hints=hints?"
_ATOMIC = "flags order=order scope=scope"

_LAYOUTS = {
    0: ("absf", _UNARY),
    1: ("absi", _UNARY),
    2: ("addf", f"{_ROUNDED} %x %y"),
    3: ("addi", _WRAPPING),
    4: ("andi", _BINARY),
    5: ("assert", "message=string %condition"),
    6: ("assume", "T predicate=tagged %x"),
    7: ("atomic_cas_tko", f"T T {_ATOMIC} %pointers %expected %value %mask? %token?"),
    8: ("atomic_rmw_tko", f"T T {_ATOMIC} mode=atomic %pointers %value %mask? %token?"),
    9: ("bitcast", _UNARY),
    10: ("break", _LEAVE),
    11: ("broadcast", _UNARY),
    12: ("cat", "T axis=int %x %y"),
    13: ("ceil", _UNARY),
    14: ("cmpf", "T predicate=predicate ordered=bool %x %y"),
    15: ("cmpi", "T predicate=predicate signed=bool %x %y"),
    16: ("constant", "T data=constant"),
    17: ("continue", _LEAVE),
    18: ("cos", _UNARY),
    19: ("cosh", _UNARY),
    20: ("divf", f"{_ROUNDED} %x %y"),
    21: ("divi", "T signed=bool rounding=rounding %x %y"),
    23: ("exp", "T rounding=rounding@3 %x"),
    24: ("exp2", "T flags +ftz %x"),
    37: ("exti", "T signed=bool %x"),
    38: ("extract", "T* count %x %index..."),
    39: ("floor", _UNARY),
    40: ("fma", f"{_ROUNDED} %x %y %z"),
    41: ("for", "T* flags@2 +unsigned count %start %stop %step %values... {}"),
    42: ("ftof", "T rounding=rounding %x"),
    43: ("ftoi", "T flags@4 +saturating signed=bool rounding=rounding %x"),
    44: ("get_global", "T name=string"),
    45: ("get_index_space_shape", "T* %view"),
    46: ("get_num_tile_blocks", "T T T"),
    47: ("get_tensor_shape", "T* %view"),
    48: ("get_tile_block_id", "T T T"),
    50: ("if", "T* %condition {}"),
    51: ("int_to_ptr", _UNARY),
    58: ("iota", "T"),
    59: ("itof", "T signed=bool rounding=rounding %x"),
    60: ("join_tokens", "T* %tokens*"),
    61: ("load_ptr_tko", f"T T {_ACCESS} %pointers %mask? %padding? %token?"),
    62: ("load_view_tko", f"T* {_ACCESS} inbounds=bytes@4 %view %index* %token?"),
    63: ("log", _UNARY),
    64: ("log2", _UNARY),
    65: ("loop", "T* %values* {}"),
    66: ("make_partition_view", _UNARY),
    67: ("make_tensor_view", "T* %base %shape* %strides*"),
    68: ("make_token", "T"),
    69: ("maxf", _EXTREME),
    70: ("maxi", _SIGNED),
    71: ("minf", _EXTREME),
    72: ("mini", _SIGNED),
    73: ("mmaf", "T flags@3 +fast %x %y %accumulator"),
    74: ("mmai", "T x_signed=bool y_signed=bool %x %y %accumulator"),
    76: ("mulf", f"{_ROUNDED} %x %y"),
    77: ("mulhii", _BINARY),
    78: ("muli", _WRAPPING),
    79: ("negf", _UNARY),
    80: ("negi", "T overflow=overflow@2 %x"),
    81: ("offset", _BINARY),
    82: ("ori", _BINARY),
    83: ("permute", "T axes=words %x"),
    84: ("pow", _BINARY),
    85: ("print_tko", "T* flags@2 format=string %values* %token?"),
    86: ("ptr_to_int", _UNARY),
    87: ("ptr_to_ptr", _UNARY),
    88: ("reduce", "T* axis=int identities=list %values* {}"),
    89: ("remf", _BINARY),
    90: ("remi", _SIGNED),
    91: ("reshape", _UNARY),
    92: ("return", _LEAVE),
    93: ("rsqrt", "T flags +ftz %x"),
    94: ("scan", "T* axis=int reverse=bool identities=list %values* {}"),
    95: ("select", "T %condition %x %y"),
    96: ("shli", _WRAPPING),
    97: ("shri", _SIGNED),
    98: ("sin", _UNARY),
    99: ("sinh", _UNARY),
    100: ("sqrt", f"{_ROUNDED} %x"),
    101: ("store_ptr_tko", f"T {_ACCESS} %pointers %value %mask? %token?"),
    102: ("store_view_tko", f"T* {_ACCESS} inbounds=bytes@4 %value %view %index* %token?"),
    103: ("subf", f"{_ROUNDED} %x %y"),
    104: ("subi", _WRAPPING),
    105: ("tan", _UNARY),
    106: ("tanh", "T rounding=rounding@2 %x"),
    107: ("trunci", "T overflow=overflow %x"),
    108: ("xori", _BINARY),
    109: ("yield", _LEAVE),
    110: ("atan2", _BINARY),
    111: ("pack", _UNARY),
    112: ("unpack", _UNARY),
    113: ("alloca", "T flags +shared count=int alignment=int"),
    114: ("mmaf_scaled", "T %x %y %accumulator %x_scale %y_scale"),
    115: ("make_gather_scatter_view", _UNARY),
    116: ("make_strided_view", _UNARY),
    117: ("atomic_red_view_tko", f"T* {_ATOMIC} mode=atomic inbounds=bytes@5 %view %index* %value %token?"),
    118: ("insert", "T* count %x %destination %index..."),
    119: ("gdc_launch_dependents_tko", "T flags %token?"),
    120: ("gdc_wait_tko", "T flags %token?"),
    121: ("fpowi", _BINARY),
    122: ("memory_fence_alias_tko", "T %token"),
}

# These reach other GPUs or foreign code, which no interpreter of one program can follow.
FOREIGN = {
    123: "multimem_load_reduce_view_tko",
    124: "multimem_reduce_view_tko",
    125: "multimem_store_view_tko",
    0x4002: "a call into a tile library",
}


@dataclass(frozen=True)
class LayoutField:
    """An operation's field. `sigil` is "+", "%" or empty; `suffix` is "?", "*", "..." or empty."""

    sigil: str
    name: str
    kind: str
    suffix: str
    since: int


def _field(text: str) -> LayoutField:
    match = re.fullmatch(r"([+%]?)([\w{}]+)(?:=(\w+))?(\?|\*|\.\.\.|)(?:@(\d))?", text)
    assert match, text
    sigil, name, kind, suffix, since = match.groups("")
    return LayoutField(sigil, name, kind, suffix, int(since or 0))


LAYOUTS = {opcode: (name, tuple(map(_field, layout.split()))) for opcode, (name, layout) in _LAYOUTS.items()}

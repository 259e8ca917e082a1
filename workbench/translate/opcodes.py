"""The operations of the typed tree. `tree_verifier.py` says what each one takes."""

from enum import Enum

from workbench.translate import symbols


class Opcode(Enum):
    """An operation of the typed tree. Its value is the name that `symbols.py` has for it, if any."""

    # A variable, a number, a module's named number, a const generic, and the value of a bare declaration.
    VAR, LITERAL, NAMED, GENERIC, UNSET = "var", "literal", "named", "generic", "unset"
    BID, NUM_BLOCKS, IOTA, CALL, RETURN = "bid", "num_blocks", "iota", "call", "return"
    ASSERT, PRINT, ASSUME, LOOP_END = "assert", "print", "assume", "loop_end"

    # Element by element.
    ADD, SUB, MUL, TRUEDIV, FLOORDIV, MOD, CDIV = "add", "sub", "mul", "truediv", "floordiv", "mod", "cdiv"
    MIN, MAX, POW, POWI, ATAN2, FMA, SELECT = "min", "max", "pow", "powi", "atan2", "fma", "select"
    BITAND, BITOR, BITXOR, SHL, SHR, AND, OR = "bitand", "bitor", "bitxor", "shl", "shr", "and", "or"
    EQ, NE, LT, LE, GT, GE, ISNAN = "eq", "ne", "lt", "le", "gt", "ge", "isnan"
    NEG, INVERT, ABS, FLOOR, CEIL, CAST, BITCAST = "neg", "invert", "abs", "floor", "ceil", "cast", "bitcast"
    EXP, EXP2, LOG, LOG2, SQRT, RSQRT = "exp", "exp2", "log", "log2", "sqrt", "rsqrt"
    SIN, COS, TAN, SINH, COSH, TANH = "sin", "cos", "tan", "sinh", "cosh", "tanh"

    # A value on its way to a sum, which takes a product's factors unrounded.
    PRODUCT, SUMMAND, FUSED_IF = "product", "summand", "fused_if"
    FUSED_SUM, VALUE_OF = "fused_sum", "value_of"

    # On whole tiles.
    BROADCAST, RESHAPE, PERMUTE, CAT = "broadcast", "reshape", "permute", "cat"
    EXTRACT, INSERT, PACK, UNPACK = "extract", "insert", "pack", "unpack"
    REDUCE, CUMSUM, MMA, MMA_SCALED = "reduce", "cumsum", "mma", "mma_scaled"

    # The measures of an array, and its parts and views.
    EXTENT, STRIDE, NUM_TILES, LIST_STRIDE = "extent", "stride", "num_tiles", "list_stride"
    SLICE, LIST_ITEM = "slice", "list_item"
    VIEW, STRIDED_VIEW, SPARSE_VIEW = "view", "strided_view", "sparse_view"

    # Where an access goes: a tile's index, or lanes that each have an address. `HOW` holds its hints.
    INDEX, MIXED_INDEX, HOW, BOXED = "index", "mixed_index", "how", "boxed"
    AT, AT_OFFSETS, MASKED, MASK_OF = "at", "at_offsets", "masked", "mask_of"
    OWN_AT, OWN_ROW, MAPPED_TILE, COORDINATE = "own_at", "own_row", "mapped_tile", "coordinate"

    # Accesses, and the tokens that order them.
    LOAD, STORE, RAW_LOAD, RAW_STORE = "load", "store", "raw_load", "raw_store"
    GATHER, SCATTER, ATOMIC, ATOMIC_TILE = "gather", "scatter", "atomic", "atomic_tile"
    DEPENDENCY, NEW_TOKEN, JOIN, TOKEN_OF, TILE_OF = "dependency", "new_token", "join", "token_of", "tile_of"

    def __str__(self) -> str:
        return self.value


COMPARISONS = tuple(map(Opcode, symbols.COMPARISONS))
OPPOSITE = {code: Opcode(symbols.OPPOSITE[code.value]) for code in COMPARISONS}
BITWISE = (Opcode.BITAND, Opcode.BITOR, Opcode.BITXOR)
LOGICAL = (Opcode.AND, Opcode.OR)
DIVISIONS = (Opcode.FLOORDIV, Opcode.MOD, Opcode.CDIV)
TRIGONOMETRY = (Opcode.SIN, Opcode.COS, Opcode.TAN, Opcode.SINH, Opcode.COSH, Opcode.TANH)
FLOAT_FUNCTIONS = (Opcode.EXP, Opcode.EXP2, Opcode.LOG, Opcode.LOG2, Opcode.SQRT, Opcode.RSQRT, *TRIGONOMETRY)
# The operations that Rust has as an operator.
OPERATORS = (Opcode.ADD, Opcode.SUB, Opcode.MUL, Opcode.TRUEDIV, Opcode.SHL, Opcode.SHR, *BITWISE, *LOGICAL)
CONSTANTS = (Opcode.LITERAL, Opcode.NAMED, Opcode.GENERIC)
PARTS = (Opcode.SLICE, Opcode.LIST_ITEM)
INDICES = (Opcode.INDEX, Opcode.MIXED_INDEX)
VIEWS = (Opcode.VIEW, Opcode.STRIDED_VIEW, Opcode.SPARSE_VIEW)

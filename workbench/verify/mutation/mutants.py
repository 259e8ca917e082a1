"""Plants one fault at a time in a kernel file, by fixed operators at seeded sites."""

import itertools
import random
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from tree_sitter import Node

from workbench.base.rust_syntax import COMMENTS, ancestors, descendants, line_of, parse, text_of

# The node to replace, and its new text.
_Edit = tuple[Node, str]

_SIGNS = {
    "+": "-",
    "-": "+",
    "*": "+",
    "/": "*",
    "%": "/",
    "^": "|",
    "<<": ">>",
    ">>": "<<",
    "==": "!=",
    "!=": "==",
}
_MASK_SIGNS = {"<": "<=", "<=": "<", ">": ">=", ">=": ">", "&": "|", "|": "&", "&&": "||", "||": "&&"}
_FUNCTIONS = {
    **{"addf": "subf", "subf": "addf", "mulf": "addf", "divf": "mulf", "max": "min", "min": "max"},
    **{"max_tile": "min_tile", "min_tile": "max_tile", "eq_tile": "ne_tile", "ne_tile": "eq_tile"},
    **{"plus": "minus", "minus": "plus", "times": "plus", "over": "times", "eq": "ne", "ne": "eq"},
    **{"mul_sub": "mul_add", "subtracted_from": "minus"},
    **{"xor": "or", "shl": "shr", "shr": "shl", "exp2f": "rsqrtf", "rsqrtf": "exp2f", "sqrtf": "rsqrtf"},
    **{"sum_all": "max_all", "max_all": "min_all", "min_all": "max_all"},
    **{"sum_along": "max_along", "max_along": "min_along", "min_along": "max_along"},
    **{"reduce_sum": "reduce_max", "reduce_max": "reduce_min", "reduce_min": "reduce_max"},
    **{"exp": "tanh", "tanh": "exp", "exp2": "rsqrt", "rsqrt": "exp2", "log": "log2", "log2": "log"},
    **{
        "floor_div": "floor_mod",
        "floor_mod": "floor_div",
        "ceil_div": "floor_div",
        "sin": "cos",
        "cos": "sin",
    },
    **{"floor_div_tile": "floor_mod_tile", "floor_mod_tile": "floor_div_tile"},
}
_COMPARISONS = {"lt_tile": "le_tile", "le_tile": "lt_tile", "gt_tile": "ge_tile", "ge_tile": "gt_tile"}
_MASK_FUNCTIONS = {**_COMPARISONS, "lt": "le", "le": "lt", "gt": "ge", "ge": "gt", "and": "or", "or": "and"}
_CHECKED = {"int_add": "int_sub", "int_sub": "int_add", "int_mul": "int_add"}
_NARROWING = ("only", "only_own")
_ORDERED_SIGNS = ("-", "/", "%", "<", "<=", ">", ">=", "<<", ">>")
# The two arguments whose order matters.
_ORDERED = {
    **dict.fromkeys(("subf", "divf", "div_full", "pow", "floor_div", "floor_mod", "ceil_div"), (0, 1)),
    **dict.fromkeys(("floor_div_tile", "floor_mod_tile", *_COMPARISONS), (0, 1)),
    **dict.fromkeys(("select", "fma", "mul_add"), (1, 2)),
}
_ORDERED_IN_METHODS = dict.fromkeys(("choose", "mul_add", "mul_sub"), (0, 1))
_PADDINGS = {
    **{"PAD_ZERO": "PAD_NAN", "PAD_NEG_INF": "PAD_ZERO", "PAD_POS_INF": "PAD_ZERO", "PAD_NAN": "PAD_ZERO"},
    **{"padding::Zero": "padding::Nan", "padding::NegInf": "padding::Zero"},
}
_NUMBER = re.compile(r"([\d_.]+(?:e[+-]?\d+)?)([fiu]\d+)?")
_STATEMENTS = ("let_declaration", "expression_statement")
_CONTROL = ("for_expression", "while_expression", "if_expression")


@dataclass(frozen=True)
class Mutant:
    """A port with one planted fault, in the statement on `lines`. Every line keeps its number."""

    operator: str
    line: int
    lines: range
    before: str
    after: str
    rust: str


def mutants(rust: str, count: int | None = None, seed: int = 0) -> list[Mutant]:
    """The operators take turns, each going through its sites in a seeded order."""
    root, chooser = parse(rust), random.Random(f"{seed} {rust}")
    device = [node for node in descendants(root) if _is_device_code(node)]
    sites = {name: [edit for node in device for edit in find(node)] for name, find in _OPERATORS.items()}
    for name, find in LAUNCHER_OPERATORS.items():
        sites[name] = [edit for node in descendants(root) for edit in find(node)]
    queues = [
        [(name, edit) for edit in sorted(sites[name], key=lambda _: chooser.random())]
        for name in sorted(sites, key=lambda _: chooser.random())
    ]
    turns = filter(None, itertools.chain.from_iterable(itertools.zip_longest(*queues)))
    distinct = {mutant.rust: mutant for mutant in (_apply(rust, name, edit) for name, edit in turns)}
    return [mutant for text, mutant in distinct.items() if text != rust][:count]


def _apply(rust: str, operator: str, edit: _Edit) -> Mutant:
    node, text = edit
    before, source = text_of(node), rust.encode(errors="replace")
    text += "\n" * (before.count("\n") - text.count("\n"))
    changed = (source[: node.start_byte] + text.encode() + source[node.end_byte :]).decode()
    before, text = (" ".join(each.split()) for each in (before, text))
    return Mutant(operator, line_of(node), _statement_lines(node), before, text, changed)


def _statement_lines(node: Node) -> range:
    for outer in (node, *ancestors(node)):
        body = outer.child_by_field_name("body") or outer.child_by_field_name("consequence")
        if outer.type in _CONTROL and body:
            return range(line_of(outer), line_of(body) + 1)
        if outer.type in _STATEMENTS or (outer.parent and outer.parent.type == "block"):
            return range(line_of(outer), outer.end_point[0] + 2)
    return range(line_of(node), line_of(node) + 1)


def _is_device_code(node: Node) -> bool:
    outer = {each.type for each in ancestors(node)}
    return {"mod_item", "function_item", "block"} <= outer and not outer & {"type_arguments", "token_tree"}


def _call(node: Node) -> tuple[Node | None, list[Node]]:
    """The name and the arguments of a call of a function or a method. Any other node has neither."""
    name, arguments = node.child_by_field_name("function"), node.child_by_field_name("arguments")
    if node.type != "call_expression" or not name or not arguments:
        return None, []
    while inner := next(filter(None, map(name.child_by_field_name, ("function", "field", "name"))), None):
        name = inner
    return name, [each for each in arguments.named_children if each.type not in COMMENTS]


def _is_method(name: Node | None) -> bool:
    return name is not None and name.type == "field_identifier"


def _renamed(node: Node, signs: dict[str, str], functions: dict[str, str]) -> Iterator[_Edit]:
    sign = node.child_by_field_name("operator") if node.type == "binary_expression" else None
    if sign and text_of(sign) in signs:
        yield sign, signs[text_of(sign)]
    if (name := _call(node)[0]) and text_of(name) in functions:
        yield name, functions[text_of(name)]


def _operator(node: Node) -> Iterator[_Edit]:
    return _renamed(node, _SIGNS, _FUNCTIONS)


def _mask(node: Node) -> Iterator[_Edit]:
    yield from _renamed(node, _MASK_SIGNS, _MASK_FUNCTIONS)
    name, arguments = _call(node)
    if text_of(name) in _NARROWING and len(arguments) == 2:
        yield node, text_of(arguments[0])
    # The safe forms check their bounds whatever they are told.
    if re.fullmatch("(gather|scatter)(_after)?", text_of(name)):
        for argument in arguments:
            if text_of(argument).startswith("PLAIN") and "check_bounds(false)" not in text_of(argument):
                yield argument, f"{text_of(argument)}.check_bounds(false)"


def _operand_order(node: Node) -> Iterator[_Edit]:
    left, sign, right = (node.child_by_field_name(part) for part in ("left", "operator", "right"))
    if node.type == "binary_expression" and text_of(sign) in _ORDERED_SIGNS:
        yield node, f"({text_of(right)}) {text_of(sign)} ({text_of(left)})"
    name, arguments = _call(node)
    ordered = _ORDERED_IN_METHODS if _is_method(name) else _ORDERED
    if (order := ordered.get(text_of(name))) and len(arguments) > order[1]:
        texts = [text_of(argument) for argument in arguments]
        if texts[order[0]] != texts[order[1]]:
            texts[order[0]], texts[order[1]] = texts[order[1]], texts[order[0]]
            yield node, f"{text_of(node.child_by_field_name('function'))}({', '.join(texts)})"


def _constant(node: Node) -> Iterator[_Edit]:
    other, parent = _other_number(node), node.parent
    if not other or not parent or _is_padding(node):
        return
    is_field = parent.type == "field_expression" and node.type == "integer_literal"
    name = _call(parent.parent)[0] if parent.parent else None
    # A reduction along another axis would have another shape, and never compiles.
    if not is_field and not re.search("_along$|^reduce_", text_of(name)):
        yield node, other


def _other_number(node: Node) -> str | None:
    found = _NUMBER.fullmatch(text_of(node)) if node.type in ("integer_literal", "float_literal") else None
    if not found:
        return None
    digits, suffix = found[1].replace("_", ""), found[2] or ""
    if node.type == "integer_literal":
        return f"{int(digits) + 1}{suffix}"
    return f"{float(digits) * 2 or 1.0!r}{suffix}"


def _is_padding(node: Node) -> bool:
    """Whether the node lies in the padding value of a gather."""
    return any(
        padding in (node, *ancestors(node))
        for name, arguments in map(_call, ancestors(node))
        if text_of(name).startswith("gather")
        for padding in (arguments if text_of(name) == "gather_or" else arguments[1:2])
    )


def _padding(node: Node) -> Iterator[_Edit]:
    if node.type in ("identifier", "scoped_identifier") and text_of(node) in _PADDINGS:
        yield node, _PADDINGS[text_of(node)]
    elif text_of(node) == "gather" and _is_method(node) and node.parent and (call := node.parent.parent):
        yield call, f"{text_of(node.parent)}_or(int_literal(1))"
    elif _is_padding(node):
        if other := _other_number(node):
            yield node, other
        elif text_of(node) == "neg_infinity" and node.parent and node.parent.type == "call_expression":
            yield node.parent, "literal(0.0)"
        elif text_of(node) == "neg_infinity":
            yield node, "infinity"


def _loop_bound(node: Node) -> Iterator[_Edit]:
    if node.type == "range_expression" and len(bounds := node.named_children) == 2:
        yield bounds[0], f"({text_of(bounds[0])} + 1)"
        yield bounds[1], f"({text_of(bounds[1])} - 1)"


def _dropped_store(node: Node) -> Iterator[_Edit]:
    if not re.match("store|scatter|atomic_", text_of(_call(node)[0])):
        return
    statement = next((outer for outer in ancestors(node) if outer.type in (*_STATEMENTS, "block")), None)
    if statement and statement.type == "expression_statement":
        yield statement, ""
    elif statement and statement.type == "let_declaration":
        yield node, "new_token_unordered()"


def _grid(node: Node) -> Iterator[_Edit]:
    arguments = _call(node)[1]
    if arguments and text_of(node.child_by_field_name("function")) == "Launch::new":
        grid = text_of(arguments[-1])
        x, y, z = (f"{grid}.{axis}" for axis in range(3))
        yield arguments[-1], f"({x}.div_ceil(2), {y}.div_ceil(2), {z})"
        yield arguments[-1], f"({x} + 1, {y}, {z})"


def _piece(node: Node) -> Iterator[_Edit]:
    """How a safe launcher shares an output out among the blocks."""
    name, arguments = _call(node)
    if text_of(name) in ("pieces", "pieces_if", "output"):
        for piece in (argument for argument in arguments if argument.type == "array_expression"):
            extents = (each for each in piece.named_children if text_of(each) != "WHOLE")
            yield from ((each, f"2 * ({text_of(each)})") for each in extents)


def _size(node: Node) -> Iterator[_Edit]:
    """The launcher's checked arithmetic. In a `require` it only decides which launches are refused."""
    for edit in _renamed(node, {}, _CHECKED):
        if not any(text_of(_call(outer)[0]) == "require" for outer in ancestors(node)):
            yield edit


_OPERATORS: dict[str, Callable[[Node], Iterator[_Edit]]] = {
    "operator": _operator,
    "operand order": _operand_order,
    "constant": _constant,
    "mask": _mask,
    "padding": _padding,
    "loop bound": _loop_bound,
    "dropped store": _dropped_store,
}
LAUNCHER_OPERATORS = {"grid": _grid, "piece": _piece, "size": _size}

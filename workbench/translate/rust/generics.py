"""Names the element types that the Python does not name, and explains an entry's generics."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from workbench.translate.entries import RustEntry
from workbench.translate.opcodes import Opcode
from workbench.translate.rust import names
from workbench.translate.rust.launch_messages import listed
from workbench.translate.symbols import LEAF_TEXT, Sym
from workbench.translate.tree import For, Set, While
from workbench.translate.tree_walks import functions_under, ops_under, statements_in

_LONGEST_FORMULA = 140
_IDLE = " rustc wants one type for both cases, so some casts to and from it change nothing."


def type_names(entry: RustEntry) -> dict[Sym, str]:
    """Each is named after its use, unless the Python has a telling name for it."""
    products = (op for op in ops_under(entry.function.body) if op.code == Opcode.MMA)
    uses = dict.fromkeys(_accumulated(entry), "acc")
    uses |= {operand.dtype: "mma" for op in products for operand in op.args[:2]}
    python = {sym: names.snake(name) for sym, name in entry.findings.names.items()}
    return {
        sym: use
        for sym, use in uses.items()
        if python.get(sym, "dtype") == "dtype" or python[sym].endswith("_value")
    }


def _accumulated(entry: RustEntry) -> Iterator[Sym]:
    """The types of the variables that a loop works out from themselves."""
    statements = (
        each for function in functions_under(entry.function) for each in statements_in(function.body)
    )
    for loop in (each for each in statements if isinstance(each, For | While)):
        for each in (each for each in statements_in(loop.body) if isinstance(each, Set)):
            yield from (var.type.dtype for var in each.targets if var.root in each.value.reads())


def explanations(generics: Mapping[Sym, str], pieces: Mapping[Sym, str]) -> list[str]:
    """Of those that are no parameter of the Python and no array's type. `pieces` has each size's output."""
    types = {sym: name for sym, name in generics.items() if sym.kind == "dtype" and sym.op != "dtype_of"}
    sentences = [
        f"`{name}` is {_type(sym, generics)}." + _IDLE * any(part.op == "param" for part in sym.walk())
        for sym, name in types.items()
    ]
    if floats := {
        f"`{name}`": _value(sym, generics) for sym, name in generics.items() if sym.kind == "float"
    }:
        verb = "hold" if len(floats) > 1 else "holds"
        held = f"{listed(list(floats))} {verb} the bits of {listed(list(floats.values()))}"
        sentences.append(f"A generic cannot be a float, so {held}.")
    if any(sym.kind == "float" and sym.op != "param" for sym in generics):
        sentences[-1] += " `launch` works out such a formula in `f64`, as Python does."
    for sym, name in generics.items():
        if sym.op == "in_place":
            left_out, output = (names.variable(each) for each in (sym.name, sym.args[0].value))
            sentences.append(
                f"`{name}` says that `{left_out}` is left out, and `{output}` is read in its place."
            )
        elif sym.op == "aligned":
            rows = f"the rows of each array in `{names.variable(sym.name)}`"
            sentences.append(f"`{name}` says that {rows} are dense and start at multiples of 16 bytes.")
        elif sym.kind == "bool" and sym.op != "param":
            sentences.append(f"`{name}` says whether {_condition(sym, generics)}.")
        elif sym.kind == "int" and sym.op != "param" and not is_plain(sym, name):
            use = f", which sizes a block's share of `{names.variable(pieces[sym])}`" if sym in pieces else ""
            sentences.append(f"`{name}` is {_value(sym, generics)}{use}.")
    if any(part.kind == "float" for sym in generics if sym.kind == "bool" for part in sym.walk()):
        sentences.append(
            "`launch` makes the comparisons of floats, so that only the arms taken are compiled."
        )
    return sentences


def is_plain(sym: Sym, name: str) -> bool:
    """Whether the name says all of a formula of one step, as `TWICE_PART` does."""
    is_one_step = sym.kind == "int" and bool(sym.args) and not any(arg.args for arg in sym.args)
    return (
        is_one_step
        and sym.op in ("add", "sub", "mul")
        and names.snake(name) == names.snake(names.described(sym))
    )


def _value(sym: Sym, generics: Mapping[Sym, str]) -> str:
    def renamed(part: Sym) -> Sym:
        if part != sym and part.kind == "int" and part.args and part in generics:
            return Sym("param", "int", name=generics[part])
        if part.op not in LEAF_TEXT:
            return replace(part, args=tuple(map(renamed, part.args)))
        is_generic = part.op == "param" and part.kind != "float" and part in generics
        return replace(part, name=generics[part] if is_generic else names.variable(part.name))

    formula = names.comment_text(str(renamed(sym))).replace("`", "'")
    return f"`{formula}`" if len(formula) <= _LONGEST_FORMULA else "a value that `launch` works out"


def _type(sym: Sym, generics: Mapping[Sym, str]) -> str:
    parts = [_mentioned(arg, generics) for arg in sym.args if arg.kind == "dtype"]
    if sym.op == "promote":
        return f"the type for arithmetic on {listed(parts)}: theirs if they are the same, else `f32`"
    return f"{parts[0]} if {_condition(sym.args[0], generics)}, else {parts[1]}"


def _mentioned(dtype: Sym, generics: Mapping[Sym, str]) -> str:
    if dtype.known or dtype in generics:
        return f"`{dtype.value or generics[dtype]}`"
    return f"the type of `{names.variable(dtype.name)}`" if dtype.name else f"({_type(dtype, generics)})"


def _condition(sym: Sym, generics: Mapping[Sym, str]) -> str:
    if sym.op in ("and", "or") and not any(arg.op in ("and", "or") for arg in sym.args):
        return f" {sym.op} ".join(_condition(arg, generics) for arg in sym.args)
    if sym.op in ("eq", "ne") and sym.args[0].kind == "dtype":
        verb = " is " if sym.op == "eq" else " is not "
        return verb.join(_mentioned(arg, generics) for arg in sym.args)
    return _value(sym, generics) + " is set" * (sym.op == "param")

"""Spells a compile-time value in the launcher, where it is computed from the launch's arguments."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from workbench.translate.entries import Role
from workbench.translate.rust import names
from workbench.translate.rust.text import ATOM, OPERATORS, UNARY, Text, infix, number
from workbench.translate.symbols import FLOAT_FUNCTIONS, SM_COUNT_ARGUMENT, Kind, Sym

_FUNCTIONS = {
    **{"floordiv": "floor_div", "mod": "floor_mod", "cdiv": "ceil_div", "promote": "promote"},
    **{"next_power_of_2": "next_power_of_2", "is_power_of_2": "is_power_of_2", "bit_length": "bit_length"},
    "can_divide": "can_divide",
}
_ON_FLOATS = {"floordiv": "float_floor_div", "mod": "float_mod", "min": "float_min", "max": "float_max"}
# These return an `Err` where Rust's operators would panic or wrap around.
_CHECKED = {name: f"int_{name}" for name in ("add", "sub", "mul", "neg", "abs")}
HOST_FUNCTIONS = (
    *_FUNCTIONS.values(),
    *_ON_FLOATS.values(),
    *_CHECKED.values(),
    *("float_bits", "is_defined", "wide_mul", "rows_are_aligned", "grid_of", "element_count"),
)
_METHODS = {"log": "ln", "isnan": "is_nan", "pow": "powf"}


def _as_i32(value: Text) -> Text:
    """Ranked below every operator, since Rust reads `as i32 <` as the start of a generic."""
    return Text(f"{value.within(UNARY)} as i32", 1)


def _call(function: str, args: list[Text]) -> Text:
    return Text(f"{function}({', '.join(str(arg.unsuffixed()) for arg in args)})")


@dataclass
class HostSpeller:
    """The writer of the launcher's values. Integers are `i32`, as in the kernel, and floats `f64`."""

    roles: Mapping[str, Role]
    names: Mapping[str, str]
    used: set[str] = field(default_factory=set)
    # The values that have a `let`.
    bound: dict[Sym, str] = field(default_factory=dict)

    def array(self, name: str) -> str:
        self.used.add(name)
        return self.names[name] + ("[0]" if self.roles[name].kind == "list" else "")

    def narrowed(self, sym: Sym) -> Text:
        return self.spell(sym).unsuffixed()

    def typed(self, sym: Sym, role: Role) -> Text:
        """As a value of the launcher's parameter `role`."""
        value = self._as(sym, role.number)
        if role.rust in ("f32", "i64") and value.bare is None:
            return Text(f"{value.within(UNARY)} as {role.rust}", 85)
        return value.unsuffixed()

    def _as(self, sym: Sym, kind: Kind) -> Text:
        if sym.kind == kind:
            return self.spell(sym)
        if kind == "bool":
            return infix("ne", self.spell(sym), self._value(0.0 if sym.kind == "float" else 0))
        if sym.known:
            return self._value(float(sym.value) if kind == "float" else int(sym.value))
        if kind == "int":
            return Text(f"i32::from({self.spell(sym)})") if sym.kind == "bool" else _as_i32(self.spell(sym))
        if sym.op in ("add", "sub", "mul"):
            # Formed as floats, so that a product beyond 32 bits keeps its value.
            args = [self._as(arg, "float") for arg in sym.args]
            return _call("wide_mul", args) if sym.op == "mul" else infix(sym.op, *args)
        return Text(f"f64::from({self._as(sym, 'int')})")

    def _value(self, value: bool | int | float | str) -> Text:
        if isinstance(value, str):
            return Text(names.string(value))
        if isinstance(value, float) and not math.isfinite(value):
            return Text(
                "f64::NAN" if math.isnan(value) else "f64::INFINITY" if value > 0 else "f64::NEG_INFINITY"
            )
        return number(
            value, "bool" if isinstance(value, bool) else "f64" if isinstance(value, float) else "i32"
        )

    def leaf(self, sym: Sym) -> Text:
        if sym.op == "sm_count":
            self.used.add(SM_COUNT_ARGUMENT)
            return Text("sm_count")
        if sym.op == "param":
            self.used.add(sym.name)
            name = self.names[sym.name]
            return Text(f"f64::from({name})" if self.roles[sym.name].rust == "f32" else name)
        array = self.array(sym.name)
        forms = {
            "dtype_of": f"{array}.dtype()",
            "rank_of": f"({array}.shape().len() as i32)",
            "extent_of": f"{array}.shape()[{sym.args and sym.args[0]}]",
            "stride_of": f"{array}.strides()[{sym.args and sym.args[0]}]",
            "size_of": f"element_count({array})",
            "aligned": f"rows_are_aligned({self.names[sym.name]})",
        }
        return Text(forms[sym.op])

    def spell(self, sym: Sym) -> Text:
        if sym.known:
            return self._value(sym.value)
        if sym in self.bound:
            return Text(self.bound[sym])
        if sym.name or sym.op == "sm_count":
            return self.leaf(sym)
        if sym.op == "if":
            condition, yes, no = self.spell(sym.args[0]), *(self._as(arg, sym.kind) for arg in sym.args[1:])
            rest = no if no.text.startswith("if ") and no.precedence == 0 else f"{{ {no} }}"
            return Text(f"if {condition} {{ {yes} }} else {rest}", 0)
        if sym.op == "fits":
            return Text(f"{str(self.spell(sym.args[0])).removesuffix('?')}.is_ok()")
        kinds = {arg.kind for arg in sym.args}
        is_wide = any(
            arg.known and arg.kind == "int" and not -(2**31) <= arg.value < 2**31 for arg in sym.args
        )
        is_float = "float" in (*kinds, sym.kind) or sym.op == "isnan" or (is_wide and sym.kind == "bool")
        keeps_kind = len(kinds) == 1 and (sym.kind != "int" or "bool" not in kinds)
        common: Kind = "float" if is_float else kinds.pop() if keeps_kind else "int"
        return self._operation(sym, [self._as(arg, common) for arg in sym.args], is_float)

    def _operation(self, sym: Sym, args: list[Text], is_float: bool) -> Text:
        op, first = sym.op, args[0]
        rest = ", ".join(str(arg.unsuffixed()) for arg in args[1:])
        if op in _CHECKED and not is_float:
            return Text(f"{_call(_CHECKED[op], args)}?")
        if op in ("shl", "shr") and sym.args[1].op not in ("value", "bit_length"):
            # A generic is computed also where its arm is not taken, and the count may then be anything.
            return first.method(f"wrapping_{op}({args[1].within(UNARY)} as u32)")
        if op in OPERATORS:
            for arg in args[1:]:
                first = infix(op, first, arg)
            return first
        if op in ("not", "invert", "neg"):
            return Text(("-" if op == "neg" else "!") + first.within(ATOM), UNARY)
        if is_float and op in _ON_FLOATS:
            return _call(_ON_FLOATS[op], args)
        if is_float and op == "cdiv":
            negated = Text(f"-{first.within(ATOM)}")
            return Text(f"-{_call(_ON_FLOATS['floordiv'], [negated, args[1]])}", UNARY)
        if op in _FUNCTIONS:
            return _call(_FUNCTIONS[op], args)
        if op == "is_defined":
            return Text(f"is_defined({first}, &[{rest}])")
        if op in ("int", "float"):
            return self._as(sym.args[0], sym.kind)
        if op in ("floor", "ceil"):
            return _as_i32(first.method(f"{op}()")) if is_float else first
        if op == "as_f32":
            return Text(f"f64::from({first.within(UNARY)} as f32)")
        if op == "rsqrt":
            return first.method("powf(-0.5)")
        if op == "pow" and not is_float:
            return first.method(f"wrapping_pow({args[1].within(UNARY)} as u32)")
        assert op in (*FLOAT_FUNCTIONS, *_METHODS, "min", "max", "abs", "atan2"), op
        return first.method(f"{_METHODS.get(op, op)}({rest})")

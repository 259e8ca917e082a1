"""Spells a compile-time value in the launcher, where it is computed from the launch's arguments."""

import math
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from workbench.translate.entries import Role
from workbench.translate.rust import names
from workbench.translate.rust.launch_messages import in_callers_terms, listed
from workbench.translate.rust.text import ATOM, OPERATORS, UNARY, Text, infix, number
from workbench.translate.spans import CHECKED, Spans, is_on_floats
from workbench.translate.symbols import COMPARISONS, FLOAT_FUNCTIONS, SM_COUNT_ARGUMENT, Kind, Sym

_FUNCTIONS = {
    **{"floordiv": "floor_div", "mod": "floor_mod", "cdiv": "ceil_div", "promote": "promote"},
    **{"next_power_of_2": "next_power_of_2", "is_power_of_2": "is_power_of_2", "bit_length": "bit_length"},
    "can_divide": "can_divide",
}
_ON_FLOATS = {"floordiv": "float_floor_div", "mod": "float_mod", "min": "float_min", "max": "float_max"}
# These return an `Err` where Rust's operators would panic or wrap around.
_CHECKED = {name: f"int_{name}" for name in CHECKED}
# The names that a launcher uses itself.
RESERVED = (
    *_FUNCTIONS.values(),
    *_ON_FLOATS.values(),
    *_CHECKED.values(),
    *("float_bits", "is_defined", "wide_mul", "rows_are_aligned", "grid_of", "element_count"),
    *("grid", "launch", "launch_untuned", "kernel", "sm_count", "blocks", "blocks_of", "regrid", "runs_on"),
    *("require", "require_array", "require_list", "require_given", "require_rank", "shape_of", "strides_of"),
)
_CONSTANTS = ("IN_PLACE", "WHOLE", "COMMON_FLOATS")
_OWN_COPY = (
    "// cutile compiles `mod kernel` from its own text alone, so the module has a copy of what follows."
)
_METHODS = {"log": "ln", "isnan": "is_nan", "pow": "powf"}
# Rust leaves the type of `1 << n` open, so no method can be called on it.
_SHIFTED_LITERAL = re.compile(r"^\d+(?= <<)")


def _as_i32(value: Text) -> Text:
    """Ranked below every operator, since Rust reads `as i32 <` as the start of a generic."""
    return Text(f"{value.within(UNARY)} as i32", 1)


def let(name: str, value: Text) -> str:
    return f"let {name}{': i32' if _SHIFTED_LITERAL.match(value.text) else ''} = {value};"


def _call(function: str, args: list[Text]) -> Text:
    return Text(f"{function}({', '.join(str(arg.unsuffixed()) for arg in args)})")


@dataclass
class HostSpeller:
    """The writer of the launcher's values. Integers are `i32`, as in the kernel, and floats `f64`."""

    roles: Mapping[str, Role]
    names: Mapping[str, str]
    used: set[str] = field(default_factory=set)
    # Only what holds before any check, since a plain operator must never overflow.
    spans: Spans = field(default_factory=Spans)
    # The values that get a `let` where first needed, those that have one, and the lines not yet taken.
    to_name: dict[Sym, str] = field(default_factory=dict)
    bound: dict[Sym, str] = field(default_factory=dict)
    lets: dict[str, str] = field(default_factory=dict)
    # The Python's name for the number in a comparison, and the numbers that were spelled so.
    modes: Mapping[tuple[Sym, ...], str] = field(default_factory=dict)
    constants: dict[str, Sym] = field(default_factory=dict)

    def constants_in(self, words: Collection[str]) -> list[str]:
        """The modes among the words, and the other modes of the same parameters."""
        modes = {test: name for test in self.modes if (name := self._mode(test))}
        subjects = {test[0] for test, name in modes.items() if name in words}
        shown = {name: test for test, name in modes.items() if test[0] in subjects}
        lines = [
            line
            for name, (subject, value) in shown.items()
            for line in (
                f"/// A value of `{in_callers_terms(str(subject), self.names)}`.",
                f"pub const {name}: i32 = {value};",
            )
        ]
        return [_OWN_COPY, *lines, ""] if lines else []

    def named_modes(self) -> list[str]:
        """A sentence for each parameter that the kernel compares with named numbers."""
        found: dict[str, list[str]] = {}
        for test in sorted((each for each in self.modes if each[0].op == "param"), key=lambda x: x[1].value):
            if name := self._mode(test):
                found.setdefault(self.names[test[0].name], []).append(f"`{name}` ({test[1]})")
        return [f"The kernel tests `{name}` for {listed(modes)}." for name, modes in found.items()]

    def _mode(self, test: tuple[Sym, ...]) -> str | None:
        """The name of the number in a comparison, unless something else has that name."""
        if test not in self.modes or test[0].kind != "int" or not test[1].known:
            return None
        name = names.snake(self.modes[test]).upper()
        return (
            name if name not in _CONSTANTS and self.constants.setdefault(name, test[1]) == test[1] else None
        )

    def take_lets(self) -> dict[str, str]:
        """By name, the statements that must come before what was just spelled."""
        lets, self.lets = self.lets, {}
        return lets

    def quoted(self, message: str) -> str:
        return names.string(in_callers_terms(message, self.names))

    def taken_names(self) -> list[str]:
        return [*self.names.values(), *self.bound.values()]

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
        value = self._unnamed(sym)
        if sym not in self.to_name:
            return value
        name = self.bound[sym] = names.unique(names.variable(self.to_name[sym], RESERVED), self.taken_names())
        self.lets[name] = let(name, value)
        return Text(name)

    def _unnamed(self, sym: Sym) -> Text:
        if sym.name or sym.op == "sm_count":
            return self.leaf(sym)
        if sym.op == "if":
            condition, yes, no = self.spell(sym.args[0]), *(self._as(arg, sym.kind) for arg in sym.args[1:])
            if any(arm.text[0].isalpha() for arm in (yes, no)):
                yes, no = yes.unsuffixed(), no.unsuffixed()
            rest = no if no.text.startswith("if ") and no.precedence == 0 else f"{{ {no} }}"
            return Text(f"if {condition} {{ {yes} }} else {rest}", 0)
        if sym.op in ("eq", "ne") and (mode := self._mode(sym.args)):
            return infix(sym.op, self.spell(sym.args[0]), Text(mode))
        if sym.op == "fits":
            step = sym.args[0]
            return _call(_CHECKED[step.op], [self._as(arg, "int") for arg in step.args]).method("is_ok()")
        is_f32 = sym.op in COMPARISONS and sym.args[0].op == "as_f32" and sym.args[1].value in (0.0, 1.0)
        if is_f32 and sym.args[0] not in self.to_name:
            rounded = self._as(sym.args[0].args[0], "float").within(UNARY)
            return infix(sym.op, Text(f"({rounded} as f32)"), number(float(sym.args[1].value), "f32"))
        kinds = {arg.kind for arg in sym.args}
        is_float = is_on_floats(sym)
        keeps_kind = len(kinds) == 1 and (sym.kind != "int" or "bool" not in kinds)
        common: Kind = "float" if is_float else kinds.pop() if keeps_kind else "int"
        return self._operation(sym, [self._as(arg, common) for arg in sym.args], is_float)

    def _operation(self, sym: Sym, args: list[Text], is_float: bool) -> Text:
        op, first = sym.op, args[0]
        rest = ", ".join(str(arg.unsuffixed()) for arg in args[1:])
        if self.spans.can_overflow(sym):
            return Text(f"{_call(_CHECKED[op], args)}?")
        if op in ("floordiv", "mod") and not is_float and self._divides_alike(*sym.args):
            return infix("truediv" if op == "floordiv" else "rem", *args)
        if op in ("min", "max", "abs") and not is_float and sym.kind == "int":
            receiver, *others = sorted(map(self._receiver, sym.args), key=lambda arg: arg.bare is not None)
            return receiver.method(f"{op}({', '.join(str(arg.unsuffixed()) for arg in others)})")
        if op in ("shl", "shr") and sym.args[1].op not in ("value", "bit_length"):
            # A generic is computed also where its arm is not taken, and the count may then be anything.
            return first.method(f"wrapping_{op}({args[1].within(UNARY)} as u32)")
        if op == "or":
            # Few readers are sure how `&&` and `||` rank.
            return Text(" || ".join(arg.within(OPERATORS["and"][1] + 1) for arg in args), OPERATORS[op][1])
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

    def _receiver(self, sym: Sym) -> Text:
        """An integer whose type Rust knows, which it does not after `let tile = 64`."""
        low, high = self.spans.of(sym)
        value = self._value(low) if sym.op == "param" and low == high else self._as(sym, "int")
        return replace(value, text=_SHIFTED_LITERAL.sub(r"\g<0>i32", value.text, 1))

    def _divides_alike(self, dividend: Sym, divisor: Sym) -> bool:
        """Whether Rust's `/` and `%` give what Python's do."""
        return self.spans.of(dividend)[0] >= 0 and self.spans.of(divisor)[0] > 0

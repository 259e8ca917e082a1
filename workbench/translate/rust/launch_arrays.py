"""The arrays of a launcher: their types, what may be asked of them, and how each is handed to an entry."""

import textwrap
from collections.abc import Collection
from dataclasses import dataclass, field

from workbench.translate.entries import RustEntry, used_when
from workbench.translate.forms import PortForm
from workbench.translate.ownership.proof import WHOLE, OwnedOutput
from workbench.translate.rust import names
from workbench.translate.rust.host_spelling import HostSpeller
from workbench.translate.rust.launch_messages import listed
from workbench.translate.rust.text import Text
from workbench.translate.simplifying import briefest
from workbench.translate.symbols import ONE, TRUE, Sym

# Marks that the grid's sizes are read; no parameter has this name.
_BLOCKS = "$blocks"
_COMMENT_WIDTH = 105


@dataclass(kw_only=True)
class ArraySpeller(HostSpeller):
    """A speller that knows the safe form's `Option`s, and the outputs that the launch has borrowed."""

    port: PortForm
    element_types: dict[str, str]
    borrowed: set[str] = field(default_factory=set)
    # By array and by "shape", "strides" or "dtype": how many axes are read from the copy.
    copies: dict[tuple[str, str], int] = field(default_factory=dict)
    # The simpler form of each size of an output's pieces.
    simpler: dict[Sym, Sym] = field(default_factory=dict)

    def narrowed(self, sym: Sym) -> Text:
        return super().narrowed(self.simpler.get(sym, sym))

    def taken_names(self) -> list[str]:
        arrays = [name for name, role in self.roles.items() if not role.rust]
        copies = (self._copy(name, what) for name in arrays for what in ("shape", "strides", "dtype"))
        return [*super().taken_names(), *copies]

    def array_type(self, name: str) -> str:
        element = self.element_types[name]
        type = (
            f"&'a mut impl ArrayMut<{element}>" if name in self.port.outputs else f"&'a impl Array<{element}>"
        )
        if self.roles[name].kind == "list":
            return f"&'a [{type}]"
        return f"Option<{type}>" if name in self.port.optional else type

    def how_to_leave_out(self, arrays: Collection[str]) -> list[str]:
        """A doc line with the `None` for the first of them, whose type Rust cannot infer."""
        for name in (each for each in self.roles if each in arrays):
            element, mutable = self.element_types[name], "mut " * (name in self.port.outputs)
            none = f"None::<&{mutable}Described<{element}>>"
            return [f"/// `None` needs an array type: for `{self.names[name]}`, write `{none}`."]
        return []

    def shared(self, name: str) -> str:
        """As an `Option` of a shared reference."""
        array, is_output = self.array(name), name in self.port.outputs
        if name in self.port.optional:
            return f"{array}.as_deref()" if is_output else array
        return f"Some(&*{array})" if is_output else f"Some({array})"

    def spell(self, sym: Sym) -> Text:
        if sym.op == "not" and sym.args[0].op == "in_place":
            return Text(f"{self.array(sym.args[0].name)}.is_some()")
        return super().spell(sym)

    def leaf(self, sym: Sym) -> Text:
        name = sym.name
        if sym.op == "in_place":
            return Text(f"{self.array(name)}.is_none()")
        if sym.op == "blocks":
            self.used.add(_BLOCKS)
            return Text(f"blocks[{sym.args[0]}]")
        if sym.op in ("param", "sm_count") or name not in self.port.optional | self.borrowed:
            return super().leaf(sym)
        output = self.port.in_place.get(name)
        if sym.op == "dtype_of" and output and self.element_types[output] != self.element_types[name]:
            self.copies[name, "dtype"] = 0
            return Text(self._copy(name, "dtype"))
        if sym.op == "dtype_of":
            return Text(self._declared_type(name))
        if sym.op in ("extent_of", "stride_of"):
            key = name, "shape" if sym.op == "extent_of" else "strides"
            self.copies[key] = max(self.copies.get(key, 0), sym.args[0].value + 1)
            return Text(f"{self._copy(*key)}[{sym.args[0]}]")
        measure = "element_count" if sym.op == "size_of" else "|array| array.shape().len() as i32"
        otherwise = self.leaf(Sym(sym.op, sym.kind, name=output)) if output else 0
        return Text(f"{self.shared(name)}.map_or({otherwise}, {measure})")

    def _declared_type(self, name: str) -> str:
        type = self.element_types[name]
        return f"{type}::DTYPE.as_str()" if type[0] == "T" else names.string(type)

    def _measured(self, name: str, what: str) -> str:
        return self._declared_type(name) if what == "dtype" else f"{what}_of({self.shared(name)})"

    def _copy(self, name: str, what: str) -> str:
        return names.unique(f"{self.names[name].rstrip('_')}_{what}", list(self.names.values()))

    def preamble(self) -> list[str]:
        """The statements that what has been spelled so far depends on."""
        lines = ["let blocks = blocks_of(grid)?;"] if _BLOCKS in self.used else []
        for (name, what), rank in self.copies.items():
            value = self._measured(name, what)
            if output := self.port.in_place.get(name):
                otherwise = self._measured(output, what)
                value = f"if {self.array(name)}.is_some() {{ {value} }} else {{ {otherwise} }}"
            lines.append(f"let {self._copy(name, what)}{f': [i32; {rank}]' if rank else ''} = {value};")
        return lines

    def rank(self, entry: RustEntry, name: str) -> str:
        """That of the caller's array."""
        rank, narrow = entry.variant.rank(name), entry.variant.narrow.get(name)
        return f"if {self.spell(narrow)} {{ {rank - 1} }} else {{ {rank} }}" if narrow else str(rank)

    def argument(self, entry: RustEntry, name: str) -> str:
        """The calls that pass one of Python's parameters."""
        self.used.add(name)
        output = entry.ownership.outputs.get(name) if entry.ownership else None
        if name in self.port.optional:
            passed = self._optional(entry, name, output)
        elif output:
            passed = f".{'output' if output.band else 'pieces'}({self.names[name]}, {self._piece(output)})"
        else:
            passed = self._plain(entry, name)
        if name in self.port.outputs:
            self.borrowed.add(name)
        if narrow := entry.variant.narrow.get(name):
            *first, last = (f"&[{axis}]" for axis in range(entry.variant.rank(name)))
            short, full = (f"&[{', '.join([*first, each])}]" for each in ("&[]", last))
            passed += f".axes(if {self.spell(narrow)} {{ {short} }} else {{ {full} }})"
        return passed + (self._rearranged(output) if output else "")

    def explanations(self, entry: RustEntry) -> dict[str, list[str]]:
        """A comment for the first of the arrays that the entry sees in the same other way."""
        alike: dict[str, list[str]] = {}
        for name in (entry.origins[var] for var in entry.function.params if var in entry.origins):
            if name in entry.variant.narrow:
                alike.setdefault("Where {} lacks the last axis, the kernel sees one of extent 1.", []).append(
                    name
                )
            elif self.roles[name].kind == "array" and not entry.variant.rank(name):
                alike.setdefault("The kernel sees {}, of rank 0, as one element.", []).append(name)
        return {
            arrays[0]: _comment(how.format(listed([f"`{self.names[name]}`" for name in arrays])))
            for how, arrays in alike.items()
        }

    def _plain(self, entry: RustEntry, name: str) -> str:
        kind, used = self.roles[name].kind, needed_when(entry, name)
        if kind == "array" and used != TRUE and entry.variant.rank(name):
            layout = f"{entry.variant.rank(name)}, {self.spell(entry.variant.dtype(name))}"
            return f".array_if({self.spell(used)}, {self.names[name]}, {layout})"
        is_single = kind == "array" and not entry.variant.rank(name)
        return f".{kind}({self.names[name]})" + (".reshaped([1])" if is_single else "")

    def _optional(self, entry: RustEntry, name: str, output: OwnedOutput | None) -> str:
        used, dtype = self.spell(needed_when(entry, name)), self.spell(entry.variant.dtype(name))
        if output:
            return f".pieces_if({used}, {self.names[name]}, {self._piece(output)}, {dtype})"
        array = self.names[name] + (".map(|array| &*array)" if name in self.port.outputs else "")
        return f".optional({used}, {array}, {entry.variant.rank(name)}, {dtype})"

    def _piece(self, output: OwnedOutput) -> str:
        sizes = ("WHOLE" if size == WHOLE else str(self.narrowed(size)) for size in output.piece)
        return f"[{', '.join(sizes)}]"

    def _rearranged(self, output: OwnedOutput) -> str:
        calls = [f".split({axis}, {self.narrowed(length)})" for axis, length in output.splits]
        if output.groups:
            calls.append(f".axes(&[{', '.join(f'&{list(group)}' for group in output.groups)}])")
        if output.band:
            walk = (*[ONE] * (len(output.piece) - 2), output.band, ONE)
            calls.append(f".mapped([{', '.join(str(self.narrowed(size)) for size in walk)}])")
        return "".join(calls)


def _comment(text: str) -> list[str]:
    return [f"// {line}" for line in textwrap.wrap(text, _COMMENT_WIDTH)]


def needed_when(entry: RustEntry, array: str) -> Sym:
    return briefest(used_when(entry, array))


def sizes_of(output: OwnedOutput) -> list[Sym]:
    return [*output.piece, *(length for _, length in output.splits), *filter(None, [output.band])]

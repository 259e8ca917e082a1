"""Prints the launchers of a safe port, which borrow each output mutably and cut it into pieces."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from workbench.translate.entries import Role, RustEntry, used_when
from workbench.translate.forms import PortForm
from workbench.translate.ownership.proof import WHOLE, OwnedOutput
from workbench.translate.rust import names
from workbench.translate.rust.host_spelling import HostSpeller
from workbench.translate.rust.launcher import LauncherPrinter
from workbench.translate.rust.module import RustModule
from workbench.translate.rust.text import Text
from workbench.translate.symbols import ONE, Sym


@dataclass
class _Borrowing(HostSpeller):
    """A speller for what cannot be asked of an `Option`, or of an output that the launch has borrowed."""

    port: PortForm | None = None
    element_types: dict[str, str] = field(default_factory=dict)
    borrowed: set[str] = field(default_factory=set)
    # By array and by "shape" or "strides": how many axes are read from the copy.
    copies: dict[tuple[str, str], int] = field(default_factory=dict)

    def shared(self, name: str) -> str:
        """As an `Option` of a shared reference."""
        assert self.port is not None
        array, is_output = self.array(name), name in self.port.outputs
        if name in self.port.optional:
            return f"{array}.as_deref()" if is_output else array
        return f"Some(&*{array})" if is_output else f"Some({array})"

    def leaf(self, sym: Sym) -> Text:
        assert self.port is not None
        name = sym.name
        if sym.op == "in_place":
            return Text(f"{self.array(name)}.is_none()")
        if sym.op == "blocks":
            self.used.add(_BLOCKS)
            return Text(f"blocks[{sym.args[0]}]")
        if sym.op in ("param", "sm_count") or name not in self.port.optional | self.borrowed:
            return super().leaf(sym)
        if sym.op == "dtype_of":
            type = self.element_types[name]
            return Text(f"{type}::DTYPE.as_str()" if type[0] == "T" else names.string(type))
        if sym.op in ("extent_of", "stride_of"):
            key = name, "shape" if sym.op == "extent_of" else "strides"
            self.copies[key] = max(self.copies.get(key, 0), sym.args[0].value + 1)
            return Text(f"{self._copy(*key)}[{sym.args[0]}]")
        measure = "element_count" if sym.op == "size_of" else "|array| array.shape().len() as i32"
        output = self.port.in_place.get(name)
        otherwise = self.leaf(Sym(sym.op, sym.kind, name=output)) if output else 0
        return Text(f"{self.shared(name)}.map_or({otherwise}, {measure})")

    def _copy(self, name: str, what: str) -> str:
        return names.unique(f"{self.names[name].rstrip('_')}_{what}", list(self.names.values()))

    def preamble(self) -> list[str]:
        assert self.port is not None
        lines = ["let blocks = blocks_of(grid)?;"] if _BLOCKS in self.used else []
        for (name, what), rank in self.copies.items():
            value = f"{what}_of({self.shared(name)})"
            if output := self.port.in_place.get(name):
                otherwise = f"{what}_of({self.shared(output)})"
                value = f"if {self.array(name)}.is_some() {{ {value} }} else {{ {otherwise} }}"
            lines.append(f"let {self._copy(name, what)}: [i32; {rank}] = {value};")
        return lines


# Marks that the grid's sizes are read; no parameter has this name.
_BLOCKS = "$blocks"


class SafeLauncherPrinter(LauncherPrinter):
    host: _Borrowing

    def __init__(self, roles: Sequence[Role], port: PortForm, module: RustModule) -> None:
        self.port = port
        super().__init__(roles, port.decision, module)

    def _speller(self) -> _Borrowing:
        roles = {role.name: role for role in self.roles}
        return _Borrowing(roles, self.names, port=self.port, element_types=self.element_types)

    def _array_type(self, name: str) -> str:
        element = self.element_types[name]
        type = (
            f"&'a mut impl ArrayMut<{element}>" if name in self.port.outputs else f"&'a impl Array<{element}>"
        )
        return f"Option<{type}>" if name in self.port.optional else type

    def _signature(self, name: str, first: list[str], roles: Sequence[Role], used: set[str]) -> str:
        return super()._signature(name, first, roles, used).replace("pub unsafe fn", "pub fn", 1)

    def _contract(self) -> list[str]:
        lines = [
            f"/// With `None` for `{self.names[name]}`, the kernel updates `{self.names[output]}` in place."
            for name, output in self.port.in_place.items()
        ]
        if self.port.optional - self.port.in_place.keys():
            lines.append("/// An array may be `None` where the constants leave it unused.")
        return ["///", *lines] if lines else []

    def _ending(self) -> list[str]:
        return ["launch.finish()"]

    def launch(self) -> list[str]:
        pairs = [f'("{self.names[name]}", "{self.names[out]}")' for name, out in self.port.in_place.items()]
        declared = [
            "/// Each input that may be left out, and the output that then takes its place.",
            f"pub const IN_PLACE: [(&str, &str); {len(pairs)}] = [{', '.join(pairs)}];",
            "",
        ]
        return [*(declared if pairs else []), *super().launch()]

    def _checker(self, role: Role) -> tuple[str, str]:
        if role.name in self.port.optional:
            return "require_given", self.host.shared(role.name)
        return super()._checker(role)

    def _grid(self, entry: RustEntry) -> str:
        assert entry.ownership is not None
        sizes = entry.ownership.grid
        return f"regrid({', '.join(str(self.host.narrowed(size)) for size in sizes)})?" if sizes else "grid"

    def _element_generic(self, name: str) -> str:
        if name in self.port.optional:
            return f".dtype_of::<{self.element_types[name]}>()"
        return super()._element_generic(name)

    def _arguments(self, entry: RustEntry, parameters: Sequence[str | Sym]) -> list[str]:
        arguments = super()._arguments(entry, parameters)
        self.host.borrowed.clear()
        return arguments

    def _argument(self, entry: RustEntry, name: str) -> str:
        assert entry.ownership is not None
        host, output = self.host, entry.ownership.outputs.get(name)
        if name not in self.port.optional:
            passed = self._pieces(name, output) if output else super()._argument(entry, name)
        else:
            used, dtype = host.spell(used_when(entry, name)), host.spell(entry.variant.dtype(name))
            array = host.array(name)
            if output:
                passed = f".pieces_if({used}, {array}, {self._piece(output)}, {dtype})"
            else:
                array += ".map(|array| &*array)" if name in self.port.outputs else ""
                passed = f".optional({used}, {array}, {entry.variant.rank(name)}, {dtype})"
        if name in self.port.outputs:
            host.borrowed.add(name)
        return passed + (self._rearranged(output) if output else "")

    def _pieces(self, name: str, output: OwnedOutput) -> str:
        return f".{'output' if output.band else 'pieces'}({self.host.array(name)}, {self._piece(output)})"

    def _piece(self, output: OwnedOutput) -> str:
        sizes = ("WHOLE" if size == WHOLE else str(self.host.narrowed(size)) for size in output.piece)
        return f"[{', '.join(sizes)}]"

    def _rearranged(self, output: OwnedOutput) -> str:
        calls = [f".split({axis}, {self.host.narrowed(length)})" for axis, length in output.splits]
        if output.groups:
            calls.append(f".axes(&[{', '.join(f'&{list(group)}' for group in output.groups)}])")
        if output.band:
            walk = (*[ONE] * (len(output.piece) - 2), output.band, ONE)
            calls.append(f".mapped([{', '.join(str(self.host.narrowed(size)) for size in walk)}])")
        return "".join(calls)

    def _rank_check(self, name: str, rank: int) -> list[str]:
        if name not in self.port.optional:
            return super()._rank_check(name, rank)
        if name in self.port.in_place:
            return []
        return [f"require({self.names[name]}.is_some(), {names.string(f'{name} must be given')})?;"]

    def _auto_contract(self) -> list[str]:
        return []

    def _auto_ending(self, call: str) -> list[str]:
        return [call]

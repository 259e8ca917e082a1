"""How the checks call an operator's file: which functions, and the `main` around them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from workbench.model.operators import SUPPLIED, KernelUse
from workbench.toolchain.operators.signature import Function, Type, read_signature
from workbench.toolchain.results import RUST_FILE

_TAKEN = "&DynTensor, i64, f64, bool, &str, Dtype, slices and structs of those, and Option of any"


class Uncallable(Exception):
    """A file whose functions are not those of an operator."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line


@dataclass(frozen=True)
class Entry:
    """An operator's function, or the two of a backward pass."""

    first: Function
    backward: Function | None = None

    @classmethod
    def of(cls, rust: str, is_backward: bool) -> "Entry":
        """Raises Uncallable."""
        functions = read_signature(rust)
        if is_backward and not functions.keys() >= {"forward", "backward"}:
            raise Uncallable("The file of a backward pass needs `pub fn forward` and `pub fn backward`")
        if not is_backward and len(functions) != 1:
            line = [*functions.values()][1].line if functions else None
            raise Uncallable(f"The file needs one `pub fn` at its top level, and has {len(functions)}", line)
        entry = cls(functions["forward"], functions["backward"]) if is_backward else cls(*functions.values())
        _check(entry.first, skipped=1)
        if entry.backward:
            _check(entry.backward, skipped=2)
            if not (both := entry.first.result) or both.kind != "tuple" or len(both.parts) != 2:
                raise Uncallable(
                    "`forward` must return its result and what is saved, as a pair", entry.first.line
                )
            if len(entry.backward.parameters) < 2:
                raise Uncallable("`backward` must take what `forward` saved", entry.backward.line)
        return entry

    @property
    def parameters(self) -> dict[str, Type]:
        """Those that a call gives."""
        return _values(self.first, skipped=1)

    @property
    def gradients(self) -> list[Type]:
        return [*_values(self.backward, skipped=2).values()] if self.backward else []

    def main(self, kernels: Mapping[str, KernelUse]) -> str:
        """A program that reads calls as `recording.py` writes them."""
        call = f"operator::{self.first.name}(gpu, {_arguments(self.first, skipped=1)})?"
        assert self.first.result
        body, results = f"Ok({call}.json())", [self.first.result]
        if self.backward and self.backward.result:
            borrow = re.match(r"(&(mut )?)?", [*self.backward.parameters.values()][1].text)
            second = f"backward(gpu, {borrow and borrow[0]}saved, {_arguments(self.backward, skipped=2)})?"
            body = f"let (result, mut saved) = {call}; gpu.end_forward(&result);"
            body += f" Ok(if input.take() {{ operator::{second}.json() }} else {{ ().json() }})"
            results = [self.first.result.parts[0], self.backward.result]
        ports = [
            f'pub const {use.constant}: Kernel = Kernel::of(&KernelPort {{ name: "{use.constant}", '
            f"id: {number}, is_safe: {str(use.is_safe).lower()} }});"
            for number, use in enumerate(kernels.values())
        ]
        lines = [
            "extern crate self as tileport_support;",
            "use tileport_runtime::{ops::*, recorder::{Input, Json, Recorder, Take}};",
            "pub use tileport_runtime::recorder::noting as ops;",
            f"pub mod kernels {{ use tileport_runtime::ops::{{Kernel, KernelPort}}; {' '.join(ports)} }}",
            f'#[path = "{RUST_FILE}"] mod operator;',
            *map(_taking, _structs([*self.parameters.values(), *self.gradients])),
            *map(_giving, _structs(results)),
            f"fn call(gpu: &Recorder, input: &mut Input) -> Result<String> {{ unsafe {{ {body} }} }}",
            "fn main() { tileport_runtime::recorder::serve(call) }",
        ]
        return "\n".join([*lines, ""])


def _supplied_name(parameter: str) -> str:
    return re.sub(r"^_|_\d*$", "", parameter)


def _values(function: Function, skipped: int) -> dict[str, Type]:
    return {name: kind for name, kind in [*function.parameters.items()][skipped:] if kind.kind != "function"}


def _check(function: Function, skipped: int) -> None:
    kinds = [*function.parameters.values()]
    if not kinds or kinds[0].kind != "device" or not function.result:
        raise Uncallable(
            f"`{function.name}` must take `&dyn Device` first and return a `Result`", function.line
        )
    for name, kind in [*function.parameters.items()][skipped:]:
        if kind.kind == "function":
            if _supplied_name(name) not in SUPPLIED:
                cause = f"`{name}` is no function that a caller can supply; these are: {', '.join(SUPPLIED)}"
                raise Uncallable(cause, function.line)
        elif odd := next(
            (each for each in kind.walk() if each.kind in ("other", "device", "function")), None
        ):
            raise Uncallable(f"`{name}` has the type `{odd.text}`; an operator takes {_TAKEN}", function.line)


def _arguments(function: Function, skipped: int) -> str:
    def argument(name: str, kind: Type) -> str:
        if kind.kind != "function":
            return "input.take()"
        taken = ", ".join(f"a{index}: {part.text}" for index, part in enumerate(kind.parts))
        passed = ", ".join(f"a{index}.json()" for index in range(len(kind.parts)))
        one, count = f'gpu.supplied("{_supplied_name(name)}", &[{passed}])', kind.length or 1
        return f"&|{taken}| " + (one if count == 1 else f"Ok(({f'{one}?, ' * count}))")

    return ", ".join(argument(name, kind) for name, kind in [*function.parameters.items()][skipped:])


def _structs(types: Sequence[Type]) -> list[Type]:
    return [*{each.name: each for kind in types for each in kind.walk() if each.kind == "struct"}.values()]


def _taking(struct: Type) -> str:
    fields = ", ".join(f"{name}: input.take()" for name in struct.fields)
    method = f"fn take(input: &mut Input) -> Self {{ Self {{ {fields} }} }}"
    return f"impl Take for operator::{struct.name} {{ {method} }}"


def _giving(struct: Type) -> str:
    fields = ", ".join(f'("{name}", self.{name}.json())' for name in struct.fields)
    json = f"tileport_runtime::recorder::fields(&[{fields}])"
    return f"impl Json for operator::{struct.name} {{ fn json(&self) -> String {{ {json} }} }}"

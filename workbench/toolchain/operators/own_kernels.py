"""An operator's own kernels: modules of its file, each of which holds a whole kernel file.

No Python kernel stands behind one. It does the work of several of the Python's launches.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from tree_sitter import Node

from workbench.base import rust_syntax
from workbench.base.rust_syntax import field_of, line_of, text_of
from workbench.model.operators import OWN_KERNELS, KernelUse


@dataclass(frozen=True)
class OwnKernel:
    """`rust` is the module's contents, on the same lines as in the operator's file."""

    module: str
    line: int
    rust: str

    @property
    def kernel(self) -> str:
        """As traces name it."""
        return f"{OWN_KERNELS}:{self.module}"

    @cached_property
    def use(self) -> KernelUse:
        """No folder's name starts with an underscore, so no port has this constant."""
        return KernelUse(f"_OWN_{self.module.upper()}", not rust_syntax.unsafe_lines(self.rust))

    @cached_property
    def parameters(self) -> dict[str, bool]:
        """Those of `launch` after the grid, each with whether the kernel may write it."""
        functions = (each for each in rust_syntax.parse(self.rust).children if each.type == "function_item")
        listed = (
            field_of(each, "parameters") for each in functions if text_of(field_of(each, "name")) == "launch"
        )
        taken = [each for found in listed for each in found.named_children if each.type == "parameter"]
        is_safe = self.use.is_safe
        return {
            text_of(field_of(each, "pattern")): not is_safe
            or "mut" in rust_syntax.code_of(text_of(field_of(each, "type")))
            for each in taken[1:]
        }


def split(
    rust: str, constant: Callable[[OwnKernel], str] = lambda kernel: kernel.use.constant
) -> tuple[str, list[OwnKernel]]:
    """The host code, on its own lines, and the kernels. Each is imported under its module's name in capitals.

    All text is in one of the parts, but for the modules' heads and the comments above them.
    """
    root, data, kernels = rust_syntax.parse(rust), rust.encode(errors="replace"), list[OwnKernel]()
    for module in reversed([] if root.has_error else list(filter(_is_own_kernel, root.children))):
        body, start = field_of(module, "body"), _first_comment(module).start_byte
        inside = "\n" * body.start_point[0] + text_of(body)[1:-1]
        kernels.insert(0, kernel := OwnKernel(text_of(field_of(module, "name")), line_of(module), inside))
        imported = f"use tileport_support::kernels::{constant(kernel)} as {kernel.module.upper()};"
        ends = b"\n" * data.count(b"\n", start, module.end_byte)
        data = data[:start] + imported.encode() + ends + data[module.end_byte :]
    return data.decode() if kernels else rust, kernels


def _is_own_kernel(item: Node) -> bool:
    """A module with an attribute stays in the host code, where the guard refuses it."""
    if item.type != "mod_item" or not item.child_by_field_name("body"):
        return False
    above, name = _first_comment(item).prev_sibling, text_of(field_of(item, "name"))
    return name.isascii() and name.isidentifier() and not (above and above.type == "attribute_item")


def _first_comment(item: Node) -> Node:
    """Or the item, if none stands right above it. The file's own documentation is not the item's."""
    while (above := item.prev_sibling) and above.type in rust_syntax.COMMENTS:
        if above.child_by_field_name("inner"):
            break
        item = above
    return item

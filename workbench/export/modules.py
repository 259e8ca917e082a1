"""Where each port stands among the crate's modules, and the few lines that its file gains there."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from tree_sitter import Node

from workbench.base.rust_syntax import COMMENTS, STRINGS, descendants, field_of, parse, text_of, tokens
from workbench.toolchain.glue import is_glue

ModulePath = tuple[str, ...]

# Words that Rust or Cargo keep for themselves.
RESERVED = re.compile(
    r"abstract|alloc|as|async|await|become|box|break|build|const|continue|core|crate|deps|do|dyn|else|enum"
    r"|examples|extern|false|final|fn|for|gen|if|impl|in|incremental|let|loop|macro|match|mod|move|mut"
    r"|override|priv|proc_macro|pub|ref|return|self|static|std|struct|super|test|trait|true|try|type|typeof"
    r"|unsafe|unsized|use|virtual|where|while|yield|"
)
# What the crate's root has already, and the files that Cargo gives a meaning.
_AT_THE_ROOT = re.compile(
    r"backend|bin|candle_core|cudarc|cutile|device|half|launcher|lib|main|(operator_)?runtime|tileport_support"
)
# The file of a port whose module has other ports in it too.
_OWN = "port"
# The module of the operators.
OPERATORS = "ops"
_HANDLE = "__module_ast_self"


def module_paths(kernels: Sequence[str]) -> dict[str, ModulePath]:
    """`gpt.kernels.attention:_causal_attention_kernel` becomes `attention::causal` beside `gpt.kernels.mlp`.

    The packages that all kernels share are left out. Where short names would meet, the whole ones stay.
    """
    modules = {kernel: kernel.partition(":")[0].split(".") for kernel in kernels}
    levels = zip(*(module[:-1] for kernel, module in modules.items() if not is_glue(kernel)), strict=False)
    shared = len(list(itertools.takewhile(lambda names: len(set(names)) == 1, levels)))

    def path(kernel: str, shorten: bool) -> ModulePath:
        module, name = (
            [*map(plain, modules[kernel][0 if is_glue(kernel) else shared :])],
            plain(kernel.partition(":")[2]),
        )
        if shorten:
            name = re.sub(r"(^|_)kernel(?=_|$)", "", name).strip("_")
            name = re.sub(rf"^{module[-1]}(_(?!\d)|$)|_{module[-1]}$", "", name, count=1)
        first, *rest = map(identifier, [*module, name] if name else module)
        return (f"{first}_" if _AT_THE_ROOT.fullmatch(first) else first, *rest)

    short = Counter(path(kernel, True) for kernel in kernels)
    paths: dict[str, ModulePath] = {}
    for kernel in kernels:
        *parents, last = path(kernel, short[path(kernel, True)] == 1)
        names = (last, *(f"{last.rstrip('_')}_{number}" for number in range(2, len(kernels) + 2)))
        paths[kernel] = next((*parents, name) for name in names if (*parents, name) not in paths.values())
    return paths


def plain(name: str) -> str:
    return re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_") or "unnamed"


def identifier(name: str) -> str:
    return (
        f"{name}_" if RESERVED.fullmatch(name) or name == _OWN else f"_{name}" if name[0].isdigit() else name
    )


@dataclass
class ModuleTree:
    """A module of the crate. `port` names the port whose launchers it has, if it is no `operator`."""

    port: str | None = None
    operator: bool = False
    children: dict[str, "ModuleTree"] = field(default_factory=dict)

    @classmethod
    def of(cls, paths: Mapping[str, ModulePath]) -> "ModuleTree":
        root = cls()
        for port, path in sorted(paths.items(), key=lambda item: item[1]):
            node = root
            for name in path:
                node = node.children.setdefault(name, cls())
            node.port = port
        return root

    def add_operator(self, name: str) -> str:
        """Its module under `ops`, which has the operator's name unless a kernel's has that."""
        siblings = self.children.setdefault(OPERATORS, ModuleTree()).children
        while name in siblings:
            name += "_operator"
        siblings[name] = ModuleTree(operator=True)
        return name

    def homes(self, path: ModulePath = ()) -> Iterator[tuple[str, ModulePath]]:
        """Each port with the module that its file is."""
        if self.port:
            yield self.port, (*path, _OWN) if self.children else path
        for name, child in self.children.items():
            yield from child.homes((*path, name))


def needs_cutile(rust: str) -> int | None:
    """The line on which the host code names cutile, or an item of a kernel's module, if it does."""
    root = parse(rust)
    modules = _kernel_modules(root)
    names = {text_of(field_of(module, "name")) for _, module in modules}
    words = [
        word
        for word in tokens(root)
        if not any(first.start_byte <= word.start_byte < module.end_byte for first, module in modules)
    ]
    texts = [*map(text_of, words), "", ""]
    for at, word in enumerate(words):
        is_path = texts[at + 1] == "::"
        if (texts[at] == "cutile" and is_path) or (
            texts[at] in names and is_path and texts[at + 2] != _HANDLE
        ):
            return word.start_point[0] + 1
        if texts[at : at + 3] == ["tileport_support", "::", "device"] or texts[at] == "DeviceOp":
            return word.start_point[0] + 1
    return None


def in_the_crate(rust: str, home: ModulePath, port: str) -> str:
    """The port's file. Its kernels' modules are built only with `jit`, and else stand for their cubins."""
    rust = moved(rust, home)
    data = rust.encode(errors="replace")
    for first, module in reversed(_kernel_modules(parse(rust))):
        name, indent = text_of(field_of(module, "name")), " " * first.start_point[1]
        lines = (
            f'crate::runtime::embedded!({name}, {port.upper()});\n{indent}#[cfg(feature = "jit")]\n{indent}'
        )
        data = data[: first.start_byte] + lines.encode() + data[first.start_byte :]
    return data.decode()


def moved(rust: str, home: ModulePath) -> str:
    """A crate's root as the module `home` of another."""
    texts = [(node.start_byte, node.end_byte) for node in descendants(parse(rust)) if node.type in STRINGS]

    def rooted(found: re.Match[bytes]) -> bytes:
        is_text = any(start <= found.start() < end for start, end in texts)
        return found[0] if is_text else "::".join(("crate", *home, "")).encode()

    return re.sub(rb"\bcrate\s*::", rooted, rust.encode(errors="replace")).decode()


def _kernel_modules(root: Node) -> list[tuple[Node, Node]]:
    """Each `#[cutile::module]`, with the first of the attributes and doc comments above it."""
    found = []
    for module in (node for node in descendants(root) if node.type == "mod_item"):
        first, above, is_kernel = module, module.prev_sibling, False
        while above and above.type in ("attribute_item", *COMMENTS):
            if above.type == "attribute_item" or above.child_by_field_name("outer"):
                first = above
                is_kernel |= [*map(text_of, tokens(above))][2:5] == ["cutile", "::", "module"]
            above = above.prev_sibling
        if is_kernel:
            found.append((first, module))
    return found

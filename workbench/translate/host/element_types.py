"""The element types that the host code gives a kernel's arrays, by allocating, converting or asserting."""

import ast
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

from workbench.model.element_types import BY_RUST_NAME, canonical_dtype
from workbench.model.facts import KernelFacts
from workbench.translate.host.expressions import NONE, Scope
from workbench.translate.host.launch_sites import sites_of
from workbench.translate.host.sequences import Traced, spread, unknowns_in
from workbench.translate.host.tracing import HostTracer, LaunchSite
from workbench.translate.shared_types import HostType
from workbench.translate.symbols import Sym, truth

# The methods of torch that are named after a type, which `torch.float` and its like are too.
_TORCH_NAMES = {"float": "float32", "int": "int32", "short": "int16", "byte": "uint8", "char": "int8"}
_MAKE_INTEGERS = ("randint", "randperm", "argsort", "argmax", "argmin", "nonzero", "bincount")
_INDEX_TYPES = ("int64", "int32", "int16", "uint8", "int8", "uint16", "uint32", "uint64")


@dataclass
class TypeTracer(HostTracer):
    """A tracer that also notes the type that each array is made with: its names, or another array's."""

    dtypes: dict[Sym, Sym | tuple[str, ...]] = field(default_factory=dict)
    # What calls that are not followed make of an array with a named type, such as `sort(x.float())`.
    derived: set[Sym] = field(default_factory=set)

    def _result(
        self,
        name: str,
        owner: Traced | None,
        callee: Traced | None,
        args: tuple[Traced, ...],
        keywords: Scope,
    ) -> Traced:
        result = super()._result(name, owner, callee, args, keywords)
        is_followed = (callee if owner is None else self.attribute(owner, name)) in self.functions
        if isinstance(result, Sym) and result.op == "unknown" and not is_followed:
            given = [each for each in args if isinstance(each, Sym) and is_dtype(each)]
            if dtype := keywords.get("dtype") or next(iter(given), None):
                self.dtypes.setdefault(result, dtype if isinstance(dtype, Sym) else self.unknown())
            elif owner and not args and (named := _named(name)):
                self.dtypes.setdefault(result, (named,))
            elif name in _MAKE_INTEGERS:
                self.dtypes.setdefault(result, _INDEX_TYPES)
            elif isinstance(base := owner if name.startswith("new_") else self.bases.get(result), Sym):
                self.dtypes.setdefault(result, Sym("attribute", "int", (base,), "dtype"))
            elif any(map(self._has_own_type, (owner, *args[:1]))):
                self.derived.add(result)
        return result

    def meanings(self, dtype: Sym) -> Iterator[Sym | str]:
        """The types that it may be: each a name, or an unknown that other arrays may share."""
        if dtype.kind == "dtype" and dtype.known:
            yield BY_RUST_NAME[dtype.value].name
        elif dtype.op == "if":
            yield from (each for arm in dtype.args[1:] for each in self.meanings(arm))
        elif dtype.op == "attribute" and dtype.name == "dtype":
            yield from self.types_of(dtype.args[0])
        else:
            yield (dtype.op == "attribute" and _named(dtype.name)) or dtype

    def types_of(self, array: Sym) -> Iterator[Sym | str]:
        if array.op == "if":
            yield from (each for arm in array.args[1:] for each in self.types_of(arm))
        elif isinstance(dtype := self.dtypes.get(array), Sym):
            yield from self.meanings(dtype)
        else:
            yield from dtype or [array]

    def _has_own_type(self, array: Traced | None) -> bool:
        if not isinstance(array, Sym):
            return False
        return all(isinstance(each, str) or unknowns_in(each) & self.derived for each in self.types_of(array))

    def stems(self, array: Sym) -> Iterator[Sym]:
        """The arrays that it views, copies or is made like; itself if there are none."""
        if array.op == "if":
            yield from (each for arm in array.args[1:] for each in self.stems(arm))
        elif isinstance(base := self.bases.get(array), Sym):
            yield from self.stems(base)
        else:
            yield array


@dataclass
class _AutogradTracer(TypeTracer):
    """It also knows that a `backward` gets the arrays which the `forward` of its class has saved."""

    _forwards: dict[ast.AST, ast.AST] = field(default_factory=dict)
    _saved: dict[ast.AST | None, Traced] = field(default_factory=dict)

    def trace_module(self, module: ast.Module, with_defaults: bool) -> None:
        for owner in (node for node in ast.walk(module) if isinstance(node, ast.ClassDef)):
            methods = {each.name: each for each in owner.body if isinstance(each, ast.FunctionDef)}
            if {"forward", "backward"} <= methods.keys():
                self._forwards[methods["backward"]] = methods["forward"]
        super().trace_module(module, with_defaults)

    def _result(
        self,
        name: str,
        owner: Traced | None,
        callee: Traced | None,
        args: tuple[Traced, ...],
        keywords: Scope,
    ) -> Traced:
        if name == "save_for_backward":
            earlier = self._saved.get(self._route[0], args)
            self._saved[self._route[0]] = self.choose(truth(self.unknown()), args, earlier)
        return super()._result(name, owner, callee, args, keywords)

    def attribute(self, owner: Traced, name: str) -> Traced:
        saved = self._saved.get(self._forwards.get(self._route[0])) if name == "saved_tensors" else None
        return saved or super().attribute(owner, name)


def host_types(facts: KernelFacts, arrays: Collection[str]) -> dict[str, HostType]:
    """Empty if the kernel's file has no wrapper that can be read."""
    tracer, sites = sites_of(facts, _AutogradTracer)
    names = [parameter.name for parameter in facts.parameters]
    read = [
        (site, types)
        for site in sites
        if (types := _types_at(tracer, site, dict(zip(names, spread(site.args), strict=True)), arrays))
    ]
    # A private function is read only as its callers call it.
    inner = {site.route[at:] for site, _ in read for at in range(1, len(site.route))}
    counted = [
        types
        for site, types in read
        if not (site.route in inner and getattr(site.route[0], "name", "").startswith("_"))
    ]
    return {
        name: HostType(
            tuple(origin for types in counted for origin in types[name].origins),
            any(types[name].is_chosen for types in counted),
        )
        for name in (arrays if counted else ())
    }


def _types_at(
    tracer: TypeTracer, site: LaunchSite, args: Mapping[str, Traced], arrays: Collection[str]
) -> dict[str, HostType]:
    passed = {name: each if isinstance(each := args[name], Sym) else tracer.unknown(each) for name in arrays}
    given = tracer.reach(tuple(stem for each in passed.values() for stem in tracer.stems(each)))
    # A caller that makes all the arrays itself is an example, and its types bind nobody.
    if not given & site.inputs:
        return {}
    same: dict[Sym | str, Sym | str] = {}
    for condition in (each for each in site.conditions if each.op == "eq" and all(map(is_dtype, each.args))):
        sides = [same.get(each, each) for side in condition.args for each in tracer.meanings(side)]
        if len(sides) == 2 and all(isinstance(side, Sym) for side in sides):
            same = {key: sides[0] if to == sides[1] else to for key, to in same.items()} | {
                sides[1]: sides[0]
            }
    types = {}
    for name, array in passed.items():
        origins = set(tracer.types_of(array)) - {NONE}
        is_chosen = any(
            isinstance(each, str) or not unknowns_in(each) <= given or unknowns_in(each) & tracer.derived
            for each in origins
        )
        types[name] = HostType((frozenset(same.get(each, each) for each in origins),), is_chosen)
    return types


def _named(name: str) -> str | None:
    return _TORCH_NAMES.get(name) or canonical_dtype(name)


def is_dtype(value: Sym) -> bool:
    return value.kind == "dtype" or (
        value.op == "attribute" and (value.name == "dtype" or bool(_named(value.name)))
    )

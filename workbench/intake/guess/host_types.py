"""The element types that the host code gives a kernel's arrays, by allocating, converting or asserting."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from workbench.intake.guess.notes import WHOLE, Certainty, Notebook
from workbench.model.element_types import BY_RUST_NAME, canonical_dtype
from workbench.model.facts import KernelFacts
from workbench.translate.host.expressions import Scope
from workbench.translate.host.launch_sites import sites_of
from workbench.translate.host.sequences import Traced, spread
from workbench.translate.host.tracing import HostTracer
from workbench.translate.symbols import Sym

# The methods of torch that are named after a type, which `torch.float` and its like are too.
_TORCH_NAMES = {"float": "float32", "int": "int32", "short": "int16", "byte": "uint8", "char": "int8"}
_MAKE_INTEGERS = ("randint", "randperm", "argsort", "argmax", "argmin", "nonzero", "bincount")


@dataclass
class TypeTracer(HostTracer):
    """A tracer that also notes the type that each array is made with: its names, or another array's."""

    dtypes: dict[Sym, Sym | tuple[str, ...]] = field(default_factory=dict)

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
            given = [each for each in args if isinstance(each, Sym) and _is_dtype(each)]
            if dtype := keywords.get("dtype") or next(iter(given), None):
                self.dtypes.setdefault(result, dtype if isinstance(dtype, Sym) else self.unknown())
            elif owner and not args and (named := _named(name)):
                self.dtypes.setdefault(result, (named,))
            elif name in _MAKE_INTEGERS:
                self.dtypes.setdefault(result, ("int64", *WHOLE))
            elif isinstance(base := owner if name.startswith("new_") else self.bases.get(result), Sym):
                self.dtypes.setdefault(result, Sym("attribute", "int", (base,), "dtype"))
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


def note_host_types(facts: KernelFacts, notes: Notebook) -> None:
    tracer, sites = sites_of(facts, TypeTracer, with_defaults=True)
    if not sites:
        tracer, sites = sites_of(facts, TypeTracer)
    for site in sorted(sites, key=lambda site: len(site.route)):
        sharing = defaultdict(set)
        for parameter, value in zip(facts.parameters, spread(site.args), strict=True):
            types = list(dict.fromkeys(tracer.types_of(value))) if isinstance(value, Sym) else []
            names = [each for each in types if isinstance(each, str)]
            if len(types) == 1 and not names:
                sharing[types[0]].add(parameter.name)
            elif names:
                # The array in the other arm may be the real one, and this a placeholder.
                certainty = Certainty.HOST if len(names) == len(types) else Certainty.USUAL
                notes.clue(certainty, [parameter.name], *names)
        notes.ties += map(frozenset, sharing.values())
        for condition in site.conditions:
            terms = condition.args if condition.op == "or" else [condition]
            sides = [[*tracer.meanings(side)] for term in terms if term.op == "eq" for side in term.args]
            if len(sides) == 2 * len(terms) and all(_is_dtype(term.args[0]) for term in terms):
                arrays = {name for side in sides for each in side for name in sharing.get(each, ())}
                notes.ties.append(frozenset(arrays if len(terms) == 1 else ()))
                notes.clue(
                    Certainty.HOST,
                    arrays,
                    *(each for side in sides for each in side if isinstance(each, str)),
                )


def _named(name: str) -> str | None:
    return _TORCH_NAMES.get(name) or canonical_dtype(name)


def _is_dtype(value: Sym) -> bool:
    return value.kind == "dtype" or (
        value.op == "attribute" and (value.name == "dtype" or bool(_named(value.name)))
    )

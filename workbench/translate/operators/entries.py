"""An operator's public functions: the operator itself, or an autograd function's two passes."""

import ast
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from workbench.model import calls
from workbench.model.calls import Call
from workbench.model.operators import KernelUse, OperatorFacts
from workbench.translate.operators import kinds, signatures
from workbench.translate.operators.assumptions import Arms
from workbench.translate.operators.conversions import fields_of, loaded, type_of
from workbench.translate.operators.decisions import Decisions, StartAgain
from workbench.translate.operators.functions import Functions
from workbench.translate.operators.kinds import Type
from workbench.translate.operators.members import CONTEXT
from workbench.translate.operators.outside import Outside
from workbench.translate.operators.parameters import rust_names
from workbench.translate.operators.statements import Exit
from workbench.translate.operators.tree import Function, Var
from workbench.translate.operators.values import (
    NOTHING,
    OPEN,
    Ambient,
    Apply,
    Closure,
    Dyn,
    Items,
    Known,
    Struct,
    Unusable,
    Value,
)


class Attempt(Functions):
    """One pass over the operator. `omitted` has the parameters that the Rust takes as None."""

    def __init__(
        self,
        facts: OperatorFacts,
        given: Sequence[Call],
        kernels: Mapping[str, KernelUse],
        decided: Decisions,
        definitions: dict[str, ast.FunctionDef],
    ) -> None:
        super().__init__(facts, given, kernels, decided)
        self.outside, self.helpers, self.active = Outside(self, definitions), {}, []
        self.arms = Arms()
        roots = facts.scopes[""].items()
        self._roots = {name: self.outside.value(each) for name, each in roots if name != "names"}
        self._roots["entry"] = self.outside.closure(facts.entry)
        self.own = {each.key for each in self._roots.values() if isinstance(each, Closure)}
        self.omitted: list[str] = []
        self._parameters: dict[str, Var] = {}

    def public_functions(self) -> list[Function]:
        """Raises StartAgain until the decisions are final."""
        args, keywords = self._arguments()
        if self.facts.is_backward and "backward" in self._roots:
            with self.without_grad():
                functions = self._passes(args, keywords)
        else:
            called = self._roots["operator"]
            called = (
                Apply(self._root("forward"), "setup_context" not in self._roots)
                if "forward" in self._roots
                else called
            )
            name = self.facts.kernel.rpartition(":")[2].rpartition(".")[2]
            functions = [
                self._public(
                    name,
                    "declared",
                    self._parameters,
                    lambda exit: self.invoke(called, args, keywords, exit),
                    Exit(),
                )
            ]
        if undecided := [name for name, type in self.decided.parameters.items() if type.has("undecided")]:
            self.settle(undecided[0], self.fallbacks.get(undecided[0], kinds.NONE))
            raise StartAgain
        return functions

    def _root(self, name: str) -> Closure:
        found = self._roots[name]
        return found if isinstance(found, Closure) else self.refuse(f"this function's `{name}`", found)

    def _public(
        self, name: str, root: str, parameters: Mapping[str, Var], body: Callable[[Exit], Value], exit: Exit
    ) -> Function:
        var = Var(kinds.NONE, name, is_global=True)
        made = self.function(var, self._root(root), [*parameters.values()], body, exit)
        kept = [
            var
            for key, var in parameters.items()
            if key not in self.decided.keywords or var in made.parameters
        ]
        ambient = [self.gpu, *(each for each in made.ambient if each is not self.gpu)]
        return replace(made, parameters=kept, ambient=ambient, is_public=True)

    def _arguments(self) -> tuple[list[Value], dict[str, Value]]:
        declared = self._root("declared")
        nodes = {each.arg: each for each in ast.walk(declared.node.args) if isinstance(each, ast.arg)}
        names, decided = [each.name for each in self.facts.parameters], self.decided
        if not decided.parameters:
            decided.keywords += dict.fromkeys(
                key for call in self.calls for key in call.args if key not in names
            )
            for name in (*names, *decided.keywords):
                annotation = nodes[name].annotation if name in names else None
                type = signatures.parameter_type(name, self.calls, declared.defaults.get(name), annotation)
                if type == kinds.INT and not annotation and signatures.is_used_as_float(name, declared.node):
                    type = kinds.FLOAT
                decided.parameters[name] = type
                decided.required |= {name} if annotation else set()
        spelled = rust_names([*names, *decided.keywords])
        values = {
            name: self._argument(name, rust, declared.defaults.get(name)) for name, rust in spelled.items()
        }
        by_name = {each.arg for each in declared.node.args.kwonlyargs} | set(decided.keywords)
        keywords = {
            name: value
            for name, value in values.items()
            if name in by_name and (name in names or name not in self.omitted)
        }
        keywords |= {OPEN: Known(True)} if declared.node.args.kwarg else {}
        return [values[name] for name in names if name not in by_name], keywords

    def _argument(self, name: str, rust: str, default: Value | None) -> Value:
        type = self.decided.parameters[name]
        seen = [call.args[name] for call in self.calls if name in call.args]
        if ambient := next((each for each in seen if isinstance(each, calls.Ambient)), None):
            return Ambient(ambient.kind)
        if any(isinstance(each, calls.Foreign) for each in seen) or type == kinds.NEVER:
            return (
                default
                if default and not seen
                else Unusable(self.error(f"the parameter `{name}`, for its type"))
            )
        if type == kinds.NONE:
            self.omitted.append(name)
            return NOTHING
        if name in self.decided.keywords:
            type = Type("maybe", (type.inner if type.is_optional else type,))
        var = self._parameters[name] = Var(type, name, not type.is_copy, origin=name, rust=rust)
        return Dyn(type, var, var.is_ref)

    def _passes(self, args: list[Value], keywords: dict[str, Value]) -> list[Function]:
        contexts: list[Value] = []

        def with_saved(result: Value) -> Value:
            if "setup_context" in self._roots:
                self.call(self._roots["setup_context"], [contexts[-1], Items(tuple(args)), result], {})
            frozen = self.freeze(contexts[-1])
            assert isinstance(frozen, Struct)
            saved = {
                name: each for name, each in frozen.fields.items() if self._is_read(name) and type_of(each)
            }
            if (names := self._saved_names()) and isinstance(
                tensors := saved.pop("saved_tensors", None), Items
            ):
                saved = dict(zip(names, tensors.values, strict=True)) | saved
            return Items((result, Struct(saved, "Saved")))

        def forward(exit: Exit) -> Value:
            contexts.append(self.context_for(args))
            first = contexts[-1:] * ("setup_context" not in self._roots)
            return self.invoke(self._roots["forward"], [*first, *args], keywords, exit)

        first = self._public("forward", "declared", self._parameters, forward, Exit(with_saved))
        if first.result.kind != "tuple":
            self.refuse("a backward pass whose forward pass never returns")
        return [first, self._backward(replace(first.result.parts[1], flavour="Saved"))]

    def _saved_names(self) -> list[str]:
        """The fields for the saved arrays, if they are plain variables that each path saves in one place."""
        functions = [self.outside.closure(key).node for key in self.facts.functions]
        made = (node for each in functions for node in ast.walk(each) if isinstance(node, ast.Call))
        savings = [node for node in made if getattr(node.func, "attr", "") == "save_for_backward"]
        bodies = [
            statement for each in functions if isinstance(each, ast.FunctionDef) for statement in each.body
        ]
        if len(savings) != 1 or not any(getattr(each, "value", None) is savings[0] for each in bodies):
            return []
        names = [getattr(each, "id", "") for each in savings[0].args]
        is_taken = any(
            f".{name} =" in each.source for name in names for each in self.facts.functions.values()
        )
        return names if all(names) and len(set(names)) == len(names) and not is_taken else []

    def _is_read(self, attribute: str) -> bool:
        """Whether any function does more with it than set it."""
        read = re.compile(rf"[.'\"]{re.escape(attribute)}\b(?!\s*=[^=])")
        return any(read.search(each.source) for each in self.facts.functions.values())

    def _backward(self, saved: Type) -> Function:
        count = max(len(call.gradients) for call in self.calls)
        given = [
            *self.facts.gradients,
            *(f"gradient_{at}" for at in range(len(self.facts.gradients), count)),
        ][:count]
        parameters = {"ctx": Var(saved, "ctx", True)}
        for at, name in enumerate(given):
            parameters[name] = Var(signatures.gradient_type(at, self.calls), name, True)
        for name, rust in rust_names(parameters).items():
            parameters[name].rust = rust

        def backward(exit: Exit) -> Value:
            context, *gradients = (Dyn(var.type, var, True) for var in parameters.values())
            fields, names = fields_of(context), self._saved_names()
            if names and fields.keys() >= set(names):
                fields["saved_tensors"] = Items(tuple(fields.pop(name) for name in names))
            held = self.new("object", {CONTEXT: Known(True), **fields})
            return self.invoke(self._roots["backward"], [held, *map(loaded, gradients)], {}, exit)

        def by_name(result: Value) -> Value:
            results = found.values if isinstance(found := self.contents(result), Items) else (found,)
            pairs = zip((each.name for each in self.facts.parameters), results, strict=False)
            return Struct({name: each for name, each in pairs if each != NOTHING}, "Gradients")

        return self._public("backward", "entry", parameters, backward, Exit(by_name))

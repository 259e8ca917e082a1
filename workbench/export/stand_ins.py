"""What a running program must know to call an operator's Rust in place of its Python."""

import ast
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from workbench.export.keywords import minded_keywords
from workbench.export.operators import PlacedOperator
from workbench.model.calls import Ambient, Call, CallValue, Fields, Foreign, Items
from workbench.model.operators import OperatorFacts
from workbench.source.call_records import value_to_json
from workbench.toolchain.operators.building import OperatorBuild
from workbench.verify.operators.binding import Binding
from workbench.verify.operators.constants import definitions
from workbench.verify.operators.results import has_forward_result
from workbench.verify.operators.search import Search
from workbench.verify.operators.study import Study

# As the translator words it in the file's first lines.
_VARIABLE = re.compile(r"does not read (\w+)\. It takes that (as unset)?")
_EFFORT = 400
_MARKS = re.compile(r"\.(mark_dirty|mark_non_differentiable)\b")


def stand_in(placed: PlacedOperator, study: Study, kernels: Mapping[str, str]) -> dict[str, Any]:
    """`kernels` has the fingerprints of the library's.

    In the answer, `parameters` has the Python's names for the Rust's, and `gradients` the reverse. `recorded`
    has the values that the calls give to other parameters and to keywords, and `fields` the keys of their
    dictionaries and objects. `forms` are the shapes of the Python's results. `grad_mode` has the lines that
    ask whether gradients are on, and `words` the further keywords that matter, or None for all.
    With an `obstacle`, no call runs in Rust.
    """
    operator, facts, calls = placed.operator, study.facts, study.calls
    binding = Binding(facts, calls, study.constants.texts, OperatorBuild((), placed.entry))
    declared, source = [each.name for each in facts.parameters], _source(facts)
    forms = _forms(placed, study, binding)
    names = {*declared, *(name for call in calls for name in call.args)}
    return {
        "operator": facts.kernel,
        "function": placed.name,
        "obstacle": placed.lack_in_c or _obstacle(facts, forms) or "",
        "fingerprint": facts.scopes[""]["fingerprint"],
        "caches": sorted(_caches(facts)),
        "kernels": {name: kernels[name] for name in operator.uses if name in kernels},
        "environment": {name: os.getenv(name) for name in facts.scopes[""]["variables"]}
        | {
            name: None if is_unset else os.getenv(name) for name, is_unset in _VARIABLE.findall(operator.rust)
        },
        "grad_mode": re.findall(r".*\bis_grad_enabled\b.*", source),
        "libraries": sorted({call.library for call in calls}),
        "parameters": [*binding.kinds],
        "gradients": binding.results,
        "recorded": {
            name: _recorded(name, calls)
            for name in sorted(names)
            if name not in binding.kinds or name not in declared
        },
        "fields": sorted({key for call in calls for value in call.args.values() for key in _keys(value)}),
        "words": minded_keywords(facts),
        "forms": forms,
        "returns_list": placed.result.kind == "list" and not _returns_a_tuple(facts),
    }


def _returns_a_tuple(facts: OperatorFacts) -> bool:
    """A trace does not tell it from a list, and tuples of several lengths are a `Vec` in Rust."""
    own = (
        tree for _, tree in definitions(facts) if tree.name in (facts.kernel.rpartition(":")[2], "forward")
    )
    returned = (node.value for tree in own for node in ast.walk(tree) if isinstance(node, ast.Return))
    return any(
        isinstance(each, ast.Tuple) or ast.unparse(each).startswith("tuple(") for each in returned if each
    )


def _source(facts: OperatorFacts) -> str:
    return "\n".join(each.source for each in facts.functions.values())


def _obstacle(facts: OperatorFacts, forms: Sequence[Any]) -> str | None:
    if facts.kernel.endswith((".forward", ".backward")) and (mark := _MARKS.search(_source(facts))):
        return f"it tells autograd of its arrays with {mark[1]}, which the Rust cannot"
    if any(leaf == "object" for form in forms for leaf in _leaves(form)):
        return "it returns a dictionary or an object"
    flat = {re.sub(r"0+$", "", "".join("1" if leaf else "0" for leaf in _leaves(form))) for form in forms}
    return (
        "the Rust's result does not tell which of its tuples the Python returns"
        if len(flat) < len(forms)
        else None
    )


def _forms(placed: PlacedOperator, study: Study, binding: Binding) -> list[Any]:
    """Only in an `Option` or a `Vec` can the shape depend on a branch that no recorded call takes."""
    kinds = {name: [kind] for name, kind in binding.kinds.items()}
    varies = any(each.kind in ("option", "list") for each in placed.result.walk())

    def found() -> list[Any]:
        search = Search(study.vocabulary(kinds), _EFFORT)
        if varies:
            search.run(study.given, study.trace)
        traces = (each.trace for each in (*study.given, *search.tried))
        results = (
            each.forward_result if study.facts.is_backward else each.result
            for each in traces
            if (has_forward_result(each) if study.facts.is_backward else not each.failure)
        )
        return [*{repr(form): form for form in map(_form, results)}.values()]

    return study.kept(("forms of results", varies, kinds), found)


def _form(result: Any) -> Any:
    if isinstance(result, list):
        return [*map(_form, result)]
    return (
        None if result is None else "object" if isinstance(result, dict) and "fields" in result else "value"
    )


def _leaves(form: Any) -> list[Any]:
    return [leaf for each in form for leaf in _leaves(each)] if isinstance(form, list) else [form]


def _caches(facts: OperatorFacts) -> set[int]:
    """The numbers of the dictionaries that start empty and that the operator fills itself."""
    source = _source(facts)
    return {
        value["number"]
        for scope in facts.scopes.values()
        for name, value in scope.get("names", {}).items()
        if isinstance(value, dict) and value.get("form") == "dict" and not value["keys"]
        if re.search(rf"\b{re.escape(name)}(\[.*\]\s*=[^=]|\.setdefault\b)", source)
    }


def _recorded(name: str, calls: Sequence[Call]) -> list[Any]:
    """Only plain ones. `{"default": true}` stands for a call without it."""
    records: list[Any] = []
    for call in calls:
        value = call.args.get(name)
        is_plain = value is None or isinstance(value, int | float | str | Ambient | Foreign)
        record = {"default": True} if name not in call.args else value_to_json(value)
        records += [record] * (is_plain and record not in records)
    return records


def _keys(value: CallValue) -> Iterator[str]:
    if isinstance(value, Fields):
        yield from value.values
    if isinstance(value, Fields | Items):
        for part in value.values.values() if isinstance(value, Fields) else value.values:
            yield from _keys(part)

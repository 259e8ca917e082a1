"""Lets an input be one of the outputs, whose memory Rust lends to nothing else.

The caller leaves the input out, and a flag then sends each read of it to the output.
"""

from collections.abc import Mapping
from dataclasses import replace

from workbench.translate import symbols
from workbench.translate.arithmetic import spelled
from workbench.translate.builder import Builder
from workbench.translate.conditions import follows
from workbench.translate.opcodes import Opcode
from workbench.translate.ownership.integer_facts import measure
from workbench.translate.ownership.scopes import Scope, scopes_under
from workbench.translate.symbols import TRUE, Sym, all_of, any_of, dtype_of, known, negate
from workbench.translate.tree import Block, Function, If, Op, Set, Statement, Type, Var, While, read
from workbench.translate.tree_walks import blocks_in, ops_of
from workbench.translate.variants import Restart


def read_in_place(entry: Function, b: Builder, outputs: Mapping[str, str]) -> None:
    """`outputs` names the output that each input may be."""
    for name, output in outputs.items():
        flag = Sym("in_place", "bool", (known(output),), name)
        if name in b.findings.uses and b.decide(flag) is not False and _admit(b, name, output, flag):
            b.findings.names[flag] = "in_place" if len(outputs) == 1 else f"{name}_in_place"
            for scope in list(scopes_under(Scope(entry))):
                _Reads(b, scope, name, output, flag).redirect()


def _admit(b: Builder, name: str, output: str, flag: Sym) -> bool:
    """Tells the launcher, unless the two arrays cannot be one in this entry."""
    variant, used = b.variant, _used(b, name)
    own, other = variant.dtype(name), variant.dtype(output)
    if variant.rank(name) != variant.rank(output):
        return False
    if not set(variant.types_for(own)) & set(variant.types_for(other)):
        return False
    if other == dtype_of(name) and _used(b, output) == TRUE:
        # The array that is always there names their type.
        del variant.ties[output]
        variant.ties[name] = dtype_of(output)
        raise Restart
    if _used(b, output) != TRUE:
        with b.into([], all_of([used, flag])):
            b.use(output)
    b.findings.uses[name] = [all_of([used, negate(flag)])]
    if own not in (other, dtype_of(name)):
        is_alike = any_of([negate(all_of([flag, used])), symbols.apply("eq", other, own)])
        b.require(is_alike, f"in place, {output} must have the element type of {name}")
    if b.decide(flag) is None:
        b.join(flag, "only separate entries could be proved safe")
    return True


def _used(b: Builder, array: str) -> Sym:
    when = any_of(b.findings.uses.get(array, []))
    return TRUE if follows(when, ()) else when


class _Reads:
    """Those of one input in one function."""

    def __init__(self, b: Builder, scope: Scope, name: str, output: str, flag: Sym) -> None:
        self.scope, self.name, self.output, self.flag = scope, name, output, flag
        self.dtype, self.is_certain = b.variant.dtype(output), b.decide(flag)

    def redirect(self) -> None:
        for block in blocks_in(self.scope.function.body):
            result: Block = []
            for statement in block:
                into = statement.test if isinstance(statement, While) else result
                into += self._measures(statement)
                result += self._load(statement)
            block[:] = result

    def _measures(self, statement: Statement) -> Block:
        before: Block = []
        for op in [op for op in ops_of(statement) if measure(op) and op.args[0].dtype.name == self.name]:
            word = f"{self.name}_{op.code.value.removeprefix('num_')}_{op.options['axis']}"
            var = Var(word, op.type, temporary=True)
            apart = Set(statement.place, [var], op.copy())
            before += self._either([Set(statement.place, [var], self._on_output(op))], apart)
            op.become(read(var))
        return before

    def _load(self, statement: Statement) -> Block:
        if not isinstance(statement, Set) or statement.value.code not in (Opcode.LOAD, Opcode.GATHER):
            return [statement]
        if (access := statement.value.options["access"]).array != self.name:
            return [statement]
        load, (target,) = self._on_output(statement.value), statement.targets
        # To Python it is another parameter, whose loads it does not order with the stores to the output.
        load.options["access"] = replace(access, array=self.output, is_ordered=False)
        load.options["is_in_place"] = True
        for op in (load, *(op for op in load.args[0].walk() if op.type.form == "lanes")):
            op.type = replace(op.type, dtype=self.dtype)
        if load.code == Opcode.GATHER:
            load.args[1] = _converted(load.args[1], self.dtype)
        target.name, own = f"{self.name}_tile", Var(f"own_{self.name}", load.type, temporary=True)
        values = {own: load, target: _converted(read(own), target.type.dtype)}
        return self._either([Set(statement.place, [var], op) for var, op in values.items()], statement)

    def _either(self, in_place: Block, apart: Set) -> Block:
        if self.is_certain:
            return in_place
        apart.targets[0].escapes = True
        return [If(apart.place, spelled(self.flag), in_place, [apart], self.flag)]

    def _on_output(self, op: Op) -> Op:
        op = op.copy()
        for array in op.walk():
            if array.type.form == "array" and array.dtype.name == self.name:
                array.become(self._output_in(self.scope))
                array.type = array.options["var"].type
        return op

    def _output_in(self, scope: Scope) -> Op:
        wanted = Type(dtype_of(self.output), form="array")
        if param := next((each for each in scope.function.params if each.type == wanted), None):
            return read(param)
        assert scope.parent is not None
        return read(scope.take(self.output, self._output_in(scope.parent)))


def _converted(value: Op, dtype: Sym) -> Op:
    """Between two types that are one wherever it runs."""
    type = replace(value.type, dtype=dtype)
    if value.dtype == dtype or value.code == Opcode.LITERAL:
        return replace(value, type=type)
    return Op(Opcode.CAST, [value], type, {"rounding": None})

"""Prints one function: its signature, statements and variable names."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from workbench.base.errors import Place, Unsupported
from workbench.translate.arithmetic import inverted
from workbench.translate.builder import REWRITE
from workbench.translate.opcodes import Opcode
from workbench.translate.passes.unset_arms import placeholder
from workbench.translate.rust import names, spelling
from workbench.translate.rust.spelling import as_scalar, as_stored, is_scalar, needs_annotation, sizes
from workbench.translate.rust.text import ATOM, Text
from workbench.translate.rust.variable_names import TENSORS, choose_name
from workbench.translate.symbols import F32, ONE, TRUE, Sym, all_of, negate
from workbench.translate.tree import TOKEN, Block, Comment, For, Function, If, Op, Set, Type, Var, While
from workbench.translate.tree_walks import callee, mentioned_in, ops_in, targets_in
from workbench.translate.variants import Variant

# Surrounds each generic's name until equal helpers have been found. Python source cannot hold it.
MARK = "\0"
# Starts a comment that belongs at the end of the next line, until the lines have been formatted.
TRAILING = "//~"
Line = tuple[str, Place | None]
# A helper's name, and the generics to pass, each with the conditions under which it is needed.
Callee = tuple[str, list[tuple[Sym, list[Sym]]]]


def _tuple(items: list[str]) -> str:
    return items[0] if len(items) == 1 else f"({', '.join(items)})"


def _ends_with_branch(block: Block) -> bool:
    """Whether it would end as `let a = if ..; a`."""
    match block[-2:]:
        case [If(yields=[var]), Set(value=Op(code=Opcode.RETURN, args=[result]))]:
            return result.var is not None and result.var.root is var.root
    return False


@dataclass
class FileNames:
    """What the functions of one file share."""

    capitals: names.Capitals
    # The library's functions that the file calls, and its own: a variable must hide neither.
    reserved: Collection[str]
    hidden: Collection[str] = ()
    own: set[str] = field(default_factory=set)
    called: set[str] = field(default_factory=set)
    generics: dict[Sym, None] = field(default_factory=dict)
    constants: dict[str, str] = field(default_factory=dict)


@dataclass
class FunctionPrinter:
    """The printer of one Rust function. `define` prints a helper and gives its name and generics."""

    file: FileNames
    variant: Variant
    function: Function
    define: Callable[[Function, list[Sym]], Callee]
    lines: list[Line] = field(default_factory=list)
    # Each with the conditions on constants under which it is needed.
    generics: dict[Sym, list[Sym]] = field(default_factory=dict)
    # The lints that this function cannot satisfy.
    allowed: set[str] = field(default_factory=set)
    # The conditions on constants on the way from the entry to the current line.
    path: list[Sym] = field(default_factory=list)
    _names: dict[Var, str] = field(default_factory=dict)
    _scopes: list[dict[str, Var]] = field(default_factory=lambda: [{}])
    _needed_later: set[Var] = field(default_factory=set)
    _sets: Counter[Var] = field(default_factory=Counter)

    def print(self) -> tuple[list[str], str]:
        """Fills `lines` with the body, and gives the parameters and the return type."""
        body = self.function.body
        self._sets.update(targets_in(body))
        self._needed_later = set(self.function.params)
        params = list(self._parameters())
        self._statements(body)
        results = [self._type(result.type) for result in self.function.results]
        return params, _tuple(results) if results else ""

    def _parameters(self) -> Iterator[str]:
        params = self.function.params
        tensors = (names.variable(param.name) for param in params if param.type.form in TENSORS)
        made = {name for tensor in tensors for name in names.made_for_tensor(tensor)}
        for param in params:
            mutable = "mut " if param.type.form == "mapped" or self._sets[param] else ""
            yield f"{mutable}{self._declare(param, made)}: {self._type(param.type)}"

    def spell(self, op: Op) -> Text:
        if helper := callee(op):
            name, generics = self.define(helper, self.path)
            given = op.options.get("generics", {})
            passed = [self._generic(given.get(sym, sym), needs) for sym, needs in generics]
            arguments = f"::<{', '.join(passed)}>" if passed else ""
            args = ", ".join(str(as_stored(self, arg)) for arg in op.args)
            return Text(f"{name}{arguments}({args})", is_scalar=is_scalar(op.type))
        if op.code in (Opcode.ASSERT, Opcode.PRINT):
            # To rustc, these macros never return.
            self.allowed |= {"unreachable_code", "unused_variables", "unused_assignments", "unused_mut"}
        return spelling.RULES[op.code](self, op)

    def call(self, function: str, *args: object, is_scalar: bool = False) -> Text:
        self.file.called.add(function.partition("::")[0])
        return Text(f"{function}({', '.join(map(str, args))})", is_scalar=is_scalar)

    def var(self, var: Var) -> str:
        return self._names[var]

    def generic(self, sym: Sym, is_value: bool = False) -> str:
        return self._generic(sym, [all_of(self.path if is_value else [])])

    def _generic(self, sym: Sym, needs: list[Sym]) -> str:
        if sym.known:
            return str(sym.value).lower()
        self.generics.setdefault(sym, []).extend(needs)
        self.file.generics[sym] = None
        return f"{MARK}{self.file.capitals.generic(sym)}{MARK}"

    def constant(self, name: str, value: Text, dtype: str) -> str:
        rust = self.file.capitals.constant(name, value.text)
        # The tile compiler types a bare literal in a `const` only when it is not negated.
        self.file.constants[rust] = (
            f"const {rust}: {dtype} = {value.unsuffixed() if value.precedence == ATOM else value};"
        )
        return rust

    def _type(self, type: Type, options: Op | None = None) -> str:
        if type == TOKEN:
            return "Token"
        if type.form == "list":
            return "&Tensor<i64, { [-1, -1] }>"
        if type.form == "array":
            # cutile has no tensor of rank 0, so the launcher passes one of a single element.
            extents = ", ".join(["-1"] * max(self.variant.rank(type.dtype.name), 1))
            return f"&Tensor<{self.generic(self.variant.dtype(type.dtype.name))}, {{ [{extents}] }}>"
        if type.form in ("output", "mapped"):
            return self._output_type(type)
        if type.form == "coordinates":
            return f"[i32; {len(type.shape)}]"
        if is_scalar(type) and options is None:
            return str(type.dtype.value)
        if type == Type(F32, form="summand"):
            return "ScalarSummand"
        inner = f"{self.generic(type.dtype)}, {{ [{sizes(self, type.shape)}] }}"
        if options and options.code == Opcode.STRIDED_VIEW:
            order = ", ".join(map(str, range(len(type.shape))))
            return f"StridedView<{inner}, {{ [{sizes(self, options.options['steps'])}] }}, {{ [{order}] }}>"
        if options and options.code == Opcode.SPARSE_VIEW:
            return f"GatherScatterView<{inner}, {options.options['axis']}>"
        name = {"view": "Partition", "lanes": "Lanes", "summand": "Summand"}.get(type.form, "Tile")
        return f"(Tile<{inner}>, Token)" if type.form == "loaded" else f"{name}<{inner}>"

    def _output_type(self, type: Type) -> str:
        element = self.generic(self.variant.dtype(type.dtype.name))
        if type.form == "output":
            return f"&mut Tensor<{element}, {{ [{sizes(self, type.shape)}] }}>"
        *tile, band = type.shape
        walk = sizes(self, (*[ONE] * (len(tile) - 2), band, ONE))
        return f"MappedPartitionMut<{element}, {{ [{sizes(self, tuple(tile))}] }}, {{ [{walk}] }}>"

    def _declare(self, var: Var, reserved: Collection[str] = ()) -> str:
        """Never hides a name of an outer block: the tile compiler would let the inner value escape."""
        taken = {name: owner for scope in self._scopes[:-1] for name, owner in scope.items()}
        taken |= {name: owner for name, owner in self._scopes[-1].items() if owner in self._needed_later}
        reserved = {*reserved, *self.file.reserved, *self.file.hidden, *self.file.own}
        if var is self._block_count():
            reserved.discard("num_programs")
        others = [*self.function.params, *self._sets]
        self._names[var] = name = choose_name(var, taken, reserved, others)
        self._scopes[-1][name] = var
        self._needed_later = self._needed_later | {var}
        return name

    def _block_count(self) -> Var | None:
        """A variable may take the name `num_programs` from the function's only call of that."""
        calls = [op for op in ops_in(self.function.body) if op.code == Opcode.NUM_BLOCKS]
        sets = (each for each in self.function.body if isinstance(each, Set) and [each.value] == calls)
        return next((each.targets[0].root for each in sets), None)

    @contextmanager
    def _scope(self) -> Iterator[None]:
        later = self._needed_later
        self._scopes.append({})
        yield
        self._scopes.pop()
        self._needed_later = later

    def _statements(self, block: Block, is_value: bool = False, outlive: Collection[Var] = ()) -> None:
        if _ends_with_branch(block):
            block, is_value = block[:-1], True
        later = [set(outlive)]
        for statement in reversed(block[1:]):
            later.append(later[-1] | mentioned_in(statement))
        for statement in block:
            self._needed_later = later.pop()
            self._statement(statement, is_value and statement is block[-1])

    def _statement(self, statement: Set | If | For | While | Comment, is_value: bool) -> None:
        place = statement.place
        match statement:
            case Comment(text=None):
                self.lines.append(("", None))
            case Comment(text=str(text)):
                start = TRAILING if statement.is_trailing else "//"
                self.lines.append((f"{start} {names.comment_text(text.removeprefix(' '))}".rstrip(), place))
            case Set(value=value) if is_value or value.code == Opcode.RETURN:
                if results := value.args if value.code == Opcode.RETURN else [value]:
                    self.lines.append((_tuple([str(as_stored(self, op)) for op in results]), place))
            case Set():
                self.lines.append((self._set(statement), place))
            case If():
                self._if(statement, is_value)
            case For():
                self._for(statement)
            case While():
                self._while(statement)

    def _set(self, statement: Set) -> str:
        op, targets = statement.value, [var.root for var in statement.targets]
        if op.code == Opcode.UNSET:
            op = self._placeholder(statement)
        if callee(op) and len(targets) == 1:
            op.type = targets[0].type
        spelled = self.spell(op)
        value = as_stored(self, op) if targets and not needs_annotation(op) else spelled
        annotation = (
            f": {self._type(op.type, None if spelled.is_scalar else op)}" if needs_annotation(op) else ""
        )
        if not targets:
            return f"let _{annotation} = {value};" if annotation else f"{value};"
        if not statement.declares:
            return f"{self.var(targets[0])} = {value};"
        patterns = [
            ("mut " if self._is_mutable(var, statement) else "") + self._declare(var)
            if var in self._needed_later or not targets[1:]
            else "_"
            for var in targets
        ]
        return f"let {_tuple(patterns)}{annotation} = {value};"

    def _is_mutable(self, var: Var, declaration: Set) -> bool:
        return self._sets[var] > 1 or declaration.value.code == Opcode.UNSET

    def _placeholder(self, statement: Set) -> Op:
        """cutile has no `let` without a value."""
        self.allowed.add("unused_assignments")
        type = statement.value.type
        if type == TOKEN:
            return Op(Opcode.NEW_TOKEN, [], TOKEN)
        if type.form not in ("tile", "summand"):
            raise Unsupported(
                "cutile cannot carry an array out of the branch that made it", REWRITE, statement.place
            )
        return placeholder(type)

    def _if(self, branch: If, is_value: bool) -> None:
        start, place = len(self.lines), branch.place
        self._arms(branch, "if")
        if branch.yields and not is_value:
            inside, given = targets_in([branch]), branch.yields
            pattern = [
                "mut " * (self._sets[var] > inside.count(var)) + self._declare(var)
                if var in self._needed_later or not given[1:]
                else "_"
                for var in given
            ]
            type = "" if given[1:] or is_scalar(given[0].type) else f": {self._type(given[0].type)}"
            self.lines[start] = (f"let {_tuple(pattern)}{type} = {self.lines[start][0]}", place)
            self.lines[-1] = ("};", place)

    def _arms(self, branch: If, keyword: str) -> None:
        condition, then, otherwise = branch.condition, branch.then, branch.otherwise
        outer = self.path
        taken = (
            [branch.constant, negate(branch.constant)] if branch.constant else [branch.only_if or TRUE, TRUE]
        )
        if all(isinstance(each, Comment) for each in then):
            condition, then, otherwise, taken = inverted(condition), [*then, *otherwise], [], taken[::-1]
        self.lines.append((f"{keyword} {as_scalar(self, condition)} {{", branch.place))
        self.path = [*outer, taken[0]]
        with self._scope():
            self._statements(then, bool(branch.yields))
        self.path = [*outer, taken[1]]
        if len(otherwise) == 1 and isinstance(nested := otherwise[0], If):
            self._arms(nested, "} else if")
        else:
            if any(not isinstance(each, Comment) for each in otherwise):
                self.lines.append(("} else {", branch.place))
                with self._scope():
                    self._statements(otherwise, bool(branch.yields))
            self.lines.append(("}", branch.place))
        self.path = outer

    def _for(self, loop: For) -> None:
        start, stop = (as_scalar(self, end) for end in (loop.start, loop.stop))
        span = f"{(start if stop.bare else start.unsuffixed()).within(50)}..{stop.unsuffixed().within(50)}"
        if loop.step:
            step = as_scalar(self, loop.step)
            span = f"({span}).step_by({step.bare or step.within(ATOM) + ' as usize'})"
        with self._scope():
            is_used = any(loop.index in mentioned_in(each) for each in loop.body)
            self.lines.append(
                (f"for {self._declare(loop.index) if is_used else '_'} in {span} {{", loop.place)
            )
            with self._scope():
                self._statements(loop.body)
        self.lines.append(("}", loop.place))

    def _while(self, loop: While) -> None:
        with self._scope():
            if loop.test:
                self.lines.append(("loop {", loop.place))
                self._statements(loop.test, outlive=loop.condition.reads())
                leave = f"if {as_scalar(self, inverted(loop.condition))} {{"
                self.lines += [(text, loop.place) for text in (leave, "break;", "}")]
            else:
                self.lines.append((f"while {as_scalar(self, loop.condition)} {{", loop.place))
            self._statements(loop.body)
        self.lines.append(("}", loop.place))

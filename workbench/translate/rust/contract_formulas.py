"""Spells the formulas of a contract, in the names of the launcher's parameters."""

from collections import Counter
from collections.abc import Mapping

from workbench.translate.contract.ledger import rounded_up
from workbench.translate.ownership import ranges
from workbench.translate.ownership.polynomials import ONE, Atom, Poly, Unknown, multiples
from workbench.translate.rust import names
from workbench.translate.symbols import INFIX, Sym

_OPERATORS = INFIX | {"floordiv": "/", "and": "&&", "or": "||"}
_LEAVES = {
    **{"param": "{}", "dtype_of": "{}.dtype()", "rank_of": "{}.shape().len()", "length_of": "{}.len()"},
    **{"extent_of": "{}.shape()[{}]", "stride_of": "{}.strides()[{}]", "size_of": "element_count({})"},
    **{"blocks": "grid.{1}", "aligned": "rows_are_aligned({})", "sm_count": "sm_count"},
}


class Unspellable(Exception):
    """A part of an index has no name that a caller would know."""


class Formulas:
    def __init__(self, rust_names: Mapping[str, str]) -> None:
        self.names = rust_names
        self.block = [names.unique(each, list(rust_names.values())) for each in ("bx", "by", "bz")]
        # The lanes and counters that have been spelled, with their letters.
        self.lanes: dict[Atom, str] = {}

    def extent(self, array: str, axis: int | None) -> str:
        return _LEAVES["length_of" if axis is None else "extent_of"].format(self.names[array], axis)

    def poly(self, poly: Poly) -> str:
        """With common factors taken out, as an index is usually written."""
        counts = Counter(each for term, _ in poly.terms for each, _ in term if isinstance(each, Sym))
        common = min(counts, key=lambda each: (-counts[each], each.op == "blocks", str(each)), default=None)
        terms = []
        if common and counts[common] > 1:
            inner = multiples(poly, Poly.of(common))
            terms.append((False, f"{self.factor(inner)} * {self.factor(Poly.of(common))}"))
            poly -= inner * Poly.of(common)
            if len(poly.terms) > 1 and (rest := self.poly(poly))[0] != "-":
                return f"{terms[0][1]} + {rest}"
        keyed = []
        for term, factor in poly.terms:
            parts = sorted((each for each, power in term for _ in range(power)), key=_factor_order)
            keyed.append(((factor < 0, not term, -len(parts), [*map(_factor_order, parts)]), factor, parts))
        for _, factor, parts in sorted(keyed, key=lambda each: each[0]):
            texts = [str(abs(factor))] * (abs(factor) != 1 or not parts)
            for part in parts:
                texts.append(self._unknown(part, is_first=not texts and (factor > 0 or bool(terms))))
            terms.append((factor < 0, " * ".join(texts)))
        text = "".join(f" {'-' if is_negative else '+'} {each}" for is_negative, each in terms)
        return text.removeprefix(" + ").strip() if terms else "0"

    def factor(self, poly: Poly) -> str:
        text = self.poly(poly)
        return f"({text})" if _has_operator(text) else text

    def _unknown(self, each: Unknown, is_first: bool) -> str:
        text = self._atom(each) if isinstance(each, Atom) else self.sym(each)
        is_division = isinstance(each, Atom) or each.op in ("floordiv", "mod")
        return f"({text})" if _has_operator(text) and not (is_first and is_division) else text

    def _atom(self, atom: Atom) -> str:
        match atom.kind, atom.key:
            case "block", (int(axis), Poly() as divisor):
                return self.block[axis] + f" / {self.factor(divisor)}" * (divisor != ONE)
            case "quotient" | "remainder", (Poly() as above, Poly() as below):
                return f"{self.factor(above)} {'/' if atom.kind == 'quotient' else '%'} {self.factor(below)}"
        if not ranges.is_counted(atom):
            raise Unspellable
        taken = [*self.names.values(), *self.lanes.values()]
        return self.lanes.setdefault(
            atom, names.unique(next((n for n in "ijkl" if n not in taken), "i"), taken)
        )

    def sym(self, sym: Sym) -> str:
        sym = rounded_up(sym)
        if sym.known:
            return names.string(sym.value) if sym.kind == "dtype" else str(sym.value).lower()
        if sym.op in _LEAVES:
            return _LEAVES[sym.op].format(self.names.get(sym.name, sym.name), *sym.args)
        if sym.kind == "int" and sym.op in ("add", "sub", "mul", "neg") and Poly.of(sym).syms != {sym}:
            return self.poly(Poly.of(sym))
        args = list(map(self.sym, sym.args))
        parts = [f"({each})" if _has_operator(each) else each for each in args]
        if sym.op in _OPERATORS:
            return f" {_OPERATORS[sym.op]} ".join(parts)
        if sym.op == "if":
            return f"if {args[0]} {{ {args[1]} }} else {{ {args[2]} }}"
        if sym.op in ("not", "neg", "as_f32"):
            return {"not": "!", "neg": "-", "as_f32": ""}[sym.op] + parts[0]
        return f"ceil({' / '.join(parts)})" if sym.op == "cdiv" else f"{sym.op}({', '.join(args)})"


def _factor_order(each: Unknown) -> tuple[int, int, str]:
    if isinstance(each, Sym):
        return 2 - (each.op == "blocks"), 0, str(each)
    return 0, each.age, str(each.key[0]) if each.kind == "block" else ""


def _has_operator(text: str) -> bool:
    """Outside any brackets."""
    depth = 0
    for character in text:
        depth += (character in "([") - (character in ")]")
        if character == " " and not depth:
            return True
    return False

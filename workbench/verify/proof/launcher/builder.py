"""The support crate's `LaunchBuilder`, on terms. It may admit more than the real one, and never less."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from workbench.verify.proof.launcher.arguments import LARGEST, LARGEST_GRID, SymbolicArray
from workbench.verify.proof.launcher.rust_numbers import RustNumber, Unread
from workbench.verify.proof.symbolic.terms import Formula, Terms

WHOLE = -1
_LARGEST_TILE = 1 << 24


def within_limits(grid: Sequence[Formula]) -> Formula:
    """The support crate's `check_grid`."""
    return grid[0].terms.all(size <= most for size, most in zip(grid, LARGEST_GRID, strict=True))


@dataclass(frozen=True, eq=False)
class Tensor:
    """An array as the entry sees it; with no `array`, an empty placeholder.

    An output has a `tile`, and is `cut` into "tiles", a "prefix" of them, "mapped" ones or dealt "pieces".
    """

    array: SymbolicArray | None
    shape: tuple[Formula, ...]
    strides: tuple[Formula, ...]
    tile: tuple[Formula, ...] = ()
    cut: str = ""

    @classmethod
    def empty(cls, terms: Terms, rank: int) -> "Tensor":
        return cls(None, (terms.of(0),) * rank, tuple(terms.of(int(a == rank - 1)) for a in range(rank)))

    def has_distinct_elements(self, terms: Terms) -> Formula:
        axes = list(enumerate(zip(self.shape, self.strides, strict=True)))

        def clears(axis: int, stride: Formula) -> Formula:
            reach = [(s <= stride).choose(s * (e - 1), 0) for other, (e, s) in axes if other != axis]
            return stride > sum(reach, terms.of(0))

        apart = terms.all((extent > 1).implies(clears(axis, stride)) for axis, (extent, stride) in axes)
        return apart | terms.any(extent.equals(0) for extent in self.shape)


@dataclass(frozen=True, eq=False)
class PlanBuilder:
    """A launch as far as it is put together. It is refused unless `ok`."""

    entry: Formula
    grid: tuple[Formula, ...]
    ok: Formula
    generics: tuple[RustNumber, ...] = ()
    arguments: tuple[Tensor | RustNumber, ...] = ()

    @property
    def tensors(self) -> list[Tensor]:
        return [argument for argument in self.arguments if isinstance(argument, Tensor)]

    def generic(self, value: RustNumber) -> "PlanBuilder":
        return replace(self, generics=(*self.generics, value))

    def argument(self, value: Tensor | RustNumber) -> "PlanBuilder":
        return replace(self, arguments=(*self.arguments, value))

    def requiring(self, condition: Formula) -> "PlanBuilder":
        return replace(self, ok=self.ok & condition)

    def _last(self, output: bool = True) -> Tensor:
        last = self.arguments[-1] if self.arguments else None
        if not isinstance(last, Tensor) or (output and not last.cut):
            raise Unread
        return last

    def _instead(self, tensor: Tensor, *conditions: Formula) -> "PlanBuilder":
        changed = replace(self, arguments=(*self.arguments[:-1], tensor))
        return changed.requiring(self.ok.terms.all(conditions))

    def cut(self, how: str) -> "PlanBuilder":
        if (last := self._last()).cut != "tiles":
            raise Unread
        return self._instead(replace(last, cut=how))

    def split(self, axis: int, run: Formula) -> "PlanBuilder":
        if (last := self._last()).array is None:
            return self
        if axis >= len(last.shape):
            raise Unread
        extent, stride = last.shape[axis], last.strides[axis]
        # Apart for a shorter axis, since a constant run then stays a constant divisor.
        is_short = extent <= run
        outer = is_short.choose(0, stride * run)
        shape = (*last.shape[:axis], is_short.choose(1, extent // run), run.at_most(extent))
        strides = (*last.strides[:axis], outer, stride)
        return self._instead(
            replace(last, shape=shape + last.shape[axis + 1 :], strides=strides + last.strides[axis + 1 :]),
            (run >= 1) & (extent >= 1) & (is_short | (extent % run).equals(0)) & (outer <= LARGEST),
        )

    def axes(self, groups: Sequence[Sequence[int]]) -> "PlanBuilder":
        if (last := self._last()).array is None:
            return self
        if not groups or sorted(axis for group in groups for axis in group) != list(range(len(last.shape))):
            raise Unread
        shape, strides, conditions = zip(*(self._folded(last, group, 0) for group in groups), strict=True)
        return self._instead(replace(last, shape=shape, strides=strides), *conditions)

    def flattened(self, length: Formula) -> "PlanBuilder":
        last = self._last(output=False)
        count, stride, condition = self._folded(last, range(len(last.shape)), 1)
        flat = replace(last, shape=(length,), strides=(stride,))
        return self._instead(flat, condition, length >= 1, length.equals(count))

    def _folded(self, tensor: Tensor, group: Sequence[int], idle: int) -> tuple[Formula, Formula, Formula]:
        """The extent and stride of these axes as one, and when they can be. One element has stride `idle`."""
        terms = self.ok.terms
        count, step, started, fits, even = terms.of(1), terms.of(idle), terms.false, terms.true, terms.true
        for extent, stride in ((tensor.shape[axis], tensor.strides[axis]) for axis in group):
            even &= (started & (extent > 1)).implies(step.equals(extent * stride))
            count, step, started = count * extent, (extent > 1).choose(stride, step), started | (extent > 1)
            fits &= count <= LARGEST
        is_empty = terms.any(tensor.shape[axis].equals(0) for axis in group)
        return count, is_empty.choose(idle, step), fits & (is_empty | even)

    def with_aligned_unit_axes(self) -> "PlanBuilder":
        def aligned(tensor: Tensor) -> Tensor:
            kept = tensor.array.is_view if tensor.array and not tensor.cut else self.ok.terms.false
            axes = zip(tensor.shape, tensor.strides, strict=True)
            return replace(tensor, strides=tuple(e.equals(1).choose(kept.choose(s, 16), s) for e, s in axes))

        return replace(
            self, arguments=tuple(aligned(a) if isinstance(a, Tensor) else a for a in self.arguments)
        )

    def checked(self) -> "PlanBuilder":
        """With what `Entry::check` asks of every launch, but for distinct elements, which no proof needs."""
        fits = [self._fits_grid(each) for each in self.tensors if each.cut]
        return self.requiring(self.ok.terms.all([within_limits(self.grid), *fits]))

    def with_headroom(self) -> "PlanBuilder":
        terms = self.ok.terms
        return self.requiring(
            terms.all(
                extent + piece.at_least(_LARGEST_TILE) * 2 <= LARGEST
                for tensor in self.tensors
                for extent, piece in zip(tensor.shape, tensor.tile or (terms.of(0),) * 8, strict=False)
            )
        )

    def _fits_grid(self, output: Tensor) -> Formula:
        terms, shape, tile = self.ok.terms, output.shape, output.tile
        if not 1 <= len(shape) == len(tile) <= 3:
            raise Unread
        if output.cut == "pieces":
            whole = [piece.equals(WHOLE) for piece in tile] + [terms.true] * (3 - len(tile))
            alone = terms.all(is_whole.implies(n <= 1) for is_whole, n in zip(whole, self.grid, strict=True))
            sound = terms.all((piece > 0) | piece.equals(WHOLE) for piece in tile)
            return sound & (alone | terms.any(extent.equals(0) for extent in shape))
        counts = [(extent + size - 1) // size for extent, size in zip(shape, tile, strict=True)]
        pairs = list(zip(self.grid, counts + [terms.of(1)] * (3 - len(tile)), strict=True))
        if output.cut == "mapped":
            fits = [
                self.grid[0] >= 1,
                *(n.equals(1) for n in self.grid[1:]),
                terms.product(counts) <= LARGEST,
            ]
        else:
            fits = [n <= count if output.cut == "prefix" else n.equals(count) for n, count in pairs]
        return terms.all([*fits, *(number > 0 for number in shape + tile)])

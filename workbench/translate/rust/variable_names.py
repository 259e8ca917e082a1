"""Names a variable whose Python name is taken, or is not allowed in Rust."""

from collections.abc import Collection, Iterator, Mapping

from workbench.translate.rust import names
from workbench.translate.tree import Var

TENSORS = ("array", "list", "output", "mapped")


def choose_name(var: Var, taken: Mapping[str, Var], reserved: Collection[str], others: list[Var]) -> str:
    """`taken` has the names that must not be hidden, and `others` all variables of the function."""
    plain, allowed = names.snake(var.name), names.variable(var.name, reserved)
    rivals = [each for each in others if names.snake(each.name) == plain]
    # Python tells the tile `q` from the array `Q`, also where Rust would let one hide the other.
    has_array = any(each.type.form in TENSORS and each.name != var.name for each in rivals)
    # So it does `_sum` and `sum`, of which the second keeps its name.
    has_twin = var.name != plain and any(each.name == plain for each in rivals)
    is_free = allowed == plain and plain not in taken and not has_array and not has_twin
    if var.type.form != "tile" or is_free:
        return names.unique(allowed, taken)
    # `x` as an f32 may be `x_f32` here, although another arm has such a variable too.
    typed = f"{plain}_{var.type.dtype.value}", var.type
    in_use = {name for each in others if (name := names.snake(each.name), each.type) != typed} - {plain}
    ways = _ways(var, allowed, taken, has_array)
    free = (each for each in ways if each not in taken and each not in in_use and each not in reserved)
    return next(free, None) or names.unique(allowed, taken)


def _ways(var: Var, allowed: str, taken: Mapping[str, Var], has_array: bool) -> Iterator[str]:
    plain, kind = names.snake(var.name), "tile" if var.type.shape else "value"
    holder = taken.get(allowed)
    is_rebound = holder is not None and holder.name == var.name and holder.type.form == "tile"
    if has_array or not is_rebound:
        yield plain if plain.endswith(kind) and not has_array else f"{plain}_{kind}"
        holder = taken.get(f"{plain}_{kind}")
    if holder and var.type.dtype.known and var.type.dtype != holder.type.dtype:
        yield f"{plain}_{var.type.dtype.value}"
    yield f"{plain}_values" if has_array and var.type.shape else f"new_{plain}"
    yield f"new_{plain}"

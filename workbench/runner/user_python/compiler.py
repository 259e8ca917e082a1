"""The original kernel as Tile IR bytecode."""

import base64
import contextlib
import io
import re
from typing import Any

import cuda.tile as ct

from . import tile_internals
from .refusal import Refusal
from .resolving import Hole
from .structure import Structured, map_leaves

# Named, since the user's environment may have no assembler to ask.
_BYTECODE_VERSION = "13.5"
_ARCHS_WITH_NEW_FEATURES = ("sm_90", "sm_100", "sm_107")


def compile_kernel(
    structured: Structured, constraints: list[dict[str, Any]], hints: dict[str, int], arch: str
) -> dict[str, str]:
    code = tile_internals.kernel_function(structured.kernel).__code__
    try:
        return export_bytecode(structured, constraints, hints, arch)
    except Exception as error:
        message, file, line = tile_internals.error_parts(error)
        raise Refusal(
            f"cuda.tile does not compile this launch: {message.strip()}",
            "Correct the Python kernel or the launch.",
            file or code.co_filename,
            line if file else code.co_firstlineno,
            kind="original",
            needed_arch=_first_that_compiles(structured, constraints, hints) if arch in message else "",
            trail=tile_internals.error_trail(error),
            category=tile_internals.error_category(error),
        ) from None


def _first_that_compiles(
    structured: Structured, constraints: list[dict[str, Any]], hints: dict[str, int]
) -> str:
    for arch in _ARCHS_WITH_NEW_FEATURES:
        with contextlib.suppress(Exception):
            export_bytecode(structured, constraints, hints, arch)
            return arch
    return ""


def export_bytecode(
    structured: Structured, constraints: list[dict[str, Any]], hints: dict[str, int], arch: str
) -> dict[str, str]:
    """Raises what cuda.tile raises."""
    name = tile_internals.kernel_function(structured.kernel).__code__.co_name
    symbol = re.sub(r"\W", "_", name, flags=re.ASCII) + "_original"
    output = io.BytesIO()
    kernel, pairs = (
        structured.kernel.replace_hints(**hints),
        zip(structured.flatten()[0], constraints, strict=True),
    )
    # The proof asks for constants as scalars, to take all their values at once.
    tile_internals.take_at_run_time(kernel, [each["name"] for each, given in pairs if "scalar" in given])
    ct.compilation.export_kernel(
        kernel,
        [signature_of(structured, constraints, symbol)],
        output,
        gpu_code=arch,
        output_format="tileir_bytecode",
        bytecode_version=_BYTECODE_VERSION,
    )
    return {"symbol": symbol, "bytecode": base64.b64encode(output.getvalue()).decode()}


def signature_of(structured: Structured, constraints: list[dict[str, Any]], symbol: str) -> Any:
    flat, filled = structured.flatten()
    by_name = {each["name"]: constraint(given) for each, given in zip(flat, constraints, strict=True)}

    def leaf(_: object, value: object) -> object:
        return by_name[value.name] if isinstance(value, Hole) else value

    conventions = ct.compilation.CallingConvention
    convention = conventions.cutile_python_v3() if structured.templates else conventions.cutile_python_v2()
    return ct.compilation.KernelSignature(
        [map_leaves(each, leaf) for each in filled.values()], convention, symbol
    )


def constraint(description: dict[str, Any]) -> Any:
    [(kind, value)] = description.items()
    if kind == "constant":
        return ct.compilation.ConstantConstraint(value)
    if kind == "scalar":
        return ct.compilation.ScalarConstraint(_dtype(value))
    dtypes = {key: _dtype(value[key]) for key in ("dtype", "index_dtype")}
    array = ct.compilation.ArrayConstraint(**{**value, **dtypes}, stride_lower_bound_incl=0, alias_groups=())
    if kind == "array":
        return array
    return ct.compilation.ListConstraint(array, alias_groups=(), elements_may_alias=True)


def _dtype(name: str) -> Any:
    return getattr(ct, "bool_" if name == "bool" else name)

"""The original kernel as Tile IR bytecode."""

import base64
import io
import re
from typing import Any

import cuda.tile as ct

from . import tile_internals
from .refusal import Refusal

# Named, since the user's environment may have no assembler to ask.
_BYTECODE_VERSION = "13.5"


def compile_kernel(
    kernel: Any, constraints: list[dict[str, Any]], hints: dict[str, int], arch: str
) -> dict[str, str]:
    code = tile_internals.kernel_function(kernel).__code__
    symbol = re.sub(r"\W", "_", code.co_name, flags=re.ASCII) + "_original"
    output = io.BytesIO()
    try:
        convention = ct.compilation.CallingConvention.cutile_python_v2()
        signature = ct.compilation.KernelSignature(list(map(constraint, constraints)), convention, symbol)
        ct.compilation.export_kernel(
            kernel.replace_hints(**hints),
            [signature],
            output,
            gpu_code=arch,
            output_format="tileir_bytecode",
            bytecode_version=_BYTECODE_VERSION,
        )
    except Exception as error:
        message, file, line = tile_internals.error_parts(error)
        raise Refusal(
            f"cuda.tile does not compile this launch: {message.strip()}",
            "Correct the Python kernel or the launch.",
            file or code.co_filename,
            line if file else code.co_firstlineno,
            kind="original",
        ) from None
    return {"symbol": symbol, "bytecode": base64.b64encode(output.getvalue()).decode()}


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

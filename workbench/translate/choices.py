"""The keys of a plan: what a person may decide about a port."""

import re
import tomllib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, StrictBool, StrictFloat, StrictInt, ValidationError

from workbench.base.errors import BadInput, Place
from workbench.base.text import without_bom
from workbench.model.launches import ArraySpec, Launch
from workbench.translate import symbols
from workbench.translate.dtypes import COMMON_FLOATS, FROM_RECORD
from workbench.translate.entries import Role
from workbench.translate.symbols import Sym, known, negate
from workbench.translate.tuned_settings import TunedBranch, TunedSettings

VERSION = 1
GENERIC: Literal["generic"] = "generic"
AUTO = "auto"
Form = Literal["auto", "safe", "literal"]
_FILE = "plan.toml"
_RESET = "Correct it, or delete the key to get the default back."


class Host(BaseModel):
    model_config = ConfigDict(extra="forbid")
    grid: list[str] = []
    requires: list[str] = []
    sizes: dict[str, str] = {}


class Choices(BaseModel):
    model_config = ConfigDict(extra="forbid")
    version: int = VERSION
    name: str | None = None
    form: Form = "auto"
    faster_form: Literal["safe", "literal"] | None = None
    add_dtypes: list[str] = []
    launch_auto: StrictBool = True
    constants: dict[str, Literal["generic"] | StrictBool | StrictInt | StrictFloat] = {}
    arrays: dict[str, str] = {}
    host: Host = Host()
    tuned: TunedSettings = TunedSettings()


def read_choices(text: str, roles: Sequence[Role]) -> Choices:
    def fault(key: object, cause: str) -> BadInput:
        line = re.search(rf"^[ \t]*\[?\"?{re.escape(str(key))}\b", text, re.MULTILINE)
        return BadInput(cause, _RESET, Place(_FILE, text.count("\n", 0, line.start()) + 1 if line else 0))

    try:
        table = tomllib.loads(without_bom(text))
        if isinstance(version := table.get("version"), int) and version > VERSION:
            raise BadInput(f"this plan has format version {version}", "Upgrade tileport.", Place(_FILE))
        choices = Choices.model_validate(table)
    except tomllib.TOMLDecodeError as error:
        named = re.search(r"at line (\d+)", str(error))
        place = Place(_FILE, int(named[1]) if named else len(text.splitlines()))
        raise BadInput(f"the plan is not TOML: {error}", _RESET, place) from None
    except RecursionError:
        raise BadInput("the plan's brackets are nested too deeply", _RESET, Place(_FILE)) from None
    except ValidationError as error:
        first = error.errors()[0]
        path = first["loc"][: None if first["loc"][0] == "tuned" else 2]
        cause = "a plan has no such key" if first["type"] == "extra_forbidden" else first["msg"]
        raise fault(path[-1], f"`{'.'.join(map(str, path))}`: {cause}") from None
    if choices.name is not None and not re.fullmatch(r"[a-z][a-z0-9_]*", choices.name):
        raise fault("name", f"`{choices.name}` is not a Rust function name in snake case")
    by_name = {role.name: role for role in roles}
    # A key that only repeats the default may outlive its parameter.
    for name, value in choices.constants.items():
        role = by_name.get(name)
        if value != GENERIC and (role is None or role.kind != "constant"):
            raise fault(name, f"the kernel has no constant `{name}`")
        if role and isinstance(value, float) and role.number != "float":
            raise fault(name, f"`{name}` is not a float")
    for name, dtype in choices.arrays.items():
        if dtype not in (AUTO, GENERIC) and (
            name not in by_name or by_name[name].kind not in ("array", "list")
        ):
            raise fault(name, f"the kernel has no array `{name}`")
        if dtype not in (AUTO, GENERIC) and FROM_RECORD.get(dtype) not in COMMON_FLOATS:
            raise fault(name, f'`{name}` can be "auto", "generic", "float16", "bfloat16" or "float32"')
    for dtype in choices.add_dtypes:
        if dtype not in FROM_RECORD:
            raise fault(
                "add_dtypes", f'`{dtype}` is not a dtype; write it as in a launch record, such as "float64"'
            )
    for name in choices.host.sizes:
        if name not in by_name or not by_name[name].rust:
            raise fault(name, f"the kernel has no number parameter `{name}`")
    if len(choices.host.grid) > 3:
        raise fault("grid", "a grid has at most three sizes")
    for branch in choices.tuned.branches:
        _check_branch(branch, roles)
    return choices


def _check_branch(branch: TunedBranch, roles: Sequence[Role]) -> None:
    when = branch.when
    unknown = {*when.dtypes, *when.shapes} - {role.name for role in roles if role.kind == "array"}
    unknown |= {*when.values, *branch.sizes} - {role.name for role in roles if role.rust}
    if unknown := unknown | (set(when.dtypes.values()) - FROM_RECORD.keys()):
        cause = f"the branch tuned for {when.arch} has `{min(unknown)}`, which is no such parameter or dtype"
        raise BadInput(cause, "Correct it, or delete the branch and tune again.", Place(_FILE))


def fixed_constants(choices: Choices, roles: Sequence[Role]) -> list[Sym]:
    conditions = []
    for role in roles:
        value = choices.constants.get(role.name, GENERIC)
        if value != GENERIC and role.number == "bool":
            conditions.append(role.sym if value else negate(role.sym))
        elif value != GENERIC:
            conditions.append(
                symbols.apply("eq", role.sym, known((float if role.number == "float" else int)(value)))
            )
    return conditions


def fixed_arrays(choices: Choices) -> dict[str, Sym]:
    return {name: known(FROM_RECORD[dtype]) for name, dtype in choices.arrays.items() if dtype in FROM_RECORD}


def free_arrays(choices: Choices, roles: Sequence[Role]) -> list[str]:
    """Those whose element types are left to the rules."""
    return [role.name for role in roles if not role.rust and choices.arrays.get(role.name, AUTO) == AUTO]


def with_added_dtypes(choices: Choices, launches: Sequence[Launch]) -> list[Launch]:
    """Adds a copy of the first launch for each new dtype, which replaces that of its first float array."""
    first = launches[0]
    specs = [
        spec for value in first.args.values() for spec in (value if isinstance(value, tuple) else [value])
    ]
    dtypes = [spec.dtype for spec in specs if isinstance(spec, ArraySpec)]
    old = next((dtype for dtype in dtypes if "float" in dtype), dtypes[0] if dtypes else None)

    def retyped(value: Any, new: str) -> Any:
        if isinstance(value, tuple):
            return tuple(retyped(spec, new) for spec in value)
        return replace(value, dtype=new) if isinstance(value, ArraySpec) and value.dtype == old else value

    added = ({name: retyped(value, new) for name, value in first.args.items()} for new in choices.add_dtypes)
    return [*launches, *(replace(first, args=args) for args in added)]

"""The cubins that a port's launches need, and the table in which the crate finds them."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from workbench.base.content_store import digest
from workbench.base.jobs import Job
from workbench.model.programs import Program
from workbench.toolchain import lowering
from workbench.toolchain.results import Build, Plan, Problem
from workbench.toolchain.toolchain import Toolchain

TABLE = "cubins.rs"
# As the lowerer names them, with the launches that each is for.
PROMISES = {
    "all": "launches like it",
    "aligned_rows": "other numbers of rows",
    "nothing": "other sizes, strides and addresses",
}


@dataclass(frozen=True)
class Wanted:
    """A compilation that launch `index` needs, through `launch_auto` if `is_auto`.

    `instance` is what the crate must know of it, as Rust.
    """

    index: int
    is_auto: bool
    promises: str
    program: Program | Problem
    instance: str


@dataclass(frozen=True)
class Cubin:
    """A row of a port's table. `call` is the launch that first needed it, and whether `launch_auto` did."""

    arch: str
    instance: str
    image: bytes
    call: tuple[int, bool]

    @property
    def file(self) -> str:
        return f"{self.arch}-{digest(self.image)[:16]}.cubin"


def wanted_for(build: Build, order: Sequence[int], arch: str, toolchain: Toolchain, job: Job) -> list[Wanted]:
    """Each once, for the first of the launches in `order` that needs it."""
    tools, found = toolchain.tools(job), dict[object, Wanted]()
    for index, is_auto, plan in _plans(build, order, arch):
        for promises in PROMISES:
            # Without the key, the request is the one that the checks made.
            asked = (
                plan if promises == "all" else replace(plan, request={**plan.request, "promises": promises})
            )
            [program] = lowering.lower(tools, build.rust, [asked], arch)
            [answer] = lowering.answers_to(tools, build.rust, [asked.request], arch)
            instance = answer.get("instance", "")
            found.setdefault(instance or program, Wanted(index, is_auto, promises, program, instance))
            if promises == "all" and isinstance(program, Problem):
                break
    return list(found.values())


def _plans(build: Build, order: Sequence[int], arch: str) -> Iterator[tuple[int, bool, Plan]]:
    """A tuned branch takes only the sizes that it was tuned for, so the plan without it is needed too."""
    for is_auto, plans in ((False, build.plans), (True, build.auto_plans or ())):
        for index in order if plans else ():
            for plan in (lowering.plan_on(arch, plans[index]), plans[index]):
                if isinstance(plan, Plan):
                    yield index, is_auto, replace(plan, by_arch={})


def table(source: str, code: Sequence[bytes], cubins: Sequence[Cubin]) -> str:
    """`code` has the device functions' files in the order of their names, and then the port's."""
    rows = (
        f'    Cubin {{ arch: "{each.arch}", image: include_bytes!("{each.file}"), '
        f"instance: {each.instance} }},\n"
        for each in cubins
    )
    return f"// Generated from {source} with the fingerprint {_fingerprint(code):08x}\n&[\n{''.join(rows)}]\n"


def _fingerprint(files: Sequence[bytes]) -> int:
    """As the crate's build.rs works it out."""
    lines = (line for data in files for line in data.removeprefix(b"\xef\xbb\xbf").split(b"\n"))
    squeezed = (line for line in lines if not line.lstrip(b" \t\r\f").startswith(b"//"))
    return zlib.crc32(b"".join(squeezed).translate(None, b" \t\r\f"))

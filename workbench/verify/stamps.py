"""What a verdict was reached on, and whether that still holds."""

import hashlib
from collections.abc import Mapping, Sequence

from workbench.kernels.facts import KernelFacts
from workbench.kernels.launch_files import format_launches
from workbench.kernels.records import Launch
from workbench.verify import data
from workbench.verify.options import Options
from workbench.verify.report import Report, Stamp

CPU = "cpu"
# Rises when the checks learn to fail what they passed before.
_CHECKS_VERSION = 5


def make_stamp(
    facts: KernelFacts,
    launches: Sequence[Launch],
    rust: str,
    tools: Mapping[str, str],
    options: Options,
    device: str = CPU,
) -> Stamp:
    return Stamp(
        source=_source_hash(facts),
        rust=_hash(rust),
        launches=_hash(format_launches(launches)),
        tools={**tools, "data": str(data.VERSION), "checks": str(_CHECKS_VERSION)},
        device=device,
        seed=options.seed,
        widen=options.widen,
    )


def stale_reasons(
    report: Report,
    facts: KernelFacts,
    launches: Sequence[Launch],
    rust: str,
    tools: Mapping[str, str] | None = None,
    options: Options | None = None,
    device: str | None = None,
) -> list[str]:
    """Why the report no longer holds; empty if it does. What is given as None is not compared."""
    old = report.stamp
    if old is None:
        return ["the port has not been checked"]
    new = make_stamp(facts, launches, rust, tools or {}, options or Options())
    changes = {
        "the Python source changed": old.source != new.source,
        "the Rust changed": old.rust != new.rust,
        "the launches changed": old.launches != new.launches,
        "the tools changed": tools is not None and old.tools != new.tools,
        "the seed changed": options is not None and old.seed != new.seed,
        "the bounds changed": options is not None and old.widen != new.widen,
        "the device changed": device is not None and old.device != device,
    }
    return [reason for reason, changed in changes.items() if changed]


def _source_hash(facts: KernelFacts) -> str:
    """Covers the kernel, its helpers and the values of the names they use, but not where the files lie."""
    functions = sorted(
        repr((each.module, each.name, each.source, sorted(each.names.items()), sorted(each.defaults.items())))
        for each in facts.functions.values()
    )
    hints = sorted((target, sorted(values.items())) for target, values in facts.hints.items())
    return _hash(repr((functions, facts.parameters, hints)))


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()

"""What is known of an operator: a Python function that takes arrays and numbers, and launches kernels."""

import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from workbench.model.calls import Call, Library
from workbench.model.facts import KernelFacts

# What the caller of a port supplies, by the name that torch and CuPy give it.
SUPPLIED = (
    *("matmul", "addmm", "baddbmm", "einsum", "linear", "conv1d", "conv2d", "conv3d", "convolution_backward"),
    *("sort", "argsort", "topk", "argmax", "argmin", "cumsum", "cumprod", "tril", "triu"),
    *("index", "index_put", "index_select", "index_add", "gather", "scatter_add", "masked_select"),
    *("softmax", "log_softmax", "logsumexp", "cos", "sin", "erf", "gelu"),
)
# How the Python calls one: each argument's keyword, or "", or None for a None that the Rust leaves out.
Slots = tuple[str | None, ...]
# Stands for the module of a kernel that is written in an operator's Rust, and that no Python has.
OWN_KERNELS = "<own>"


def is_own_kernel(kernel: str) -> bool:
    return kernel.startswith(f"{OWN_KERNELS}:")


@dataclass(frozen=True)
class OperatorFacts(KernelFacts):
    """`kernel` is the operator's `module:name`, and `parameters` are those that its callers see.

    For an autograd pass they are the forward's, without its context, and `gradients` has the backward's.
    `kernels` maps each kernel that its code names to the folder of its module, as a KernelRef does.
    `scopes` has the outside names of each of `functions`; `runner/user_python/operators/` describes them.
    """

    gradients: tuple[str, ...] = ()
    kernels: Mapping[str, str | None] = field(default_factory=dict)
    scopes: Mapping[str, Any] = field(default_factory=dict)

    @property
    def defaults(self) -> dict[str, Any]:
        """Those that are plain numbers or text."""
        declared = self.scopes.get(self.scopes.get("", {}).get("declared", {}).get("key"), {})
        found = declared.get("defaults", {}).items()
        return {name: value for name, value in found if isinstance(value, int | float | str)}

    @property
    def state(self) -> dict[str, str]:
        """The variables of modules that it reads, each with a function that changes it."""
        return {
            name: value["changed_by"]
            for scope in self.scopes.values()
            for name, value in scope.get("names", {}).items()
            if isinstance(value, dict) and "changed_by" in value
        }

    @property
    def is_backward(self) -> bool:
        return self.kernel.endswith(".backward")


@dataclass(frozen=True)
class KernelUse:
    """A kernel's port, as an operator's Rust reaches it: `tileport_support::kernels::CONSTANT`."""

    constant: str
    is_safe: bool


def library_of(facts: KernelFacts, call: Call) -> Library:
    """A record that names none says torch, so the code decides where it is clear."""
    return call.library if call.library == "cupy" else _library_in(tuple(facts.files.values()))


@functools.lru_cache(64)
def _library_in(texts: tuple[str, ...]) -> Library:
    pattern = re.compile(r"^\s*(?:from|import)\s+(?:[\w. ]+,\s*)*(torch|cupy)\b", re.MULTILINE)
    return "cupy" if {name for text in texts for name in pattern.findall(text)} == {"cupy"} else "torch"

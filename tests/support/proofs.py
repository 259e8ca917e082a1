"""Pairs of Python kernels for the prover. The second stands in for a port, so no Rust is built."""

import io
from dataclasses import dataclass, replace

import cuda.tile as ct

from tests.support.tile_kernels import Prepared
from workbench.model.element_types import RUST_NAMES
from workbench.model.facts import KernelFacts, Parameter
from workbench.model.launches import ArraySpec, Launch
from workbench.model.programs import Program
from workbench.runner.user_python.compiler import constraint
from workbench.source.signature import specialise
from workbench.verify.proof.prover import prove

SCALARS = {bool: "bool", int: "i32", float: "f32"}


def parameters_of(launch):
    """Names in capitals are constants."""
    return tuple(Parameter(name, constant=name.isupper()) for name in launch.args)


def specialised(launch):
    return specialise(KernelFacts("", "", parameters_of(launch), {}, {}, {}), launch)


def compile_text(source, launch, path):
    """The kernel that the launch names, as an entry called `k`. Its source must be in a file."""
    path.write_text(source)
    names = {"ct": ct}
    exec(compile(source, str(path), "exec"), names)
    constraints, bindings = specialised(launch)
    convention = ct.compilation.CallingConvention.cutile_python_v2()
    signature = ct.compilation.KernelSignature(list(map(constraint, constraints)), convention, "k_entry")
    output = io.BytesIO()
    options = {"gpu_code": "sm_90", "output_format": "tileir_bytecode", "bytecode_version": "13.5"}
    ct.compilation.export_kernel(names[launch.kernel], [signature], output, **options)
    return Program(output.getvalue(), "k_entry", launch.grid, bindings)


def launcher(launch, before="", top=""):
    """Passes everything on as Python does. Arrays whose names start with `out` are its outputs."""
    parameters, steps = ["grid: Grid"], []
    for name, value in launch.args.items():
        if isinstance(value, ArraySpec):
            kind = "mut impl ArrayMut" if name.startswith("out") else "impl Array"
            parameters.append(f"{name}: &'a {kind}<{RUST_NAMES[value.dtype]}>")
            steps.append(f".array({name})")
        else:
            parameters.append(f"{name}: {SCALARS[type(value)]}")
            steps += [] if name.isupper() else [f".scalar({name})"]
    return f"""use tileport_support::launcher::*;
#[cutile::module]
mod kernel {{}}
pub fn launch<'a>({", ".join(parameters)}) -> Result<Launch<'a>, LaunchError> {{
    {before}
    Ok(unsafe {{ Launch::new(kernel::__module_ast_self, "k", grid){"".join(steps)}.assume_safe() }})
}}
{top}
"""


@dataclass
class Pair:
    launch: Launch
    original: Program
    port: Program

    def prove(self, before="", top="", **options):
        rust = launcher(self.launch, before, top)
        return prove(self.original, self.port, rust, self.launch, parameters_of(self.launch), **options)

    def outcomes(self, launch, blocks=None):
        """Of a launch of the same instance."""
        bound = {"grid": launch.grid, "arguments": specialised(launch)[1]}
        return [Prepared(launch, replace(side, **bound)).run(blocks) for side in (self.original, self.port)]

    def differs_on(self, launch, blocks=None):
        """Whether the interpreter finds the original defined, and the port not or different."""
        original, port = self.outcomes(launch, blocks)
        return not original.hazards and (bool(port.hazards) or written(original) != written(port))


def written(outcome):
    """Any NaN counts as any other."""
    return {
        number: (writes.elements.tolist(), [repr(value) for value in writes.values.tolist()])
        for number, writes in outcome.writes.items()
        if writes.elements.size
    }

"""The prover on Rust that was really compiled, and its model of a launcher against the real one."""

import random
from dataclasses import dataclass, replace

import pytest

from tests.support.ports import ADD, add
from tests.support.proofs import parameters_of
from tests.support.tile_kernels import array, launch
from workbench.model.facts import KernelFacts, KernelRef
from workbench.model.launches import Launch, contiguous_strides
from workbench.source.launch_files import read_launches
from workbench.source.samples import FOLDER
from workbench.source.signature import check_launch
from workbench.toolchain.results import Plan
from workbench.translate.translator import translate
from workbench.verify.proof.launcher.coverage import gaps
from workbench.verify.proof.launcher.plans import symbolic_plan
from workbench.verify.proof.prover import prove
from workbench.verify.proof.results import Proved

CUTS = """use tileport_support::launcher::*;

#[cutile::module]
mod kernel {
    use cutile::core::*;

    #[cutile::entry()]
    pub fn cut<const A: i32, const B: bool>(
        x: &Tensor<f32, { [-1] }>, out: &mut Tensor<f32, { [A, 1] }>, n: i32) {}

    #[cutile::entry()]
    pub fn whole(x: &Tensor<f32, { [-1, -1] }>, out: &mut Tensor<f32, { [2, 4] }>, s: f32) {}
}

pub fn launch<'a>(
    grid: Grid,
    x: &'a impl Array<f32>,
    out: &'a mut impl ArrayMut<f32>,
    n: i32,
    mode: i32,
    s: f64,
) -> Result<Launch<'a>, LaunchError> {
    let [across, down, _] = blocks_of(grid)?;
    require_rank("x", x, 2)?;
    require_rank("out", out, 2)?;
    if mode >= 3 {
        require_aligned("x", x, 8)?;
        if n > 0 {
            require_contiguous("x", x)?;
        }
        let launch = Launch::new(kernel::__module_ast_self, "whole", grid).array(x).output(out, [2, 4]);
        let launch = if mode == 3 { launch.prefix() } else { launch };
        return launch.scalar((1.0 / (s + 3.0)) as f32).align_unit_axes().finish();
    }
    let count = element_count(x);
    let mixed = floor_div(n, mode - 1) + 7 * floor_mod(n, mode - 4) + ceil_div(n, -3);
    let mixed = mixed - n / 2 + n % 3 + (n & 4);
    let launch = Launch::new(kernel::__module_ast_self, "cut", regrid(down, ceil_div(across, 2), 1)?)
        .constant(next_power_of_2(n.min(8)))
        .constant(is_power_of_2(count))
        .array(x)
        .reshaped([count])
        .pieces(out, [next_power_of_2(n.min(8)), 1]);
    let launch = rearranged(launch, mode, n);
    launch.scalar(mixed + (n as u8 as i32) + bit_length(n)).align_unit_axes().finish()
}

fn rearranged<'a>(launch: LaunchBuilder<'a>, mode: i32, n: i32) -> LaunchBuilder<'a> {
    if mode == 0 {
        launch.axes(&[&[], &[0, 1]])
    } else if mode == 1 {
        launch.split(1, n).axes(&[&[2], &[0, 1]])
    } else {
        launch.split(0, 2).axes(&[&[1, 2], &[0]])
    }
}
"""


@dataclass
class Sample:
    facts: KernelFacts
    launches: list[Launch]
    rust: str


@pytest.fixture(scope="module")
def sample(twin_loader):
    def sample(name):
        given = read_launches(FOLDER / f"{name}.launches.jsonl")
        facts = twin_loader.facts(KernelRef(given[0].kernel, str(FOLDER)))
        launches = [check_launch(facts, each) for each in given]
        return Sample(facts, launches, translate(facts, launches).rust)

    return sample


@pytest.fixture(scope="module")
def proof(toolchain, twin_loader):
    def proof(sample, rust):
        build = toolchain.build(rust, sample.launches)
        (port,) = toolchain.lower(replace(build, plans=build.plans[:1]))
        original = twin_loader.compile(sample.facts, sample.launches[0])
        return prove(original, port, rust, sample.launches[0], sample.facts.parameters)

    return proof


@pytest.mark.parametrize("name", ["softmax", "layer_norm", "histogram", "matmul", "prefix_sum", "rope"])
def test_proves_the_draft_of_a_sample(sample, proof, name):
    drafted = sample(name)
    assert isinstance(proof(drafted, drafted.rust), Proved)


def test_names_the_rust_line_that_differs(sample, proof):
    drafted = sample("vector_add")
    rust = drafted.rust.replace("left + right", "left - right")
    result = proof(drafted, rust)
    assert (result.original.operation, result.port.operation) == ("addf", "subf")
    assert "left - right" in rust.split("\n")[result.port.place.line - 1]


def drawn(chance):
    def matrix():
        shape = chance.choice([0, 1, 1, 2, 4, 6]), chance.choice([1, 3, 4, 4, 8, 12])
        dense = contiguous_strides(shape)
        strides = chance.choice(
            [dense] * 4 + [(1, shape[0]), (2 * dense[0], 2), (dense[0] + 1, 1), (2, 1), (0, 1)]
        )
        if chance.random() < 0.05:
            shape, strides = (chance.choice([2**31 - 2**25 - 1, 2**31 - 2**25]), 1), (1, 1)
        return array("float32", *shape, strides=strides, offset=chance.choice([0, 0, 1, 2]))

    grid = chance.choice([1, 1, 2, 3, 2**17]), chance.choice([1, 1, 2, 3])
    numbers = {"n": chance.randrange(-9, 13), "MODE": chance.randrange(5), "s": chance.uniform(-9, 9)}
    return launch("tests:cuts", grid, x=matrix(), out=matrix(), **numbers)


def test_the_symbolic_plan_is_the_real_launchers(toolchain):
    chance = random.Random(0)
    launches = [drawn(chance) for _ in range(400)]
    paths, served = [], 0
    for each, real in zip(launches, toolchain.build(CUTS, launches).plans, strict=True):
        # A path that another launch has led to must do for this one too.
        modelled = next(filter(None, (path.on(each, "sm_90") for path in paths)), None)
        if modelled is None and isinstance(real, Plan):
            paths.append(symbolic_plan(CUTS, each, "sm_90"))
            modelled = paths[-1].on(each, "sm_90")
        if isinstance(real, Plan):
            served += 1
            assert tuple(vars(modelled).values()) == (real.entry, real.grid, real.generics, real.arguments), (
                each
            )
        else:
            assert modelled is None, (each, real)
    assert served > 3 * len(paths) > 15


HELPERS = """
    let wide = wide_mul(f64::from(n), s);
    let root = float_max(float_floor_div(wide, 0.1), float_mod(s, -3.0)).abs().sqrt();
    require(is_defined(s.ln(), &[s]) || int_mul(n, 1 << 28).is_ok(), "")?;
    require(n < 5 || n > 7 && int_mul(n, 1 << 27)? > 0 || n == 6, "")?;
    let whole = int_abs(int_sub(n, 3)?)? + n.wrapping_shl(n as u32) / 4 + n.wrapping_pow(mode as u32);
    let s = float_min(root, s.powf(2.0)) + f64::from(whole / 2 + (s.floor() as i32));
"""


def test_the_helpers_for_numbers_are_modelled_as_they_compute(toolchain):
    rust = CUTS.replace("    if mode >= 3 {", HELPERS + "    if mode >= 3 {")
    chance, arrays = random.Random(0), {name: array("float32", 2, 4) for name in ("x", "out")}
    launches = [
        launch("tests:cuts", 1, **arrays, n=n, MODE=4, s=chance.uniform(-9, 9)) for n in range(-20, 20)
    ]
    path, served = symbolic_plan(rust, launches[20], "sm_90"), 0
    for each, real in zip(launches, toolchain.build(rust, launches).plans, strict=True):
        modelled = path.on(each, "sm_90")
        served += isinstance(real, Plan)
        assert (modelled and modelled.arguments) == getattr(real, "arguments", None), each
    assert 10 < served < 35


def closed(rust, first):
    """The launches that the gaps lead to, until there are none."""
    launches = [first]
    while found := gaps(rust, parameters_of(first), [(each, "sm_90") for each in launches]):
        assert all(gap.launch for gap in found), found
        launches += [gap.launch for gap in found]
    return launches


FLOATS = ADD.replace("    let same_shapes", '    require_dtype("a", a, COMMON_FLOATS)?;\n    let same_shapes')


def test_gaps_lead_to_each_type_other_strides_and_a_second_tile():
    launches = closed(FLOATS.replace(".constant(tile)", ".constant(128)"), add())
    assert {each.args["a"].dtype for each in launches} == {"float16", "bfloat16", "float32"}
    assert len({each.args["TILE"] for each in launches}) == 2
    assert all(any(each.args[name].strides != (1,) for each in launches) for name in ("a", "b", "out"))


@pytest.mark.parametrize(
    "generic", ["if a.shape()[0] > 70_000 { 64 } else { tile }", "tile + 64 * (a.shape()[0] > 70_000) as i32"]
)
def test_a_generic_that_a_size_picks_is_a_gap(generic):
    rust = ADD.replace(".constant(tile)", f".constant({generic})").replace(", T: DType", "")
    rust = rust.replace("Array<T>", "Array<f32>").replace("ArrayMut<T>", "ArrayMut<f32>")
    strided = {name: replace(add().args[name], strides=(2,)) for name in ("a", "b", "out")}
    instances = [
        (each, "sm_90") for each in (add(), add(TILE=256, **strided), replace(add(TILE=512), grid=(2, 1, 1)))
    ]
    assert not gaps(rust.replace(generic, "tile"), parameters_of(add()), instances)
    large = [gap.launch.args for gap in gaps(rust, parameters_of(add()), instances)]
    assert all(args["a"].shape[0] > 70_000 for args in large)
    assert len({args["TILE"] for args in large}) == 2


def test_a_tuned_branch_is_a_gap_on_its_architecture():
    head = ADD[ADD.index("pub fn launch") : ADD.index("    require_rank")]
    call = "launch_untuned(grid, a, b, out, tile)"
    tuned = f'{head}if tile == 512 && runs_on("sm_100") {{ return Ok({call}?.occupancy(2)); }}\n{call}\n}}\n'
    rust = FLOATS.replace("pub fn launch", "fn launch_untuned") + tuned
    first, *_ = gaps(rust, parameters_of(add()), [(add(), "sm_90")])
    assert (first.launch.args["TILE"], first.arch) == (512, "sm_100")


def test_a_path_that_cannot_be_read_is_a_gap():
    rust = ADD.replace(
        "    let same_shapes", "    if tile > 4096 { return elsewhere!(); }\n    let same_shapes"
    )
    (gap,) = gaps(rust, parameters_of(add()), [(add(), "sm_90")])
    assert "cannot read" in gap.reason
    assert gap.launch is None

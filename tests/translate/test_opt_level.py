"""The decorator's `opt_level` reaches the assembler, for the original and for the port."""

from dataclasses import replace

from tests.support.arrays import floats

SOURCE = """\
import cuda.tile as ct

def double(x, out):
    ct.store(out, (ct.bid(0),), ct.load(x, (ct.bid(0),), (16,)) * 2)

leveled = ct.kernel(double, opt_level=ct.ByTarget(sm_100=3, sm_120=1, default=0))
usual = ct.kernel(double, opt_level=3, occupancy=2)
"""
LAUNCH = (2, floats(32), floats(32))


def test_both_sides_are_assembled_at_the_level_of_their_target_or_record(porting, toolchain, tmp_path):
    (tmp_path / "levels.py").write_text(SOURCE)
    assert porting("levels:usual", LAUNCH, root=tmp_path).facts.hints == {"default": {"occupancy": 2}}
    port = porting("levels:leveled", LAUNCH, root=tmp_path)
    launches = [port.launches[0], replace(port.launches[0], hints={"opt_level": 2})]
    build = toolchain.build(port.draft().rust, launches)
    for arch, level in {"sm_100": 3, "sm_120": 1, "sm_90": 0}.items():
        originals = [port.loader.compile(port.facts, launch, arch) for launch in launches]
        for programs in (originals, toolchain.lower(build, arch)):
            assert [program.opt_level for program in programs] == [level, 2]
    bytecode = originals[0].bytecode
    assert toolchain.assemble(bytecode, opt_level=0) != toolchain.assemble(bytecode)

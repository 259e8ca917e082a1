from workbench.toolchain.generics import ConstGenerics
from workbench.toolchain.results import Plan

RUST = """mod kernel {
    fn helper<const STEP: i32>(at: i32) -> i32 { at * STEP }
    fn shaped<const N: i32>() { arange::<N>(); }
    fn entry<
        T: ElementType,
        const TILE: i32,
        const GROUP: i32,
        const WIDE: i32,
        const ON: bool,
        const PIECE: i32,
    >(x: &Tensor<T, { [PIECE] }>) {
        let a = splat(helper::<GROUP>(1) + helper::<3>(2,), shape![TILE]);
        if ON { shaped::<WIDE>() }
    }
}
"""


def test_only_generics_that_bear_on_no_type_can_move():
    assert ConstGenerics(RUST).movable("entry") == [2, 4]


def test_they_become_the_last_parameters_of_the_entry_and_of_its_helpers():
    generics = ["f32", "8", "4", "16", "true", "2"]
    request = {"module": "kernel", "plan": {"generics": generics, "arguments": ["x"]}}
    rust, plan = ConstGenerics(RUST).moved(Plan("entry", (1, 1, 1), (), (), {}, {}, request), [2, 4])
    assert "fn helper(at: i32, STEP: i32)" in rust and "helper(1, GROUP) + helper(2, 3)" in rust
    assert "const TILE: i32, const WIDE: i32, const PIECE: i32>" in rust
    assert "[PIECE] }>, GROUP: i32, ON: bool) {" in rust.split("\n")[10]
    scalars = [{"scalar": ["i32", 1]}, {"scalar": ["bool", 1]}]
    assert plan.request["plan"] == {"generics": ["f32", "8", "16", "2"], "arguments": ["x", *scalars]}

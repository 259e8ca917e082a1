from dataclasses import replace

import pytest

from workbench.model.programs import Program
from workbench.toolchain import known_good
from workbench.toolchain.shipped import Sources

STORE = "out.store(left + right);"
FIRST = "let mut k: i32 = program_id(0); "


@pytest.mark.parametrize(
    ("wrong", "advice", "right"),
    [
        ("let s = left.shape();", "`shape()`", "let s = shape![TILE];"),
        ('println!("k");', "cuda_tile_print!", 'cuda_tile_print!("k");'),
        ("assert!(k >= 0i32);", "cuda_tile_assert!", 'cuda_tile_assert!(k >= 0i32, "text");'),
        ("k += 1i32;", "x = x + y", "k = k + 1i32;"),
        ("k = -k;", "0i32 - n", "k = 0i32 - k;"),
        ("let f: bool = !(k > 1i32);", "== false", "let f: bool = (k > 1i32) == false;"),
        ("k = match k { _ => 1i32 };", "`if` and `else`", "k = if k > 0i32 { 1i32 } else { 2i32 };"),
        ("k = k.min(3i32);", "found `min` in the standard library", "k = min(k, 3i32);"),
        ("let y: f32 = k as f32;", "let y: f32 = convert_scalar(x)", "let y: f32 = convert_scalar(k);"),
        ("let j: i32;", "first value", "let mut j: i32 = 0i32;"),
    ],
)
def test_a_cryptic_error_has_its_line_and_a_way_on_that_compiles(toolchain, wrong, advice, right):
    rust = Sources.read().text("known_good.rs")
    build = toolchain.build(rust, [known_good.LAUNCH])

    def lowered(statement):
        return toolchain.lower(replace(build, rust=rust.replace(STORE, FIRST + statement + STORE)))[0]

    problem = lowered(wrong)
    assert advice in problem.message.partition("\n")[2]
    assert STORE in rust.split("\n")[problem.rust_line - 1]
    assert isinstance(lowered(right), Program)

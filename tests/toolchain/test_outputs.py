"""A safe file reaches an output only in ways that stay within the block's pieces."""

import pytest

from tests.support.ports import ADD, VARIETY, add, line_of

STORE = "        out.store(left + right);\n"
TENSOR = "Tensor<T, { [N] }>"
READ = "load_tile(shape![TILE], [0i32])"


def helper(body, name="helper", parameter=f"y: &{TENSOR}"):
    return f"fn {name}<T: ElementType, const N: i32>({parameter}) {{\n{body}\n}}"


def edited(statements, items="", elsewhere=""):
    rust = ADD.replace(STORE, f"{statements}\n{STORE}")
    rust = rust.replace("    use cutile::core::*;\n", f"    use cutile::core::*;\n{items}\n")
    return f"{rust}#[cutile::module]\nmod other {{\n{elsewhere}\n}}\n"


STRAY = {
    "method": edited(f"out.{READ}; // HERE"),
    "constant condition": edited(f"if TILE == 3 {{ out.{READ}; }} // HERE"),
    "function": edited("load_tile(out, shape![TILE], [0i32]); // HERE"),
    "path": edited("Tensor::load_tile(&*out, shape![TILE], [0i32]); // HERE"),
    "raw name": edited(f"r#out.{READ}; // HERE"),
    "partition": edited("let view = out.partition(shape![TILE]); // HERE"),
    "mutable partition": edited("let view = out.partition_mut(shape![TILE]); // HERE"),
    "like another": edited("out.load_like(a); // HERE"),
    "pointer": edited("out.as_ptr(); // HERE"),
    "base": edited("get_tensor_base(out); // HERE"),
    "lanes of an input": edited("at1(out, arange::<4>()); // HERE"),
    "part of the tiles": edited("out.iter_indices_within([(0, program_id(0))]); // HERE"),
    "alias": edited(f"let y: &Tensor<T, {{ [TILE] }}> = &*out;\nlet z = (y);\nz.{READ}; // HERE"),
    "alias in a loop": edited(f"let y = a; for _ in 0..2 {{ y.{READ}; // HERE\nlet y = &*out; }}"),
    "hidden by an input": edited("{ let out = a; } // HERE"),
    "tuple": edited("let pair = (&*out, 1); // HERE"),
    "choice": edited("let y = if TILE == 3 { &*out } else { a }; // HERE"),
    "assignment": edited("let mut y = a;\ny = out; // HERE"),
    "macro": edited(f'cuda_tile_print!("{{}}", out.{READ}); // HERE'),
    "helper": edited("helper(out);", helper(f"y.{READ}; // HERE")),
    "helper's helper": edited("helper(out);", helper("inner(y);") + helper(f"y.{READ}; // HERE", "inner")),
    "other module": edited("crate::other::helper(out);", elsewhere=helper(f"y.{READ}; // HERE")),
    "cutile's store elsewhere": edited("helper(out);", elsewhere=helper("y.store(tile); // HERE")),
    "returned": edited("helper(out);", helper("y // HERE")),
    "helper under an allowed name": edited("stride(out); // HERE", helper("", "stride")),
    "helper under cutile's name": edited("load_tile(out); // HERE", elsewhere=helper("", "load_tile")),
    "import under an allowed name": edited(
        "load_own(out); // HERE", "use cutile::core::load_tile as load_own;"
    ),
    "own method": edited("out.shape(); // HERE", "trait Peek { fn shape(&self) {} }"),
    "type alias": edited(
        f"out.{READ}; // HERE", f"type Out<'a, T, const N: i32> = &'a mut {TENSOR};"
    ).replace("&mut Tensor<T, { [TILE] }>", "Out<T, TILE>"),
}
OWN = {
    "cutile's own": edited("let old = out.load() + load_tile_mut(out); store_tile(out, old);"),
    "sizes": edited('cuda_tile_assert!(out.shape()[0] > stride(out, 0), "out"); let stride = 1;'),
    "an input like it": edited("a.load_like(out); load_tile_like(a, &*out);"),
    "alias": edited("let y = &mut *out; store_own(y, [0], load_own(y, [0], shape![TILE], PLAIN), PLAIN);"),
    "helper": edited(
        "helper(a, out);", helper(f"x.{READ}; y.store(tile); helper(x, y);", parameter="x: X, y: Y")
    ),
    "mapped": VARIETY.replace("unsafe", ""),
}


@pytest.mark.parametrize("name", STRAY)
def test_a_use_that_may_leave_the_piece_is_found_at_its_line(toolchain, name):
    outline = toolchain.tools().outline(STRAY[name])
    assert not outline["safe"]
    assert {line for line, _ in outline["stray_uses"]} == {line_of("// HERE", STRAY[name])}


@pytest.mark.parametrize("name", OWN)
def test_uses_within_the_piece_are_safe(toolchain, name):
    outline = toolchain.tools().outline(OWN[name])
    assert (outline["safe"], outline["stray_uses"]) == (True, [])


def test_it_fails_the_build_although_no_launch_gets_there(toolchain):
    rust = ADD.replace(STORE, f"if TILE == 3 {{ let _: Tile<T, {{ [TILE] }}> = out.{READ}; }}\n{STORE}")
    build = toolchain.build(rust, [add()])
    (error,) = build.diagnostics
    assert (build.ok, build.safe, error.rust_line) == (False, False, line_of("TILE == 3", rust))
    assert "`load_tile` may reach another block's piece of the output `out`" in error.message


def test_a_file_that_declares_an_operation_of_its_own_is_not_safe(toolchain):
    raw = '#[cuda_tile::op(name = "cuda_tile.load_ptr_tko")]\nfn peek() {}'
    assert not toolchain.tools().outline(edited("", raw))["safe"]

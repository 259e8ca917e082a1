import pytest

from tests.support.forbidden_rust import FORBIDDEN, in_kernel, in_launcher
from workbench.agents.guard import new_unsafe, operator_refusals, refusals
from workbench.agents.prompting import built_in_example

PORT = built_in_example().rust


@pytest.mark.parametrize("name", FORBIDDEN)
def test_what_reaches_outside_is_refused(name):
    change, words = FORBIDDEN[name]
    assert any(words in refusal.text for refusal in refusals(change(PORT), PORT))


@pytest.mark.parametrize(
    "change",
    [
        in_launcher("// std::fs and include! are only words here"),
        in_launcher('require(rows != 0 && !(tile < 0), "no std::process::exit; #[path]")?;'),
        in_launcher('require(matches!(x.dtype(), "f16" | "f32"), &format!("{} rows", i32::MAX))?;'),
        in_launcher("let most = std::cmp::max(rows, x.shape().iter().copied().sum::<i32>());"),
        in_launcher("let all: Vec<&'static str> = Vec::<&str>::new(); let union = u32::try_from(tile);"),
        in_kernel("let r#static = assume_div_by::<_, 16>(band); let r#use = None::<scope::TileBlock>;"),
        in_kernel("let p: PointerTile<*mut T, { [] }> = get_tensor_base(x);"),
        lambda rust: rust.replace("true)]", "true, optimization_hints = (sm_90 = (occupancy = 2,),))]"),
        lambda rust: "#![allow(clippy::too_many_arguments)]\n" + rust,
    ],
)
def test_ordinary_code_is_allowed(change):
    assert change(PORT) != PORT
    assert refusals(change(PORT), PORT) == []


def test_a_refusal_names_its_line():
    rust = in_launcher("std::process::abort();")(PORT)
    (refusal,) = refusals(rust)
    assert "abort" in rust.split("\n")[refusal.line - 1]


def test_text_that_does_not_parse_is_refused_with_its_line():
    (refusal,) = refusals(PORT.replace("program_id(0);", "program_id(0;"))
    assert "program_id(0;" in refusal.text


def test_a_code_block_in_a_doc_comment_may_stay_but_not_change():
    documented = "//! ```\n//! let a = 1;\n//! ```\n" + PORT
    assert refusals(documented, documented) == []
    assert refusals(documented.replace("a = 1", "a = 2"), documented)


def test_only_new_unsafe_is_shown():
    rust = in_launcher('// unsafe\nlet a = unsafe { 1 };\nlet b = "unsafe";')(PORT)
    assert [use.text for use in new_unsafe(PORT, rust)] == ["let a = unsafe { 1 };"]
    assert len(new_unsafe("", PORT)) == 3


def test_the_comments_above_an_operators_own_kernel_are_guarded_too():
    assert not operator_refusals("// Plain.\nmod own {}\n")
    assert operator_refusals("// \u202e\nmod own {}\n")

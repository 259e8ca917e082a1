"""What the crate's files and modules are called, and what is read off a port's text."""

import pytest

from workbench.base.rust_syntax import unsafe_lines
from workbench.export.crate import crate_name, domain_checks
from workbench.export.modules import ModuleTree, in_the_crate, module_paths, needs_cutile
from workbench.export.ports import licence_header


@pytest.mark.parametrize(
    "paths",
    [
        {
            "gpt.kernels.attention:causal_attention_kernel": "attention::causal",
            "gpt.kernels.mlp:_up": "mlp::up",
        },
        {"softmax:_softmax_kernel": "softmax", "softmax:softmax_kernel_tma": "softmax::tma"},
        {"a.ops.rope:rope_4d": "ops::rope::rope_4d", "a.suites.rope:rope": "suites::rope"},
        {"m:add": "m::add", "m:add_kernel": "m::add_kernel", "m:_add": "m::add_2"},
        {"launcher:loop": "launcher_::loop_", "lib:port": "lib_::port_", "3d:make(n=2)": "_3d::make_n_2"},
    ],
)
def test_modules_follow_the_python_s_and_never_meet(paths):
    assert {kernel: "::".join(path) for kernel, path in module_paths(list(paths)).items()} == paths


def test_a_port_with_others_in_its_module_has_a_file_of_its_own():
    homes = dict(ModuleTree.of({"a": ("m",), "b": ("m", "tma"), "c": ("n",)}).homes())
    assert homes == {"a": ("m", "port"), "b": ("m", "tma"), "c": ("n",)}


PORT = """//! é
/// The kernel.
#[allow(unused)]
#[cutile::module]
mod kernel {
    use crate::helpers::*;
    use cutile::core::*;
}
fn launch() { crate::check("crate::x"); Launch::new(kernel::__module_ast_self) }
"""


def test_a_port_gains_two_lines_for_each_module_and_keeps_its_paths():
    added = 'crate::runtime::embedded!(kernel, M_ADD);\n#[cfg(feature = "jit")]\n/// The'
    moved = PORT.replace("crate::h", "crate::m::add::h").replace("crate::c", "crate::m::add::c")
    assert in_the_crate(PORT, ("m", "add"), "m_add") == moved.replace("/// The", added)


@pytest.mark.parametrize("host", ["", "const A: i32 = kernel::TILE;", "use cutile::half::f16;"])
def test_host_code_that_needs_cutile_is_found(host):
    assert needs_cutile(PORT + host) == (10 if host else None)


@pytest.mark.parametrize(
    ("folder", "name"),
    [
        ("My Kernels.v2", "my_kernels_v2"),
        ("crate", "ported_crate"),
        ("3d", "ported_3d"),
        ("cutile", "ported_cutile"),
        ("é", "ported"),
    ],
)
def test_any_folder_gives_a_name_that_cargo_takes(tmp_path, folder, name):
    assert crate_name(tmp_path / folder) == name


def test_only_a_legal_notice_is_carried_over():
    assert (
        licence_header("\ufeff# -*- coding: utf-8 -*-\r\n# Licensed so.\r\n#\r\n#! x\r\nimport a # b")
        == "// Licensed so.\n"
    )
    assert licence_header("# Fast kernels.\nimport a\n# Copyright\n") == ""


def test_the_report_reads_code_and_not_comments_or_strings():
    rust = """fn launch() {
        /* unsafe: require(old, "gone")?; */
        require(
            n < 4, // small
            "n // 2 is unsafe (see f()?;)",
        )?;
        let note = "//"; unsafe { go() }
    }"""
    assert domain_checks(rust) == ['require(n < 4, "n // 2 is unsafe (see f()?;)")?;']
    assert unsafe_lines(rust) == [7]

"""What the model is given of a kernel that the rules refuse."""

from dataclasses import replace

from tests.support.model_server import ModelServer, Reply
from tests.support.workspaces import ON_CPU, port, replace_in, write_sources


def test_the_model_gets_the_rest_of_the_rules_draft(toolchain, tmp_path):
    sources = write_sources(tmp_path / "sources")
    # cuda.tile computes this, and the rules give up on it.
    slow = "ct.static_eval(max(n for n in range(2_100_000)))"
    replace_in(sources / "blend.py", "mixed * mixed", f"mixed * mixed + (\n        {slow}\n    )")
    replace_in(sources / "shading.py", "def darken", "import cuda.tile as ct\n\n\ndef darken")
    replace_in(sources / "shading.py", "return tile * 0.5", f"_ = {slow}\n    return tile * 0.5")
    with ModelServer([Reply(status=401)]) as server:
        options = replace(ON_CPU, model=server.model, api_base=server.api_base)
        (status,) = port(tmp_path / "ports", sources / "blend.py", options=options).statuses
    assert server.prompts, status.message
    rust = server.prompts[0].partition("# The current Rust file")[2]
    assert "// STAND-IN for `squared = mixed * mixed + ct.static_eval(" in rust
    assert "// STAND-IN for `_ = ct.static_eval(" in rust
    assert all(kept in rust for kept in ("left + right", "mixed * mixed", "fn darken", "fn launch"))
    assert (status.verdict, status.rust) == ("unsupported", None)

from dataclasses import replace
from pathlib import Path

import pytest

from workbench.base.jobs import Job
from workbench.model.facts import KernelRef
from workbench.model.launches import Launch
from workbench.source.loader import KernelLoader
from workbench.source.signature import check_launch
from workbench.translate.translator import translate
from workbench.verify.checks.proving import prove_trial
from workbench.verify.checks.searching import Search
from workbench.verify.examination import Examination
from workbench.verify.judge import examine, judge
from workbench.verify.options import Options
from workbench.verify.render import render_report

KERNELS = Path(__file__).with_name("kernels")


class Porting:
    """A kernel with its launches, each given as `(grid, *arguments)`."""

    def __init__(self, loader, toolchain, kernel, launches, root):
        self.loader, self.toolchain = loader, toolchain
        self.facts = loader.facts(KernelRef(kernel, str(root)))
        self.launches = [self.launch(*each) for each in launches]

    def launch(self, grid, *values):
        names = [parameter.name for parameter in self.facts.parameters]
        buffers = iter(range(1000))

        def placed(value):
            if isinstance(value, list):
                return tuple(map(placed, value))
            return value(next(buffers)) if callable(value) else value

        args = dict(zip(names, map(placed, values), strict=True))
        sizes = grid if isinstance(grid, tuple) else (grid,)
        return check_launch(self.facts, Launch(self.facts.kernel, (*sizes, 1, 1)[:3], args))

    def draft(self, plan=None):
        return translate(self.facts, self.launches, plan)

    def judge(self, draft, launches=None, arch="sm_90"):
        """The whole search is dear. So the given launches are proved, or else get a few draws."""
        launches, options = launches or self.launches, Options(device="cpu", archs=(arch,))
        tools = {"loader": self.loader, "toolchain": self.toolchain, "line_map": draft.line_map}
        session = Examination(self.facts, draft.rust, **tools, options=options, job=Job())
        given = examine(session, launches, derive=False).given
        if all(each.report.verdict == "passed" for each in given) and any(
            prove_trial(session, each, arch).obstacle for each in given
        ):
            Search(session, given).glance()
            assert not session.has_failed, session.diagnostics
        options = replace(options, derive="fn launch_auto" in draft.rust)
        return judge(self.facts, launches, draft.rust, **tools, not_ported=draft.not_ported, options=options)

    def assert_passes(self, draft=None, launches=None, arch="sm_90"):
        draft = draft or self.draft()
        report = self.judge(draft, launches, arch)
        story = render_report(report, draft.rust, self.facts.files)
        assert [launch.verdict for launch in report.launches] == ["passed"] * len(report.launches), story
        assert report.verdict == "passed", story
        assert not report.diagnostics, story
        assert not draft.not_ported
        return report


@pytest.fixture(scope="session")
def porting(toolchain):
    with KernelLoader() as loader:
        yield lambda kernel, *launches, root=KERNELS: Porting(loader, toolchain, kernel, launches, root)

from workbench.gpu.figures import describe_speedups, describe_timing
from workbench.model.reports import Report, Timing


def test_a_time_comes_with_its_interval_and_its_context():
    timing = Timing(3, 2.0, 1.0, (1.9, 2.1), (0.5, 2.5), (0.8, 4.0), 4_000_000_000, 4100.0, 2, 9.25)
    assert describe_timing(timing) == [
        "Python  2 ms [1.9, 2.1], 2,000 GB/s",
        "Rust    1 ms [0.5, 2.5], 4,000 GB/s (a plain copy: 4,100 GB/s)",
        "speedup 2.000 [0.800, 4.000] on launch 3, inconclusive",
        "host    9.2 µs for a launch from Rust",
        "Other processes on the card: 2.",
    ]


def test_the_mean_is_geometric_and_leaves_out_what_was_not_timed():
    reports = [Report("a", "passed", timing=Timing(0, 8, 1)), Report("b", "passed", timing=Timing(0, 1, 2))]
    summary = describe_speedups([*reports, Report("c", "passed")])
    assert summary == "Speedup over 2 kernels: geometric mean 2.000, lowest 0.500 (b)"
    assert describe_speedups(reports[:1]) is None

"""Times as text for a person."""

from collections.abc import Sequence
from statistics import geometric_mean

from workbench.model.reports import Report, Timing


def describe_timing(timing: Timing) -> list[str]:
    if timing.on_host:
        return _describe_host_times(timing)

    def side(name: str, milliseconds: float, interval: tuple[float, float] | None) -> str:
        spread = f" [{interval[0]:.4g}, {interval[1]:.4g}]" if interval else ""
        rate = f", {timing.bytes / milliseconds / 1e6:,.0f} GB/s" if timing.bytes and milliseconds else ""
        rate += f", {timing.flops / milliseconds / 1e9:,.1f} TFLOP/s" if timing.flops and milliseconds else ""
        return f"{name:<8}{milliseconds:.4g} ms{spread}{rate}"

    lines = [
        side("Python", timing.python_ms, timing.python_interval),
        side("Rust", timing.rust_ms, timing.rust_interval),
    ]
    yardsticks = [f"a plain copy: {timing.copy_gb_s:,.0f} GB/s"] if timing.copy_gb_s else []
    yardsticks += [f"cuBLAS in float16: {timing.cublas_tflops:,.0f} TFLOP/s"] if timing.cublas_tflops else []
    lines[-1] += f" ({'; '.join(yardsticks)})" if yardsticks else ""
    if (interval := timing.speedup_interval) and timing.rust_ms:
        doubt = ", inconclusive" if timing.inconclusive else ""
        speedup = timing.python_ms / timing.rust_ms
        lines.append(
            f"speedup {speedup:.3f} [{interval[0]:.3f}, {interval[1]:.3f}] on launch {timing.index}{doubt}"
        )
    if timing.host_us:
        lines.append(f"host    {timing.host_us:.1f} µs for a launch from Rust")
    if timing.other_processes:
        lines.append(f"Other processes on the card: {timing.other_processes}.")
    return lines


def _describe_host_times(timing: Timing) -> list[str]:
    def side(name: str, milliseconds: float, interval: tuple[float, float] | None) -> str:
        spread = f" [{1e3 * interval[0]:.1f}, {1e3 * interval[1]:.1f}]" if interval else ""
        return f"{name:<8}{1e3 * milliseconds:.1f} µs{spread} on the host, for call {timing.index}"

    return [
        side("Python", timing.python_ms, timing.python_interval),
        side("Rust", timing.rust_ms, timing.rust_interval),
    ]


def describe_speedups(reports: Sequence[Report], of: str = "kernels") -> str | None:
    speedups = {report.kernel: report.speedup for report in reports if report.speedup}
    if len(speedups) < 2:
        return None
    slowest = min(speedups, key=speedups.__getitem__)
    return (
        f"Speedup over {len(speedups)} {of}: geometric mean {geometric_mean(speedups.values()):.3f}, "
        f"lowest {speedups[slowest]:.3f} ({slowest})"
    )

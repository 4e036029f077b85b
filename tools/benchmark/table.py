"""The benchmark's result table."""

from tools import markdown
from tools.benchmark.flops import measure_peak_throughput
from tools.processes import ResourceUsage
from wsseg_tf.models.precision import resolve_precision


class ResultTable:
    """Prints each measurement as a row of a Markdown table.

    Attributes:
        precision: The dtype that wsseg selects on this machine.
    """

    def __init__(self) -> None:
        """Measures the peak matmul throughput, and prints it and the header."""
        self.precision = resolve_precision("auto")
        self._peak_throughput = measure_peak_throughput(self.precision)
        gigaflops = self._peak_throughput / 1e9
        print(f"Peak matmul throughput: {gigaflops:.0f} GFLOP/s in {self.precision}.")
        print("Each process has its wall time, its CPU time and its peak memory.\n")
        markdown.print_header(
            "Measurement", "wsseg", "Baseline", "Speed-up", "Fraction of peak matmul throughput"
        )

    def print_usage(
        self,
        title: str,
        usage: ResourceUsage,
        baseline_usage: ResourceUsage | None = None,
        flop_count: float | None = None,
    ) -> None:
        """Prints a row of times and memory.

        Args:
            title: What was measured.
            usage: Of wsseg.
            baseline_usage: Of the baseline. The speed-up is the ratio of the wall times.
            flop_count: The operations in the matmuls of wsseg's trunk.
        """
        baseline_text = ""
        speed_up = ""
        if baseline_usage is not None:
            baseline_text = _format_usage(baseline_usage)
            speed_up = f"{baseline_usage.wall_seconds / usage.wall_seconds:.2f}"
        peak_fraction = ""
        if flop_count is not None:
            peak_fraction = f"{flop_count / usage.wall_seconds / self._peak_throughput:.0%}"
        markdown.print_row(title, _format_usage(usage), baseline_text, speed_up, peak_fraction)

    def print_scores(self, title: str, score: float | None, baseline_score: float | None) -> None:
        """Prints a row of two scores in percent. None, an undefined score, is an empty cell."""
        cells = ["" if value is None else f"{value:.2f}" for value in (score, baseline_score)]
        markdown.print_row(title, *cells, "", "")


def _format_usage(usage: ResourceUsage) -> str:
    wall_time = _format_seconds(usage.wall_seconds)
    cpu_time = _format_seconds(usage.cpu_seconds)
    return f"{wall_time}, {cpu_time} CPU, {usage.peak_gigabytes:.2f} GB"


def _format_seconds(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds < 10 else f"{seconds:,.0f} s"

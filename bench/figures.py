"""What a row of the benchmark yields, and how it reads in a table."""
import statistics
from dataclasses import asdict, dataclass, field
from typing import Any, Iterable, Optional, Sequence


def quartiles(values: Sequence[float]) -> tuple[float, float, float]:
    if len(values) == 1:
        return values[0], values[0], values[0]
    low, median, high = statistics.quantiles(values, n=4, method="inclusive")
    return low, median, high


def duration(ms: float) -> str:
    return f"{ms / 1000:.2f} s" if ms >= 1000 else f"{ms:.0f} ms" if ms >= 100 else f"{ms:.3g} ms"


def megabytes(size: float) -> str:
    return f"{size / 1e6:,.0f} MB" if size >= 1e8 else f"{size / 1e6:.1f} MB"


def ratio_text(ratio: float) -> str:
    return f"{ratio:.3f}" if ratio < 0.1 else f"{ratio:.2f}"


@dataclass
class Comparison:
    """Times in milliseconds. The n-th of `ours` and of `theirs` were taken in the same round."""
    what: str
    against: str
    ours: list[float]
    theirs: list[float]
    limit: Optional[float] = None
    aim: Optional[float] = None
    slack_ms: float = 0

    def ratios(self) -> tuple[float, float, float]:
        return quartiles([ours / theirs for ours, theirs in zip(self.ours, self.theirs)])

    def allowed(self) -> Optional[float]:
        """The limit as a plain ratio."""
        return None if self.limit is None else self.limit + self.slack_ms / statistics.median(self.theirs)

    def cells(self) -> list[str]:
        low, median, high = self.ratios()
        allowed = self.allowed()
        target = outcome = ""
        if allowed is not None:
            target = f"≤ {self.limit:g}" + (f", plus {self.slack_ms:g} ms" if self.slack_ms else "")
            outcome = "met" if median <= allowed else "**missed**"
        if self.aim:
            target += f"; aim {self.aim:g}"
            outcome += "" if median <= self.aim else "; aim missed"
        return [self.what, duration(statistics.median(self.ours)),
                f"{self.against}: {duration(statistics.median(self.theirs))}",
                ratio_text(median) + (f" ({ratio_text(low)}–{ratio_text(high)})" if len(self.ours) > 1 else ""),
                target, outcome]


@dataclass
class Count:
    what: str
    measured: str
    target: str = ""
    met: bool = True

    def cells(self) -> list[str]:
        return [self.what, self.measured, self.target, "" if not self.target else "met" if self.met else "**missed**"]


@dataclass
class Result:
    comparisons: list[Comparison] = field(default_factory=list)
    counts: list[Count] = field(default_factory=list)
    table: list[list[str]] = field(default_factory=list)  # of the row's own, header first
    data: dict[str, Any] = field(default_factory=dict)  # for the projection and the plot
    untried: str = ""
    load: float = 0  # the machine's load average when the row began

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @staticmethod
    def from_json(fields: dict[str, Any]) -> "Result":
        result = Result(**fields)
        result.comparisons = [Comparison(**each) for each in fields["comparisons"]]
        result.counts = [Count(**each) for each in fields["counts"]]
        return result


def markdown(rows: Sequence[Sequence[str]]) -> str:
    lines = ["| " + " | ".join(row) + " |" for row in rows]
    return "\n".join([lines[0], "|" + "---|" * len(rows[0]), *lines[1:]])


def times_table(results: Iterable[Result]) -> list[list[str]]:
    return [["What", "Ours", "Against", "Ratio (quartiles)", "Target", "Result"],
            *(comparison.cells() for result in results for comparison in result.comparisons)]


def counts_table(results: Iterable[Result]) -> list[list[str]]:
    return [["What", "Measured", "Target", "Result"], *(count.cells() for result in results for count in result.counts)]

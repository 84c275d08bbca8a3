"""What a suite returns, and its JSON and text forms."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class Row:
    """One figure. Without a target, `met` is None."""

    what: str
    beside: str
    value: float
    unit: str
    target: str = ""
    met: bool | None = None

    @classmethod
    def at_least(cls, limit: float, what: str, beside: str, value: float, unit: str) -> "Row":
        """A figure that should reach `limit`."""
        return cls(what, beside, value, unit, f"at least {quantity(limit, unit)}", value >= limit)

    @classmethod
    def at_most(cls, limit: float, what: str, beside: str, value: float, unit: str) -> "Row":
        """A figure that should stay within `limit`."""
        return cls(what, beside, value, unit, f"at most {quantity(limit, unit)}", value <= limit)


@dataclass(frozen=True)
class Plot:
    """Named series with one value for each of `x`: numbers for lines, labels for bars. `name` names the file."""

    name: str
    title: str
    x_label: str
    y_label: str
    x: Sequence[float] | Sequence[str]
    series: Mapping[str, Sequence[float]]
    kind: Literal["lines", "bars"] = "lines"
    # The axes that are logarithmic: "", "x", "y" or "xy".
    log: str = ""
    # A value to mark on the y axis.
    target: float | None = None


@dataclass(frozen=True)
class Report:
    """A suite's results. `details` holds settings and raw measurements, for the JSON file only."""

    rows: Sequence[Row]
    plots: Sequence[Plot] = ()
    details: Mapping[str, Any] = field(default_factory=dict)

    def as_json(self) -> dict[str, Any]:
        """Plain data."""
        return asdict(self)

    def table(self) -> str:
        """The rows in Markdown, with aligned columns."""
        verdicts = {True: "yes", False: "NO", None: ""}
        lines = [("What", "Beside", "Measured", "Target", "Met")]
        lines += [
            (row.what, row.beside, quantity(row.value, row.unit), row.target, verdicts[row.met]) for row in self.rows
        ]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        lines.insert(1, tuple("-" * width for width in widths))
        return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def quantity(value: float, unit: str) -> str:
    """Such as "0.95x", "99.5%" or "1,024 KiB"."""
    number = f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}" if abs(value) < 10 else f"{value:.4g}"
    return f"{number}{unit}" if unit in ("", "x", "%") else f"{number} {unit}"

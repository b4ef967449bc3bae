"""An experiment's results, as a Markdown table and a plot; and the test of their significance."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import cycle

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import binomtest

COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9", "#555555")


@dataclass(frozen=True)
class Report:
    title: str
    corner: str  # what the columns are
    columns: Sequence[str]
    errors: Mapping[str, Sequence[float]]  # percent; these rows are plotted too
    details: Mapping[str, Sequence[str]] = field(default_factory=dict)
    ordered: bool = True  # whether the columns form a scale, to draw lines along

    def markdown(self) -> str:
        rows = [
            [self.corner, *self.columns],
            ["---", *["--:"] * len(self.columns)],
            *([name, *(f"{value:.1f}" for value in row)] for name, row in self.errors.items()),
            *([name, *row] for name, row in self.details.items()),
        ]
        return f"### {self.title}\n\n" + "".join(f"| {' | '.join(row)} |\n" for row in rows)

    def png(self) -> bytes:
        figure = Figure(figsize=(6.4, 3.6), layout="constrained")
        axes, places = figure.subplots(), np.arange(len(self.columns))
        width = 0.8 / len(self.errors)
        for n, ((name, row), colour) in enumerate(zip(self.errors.items(), cycle(COLOURS))):
            if self.ordered:
                axes.plot(row, label=name, color=colour, marker="os^vD"[n % 5], markersize=4)
            else:
                axes.bar(places - 0.4 + (n + 0.5) * width, row, width, label=name, color=colour)
        tilt: dict = {} if self.ordered else {"rotation": 25, "ha": "right"}
        axes.set_xticks(places, self.columns, **tilt)
        axes.set(xlabel=self.corner, ylabel="errors, %", ylim=(0, None))
        axes.set_title(self.title, fontsize=10)
        axes.grid(axis="y", alpha=0.3)
        axes.legend(frameon=False, fontsize=8, loc="upper left", bbox_to_anchor=(1, 1))
        picture = io.BytesIO()
        figure.savefig(picture, format="png", dpi=90, metadata={"Software": None})
        return picture.getvalue()


def mcnemar(wrong: np.ndarray, other_wrong: np.ndarray) -> float:
    """The exact two-sided p-value that two systems err equally often (Reikeras 5.4.8)."""
    disagreements = int((wrong != other_wrong).sum())
    only_first = int((wrong & ~other_wrong).sum())
    return binomtest(only_first, disagreements).pvalue if disagreements else 1.0


def p_values(wrong: Sequence[np.ndarray], other_wrong: Sequence[np.ndarray]) -> list[str]:
    values = (mcnemar(*pair) for pair in zip(wrong, other_wrong, strict=True))
    return ["<0.001" if p < 0.001 else f"{p:.3f}" for p in values]


def percentages(wrong: Sequence[np.ndarray]) -> list[float]:
    return [100 * float(np.mean(cases)) for cases in wrong]

"""A run as a picture: each stage's times, and the load and the delays against their limits."""

import io

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rtavsr.profiling.report import ProfileReport, final_delays, frame_times
from rtavsr.profiling.run import ProfileRun

_BLUE, _RED = "#0072B2", "#D55E00"
_QUANTILES = {
    "p50": (_BLUE, "o"),
    "p95": ("#009E73", "s"),
    "p99": ("#E69F00", "^"),
    "max": (_RED, "x"),
}


def plot_profile(run: ProfileRun, report: ProfileReport, file_format: str) -> bytes:
    figure = Figure(figsize=(11, 5.5), layout="constrained")
    panels = figure.subplot_mosaic([["stages", "load"], ["stages", "delay"]])
    _plot_stages(panels["stages"], report)

    load, delay = panels["load"], panels["delay"]
    times, (ends, waits) = frame_times(run), final_delays(run).T
    load.bar(np.arange(len(times)), times, width=0.9, align="edge", color=_BLUE)
    load.set(title="Engine time for each 10 ms of input", ylabel="ms")
    delay.plot(ends, 1000 * waits, "o", color=_BLUE)
    delay.set(title="From the end of speech to the final", ylabel="ms", xlabel="time, s")
    for panel, limit in ((load, report.budget.frame_ms), (delay, report.budget.delay_ms)):
        panel.axhline(limit, color=_RED, linestyle="--", label="budget")
        panel.set(xlim=(0, len(times)), ylim=(0, 1.25 * max(limit, panel.get_ylim()[1])))
        panel.legend(loc="upper right", frameon=False)

    picture = io.BytesIO()
    figure.savefig(picture, format=file_format, dpi=110)
    return picture.getvalue()


def _plot_stages(panel: Axes, report: ProfileReport) -> None:
    names, spreads = list(report.stages_ms), report.stages_ms.values()
    panel.hlines(names, [s.p50 for s in spreads], [s.max for s in spreads], color="#BBBBBB")
    for quantile, (colour, marker) in _QUANTILES.items():
        times = [getattr(spread, quantile) for spread in spreads]
        panel.plot(times, names, marker, color=colour, markersize=5, label=quantile)
    panel.set(title="Each stage's own time", xlabel="ms a call", xscale="log")
    panel.invert_yaxis()
    panel.grid(axis="x", alpha=0.3)
    panel.legend(loc="upper center", bbox_to_anchor=(0.5, -0.1), ncols=4, frameon=False)

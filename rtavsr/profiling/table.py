"""A report as plain text."""

from rtavsr.profiling.report import ProfileReport
from rtavsr.profiling.start_up import StartUp


def format_report(report: ProfileReport, start_up: StartUp) -> str:
    return "\n".join(
        [*_stage_lines(report), "", *_figure_lines(report, start_up), *_verdict(report)]
    )


def _stage_lines(report: ProfileReport) -> list[str]:
    total = sum(spread.total for spread in report.stages_ms.values())
    headings = "".join(
        f"{heading:>9}" for heading in ("calls", "p50", "p95", "p99", "max", "share")
    )
    lines = [f"{'stage, ms a call':22}{headings}"]
    for name, spread in report.stages_ms.items():
        times = "".join(f"{t:9.3f}" for t in (spread.p50, spread.p95, spread.p99, spread.max))
        lines.append(f"{name:22}{spread.count:9}{times}{spread.total / total:9.1%}")
    return lines


def _figure_lines(report: ProfileReport, start_up: StartUp) -> list[str]:
    budget, delay, memory = report.budget, report.delay_ms, report.memory_mb
    face = "a face was tracked" if report.saw_a_face else "no face was tracked"
    steps = ", ".join(f"{name} {seconds:.2f}" for name, seconds in start_up.steps.items())
    figures = {
        "input": f"{report.input_seconds:.1f} s; {face}",
        "real-time factor": (
            f"{report.real_time_factor:.4f}; the whole process took {report.process_load:.1%} "
            "of a core"
        ),
        "time a frame": (
            f"{report.frame_ms:.3f} ms in the busiest second; budget {budget.frame_ms:g}"
        ),
        "speech to final": (
            f"p50 {delay.p50:.0f}, p95 {delay.p95:.0f}, p99 {delay.p99:.0f}, "
            f"max {delay.max:.0f} ms (n = {delay.count}); budget {budget.delay_ms:g}"
            if delay
            else "not measured: no command was recognised before the input ended"
        ),
        "memory": f"{memory['highest']:.0f} MB at most; {memory['end'] - memory['start']:+.1f} MB "
        "over the run",
        "start-up": f"{start_up.warm:.2f} s warm; {start_up.first:.2f} s on the first try",
        "": steps,
    }
    return [f"{name:22}{text}" for name, text in figures.items()]


def _verdict(report: ProfileReport) -> list[str]:
    machine = f"This machine ({report.machine})"
    held = f"{machine} holds the budget" + ("." if report.delay_ms else "'s time a frame.")
    return ["", *([f"{machine} misses the budget: {way}." for way in report.missed] or [held])]

"""`rtavsr inspect`."""

import json
from pathlib import Path
from typing import Any

import click

from rtavsr.cli.options import json_option
from rtavsr.model.file import BUNDLED_MODEL, read_model
from rtavsr.model.model import Stream


@click.command()
@click.argument("path", type=click.Path(path_type=Path), default=BUNDLED_MODEL, metavar="[MODEL]")
@json_option
def command(path: Path, as_json: bool) -> None:
    """Check a model or checkpoint, and describe it. Default: the bundled model."""
    kind, model = read_model(path)
    facts: dict[str, Any] = {
        "kind": kind,
        "bytes": path.stat().st_size,
        "fusion": model.topology.fusion,
        "asynchrony": model.topology.asynchrony,
        "frames_a_second": round(1 / model.frame_seconds),
        "states": model.topology.state_count,
        "audio": _describe(model.audio),
        "video": model.video and _describe(model.video),
        "training": model.report,
        "words": model.words,
        "grammar": model.grammar,
    }
    click.echo(json.dumps(facts) if as_json else "\n".join(_lines(facts)))


def _describe(stream: Stream) -> dict[str, Any]:
    layers = [len(stream.projection.weights[0]), *map(len, stream.projection.biases)]
    return {"projection": layers, "gaussians": len(stream.mixtures.means)}


def _lines(facts: dict[str, Any], indent: str = "") -> list[str]:
    lines = []
    for name, value in facts.items():
        label = f"{indent}{name.replace('_', ' ')}:"
        if isinstance(value, dict):
            lines += [label, *_lines(value, indent + "  ")]
        elif isinstance(value, list | tuple):
            lines.append(f"{label} {' '.join(map(str, value))}")
        elif "\n" in str(value):
            lines += [label, *(f"{indent}  {line}" for line in value.splitlines() if line)]
        else:
            lines.append(f"{label} {'none' if value is None else value}")
    return lines

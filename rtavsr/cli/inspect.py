"""`rtavsr inspect`."""

import json
from pathlib import Path
from typing import Any

import click

from rtavsr.cli.options import json_option
from rtavsr.model.file import BUNDLED_MODEL, read_model
from rtavsr.model.model import Stream

MEANINGS = {
    "fusion": "how voice and lips are joined; chmm is a coupled hidden Markov model",
    "asynchrony": "steps that the lips may be ahead of the voice, or behind",
    "states": "sounds that the model tells apart",
    "projection": "layer sizes of the network that makes this stream's features",
    "blocks": "further layers in it, which remember the past",
    "gaussians": "that describe those features, over all states",
    "phones": "in which any typed word is spelled",
    "words": "learnt whole, from recordings",
    "lip_words": "typed words whose lips have states of their own",
    "visemes": "the lips of every other word",
    "enrolled_takes": "from which one face's lips have been learnt",
}


@click.command()
@click.argument("path", type=click.Path(path_type=Path), default=BUNDLED_MODEL, metavar="[MODEL]")
@json_option
def command(path: Path, as_json: bool) -> None:
    """Check a model or checkpoint, and describe it. Default: the bundled model."""
    kind, model = read_model(path)
    reading = model.lip_reading
    facts: dict[str, Any] = {
        "kind": kind,
        "bytes": path.stat().st_size,
        "fusion": model.topology.fusion,
        "asynchrony": model.topology.asynchrony,
        "frames_a_second": round(1 / model.frame_seconds),
        "states": model.audio.mixtures.state_count,
        "audio": _describe(model.audio),
        "video": model.video and _describe(model.video),
        "visemes": reading and _describe(Stream(reading.projection, reading.mixtures)),
        "enrolled_takes": reading and reading.enrolled and reading.enrolled.commands,
        "training": model.report,
        "phones": model.topology.phones and model.topology.phones.names,
        "words": model.words,
        "lip_words": list(model.topology.lip_words),
        "grammar": model.grammar,
    }
    click.echo(json.dumps(facts) if as_json else "\n".join(_lines(facts)))


def _describe(stream: Stream) -> dict[str, Any]:
    layers = [len(stream.projection.weights[0]), *map(len, stream.projection.biases)]
    blocks = len(stream.projection.blocks.dilations) if stream.projection.blocks else 0
    return {"projection": layers, "blocks": blocks, "gaussians": len(stream.mixtures.means)}


def _lines(facts: dict[str, Any], indent: str = "") -> list[str]:
    lines = []
    for name, value in facts.items():
        meaning = f" ({MEANINGS[name]})" if name in MEANINGS else ""
        label = f"{indent}{name.replace('_', ' ')}{meaning}:"
        if isinstance(value, dict):
            lines += [label, *_lines(value, indent + "  ")]
        elif isinstance(value, list | tuple):
            lines.append(f"{label} {' '.join(map(str, value)) or 'none'}")
        elif "\n" in str(value):
            lines += [label, *(f"{indent}  {line}" for line in value.splitlines() if line)]
        else:
            lines.append(f"{label} {'none' if value is None else value}")
    return lines

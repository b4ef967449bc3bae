"""Options that several commands share."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

model_option = click.option(
    "--model",
    type=click.Path(path_type=Path),
    metavar="MODEL.rtav",
    help="The model to use. Default: the bundled one.",
)
grammar_option = click.option(
    "--grammar",
    metavar="NAME|FILE",
    help="grid, digit, digits, spell, a JSGF file or a list of phrases. Default: the model's own.",
)
threshold_option = click.option(
    "--threshold",
    type=click.FloatRange(0, 1),
    default=0.5,
    show_default=True,
    help="Reject commands with less confidence than this.",
)
streams_option = click.option(
    "--streams",
    type=click.Choice(["av", "audio", "video"]),
    default="av",
    show_default=True,
    help="Use voice and lips, or only one of them.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")
seed_option = click.option(
    "--seed", type=click.IntRange(0), default=0, show_default=True, help="Of all random choices."
)


def writable(_context: click.Context, _option: click.Parameter, path: Path | None) -> Path | None:
    """Check an output's folder now, not after minutes of work."""
    if path and not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise click.BadParameter(f"cannot write in the folder {path.parent}")
    return path


def output_option(metavar: str) -> Callable[..., Any]:
    kind = click.Path(dir_okay=False, path_type=Path)
    return click.option(
        "-o",
        "--output",
        required=True,
        type=kind,
        metavar=metavar,
        callback=writable,
        help="The file to write.",
    )

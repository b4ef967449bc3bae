"""Options that several commands share."""

from pathlib import Path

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

"""`rtavsr export`."""

from pathlib import Path

import click

from exporters.rtav import PRECISIONS, export_model
from rtavsr.cli.options import output_option
from rtavsr.model.file import read_model


@click.command()
@click.argument("checkpoint", type=click.Path(path_type=Path))
@output_option("MODEL.rtav")
@click.option(
    "--precision",
    type=click.Choice(PRECISIONS),
    default="f32",
    show_default=True,
    help="How the large arrays are stored.",
)
def command(checkpoint: Path, output: Path, precision: str) -> None:
    """Prune a checkpoint, and write it as one flat model file."""
    _, model = read_model(checkpoint)
    export_model(model, output, precision)
    size = output.stat().st_size / 1e6
    kept = f"{model.pruned().component_count} of {model.component_count} Gaussians"
    click.echo(f"Wrote {output}: {size:.2f} MB, {kept}.", err=True)

"""The recordings that `train` and `adapt` take beside the takes."""

from collections.abc import Sequence
from pathlib import Path

import click

from rtavsr.capture.media import read_audio
from rtavsr.errors import RtavsrError
from rtavsr.training.corpus.manifest import load_clips
from rtavsr.training.pipeline import Sources

noise_option = click.option(
    "--noise",
    "noises",
    multiple=True,
    type=click.Path(path_type=Path),
    help="A recording of noise to train in, beside synthetic ones. Repeatable.",
)
other_speech_option = click.option(
    "--other-speech",
    multiple=True,
    type=click.Path(path_type=Path),
    metavar="MANIFEST",
    help="Talk that holds no command, to train against; needs no transcripts.",
)


def load_sources(
    manifests: Sequence[Path], other_speech: Sequence[Path], noises: Sequence[Path]
) -> Sources:
    sources = Sources(
        clips=load_clips(manifests),
        other_speech=load_clips(other_speech, transcripts=False) if other_speech else (),
        noises=[read_audio(path) for path in noises],
    )
    for path, noise in zip(noises, sources.noises, strict=True):
        if not noise.any():
            raise RtavsrError(f"{path} is silent")
    return sources

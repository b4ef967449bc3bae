"""Make synthetic numbers and lone words, which read books hold few of, in SPEECH/synthetic.

It needs the `voices` extra.
"""

import wave
from collections import Counter
from functools import cache
from pathlib import Path
from typing import Any

import click
import numpy as np

from recipes.english.data.corpora import MEASURED_READERS, librispeech
from rtavsr.decoding.grammar.dictionary import look_up
from rtavsr.decoding.grammar.numerals import read_numeral
from rtavsr.training.progress import steps
from rtavsr.vision.face_networks import load_onnxruntime

VOICES = "ljspeech", "john"
PHRASES, NUMBERS = 2_200, 0.4  # how many are made, and the share of them that are numbers
COMMON_WORDS = 6_000


@cache
def piper_voice(name: str) -> Any:
    load_onnxruntime()  # Piper would start it with its telemetry on.
    from huggingface_hub import hf_hub_download
    from piper_tts import PiperVoice

    path = f"en/en_US/{name}/medium/en_US-{name}-medium.onnx"
    model, config = (hf_hub_download("rhasspy/piper-voices", path + end) for end in ("", ".json"))
    return PiperVoice.load(model, config)


@click.command(help=__doc__)
@click.argument("speech", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(speech: Path) -> None:
    load_onnxruntime()
    from piper_tts import SynthesisConfig

    clips = (clip for clip in librispeech(speech) if MEASURED_READERS not in clip.path.parts)
    counts = Counter(word for clip in clips for word in clip.words)
    common = [word for word, _ in counts.most_common(COMMON_WORDS) if word.isalpha()]
    common = [word for word in common if len(look_up(word)) == 1]  # so that it is said as listed
    for number in steps(range(PHRASES), "Synthesising speech"):
        rng, voice = np.random.default_rng(number), VOICES[number % len(VOICES)]
        said = _number(rng) if rng.random() < NUMBERS else rng.choice(common, rng.integers(1, 4))
        path = speech / "synthetic" / " ".join(said) / f"{voice}_{number}.wav"
        path.parent.mkdir(parents=True, exist_ok=True)
        manner = SynthesisConfig(length_scale=rng.uniform(0.85, 1.25), noise_scale=0.8)
        with wave.open(str(path), "wb") as file:
            piper_voice(voice).synthesize_wav(" ".join(said) + rng.choice([*"..!?"]), file, manner)


def _number(rng: np.random.Generator) -> list[str]:
    numeral = rng.choice(
        [
            str(rng.integers(20)),
            str(rng.integers(100)),
            str(rng.integers(100, 3000)),
            f"{rng.integers(1, 32)}th",
            f"{rng.integers(1, 13)}:{5 * rng.integers(12):02}",
        ]
    )
    return rng.choice(read_numeral(str(numeral))).split()


if __name__ == "__main__":
    main()

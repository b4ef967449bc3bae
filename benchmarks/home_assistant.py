"""What a large home costs, and whether Home Assistant's sound processing helps.

python -m benchmarks.home_assistant ../shared/corpus
"""

import gc
from pathlib import Path

import click
import numpy as np

from benchmarks.grammars import home_of_200
from benchmarks.measuring import (
    RATE,
    as_delivered,
    print_heading,
    print_row,
    read_rows,
    recognise,
    timed,
    use_one_core,
)
from rtavsr import Recognizer, load_grammar
from rtavsr.capture.media import read_audio
from rtavsr.evaluation.noise_sweep import Condition
from rtavsr.model.file import load_model
from rtavsr.model.model import Model
from rtavsr.recognizer import warm_up

# Speex's gain and suppression, for a satellite's settings of 15 dBFS and "medium".
PROCESSING = {"none": None, "gain": (4500, 0), "noise reduction": (0, -30), "both": (4500, -30)}


def costs(model: Model, speech: np.ndarray) -> None:
    print_heading("grammar", "load, CPU s", "share of a core", "ratio")
    first, signals = 0.0, as_delivered(speech)
    for name, make in (("`home`", lambda: load_grammar("home")), ("200 entities", home_of_200)):
        loading, recognizer = timed(lambda m: Recognizer(model, m(), streams="audio"), make)
        share = timed(recognise, recognizer, signals)[0] / (len(speech) / RATE)
        first = first or share
        print_row([name, f"{loading:.2f}", f"{share:.1%}", f"{share / first:.1f}"])


def processed(samples: np.ndarray, setting: tuple[int, int] | None) -> np.ndarray:
    pcm = (samples.clip(-1, 1) * 32767).astype("<i2")
    if setting is None:
        return pcm
    from pyspeex_noise import AudioProcessor  # 1.0.2, which is installed by hand

    speex, blocks = AudioProcessor(*setting), pcm[: len(pcm) // 160 * 160].reshape(-1, 160)
    return np.frombuffer(b"".join(speex.Process10ms(b.tobytes()).audio for b in blocks), "<i2")


def processing(model: Model, corpus: Path, count: int) -> None:
    """Orders understood: one final, with every labelled slot."""
    recognizer = Recognizer(model, corpus / "orders/orders.jsgf", streams="audio")
    rows = read_rows(corpus / "orders/dev.tsv", count)
    clips = [read_audio(row.pop("path")) for row in rows]
    rain = Condition("rain", 5, read_audio(corpus / "noise/rain.flac"))
    sounds = {
        "clean": clips,
        "30 dB quieter": [clip / 31.6 for clip in clips],
        "rain at 5 dB": [rain.apply(clip, seed) for seed, clip in enumerate(clips)],
    }
    print_heading(f"of {len(rows)} orders", *sounds)
    for name, setting in PROCESSING.items():
        understood = []
        for sound in sounds.values():
            heard = (recognise(recognizer, as_delivered(processed(s, setting))) for s in sound)
            understood.append(sum(map(is_understood, heard, rows)))
        print_row([name, *understood])


def is_understood(finals: list, row: dict[str, str]) -> bool:
    wanted = {slot: value for slot, value in row.items() if value}
    return any(wanted.items() <= final.slots.items() for final in finals)


@click.command()
@click.argument("corpus", type=click.Path(exists=True, path_type=Path))
@click.option("--clips", "count", default=60, show_default=True)
def main(corpus: Path, count: int) -> None:
    use_one_core()
    gc.set_threshold(50_000)  # as the command line does
    model = load_model()
    warm_up(model, "audio")
    rows = read_rows(corpus / "offtopic/dev.tsv", 10)
    costs(model, np.concatenate([read_audio(row["path"]) for row in rows]))
    processing(model, corpus, count)


if __name__ == "__main__":
    main()

"""aarch64 instructions for a second of input, beside PocketSphinx's. benchmarks/arm.sh runs it.

Its arguments are recordings of GRID sentences. The first only warms each system up.
"""

import os
import sys
from collections import Counter
from pathlib import Path

import pocketsphinx

from benchmarks import measuring
from benchmarks.measuring import as_delivered, as_pcm, recognise, sphinx_words
from rtavsr.daemon.budget import load_budget
from rtavsr.model.file import BUNDLED_MODEL, load_model
from rtavsr.recognizer import Recognizer

GRAMMAR = BUNDLED_MODEL.with_name("grammars") / "grid.jsgf"
BOARDS = ("pi5", "pi4", "pi-zero2")


def instructions() -> int:
    os.getpgid(0)
    return int(Path(os.environ["INSTRUCTION_COUNT"]).read_text())


def main(paths: list[str]) -> None:
    model, sphinx = (
        load_model(),
        pocketsphinx.Decoder(jsgf=str(GRAMMAR), bestpath=False, loglevel="FATAL"),
    )
    ours = {
        "voice alone": Recognizer(model, GRAMMAR, streams="audio"),
        "voice and lips": Recognizer(model, GRAMMAR),
    }
    for board in BOARDS:
        ours[f"voice and lips, as {board}"] = Recognizer(
            model, GRAMMAR, effort=load_budget(board).effort
        )
    counts, seconds = Counter(), 0.0
    for index, path in enumerate(paths):
        clip = measuring.decode_clip({"path": path, "text": ""})
        voice, both = as_delivered(clip.samples), as_delivered(clip.samples, clip.frames)
        jobs = {"PocketSphinx": (sphinx_words, sphinx, as_pcm(voice))}
        for name, own in list(ours.items())[: None if index else 2]:
            jobs[name] = recognise, own, voice if own.streams == "audio" else both
        for name, (function, *arguments) in jobs.items():
            before = instructions()
            function(*arguments)
            counts[name] += (instructions() - before) * (index > 0)
        seconds += clip.seconds * (index > 0)
    measuring.print_heading("engine", "million instructions a second", "against PocketSphinx")
    for name, count in counts.items():
        measuring.print_row(
            [name, f"{count / seconds / 1e6:.0f}", f"{count / counts['PocketSphinx']:.2f} x"]
        )


if __name__ == "__main__":
    main(sys.argv[1:])

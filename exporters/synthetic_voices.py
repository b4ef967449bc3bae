"""Text-to-speech takes of the GRID words, in orders that GRID lacks.

GRID has few voices and one sentence pattern. These takes add accents, and teach the bundled model
how each word sounds alone, in digit strings and in spelling. Needs the `voices` extra, espeak-ng
and flite.
"""

import subprocess
import wave
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from rtavsr.decoding.grammar import load_grammar
from rtavsr.training.progress import steps

Speaker = Callable[[str, Path, np.random.Generator], None]

PIPER_VOICES = {
    "john": "en/en_US/john/medium/en_US-john-medium",
    "ljspeech": "en/en_US/ljspeech/medium/en_US-ljspeech-medium",
    "cori": "en/en_GB/cori/high/en_GB-cori-high",
}
ESPEAK_ACCENTS = ["en-us", "en-us", "en-us-nyc", "en-gb", "en-gb-x-rp", "en-gb-scotland", "en-029"]
ESPEAK_TIMBRES = ["m1", "m2", "m3", "m4", "m7", "f1", "f2", "f3", "f4", "klatt", "klatt2", "klatt3"]
RESPELLINGS = {"a": "eigh"}  # or it is read as the article


@cache
def piper_voice(name: str) -> Any:
    from huggingface_hub import hf_hub_download
    from piper import PiperVoice

    onnxruntime.set_seed(0)  # the voices draw their noise inside the network
    model, config = (
        hf_hub_download("rhasspy/piper-voices", PIPER_VOICES[name] + suffix)
        for suffix in (".onnx", ".onnx.json")
    )
    return PiperVoice.load(model, config)


def speak_piper(name: str, text: str, path: Path, rng: np.random.Generator) -> None:
    from piper import SynthesisConfig

    config = SynthesisConfig(length_scale=rng.uniform(0.95, 1.35))
    with wave.open(str(path), "wb") as file:
        piper_voice(name).synthesize_wav(text, file, config)


def speak_flite(name: str, text: str, path: Path, rng: np.random.Generator) -> None:
    stretch = f"duration_stretch={rng.uniform(0.85, 1.3):.2f}"
    subprocess.run(["flite", "-voice", name, "--setf", stretch, "-t", text, "-o", path], check=True)


def speak_espeak(text: str, path: Path, rng: np.random.Generator) -> None:
    voice = f"{rng.choice(ESPEAK_ACCENTS)}+{rng.choice(ESPEAK_TIMBRES)}"
    pace, pitch = str(rng.integers(130, 200)), str(rng.integers(30, 70))
    subprocess.run(
        ["espeak-ng", "-v", voice, "-s", pace, "-p", pitch, "-w", path, text], check=True
    )


SPEAKERS: dict[str, tuple[Speaker, int]] = {  # and how many takes
    "espeak": (speak_espeak, 400),
    **{
        f"flite-{name}": (partial(speak_flite, name), 220)
        for name in ("awb", "kal16", "rms", "slt")
    },
    **{f"piper-{name}": (partial(speak_piper, name), 340) for name in PIPER_VOICES},
}


def synthesise_corpus(folder: Path) -> Path:
    """Write the takes and their manifest into `folder`, unless they are there."""
    manifest = folder / "voices.tsv"
    if manifest.exists():
        return manifest
    folder.mkdir(parents=True, exist_ok=True)
    grid = load_grammar("grid")
    digits, letters = (sorted(load_grammar(name).words) for name in ("digit", "spell"))
    rng = np.random.default_rng(0)
    prompts: list[Callable[[], Any]] = [
        lambda: grid.sample(rng),
        lambda: grid.sample(rng),
        lambda: rng.choice(digits, 1),
        lambda: rng.choice(digits, 1),
        lambda: rng.choice(digits, rng.integers(2, 6)),
        lambda: rng.choice(letters, rng.integers(2, 6)),
        lambda: rng.choice(sorted(grid.words), 1),
        lambda: rng.choice(sorted(grid.words), rng.integers(2, 5)),
    ]
    rows = ["path\tspeaker\ttext"]
    for name, (speak, takes) in SPEAKERS.items():
        for take in steps(range(takes), f"Synthesising {name}"):
            words = prompts[take % len(prompts)]()
            gap = ", " if rng.random() < 0.2 else " "
            path = folder / f"{name}-{take:03}.wav"
            speak(gap.join(RESPELLINGS.get(word, word) for word in words) + ".", path, rng)
            rows.append(f"{path.name}\t{name}\t{' '.join(words)}")
    manifest.write_text("\n".join(rows) + "\n", encoding="utf-8")
    return manifest

"""Synthetic speech, from the Flite inside FFmpeg. The bundled model was not trained on any."""

import subprocess
import wave
from functools import cache

import numpy as np

RATE = 16_000


@cache
def say(text, voice="slt"):
    """Without the pauses around it."""
    quoted = text.replace("'", "'\\\\\\''")  # for the filter graph, and again for the filter
    source = f"flite=text='{quoted}':voice={voice}"
    command = ["ffmpeg", "-v", "error", "-nostdin", "-f", "lavfi", "-i", source, "-f", "f32le", "-"]
    samples = np.frombuffer(subprocess.run(command, capture_output=True, check=True).stdout, "f")
    first, last = np.flatnonzero(np.abs(samples) > 0.01 * np.abs(samples).max())[[0, -1]]
    return samples[first:last] / 2


def recording(*parts, voice="slt"):
    """Texts, and numbers for pauses of so many seconds, in a quiet room."""
    sounds = [
        say(part, voice) if isinstance(part, str) else np.zeros(round(part * RATE))
        for part in (0.6, *parts, 1.0)
    ]
    samples = np.concatenate(sounds)
    return (samples + 3e-4 * np.random.default_rng(0).standard_normal(len(samples))).astype("f")


def write_wav(path, samples):
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes((samples.clip(-1, 1) * 32_767).astype("<i2").tobytes())

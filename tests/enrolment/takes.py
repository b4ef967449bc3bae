"""Takes cut from made-up signals."""

import numpy as np

from rtavsr.capture.signals import AudioChunk, VideoFrame
from rtavsr.enrolment.tape import Tape

RATE = 16000
BLOCK = 320
CUE = 2.0


def sound(*bursts, noise=0.001):
    """Ten seconds of noise with tones at (start, end, amplitude)."""
    times = np.arange(10 * RATE) / RATE
    samples = np.random.default_rng(0).normal(0, noise, len(times))
    for start, end, amplitude in bursts:
        samples += amplitude * np.sin(2 * np.pi * 300 * times) * (start <= times) * (times < end)
    return np.clip(samples, -1, 1).astype(np.float32)


def cut_take(samples, frames=(), face="tracking", lost=(0, 0)):
    """`frames` are (time, brightness). The blocks within the times `lost` never arrive."""
    tape, frames = Tape(), list(frames)
    for start in range(0, len(samples), BLOCK):
        time = start / RATE
        if time == CUE:
            tape.cue(CUE)
        while frames and frames[0][0] <= time:
            frame_time, brightness = frames.pop(0)
            tape.add_frame(VideoFrame(np.full((49, 65, 3), brightness, np.uint8), frame_time), face)
        if not lost[0] <= time < lost[1]:
            tape.add_audio(AudioChunk(samples[start : start + BLOCK], RATE, time))
        if tape.ended():
            return tape.cut()
    raise AssertionError("the take never ended")

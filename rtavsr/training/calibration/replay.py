"""Running the recogniser on audio and lips that are already in memory."""

from collections.abc import Iterable, Sequence

import jiwer
import numpy as np

from rtavsr.audio.mfcc import RATE
from rtavsr.events import Event, Final
from rtavsr.recognizer import Recognizer
from rtavsr.training.face.lip_tracks import LipTrack


def replay(recognizer: Recognizer, samples: np.ndarray, lips: LipTrack | None) -> list[Event]:
    """From a fresh state, with 16 kHz `samples` and the frames in the order of their times."""
    recognizer.reset()
    events, pushed = [], 0
    for frame in lips.frames() if lips else ():
        due = min(round(frame.time * RATE), len(samples))
        if due > pushed:
            events += recognizer.push_audio(samples[pushed:due], RATE)
            pushed = due
        events += recognizer.push_lips(frame)
    return events + recognizer.push_audio(samples[pushed:], RATE) + recognizer.finish()


def heard_text(events: Iterable[Event]) -> str:
    return " ".join(event.text for event in events if isinstance(event, Final))


def word_error_rate(said: Sequence[str], heard: Sequence[str]) -> float:
    """In percent."""
    return round(100 * jiwer.wer(list(said), list(heard)), 2)


def words_right(said: str, heard: str) -> np.ndarray:
    """For each word heard, whether it lines up with the same word said."""
    right = np.zeros(len(heard.split()), bool)
    for chunk in jiwer.process_words(said, heard).alignments[0] if said else ():
        right[chunk.hyp_start_idx : chunk.hyp_end_idx] = chunk.type == "equal"
    return right

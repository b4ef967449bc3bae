"""Word error rate by noise, signal-to-noise ratio and streams."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from rtavsr.decoding.grammar import Grammar
from rtavsr.evaluation.outcomes import FalseAlarms, Outcomes, count_false_alarms, count_outcomes
from rtavsr.events import Event
from rtavsr.model.model import Model
from rtavsr.recognizer import Recognizer, Streams
from rtavsr.training.calibration.replay import heard_text, replay, word_error_rate
from rtavsr.training.corpus.takes import Take
from rtavsr.training.progress import parallel_map


@dataclass(frozen=True)
class Condition:
    noise: str = "clean"
    snr: float | None = None  # dB: the whole clip's power over the noise's
    recording: np.ndarray | None = None  # of the noise; None is white

    def apply(self, samples: np.ndarray, seed: int) -> np.ndarray:
        if self.snr is None:
            return samples
        rng = np.random.default_rng(seed)
        if self.recording is None:
            noise = rng.standard_normal(len(samples))
        else:
            start = rng.integers(len(self.recording))
            noise = self.recording[np.arange(start, start + len(samples)) % len(self.recording)]
        gain = np.sqrt(np.mean(samples**2) / max(np.mean(noise**2), 1e-20) / 10 ** (self.snr / 10))
        return (samples + gain * noise).astype(np.float32)


@dataclass(frozen=True)
class Score:
    noise: str
    snr: float | None
    streams: str
    wer: float  # percent; a rejected sentence is all errors
    missed: int  # clips that gave no final
    outcomes: Outcomes = field(default_factory=Outcomes)
    must_not_fire: FalseAlarms | None = None


def recognise(
    model: Model,
    takes: Sequence[Take],
    condition: Condition,
    streams: Streams = "av",
    grammar: Grammar | None = None,
    threshold: float | None = None,
) -> list[list[Event]]:
    """Each take's events."""
    grammar = grammar or Recognizer(model).grammar

    def one(n: int) -> list[Event]:
        recognizer = Recognizer(model, grammar, streams=streams, threshold=threshold)
        lips = takes[n].lips[0] if takes[n].lips else None
        return replay(recognizer, condition.apply(takes[n].samples, seed=n), lips)

    return parallel_map(one, range(len(takes)))


def score(
    model: Model,
    takes: Sequence[Take],
    condition: Condition,
    streams: Streams = "av",
    grammar: Grammar | None = None,
    threshold: float | None = None,
    must_not_fire: Sequence[Take] = (),
) -> Score:
    grammar = grammar or Recognizer(model).grammar
    events = recognise(model, [*takes, *must_not_fire], condition, streams, grammar, threshold)
    events, others = events[: len(takes)], events[len(takes) :]
    heard = list(map(heard_text, events))
    wer = word_error_rate([" ".join(take.clip.words) for take in takes], heard)
    outcomes = count_outcomes([take.clip for take in takes], events, grammar)
    alarms = count_false_alarms(must_not_fire, others) if must_not_fire else None
    return Score(condition.noise, condition.snr, streams, wer, heard.count(""), outcomes, alarms)

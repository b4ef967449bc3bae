"""How likely a hypothesis is to be what was said.

Two logistic regressions share the work: whether the utterance was a command of the grammar at
all, and, given that, whether each word is the right one.
"""

import numpy as np

from rtavsr.decoding.frames import PEAK_SNR
from rtavsr.decoding.hypothesis import Hypothesis
from rtavsr.model.model import AUDIO, Calibration

COMMAND_EVIDENCE, WORD_EVIDENCE = 10, 5


def word_confidences(hypothesis: Hypothesis, calibration: Calibration) -> np.ndarray:
    command = _logistic(command_evidence(hypothesis) @ calibration.command)
    return command * _logistic(word_evidence(hypothesis) @ calibration.word)


def command_evidence(hypothesis: Hypothesis) -> np.ndarray:
    """[COMMAND_EVIDENCE], each of the order of 1."""
    in_word, gains = hypothesis.in_word, _gains(hypothesis)
    word_gains = [gains[span.frames].mean() for span in hypothesis.words]
    heard = hypothesis.weights[AUDIO, in_word].any()
    snr = min(hypothesis.cues[in_word, PEAK_SNR].max(), 30) / 15 - 1 if heard else 0
    mean = _squash(gains[in_word].mean())
    return np.array(
        [
            1.0,
            _squash(gains[in_word].sum() / 10),
            mean,
            _squash(min(word_gains)),
            np.mean(gains[in_word] < 0),
            _squash(gains[~in_word].sum() / 10),  # speech that was passed off as a pause
            np.log(min(_paces(hypothesis))),
            hypothesis.deficit / 10,
            snr,  # clear audio is expected to fit better
            snr * mean,
        ]
    )


def word_evidence(hypothesis: Hypothesis) -> np.ndarray:
    """[words, WORD_EVIDENCE]."""
    gains = _gains(hypothesis)
    return np.array(
        [
            [
                1,
                span.lead / 10,
                _squash(span.lead),
                _squash(gains[span.frames].mean()),
                np.log(pace),
            ]
            for span, pace in zip(hypothesis.words, _paces(hypothesis), strict=True)
        ]
    )


def _gains(hypothesis: Hypothesis) -> np.ndarray:
    """What the path scored in each frame."""
    return (hypothesis.weights * hypothesis.ratios).sum(axis=0)


def _paces(hypothesis: Hypothesis) -> list[float]:
    """Frames a state for each word, up to the usual 2: a word that is forced in gets just 1."""
    chains = (hypothesis.mixtures[AUDIO, span.frames] for span in hypothesis.words)
    return [min(len(chain) / (1 + np.count_nonzero(np.diff(chain))), 2) for chain in chains]


def _squash(value: float) -> float:
    return float(np.arcsinh(value))


def _logistic(logit: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(logit / 2)

"""How likely a hypothesis is to be what was said.

Three logistic regressions share the work: whether these were the grammar's words at all; given
that, whether they were a whole command; and given that, whether each word is the right one.
"""

import numpy as np

from rtavsr.decoding.judging.hypothesis import Hypothesis
from rtavsr.decoding.scoring.frames import PEAK_SNR
from rtavsr.model.model import AUDIO, VIDEO, Calibration

MURKY_DB, CLEAR_DB = 14.0, 24.0  # the voice's peaks over the noise
MAX_UNREST_DB = 10.0  # babble's; any more is one person talking, in a room that may well be quiet
CONVINCING_LIPS = 6.0  # nats a frame
SHORT_WORD = 8  # frames; the mean score of a word this short is half chance
MEASURES = 9  # for each of the first two questions
WORD_MEASURES = 4


def word_confidences(hypothesis: Hypothesis, calibration: Calibration) -> np.ndarray:
    command = _logistic((command_evidence(hypothesis) * calibration.command).sum(axis=1)).prod()
    return command * _logistic(word_evidence(hypothesis) @ calibration.word)


def command_evidence(hypothesis: Hypothesis) -> np.ndarray:
    """[2 questions, 2 * MEASURES]: as far as the audio is clear, then as far as it is not.

    Clear audio is judged by itself, so that lips which the model cannot read do no harm. In noise,
    or where the lips are convincing, both streams are judged together.
    """
    in_word, weights = hypothesis.in_word, hypothesis.weights
    snr = np.median(hypothesis.cues[in_word, PEAK_SNR]) * weights[AUDIO, in_word].any()
    snr -= min(hypothesis.unrest_before, MAX_UNREST_DB)
    clear = np.interp(snr, [MURKY_DB, CLEAR_DB], [0, 1])
    clear *= np.interp(hypothesis.ratios[VIDEO, in_word].mean(), [0, CONVINCING_LIPS], [1, 0])
    evidence = np.zeros((2, 2 * MEASURES))
    if clear > 0:
        evidence[:, :MEASURES] = clear * _measures(hypothesis, weights * [[1], [0]])
    if clear < 1:
        evidence[:, MEASURES:] = (1 - clear) * _measures(hypothesis, weights)
    return evidence


def _measures(hypothesis: Hypothesis, weights: np.ndarray) -> np.ndarray:
    """[2, MEASURES], each of the order of 1."""
    words, in_word = hypothesis.words, hypothesis.in_word
    firsts = [span.frames.start for span in words]
    gains = (weights * hypothesis.ratios).sum(axis=0)
    over_silence = (weights * hypothesis.over_silence).sum(axis=0)
    totals = np.add.reduceat([gains * in_word, over_silence * in_word], firsts, axis=1)
    lengths = np.add.reduceat(in_word, firsts, dtype=int)
    fits, presences = np.arcsinh(totals / (lengths + SHORT_WORD) / 2)
    voiced = [hypothesis.over_silence[AUDIO, span.frames].mean() for span in words]
    voice, lips = (hypothesis.ratios * (weights > 0))[:, in_word].mean(axis=1)
    last_pause = firsts[-1] - words[-2].frames.stop if len(words) > 1 else 0
    # A clip that was cut to the speech shows no noise to compare with, so it scores low; but
    # whoever cut it meant it to be heard.
    trimmed = np.interp(hypothesis.fullness, [0.55, 0.75], [0, 1]) / len(words)
    of_the_grammar = [
        1.0,
        np.log(len(words)),
        np.clip(totals[0].sum() / 100, -1, 5),
        voice / 4,
        lips / 5,
        np.mean(weights[VIDEO, in_word] > 0),
        np.arcsinh(4 * hypothesis.speech_before),
        np.arcsinh(gains[~in_word].sum() / 40),  # speech that was passed off as a pause
        trimmed,
    ]
    # A sentence that was broken off finds its last word in the noise: late, faint and ill-fitting.
    whole = [
        1.0,
        np.log(len(words)),
        fits.min(),
        presences.min(),
        presences[-1],
        np.arcsinh(last_pause / 5),
        np.clip(voiced[-1] - np.median(voiced), -30, -5) / 10,
        hypothesis.deficit / 10,
        trimmed,
    ]
    return np.array([of_the_grammar, whole])


def word_evidence(hypothesis: Hypothesis) -> np.ndarray:
    """[words, WORD_MEASURES]."""
    gains = (hypothesis.weights * hypothesis.ratios).sum(axis=0)
    return np.array(
        [
            [1, span.lead / 10, np.arcsinh(span.lead), np.arcsinh(gains[span.frames].mean())]
            for span in hypothesis.words
        ]
    )


def _logistic(logit: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(logit / 2)

"""Fitting the stream weights and the confidences on takes that training has not seen."""

from collections.abc import Sequence
from dataclasses import replace

import jiwer
import numpy as np
import scipy.optimize
from scipy.special import expit

from rtavsr.decoding.grammar import parse_grammar
from rtavsr.decoding.judging.confidence import command_evidence, word_evidence
from rtavsr.decoding.judging.hypothesis import Hypothesis
from rtavsr.model.model import Calibration, Model
from rtavsr.recognizer import Recognizer
from rtavsr.training.augment.copies import Copier, share_out
from rtavsr.training.calibration.replay import replay
from rtavsr.training.calibration.trials import Trial, TrialMaker
from rtavsr.training.calibration.weight_fit import PULL, fit_stream_weights
from rtavsr.training.corpus.takes import Take
from rtavsr.training.progress import parallel_map

# Where the fits start, and what they stay near when there are few takes to fit them on.
USUAL = Calibration(
    stream_weights=np.array([[1, 0.5, 0, 0, 0, 0], [0.4, -0.6, 0, 0, -0.6, 1]], np.float32),
    command=np.array(
        [
            [-1.6, -0.4, 1.7, 1.7, 0, 0, -3.5, 2.4, 1, -2.1, 0.3, 1.9, 0.8, 0.5, 3.2, -1.4, 3.4, 2],
            [2.2, 0, 1.6, 1.4, 0.5, -1.4, 1.6, -0.5, 0, 5, -1.3, 1.4, 0, 0.4, -0.5, 1.2, -0.1, 0],
        ],
        np.float32,
    ),
    word=np.array([0.3, 1.2, -0.3, 0.3], np.float32),
)
# What a false command counts for, against a true one. In noise the trials hold more of them than
# life does; in a quiet room most of what is said is no command.
FALSE_IN_NOISE, FALSE_IN_QUIET = 0.4, 1.5
FALSE_WHEN_IDLE = 5.0  # a daemon spends most of its hours so
FALSE_NEAR_MISS = 0.3  # a new voice often has one word that fits as badly as a wrong one


def make_trials(
    model: Model,
    copier: Copier,
    takes: Sequence[Take],
    other_speech: Sequence[Take],
    count: int,
    rng: np.random.Generator,
) -> list[Trial]:
    """About `count` commands, and as many again of what is, or may be, no command."""
    grammar = parse_grammar(model.grammar, "the model's grammar")
    maker = TrialMaker(copier, grammar, model.words, takes, other_speech)
    kinds = [
        (maker.command, takes, 1.0),
        (maker.lone_word, takes, 0.4),
        (maker.cut_out, takes, 0.2),
        (maker.near_miss, takes, 0.8),
        (maker.backwards, takes, 0.1),
        (maker.other_speech, other_speech, 0.4),
        (maker.noise, other_speech, 0.35),
    ]
    jobs = [
        (make, take)
        for make, own, share in kinds
        for take in share_out(own, int(count * share), 0.6)
    ]
    seed = int(rng.integers(1 << 31))
    return parallel_map(
        lambda n: jobs[n][0](jobs[n][1], np.random.default_rng([seed, n])), range(len(jobs))
    )


def calibrated(model: Model, trials: Sequence[Trial], pull: float = PULL) -> Model:
    start = model.calibration
    model = replace(
        model, calibration=replace(start, stream_weights=fit_stream_weights(model, trials, pull))
    )
    of_the_grammar, whole, words = [], [], []
    found = parallel_map(lambda trial: _hypotheses(model, trial), trials, "Calibrating confidence")
    for trial, hypotheses in zip(trials, found, strict=True):
        for hypothesis in hypotheses:
            evidence = command_evidence(hypothesis)
            false_weight = np.interp(evidence[0, 0], [0, 1], [FALSE_IN_NOISE, FALSE_IN_QUIET])
            false_weight = FALSE_WHEN_IDLE if trial.idle else false_weight
            false_weight = FALSE_NEAR_MISS if trial.near_miss else false_weight
            label = [trial.is_command, 1.0 if trial.is_command else false_weight]
            first, second = np.c_[evidence, [label] * 2].tolist()
            if trial.is_command or not trial.near_miss:
                of_the_grammar.append(first)
            if trial.is_command or trial.near_miss:
                whole.append(second)
            if trial.is_command:
                right = words_right(" ".join(trial.edit.words), hypothesis.text)
                words += np.c_[word_evidence(hypothesis), right, np.ones(len(right))].tolist()
    command = [
        _logistic_fit(cases, usual, pull)
        for cases, usual in zip((of_the_grammar, whole), start.command, strict=True)
    ]
    word = _logistic_fit(words, start.word, pull)
    return replace(
        model, calibration=replace(model.calibration, command=np.array(command), word=word)
    )


def words_right(said: str, heard: str) -> np.ndarray:
    """For each word heard, whether it lines up with the same word said."""
    right = np.zeros(len(heard.split()), bool)
    for chunk in jiwer.process_words(said, heard).alignments[0] if said else ():
        right[chunk.hyp_start_idx : chunk.hyp_end_idx] = chunk.type == "equal"
    return right


def _hypotheses(model: Model, trial: Trial) -> list[Hypothesis]:
    recognizer = Recognizer(model, trial.grammar, streams=trial.streams)
    hypotheses: list[Hypothesis] = []
    recognizer.decoder.on_hypothesis = hypotheses.append
    replay(recognizer, trial.samples, trial.lips)
    return hypotheses


def _logistic_fit(cases: list[list[float]], start: np.ndarray, pull: float) -> np.ndarray:
    """Each case is its evidence, its outcome, then its weight."""
    table = np.reshape(cases, (-1, len(start) + 2))
    evidence, outcomes, weights = table[:, :-2], table[:, -2], table[:, -1]

    def loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        logits, shift = evidence @ coefficients, coefficients - start
        value = weights @ (np.logaddexp(0, logits) - outcomes * logits) + pull / 2 * shift @ shift
        return value, (weights * (expit(logits) - outcomes)) @ evidence + pull * shift

    return scipy.optimize.minimize(loss, start, jac=True, method="L-BFGS-B").x.astype(np.float32)

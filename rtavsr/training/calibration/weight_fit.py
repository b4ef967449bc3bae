"""Fitting the stream weights, so that the spoken word beats every other over its own frames."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.optimize
from scipy.special import expit, log_softmax

from rtavsr.decoding.scoring.weights import AUDIO_REGRESSORS, REGRESSORS, StreamWeigher, lip_ceiling
from rtavsr.model.model import AUDIO, VIDEO, Model
from rtavsr.recognizer import Recognizer
from rtavsr.training.augment.edits import word_times
from rtavsr.training.calibration.replay import replay
from rtavsr.training.calibration.trials import Trial
from rtavsr.training.progress import parallel_map

# Neighbouring frames repeat each other, so their summed scores overstate the evidence this much.
REDUNDANCY = 10.0
PULL = 2.0  # of fitted coefficients, towards those that the model came with


@dataclass(frozen=True)
class Contest:
    """One spoken word against the whole vocabulary."""

    word: int
    regressors: np.ndarray  # [frames, REGRESSORS]
    ratios: np.ndarray  # [2, frames, words], times what scales each stream's weight


def fit_stream_weights(model: Model, trials: Sequence[Trial], pull: float = PULL) -> np.ndarray:
    usable = [t for t in trials if t.is_command and t.streams != "video" and not t.lag]
    chains = [model.topology.chain(word) for word in model.words]
    found = parallel_map(
        lambda trial: _contests(model, chains, trial), usable, "Weighing the streams"
    )
    contests = [contest for own in found for contest in own]
    start = model.calibration.stream_weights
    if not contests:
        return start
    regressors = np.concatenate([contest.regressors for contest in contests])
    scores = np.concatenate([contest.ratios for contest in contests], axis=1) / REDUNDANCY
    lengths = [len(contest.regressors) for contest in contests]
    firsts = np.cumsum([0, *lengths[:-1]])
    spoken = np.arange(len(contests)), np.array([contest.word for contest in contests])

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        coefficients = flat.reshape(start.shape)
        weights = expit(coefficients @ regressors.T).astype(np.float32)  # [2, frames]
        totals = np.add.reduceat(np.einsum("sf,sfw->fw", weights, scores), firsts)
        log_posteriors = log_softmax(totals.astype(np.float64), axis=1)
        errors = np.exp(log_posteriors).astype(np.float32)
        errors[spoken] -= 1
        slopes = np.einsum("fw,sfw->sf", np.repeat(errors, lengths, axis=0), scores)
        gradient = (slopes * weights * (1 - weights)) @ regressors + pull * (coefficients - start)
        gradient[AUDIO, AUDIO_REGRESSORS:] = 0
        penalty = pull / 2 * ((coefficients - start) ** 2).sum()
        return penalty - log_posteriors[spoken].sum(), gradient.ravel()

    best = scipy.optimize.minimize(loss, start.ravel(), jac=True, method="L-BFGS-B", tol=1e-6)
    return best.x.reshape(start.shape).astype(np.float32)


def _contests(model: Model, chains: list[np.ndarray], trial: Trial) -> list[Contest]:
    recognizer = Recognizer(model, trial.grammar, streams=trial.streams)
    replay(recognizer, trial.samples, trial.lips)
    frames = recognizer.decoder.frames
    rows = frames.last_decoded(min(frames.decoded, frames.size))
    cues, source = frames.cues[rows], trial.edit.source_times(frames.time[rows])
    regressors = np.zeros((len(rows), REGRESSORS), np.float32)
    weigher = StreamWeigher(model)
    for frame_cues, out in zip(cues, regressors, strict=True):
        weigher.weigh(frame_cues, True, 1.0, np.zeros(2, np.float32))
        out[:] = weigher.regressors
    table = recognizer.decoder.scorer.all_ratios(rows)
    table[VIDEO] *= np.array([lip_ceiling(frame_cues) for frame_cues in cues])[:, None]

    contests = []
    firsts, lengths = np.cumsum([0, *map(len, chains[:-1])]), np.array(list(map(len, chains)))
    all_chains = np.concatenate(chains)
    times = word_times(trial.take, model.frame_seconds)
    for word, (start, end) in zip(trial.take.clip.words, times, strict=True):
        own = np.flatnonzero((source >= start) & (source < end))
        if len(own):
            # Each rival is stretched evenly over the frames, give or take a state.
            position = (np.arange(len(own))[:, None] + 0.5) / len(own) * lengths
            near = (position.astype(int) + np.array([-1, 0, 1])[:, None, None]).clip(0, lengths - 1)
            best = table[:, own[:, None], all_chains[firsts + near]].max(axis=1)
            contests.append(Contest(model.words.index(word), regressors[own], best))
    return contests

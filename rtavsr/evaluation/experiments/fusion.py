"""Reikeras's experiments 1 to 4: the fusion models and the learners, in white noise."""

from dataclasses import replace
from functools import partial

import numpy as np

from rtavsr.evaluation.experiments.cut_words import COUPLED, CutWords, Noise
from rtavsr.evaluation.experiments.isolated import Classifier
from rtavsr.evaluation.experiments.report import Report, p_values, percentages
from rtavsr.training.corpus.cache import Arrays
from rtavsr.training.progress import parallel_map

AUDIO_WEIGHTS = np.linspace(0, 2, 11)
WEIGHT_GRID = np.array([AUDIO_WEIGHTS, 2 - AUDIO_WEIGHTS])[:, None]  # [streams, 1, settings]

# The thesis's product HMM has one chain of states, and its independent HMM has no limit.
SYSTEMS = {
    "AV-HMM": replace(COUPLED, fusion="hmm"),
    "AV-PHMM": replace(COUPLED, fusion="phmm", asynchrony=0),
    "AV-IHMM": replace(COUPLED, fusion="ihmm", asynchrony=7),
    "AV-CHMM": COUPLED,
    "AV-CHMM by VB": replace(COUPLED, learner="vb"),
    "voice alone": replace(COUPLED, streams="audio", asynchrony=0),
    "lips alone": replace(COUPLED, streams="video", asynchrony=0),
}


def compare(words: CutWords, title: str, *names: str) -> Report:
    """The first system is tested against each of the others."""
    wrong, details, columns = {}, {}, [*map(str, words.snrs), "clean"]
    for name in names:
        folds = [
            words.run.step(
                f"GRID {words.kind}: {name}, fold {n + 1}", partial(_fold, words, name, n)
            )
            for n in words.folds
        ]
        wrong[name] = list(np.hstack([fold["wrong"] for fold in folds]))
        if _is_weighted(name):
            weights = np.mean([fold["audio_weight"] for fold in folds], axis=0)
            details[f"audio weight of 2: {name}"] = [f"{weight:.1f}" for weight in weights]
        if name.startswith("AV-CHMM") and "AV-CHMM by VB" in names:
            gaussians = np.mean([fold["gaussians"] for fold in folds])
            details[f"Gaussians a state: {name}"] = [f"{gaussians:.1f}"] * len(columns)
    for name in names[1:]:
        details[f"p, {names[0]} against {name}"] = p_values(wrong[names[0]], wrong[name])
    errors = {name: percentages(cases) for name, cases in wrong.items()}
    return Report(f"{title}, on {words.kind}", "SNR, dB", columns, errors, details)


def best_setting(wrong: np.ndarray) -> int:
    """From [cases, settings]. Few cases give ties, so it is the middle one of the best."""
    errors = wrong.sum(axis=0)
    best = np.flatnonzero(errors == errors.min())
    return int(best[len(best) // 2])


def _is_weighted(name: str) -> bool:
    return SYSTEMS[name].streams == "av" and SYSTEMS[name].fusion != "hmm"


def _fold(words: CutWords, name: str, fold: int) -> Arrays:
    recipe, (_, validation, test) = SYSTEMS[name], words.split(fold)
    hmm = words.train(fold, recipe)
    classifier = Classifier(hmm, pauses=False)

    def wrong(takes: list[int], noise: Noise | None, weights: np.ndarray) -> np.ndarray:
        utterances = words.utterances(fold, takes, noise, recipe.streams)
        return np.array(
            parallel_map(
                lambda u: classifier.wrong(u.words[0], classifier.scores(u), weights), utterances
            )
        )

    errors, audio_weights = [], []
    for noise in [*map(Noise, words.snrs), None]:
        weights = np.ones((1, 1, 1))
        if _is_weighted(name):
            weights = WEIGHT_GRID[:, :, [best_setting(wrong(validation, noise, WEIGHT_GRID))]]
        errors.append(wrong(test, noise, weights)[:, 0])
        audio_weights.append(weights[0, 0, 0])
    gaussians = np.mean([np.diff(mixtures.pruned().first)[2:] for mixtures in hmm.mixtures])
    return {
        "wrong": np.array(errors),
        "audio_weight": np.array(audio_weights),
        "gaussians": np.array(gaussians),
    }

"""Each thesis's experiments, by name."""

from collections.abc import Callable
from functools import partial

from rtavsr.evaluation.experiments.buried_digits import BuriedDigits
from rtavsr.evaluation.experiments.dynamic_weights import dynamic_against_fixed
from rtavsr.evaluation.experiments.fusion import compare
from rtavsr.evaluation.experiments.grid_digits import GridDigits
from rtavsr.evaluation.experiments.grid_sentences import GridSentences
from rtavsr.evaluation.experiments.report import Report
from rtavsr.evaluation.experiments.run import Run

Experiments = dict[str, Callable[[], Report]]


def reikeras(run: Run) -> Experiments:
    digits = GridDigits(run)
    return {
        "weights": partial(compare, digits, "1. Stream weights", "AV-PHMM", "AV-HMM"),
        "fusion": partial(compare, digits, "2. Fusion models", "AV-CHMM", "AV-PHMM", "AV-IHMM"),
        "streams": partial(compare, digits, "3. Streams", "AV-CHMM", "voice alone", "lips alone"),
        "learners": partial(compare, digits, "4. EM against VB", "AV-CHMM", "AV-CHMM by VB"),
        "dynamic-weights": partial(dynamic_against_fixed, digits),
    }


def bilmes(run: Run) -> Experiments:
    digits, sentences = BuriedDigits(run), GridSentences(run)
    return {
        "digits": digits.against_the_hmm,
        "controls": digits.controls,
        "audio-visual": sentences.buried_in_noise,
        "new-words": sentences.new_words,
    }


THESES = {"reikeras": reikeras, "bilmes": bilmes}

"""Each thesis's experiments, by name."""

from collections.abc import Callable
from functools import partial

from rtavsr.evaluation.experiments.buried_digits import BuriedDigits
from rtavsr.evaluation.experiments.cut_words import CutWords
from rtavsr.evaluation.experiments.dynamic_weights import dynamic_against_fixed
from rtavsr.evaluation.experiments.fusion import compare
from rtavsr.evaluation.experiments.grid_sentences import GridSentences
from rtavsr.evaluation.experiments.report import Report
from rtavsr.evaluation.experiments.run import Run

Experiments = dict[str, Callable[[], Report]]

COMPARISONS = {
    "weights": ("1. Stream weights", "AV-PHMM", "AV-HMM"),
    "fusion": ("2. Fusion models", "AV-CHMM", "AV-PHMM", "AV-IHMM"),
    "streams": ("3. Streams", "AV-CHMM", "voice alone", "lips alone"),
    "learners": ("4. EM against VB", "AV-CHMM", "AV-CHMM by VB"),
}


def reikeras(run: Run) -> Experiments:
    """One speaker's digits are easy to lip-read, so all five run on the letters too."""
    experiments: Experiments = {}
    for kind in ("digits",) if run.small else ("digits", "letters"):
        words = CutWords(run, kind)
        for name, (title, *systems) in COMPARISONS.items():
            experiments[f"{kind}-{name}"] = partial(compare, words, title, *systems)
        experiments[f"{kind}-dynamic"] = partial(dynamic_against_fixed, words)
    return experiments


def bilmes(run: Run) -> Experiments:
    digits, sentences = BuriedDigits(run), GridSentences(run)
    return {
        "digits": digits.against_the_hmm,
        "controls": digits.controls,
        "audio-visual": sentences.buried_in_noise,
        "new-words": sentences.new_words,
    }


THESES = {"reikeras": reikeras, "bilmes": bilmes}

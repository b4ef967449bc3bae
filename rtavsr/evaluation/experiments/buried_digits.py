"""Bilmes's tables 6.1 and 6.14, on isolated digits with one speaker left out at a time."""

from collections import Counter
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from rtavsr.audio.front_end import NOW, clip_rows
from rtavsr.errors import RtavsrError
from rtavsr.evaluation.experiments.isolated import Classifier
from rtavsr.evaluation.experiments.report import Report, p_values, percentages
from rtavsr.evaluation.experiments.run import Run
from rtavsr.model.mixtures import NO_PARENT, Mixtures
from rtavsr.model.topology import FILLER_UNITS
from rtavsr.training.augment.copies import Copy
from rtavsr.training.buried.design import Burial
from rtavsr.training.buried.learning import in_context
from rtavsr.training.corpus.cache import Arrays
from rtavsr.training.corpus.manifest import load_clips
from rtavsr.training.corpus.takes import Take, read_takes
from rtavsr.training.hmm.bootstrap import PLAIN, even_labels, loud_rows
from rtavsr.training.hmm.embedded import Components, Hmm
from rtavsr.training.hmm.expectation import Utterance
from rtavsr.training.hmm.learning import learn_buried, learn_hmm
from rtavsr.training.hmm.transitions import new_topology
from rtavsr.training.network.deltas import THESIS_CEPSTRA, VOICE_OFFSETS, cepstral_deltas
from rtavsr.training.progress import parallel_map
from rtavsr.training.recipe import Recipe

RECIPE = Recipe(learner="em", components=Components(word=5, silence=5, other_speech=1))
BMM = Burial(past=7)  # 70 ms, and two links a feature, as in the thesis
STRUCTURES = {
    "HMM": None,
    "CMI (4.2)": replace(BMM, rule="likelihood"),
    "AR2": Burial(rule="autoregressive", past=2),
    "AR1": Burial(rule="autoregressive", past=1, links=1),
    "random": replace(BMM, rule="random"),
    "utility (4.3)": replace(BMM, rule="utility"),
    "posterior (4.5)": BMM,
    "same frame": replace(BMM, past=0, same_frame=True),
    "switching": replace(BMM, switches=2),
}
SMALL_SPEAKERS, SMALL_TAKES = 2, 5  # of each digit


class BuriedDigits:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._states = (3,) if run.small else (3, 4, 5, 6)
        self._boots: dict[tuple[str, int], tuple[Hmm, float]] = {}

    def against_the_hmm(self) -> Report:
        """A BMM has up to twice an HMM's parameters, so it also meets one of twice the states."""
        systems = {
            "HMM": [self._outcome(n, "HMM") for n in self._states],
            "BMM, utility": [self._outcome(n, "utility (4.3)") for n in self._states],
            "BMM, posterior": [self._outcome(n, "posterior (4.5)") for n in self._states],
            "HMM, twice the states": [self._outcome(2 * n, "HMM") for n in self._states],
        }
        wrong = {name: [each["wrong"] for each in row] for name, row in systems.items()}
        details = {f"parameters: {name}": _thousands(row) for name, row in systems.items()}
        for name in list(systems)[1:]:
            details[f"p, against the HMM: {name}"] = p_values(wrong[name], wrong["HMM"])
        errors = {name: percentages(row) for name, row in wrong.items()}
        columns = list(map(str, self._states))
        return Report("HMM against BMM (table 6.1)", "states a word", columns, errors, details)

    def controls(self) -> Report:
        outcomes = [self._outcome(self._states[-1], name) for name in STRUCTURES]
        wrong = [each["wrong"] for each in outcomes]
        gains = [np.mean(each["fit"] - outcomes[0]["fit"]) for each in outcomes]
        details = {
            "parameters": _thousands(outcomes),
            "training log-likelihood gained, a frame": [f"{gain:.1f}" for gain in gains],
            "p, against the HMM": p_values(wrong, [wrong[0]] * len(wrong)),
        }
        title = f"Choosing the links, at {self._states[-1]} states a word (table 6.14)"
        return Report(
            title, "links", list(STRUCTURES), {"errors": percentages(wrong)}, details, False
        )

    @cached_property
    def _takes(self) -> list[Take]:
        manifest = self._run.corpus / "digits/all.tsv"
        clips = load_clips([manifest])
        speakers = sorted({clip.speaker for clip in clips})
        if len(speakers) < 2 or any(len(clip.words) != 1 for clip in clips):
            raise RtavsrError(f"{manifest}: needs two speakers or more, and one word in each take")
        if self._run.small:
            said: Counter[object] = Counter()
            few = []
            for clip in clips:
                said[clip.speaker, clip.words] += 1
                if said[clip.speaker, clip.words] <= SMALL_TAKES:
                    few.append(clip)
            clips = [clip for clip in few if clip.speaker in speakers[:SMALL_SPEAKERS]]
        return read_takes(clips)

    @cached_property
    def _digits(self) -> list[tuple[str, Utterance, tuple[int, int]]]:
        """Each take's speaker, features and loud frames."""
        deltas = cepstral_deltas(orders=2).astype(np.float32)

        def analyse(take: Take) -> tuple[str, Utterance, tuple[int, int]]:
            rows = clip_rows(take.samples, PLAIN)
            frames, loud = np.arange(len(rows)), np.flatnonzero(loud_rows(rows[:, NOW]))
            x = (
                Copy(take, (), rows, frames, 1, None, PLAIN).spliced_audio(VOICE_OFFSETS, frames)
                @ deltas
            )
            x[:, :THESIS_CEPSTRA] -= x[:, :THESIS_CEPSTRA].mean(axis=0)
            utterance = Utterance(take.clip.words, (x,), np.ones((1, len(x)), bool))
            return take.clip.speaker, utterance, (loud[0], loud[-1] + 1)

        return parallel_map(analyse, self._takes)

    def _outcome(self, states: int, structure: str) -> Arrays:
        """All speakers' turns, end to end."""
        speakers = sorted({take.clip.speaker for take in self._takes})
        folds = [
            self._run.step(
                f"Digits: {structure}, {states} states, without {speaker}",
                partial(self._fold, speaker, states, structure),
            )
            for speaker in speakers
        ]
        return {key: np.hstack([fold[key] for fold in folds]) for key in folds[0]}

    def _fold(self, stranger: str, states: int, structure: str) -> Arrays:
        training = [(u, span) for speaker, u, span in self._digits if speaker != stranger]
        test = [utterance for speaker, utterance, _ in self._digits if speaker == stranger]
        words = sorted({utterance.words[0] for _, utterance, _ in self._digits})
        topology = new_topology(words, [states] * len(words), {w: [w] for w in words}, "chmm", 0)
        utterances = [utterance for utterance, _ in training]
        labels = [even_labels(u.words, [span], u.present.size, topology) for u, span in training]
        if (stranger, states) not in self._boots:
            rng = self._run.rng(stranger, states)
            _, hmm, objectives = learn_hmm(utterances, labels, topology, RECIPE, rng)
            self._boots[stranger, states] = hmm, objectives["log_likelihoods"][-1]
        hmm, fit = self._boots[stranger, states]
        if burial := STRUCTURES[structure]:
            recipe, rng = replace(RECIPE, bmm=burial), self._run.rng(stranger, states, structure)
            (buried,), (*_, fit) = learn_buried(hmm, utterances, labels, recipe, rng)
            hmm = Hmm(hmm.topology, [buried.mixtures])
            test = [in_context(utterance, [buried.context]) for utterance in test]
        classifier, one = Classifier(hmm, pauses=True), np.ones((1, 1, 1))
        wrong = parallel_map(
            lambda u: classifier.wrong(u.words[0], classifier.scores(u), one), test
        )
        return {
            "wrong": np.concatenate(wrong),
            "parameters": np.array(_word_parameters(hmm.mixtures[0])),
            "fit": np.array(fit / sum(map(len, labels))),
        }


def _word_parameters(mixtures: Mixtures) -> int:
    """Weights, means, variances and slopes."""
    per_component = np.full(mixtures.state_count, 1 + 2 * mixtures.means.shape[1])
    if mixtures.links:
        per_component += (mixtures.links.parents != NO_PARENT).sum(axis=(1, 2))
    return int((per_component * np.diff(mixtures.first))[len(FILLER_UNITS) :].sum())


def _thousands(outcomes: list[Arrays]) -> list[str]:
    return [f"{each['parameters'].mean() / 1000:.0f}k" for each in outcomes]

"""Whole models, trained on GRID's sentences and heard through the streaming recogniser."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from rtavsr.capture.media import read_audio
from rtavsr.decoding.grammar import load_grammar
from rtavsr.evaluation.experiments.isolated import without
from rtavsr.evaluation.experiments.report import Report, p_values, percentages
from rtavsr.evaluation.experiments.run import Run
from rtavsr.evaluation.noise_sweep import Condition, recognise
from rtavsr.events import Event, Final, Rejected
from rtavsr.model.model import Model
from rtavsr.model.projection import Projection
from rtavsr.model.topology import OTHER_SPEECH
from rtavsr.recognizer import Streams
from rtavsr.training.buried.design import Burial
from rtavsr.training.calibration.replay import words_right
from rtavsr.training.corpus.cache import Arrays
from rtavsr.training.corpus.lexicon import load_lexicon
from rtavsr.training.hmm.embedded import Components
from rtavsr.training.hmm.mmi import Mmi
from rtavsr.training.pipeline import (
    Material,
    Sources,
    learn_model,
    learn_projections,
    prepare,
    train,
)
from rtavsr.training.recipe import LIPS, VOICE, Recipe

# LDA in place of the networks, which would take most of the time.
LINEAR = Recipe(
    voice=replace(VOICE, offsets=(-4, -2, -1, 0, 1, 2, 4), hidden=()),
    lips=replace(LIPS, hidden=()),
    components=Components(word=4),
    picture_variations=1,
    copies=1_300,
    mixture_copies=1_300,
    trials=100,
)
SMALL = replace(
    LINEAR,
    voice=replace(LINEAR.voice, size=12),
    lips=replace(LINEAR.lips, offsets=(0,), size=4),
    components=Components(1, 2, 2),
    vb_passes=1,
    copies=1,
    mixture_copies=1,
    trials=1,
)
SIDE = Burial(side=True)
SYSTEMS: dict[str, dict] = {
    "HMM": {},
    "HMM, twice the Gaussians": {"components": Components(word=8)},
    "BMM": {"bmm": Burial()},
    "BMM, side streams": {"bmm": SIDE},
    "BMM, side streams, switching": {"bmm": replace(SIDE, switches=2)},
    "HMM, MMI": {"mmi": Mmi(passes=3, utterances=700)},
}
SMALL_SYSTEMS = ("HMM", "BMM, side streams")

LEXICON = Path(__file__).with_name("grid.dict")
# Every phone of these occurs in some other word.
HELD_OUT = (
    ("set", "b", "k", "l", "two", "five"),
    ("white", "d", "p", "s", "eight", "nine"),
    ("c", "t", "v", "six", "seven", "soon"),
)

Test = tuple[Condition, Streams]


class GridSentences:
    def __init__(self, run: Run) -> None:
        self._run, self._grammar = run, load_grammar("grid")
        self._recipe = replace(SMALL if run.small else LINEAR, seed=run.seed)

    def buried_in_noise(self) -> Report:
        babble = read_audio(self._run.corpus / "noise/babble-dev.flac")
        tests: dict[str, Test] = {
            "clean": (Condition(), "av"),
            "white 0 dB": (Condition("white", 0), "av"),
            "babble 0 dB": (Condition("babble", 0, babble), "av"),
            "babble -5 dB": (Condition("babble", -5, babble), "av"),
            "babble 0 dB, no face": (Condition("babble", 0, babble), "audio"),
            "lips alone": (Condition(), "video"),
        }

        def measure(name: str) -> Arrays:
            recipe, rng = replace(self._recipe, **SYSTEMS[name]), self._run.rng("sentences")
            model = learn_model(*self._prepared, self._grammar, recipe, rng)
            return self._missed(model.pruned(), list(tests.values()))

        wrong = {
            name: list(self._run.step(f"GRID in noise: {name}", partial(measure, name))["wrong"])
            for name in (SMALL_SYSTEMS if self._run.small else SYSTEMS)
        }
        errors = {name: percentages(cases) for name, cases in wrong.items()}
        details = {
            f"p, against the HMM: {name}": p_values(wrong[name], wrong["HMM"])
            for name in list(wrong)[1:]
        }
        return Report("The audio-visual BMM on GRID", "test", list(tests), errors, details, False)

    def new_words(self) -> Report:
        """No sentence with a held-out word is trained on; the controls get as many, at random."""
        run, lexicon = self._run, load_lexicon(LEXICON)
        recipe = replace(self._recipe, clean=True, held_out=0.0)
        sets = [HELD_OUT[0][-2:]] if run.small else HELD_OUT
        tests: list[Test] = [(Condition(), "audio"), (Condition(), "av"), (Condition(), "video")]

        def measure(words: Sequence[str], recorded: bool, phones: bool) -> Arrays:
            clips = [clip for clip in run.grid_clips if set(words).isdisjoint(clip.words)]
            if recorded:
                order = run.rng(words).permutation(len(run.grid_clips))
                clips = [run.grid_clips[n] for n in order[: len(clips)]]
            sources = Sources(clips, lexicon=lexicon if phones else None, face=run.face)
            missed = self._missed(train(sources, self._grammar, recipe).pruned(), tests)
            held = [word in words for take in run.grid_test for word in take.clip.words]
            return missed | {"held": np.array(held)}

        systems = {
            "phones, never recorded": (False, True),
            "phones, recorded": (True, True),
            "whole words, recorded": (True, False),
        }
        errors, details = {}, {}
        for name, how in list(systems.items())[: 1 if run.small else None]:
            folds = [
                run.step(f"New words: {name}: {' '.join(words)}", partial(measure, words, *how))
                for words in sets
            ]
            wrong, held = (np.hstack([fold[key] for fold in folds]) for key in ("wrong", "held"))
            errors[name] = percentages(list(wrong[:, held]))
            details[f"other words: {name}"] = [
                f"{p:.1f}" for p in percentages(list(wrong[:, ~held]))
            ]
        title = f"Words held out of training ({held.sum()} spoken)"
        return Report(title, "streams", ["voice", "voice and lips", "lips"], errors, details, False)

    @cached_property
    def _prepared(self) -> tuple[Material, list[Projection]]:
        run, rng = self._run, self._run.rng("material")
        noises = [read_audio(run.corpus / "noise/babble-train.flac")]
        material = prepare(Sources(run.grid_clips, noises=noises, face=run.face), self._recipe, rng)
        return material, learn_projections(material, self._recipe, rng)

    def _missed(self, model: Model, tests: Sequence[Test]) -> Arrays:
        """`wrong` is [tests, words spoken]. Every take is a command, so none is rejected."""
        model = replace(model, topology=without(model.topology, OTHER_SPEECH))
        takes, rows = self._run.grid_test, []
        for condition, streams in tests:
            found = recognise(model, takes, condition, streams, threshold=0.0)
            row = []
            for take, events in zip(takes, found, strict=True):
                heard = " ".join(filter(None, map(_guess, events)))
                row.append(~words_right(heard, " ".join(take.clip.words)))
            rows.append(np.concatenate(row))
        return {"wrong": np.array(rows)}


def _guess(event: Event) -> str:
    if isinstance(event, Final):
        return event.text
    return event.guess if isinstance(event, Rejected) else ""

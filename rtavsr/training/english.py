"""From large corpora of English to a model that can spell any word. It needs PyTorch.

Each stage's result is kept in a work folder, and a run that was interrupted goes on from there.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import numpy as np

from rtavsr.decoding.grammar import Grammar
from rtavsr.decoding.grammar.dictionary import PHONES
from rtavsr.model.calibration import Calibration, Costs, Margins, Scoring, Weighing
from rtavsr.model.face import FaceModel
from rtavsr.model.file import read_container, write_container
from rtavsr.model.flatten import flatten, rebuild
from rtavsr.model.model import Model, Stream
from rtavsr.model.phones import PhoneSet
from rtavsr.model.topology import SILENCE
from rtavsr.training.augment.acoustics import MAX_VOICES, Acoustics
from rtavsr.training.augment.copies import Copier
from rtavsr.training.augment.spans import SpanMaker
from rtavsr.training.calibration.fitting import Case, cases_of, fit_judge, undecided_judge
from rtavsr.training.calibration.trials import Trial, make_trials
from rtavsr.training.calibration.weight_fit import with_fitted_weights
from rtavsr.training.corpus.collection import Collection, all_clips
from rtavsr.training.corpus.phrases import phrase_takes, talk_takes, whole_take
from rtavsr.training.corpus.store import SpeechStore
from rtavsr.training.corpus.takes import Take, with_lips
from rtavsr.training.face.fitting import fit_face_model
from rtavsr.training.face.lip_words import LipWords, learn_lip_words
from rtavsr.training.hmm.phone_alignment import (
    CONTEXTS,
    FIRST_HALF,
    FRAME_STEP,
    Alignments,
    align_from_nothing,
)
from rtavsr.training.hmm.transitions import new_topology
from rtavsr.training.network.voice import (
    FRONT_END,
    OFFSETS,
    Schedule,
    Voice,
    learn_mixtures,
    learn_network,
)
from rtavsr.training.recipe import Recipe

Part = TypeVar("Part")
# The voice's scores are believable log-likelihood ratios, so about half the size of the lips'.
SCORING = Scoring(
    (-12.0, -10.0), (1.5, 4.0), sharpness=(1.0, 0.4), pools_speech=True, room_talk=(0.5, 0.5, 8.0)
)
COSTS = Costs(pause=1.5, other_speech=10.0, break_off=28.0, new_start=24.0, overstay=3.0)
MARGINS = Margins(beam=0.75, first_partial=45.0, sentence=30.0)
WEIGHING = Weighing(
    np.array([[0, 1, 0, 1, 0, 0], [0, -0.6, 0, 0, -0.6, 1]], np.float32), voice_stands_alone=True
)
SILENCE_STAYS = 0.95
TRIALS_AT_ONCE = 500  # commands; their samples are held in memory


@dataclass(frozen=True)
class Plan:
    schedule: Schedule = field(default_factory=Schedule)
    lips: Recipe = field(default_factory=Recipe)
    commands: int = 3_600  # that the judge is fitted on, beside twice as many other trials


class EnglishTraining:
    def __init__(
        self,
        collections: Sequence[Collection],
        noises: Sequence[np.ndarray],
        work: Path,
        plan: Plan,
        voice: Voice | None = None,
    ) -> None:
        """The first collection is the largest and cleanest. `work` serves only these and `plan`.

        A `voice` that was trained on the same collections is kept as it is.
        """
        self._kept_voice = voice
        work.mkdir(parents=True, exist_ok=True)
        self._collections, self._noises, self._work, self._plan = collections, noises, work, plan
        self._store = SpeechStore(work, all_clips(collections))
        sizes = [len(part) for each in collections for part in (each.training, each.calibration)]
        numbers = np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])
        self._training, self._held_out = numbers[::2], numbers[1::2]

    def model(self, grammar: Grammar, as_shipped: Callable[[Model], Model]) -> Model:
        """`as_shipped` quantises, so that calibration meets the scores that users will."""
        model = self.weighed(as_shipped(self.uncalibrated(grammar)))
        judge = fit_judge(self.cases(model))
        return replace(model, calibration=replace(model.calibration, judge=judge))

    def uncalibrated(self, grammar: Grammar) -> Model:
        voice, shape = self.voice, (len(PHONES), 2, CONTEXTS)
        states = voice.states[FIRST_HALF:].reshape(shape).astype(np.int32)
        topology = new_topology([], [], {}, "chmm", 1)
        topology.log_moves[SILENCE, [0, -1]] = np.log([SILENCE_STAYS, 1 - SILENCE_STAYS])
        topology = replace(
            topology,
            phones=PhoneSet(PHONES, states, voice.stays[states]),
            lip_words=self.lips.mixtures if self.lips else {},
        )
        training = np.concatenate(self._training)
        report = {
            "takes": len(training),
            "hours": round(float(self._store.seconds[training].sum()) / 3600, 1),
            "corpora": [each.name for each in self._collections],
        }
        return Model(
            FRAME_STEP,
            FRONT_END,
            Stream(voice.projection, voice.mixtures),
            self.lips.stream if self.lips else None,
            self.face,
            topology,
            Calibration(undecided_judge(), SCORING, WEIGHING, COSTS, MARGINS),
            grammar.text,
            report,
        )

    def weighed(self, model: Model) -> Model:
        takes, rng = self._filmed(self._held_out), np.random.default_rng(1)
        count = self._plan.commands // 10
        trials = make_trials(model, self._copier, takes, [], count, rng)
        return with_fitted_weights(model, trials)

    def cases(self, model: Model, seed: int = 2) -> list[Case]:
        rng, cases = np.random.default_rng(seed), []
        talk = talk_takes(self._store, self._alignments, self._held_out[0])
        for each, clips in zip(self._collections, self._held_out, strict=True):
            left = round(each.calibration_share * self._plan.commands)
            takes = (
                self._filmed([clips])
                if each.filmed
                else phrase_takes(self._store, self._alignments, clips)
            )
            while left > 0 and takes:
                count, left = min(left, TRIALS_AT_ONCE), left - TRIALS_AT_ONCE
                trials: list[Trial] = make_trials(model, self._copier, takes, talk, count, rng, 0.0)
                cases += cases_of(model, trials)
        return cases

    @cached_property
    def voice(self) -> Voice:
        def learn() -> Voice:
            first = self._stage("alignments-0", Alignments, self._first_alignments)
            schedule = self._plan.schedule
            network, states, last = learn_network(
                self._work, self._store, first, self._spans, schedule
            )
            return learn_mixtures(network, states, self._spans(last), schedule)

        return self._kept_voice or self._stage("voice", Voice, learn)

    @cached_property
    def face(self) -> FaceModel | None:
        clips = [clip for each in self._collections if each.filmed for clip in each.training]
        return self._stage("face", FaceModel, lambda: fit_face_model(clips)) if clips else None

    @cached_property
    def lips(self) -> LipWords | None:
        def learn() -> LipWords:
            takes, rng = self._filmed(self._training), np.random.default_rng(0)
            return learn_lip_words(takes, self._copier, self._plan.lips, rng)

        return self._stage("lips", LipWords, learn) if self.face else None

    @cached_property
    def _alignments(self) -> Alignments:
        """By the finished voice, of the clips that the lips and calibration learn from."""
        pairs = zip(self._collections, self._training, strict=True)
        clips = np.concatenate([*self._held_out, *(own for each, own in pairs if each.filmed)])
        return self._stage("alignments", Alignments, lambda: self.voice.align(self._store, clips))

    def _first_alignments(self) -> Alignments:
        return align_from_nothing(self._store, self._training[0], np.random.default_rng(0))

    def _spans(self, alignments: Alignments) -> SpanMaker:
        groups = list(zip((each.share for each in self._collections), self._training, strict=True))
        return SpanMaker(
            self._store, alignments, groups, self._training_acoustics, FRONT_END, OFFSETS
        )

    @cached_property
    def _training_acoustics(self) -> Acoustics:
        return self._acoustics(self._training[0], seed=0)

    @cached_property
    def _copier(self) -> Copier:
        """Its babble is by held-out speakers."""
        return Copier(self._acoustics(self._held_out[0], seed=1), FRAME_STEP, FRONT_END)

    def _acoustics(self, talkers: np.ndarray, seed: int) -> Acoustics:
        rng = np.random.default_rng(seed)
        chosen = rng.choice(talkers, min(MAX_VOICES, len(talkers)), replace=False)
        return Acoustics(self._noises, [self._store.samples(n) for n in chosen], rng)

    def _filmed(self, groups: Sequence[np.ndarray]) -> list[Take]:
        filmed = {clip for each in self._collections if each.filmed for clip in all_clips([each])}
        clips = [n for n in np.concatenate(groups) if self._store.clips[n] in filmed]
        takes = [whole_take(self._store, self._alignments, n) for n in clips]
        return with_lips(takes, self.face, self._plan.lips.picture_variations) if self.face else []

    def _stage(self, name: str, kind: type[Part], compute: Callable[[], Part | None]) -> Part:
        path = self._work / f"{name}.stage"
        if not path.exists():
            write_container(path, "stage", *flatten(compute()))
        return rebuild(kind, *read_container(path)[2:])

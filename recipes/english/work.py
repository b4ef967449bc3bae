"""What the stages share: the corpora, the plan, and the folder that keeps what is finished."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import numpy as np

from recipes.english.data.collection import Corpora, all_clips
from recipes.english.data.phrases import whole_take
from recipes.english.data.spans import FRONT_END
from recipes.english.data.store import SpeechStore
from recipes.english.hmm.alignment import FRAME_STEP, Alignments
from recipes.english.lips.streams import WORDS, LipPlan
from recipes.english.network.replay import Budget
from recipes.english.network.voice import Schedule, Voice
from rtavsr.model.file import read_container, write_container
from rtavsr.model.flatten import flatten, rebuild
from rtavsr.model.model import Model
from rtavsr.training.augment.acoustics import MAX_VOICES, Acoustics
from rtavsr.training.augment.copies import Copier
from rtavsr.training.corpus.clip import Clip
from rtavsr.training.corpus.takes import Take, with_lips

Part = TypeVar("Part")
MANY_TAKES, FEW_VARIATIONS = 100, 2  # a face with so many needs few altered pictures


@dataclass(frozen=True)
class Plan:
    schedule: Schedule = field(default_factory=Schedule)
    lips: LipPlan = field(default_factory=LipPlan)
    budget: Budget = field(default_factory=Budget)
    fold_lips: LipPlan = field(default_factory=lambda: LipPlan(WORDS))
    commands: int = 7_200  # that the judge is fitted on, beside twice as many other trials


class Work:
    def __init__(self, folder: Path, corpora: Corpora, plan: Plan) -> None:
        """`folder` serves only these `corpora` and this `plan`."""
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.corpora, self.plan = folder, corpora, plan
        parts = (part for each in corpora.collections for part in (each.training, each.calibration))
        sizes = list(map(len, parts))
        numbers = np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])
        self.training, self.held_out = numbers[::2], numbers[1::2]  # each collection's clips

    @cached_property
    def store(self) -> SpeechStore:
        return SpeechStore(self.folder, all_clips(self.corpora.collections))

    def kept(self, name: str, kind: type[Part], compute: Callable[[], Part | None]) -> Part:
        """What `compute` gave in an earlier run, or else now."""
        path = self.folder / f"{name}.stage"
        if not path.exists():
            write_container(path, "stage", *flatten(compute()))
        return rebuild(kind, *read_container(path)[2:])

    def groups(self, parts: Sequence[np.ndarray]) -> list[tuple[float, np.ndarray]]:
        """Each collection's share of the spans, and its clips among `training` or `held_out`."""
        pairs = zip(self.corpora.collections, parts, strict=True)
        return [(each.share, clips) for each, clips in pairs if len(clips)]

    def acoustics(self, parts: Sequence[np.ndarray], seed: int) -> Acoustics:
        """Its babble is by the first collection's speakers among `training` or `held_out`."""
        rng = np.random.default_rng(seed)
        chosen = rng.choice(parts[0], min(MAX_VOICES, len(parts[0])), replace=False)
        return Acoustics(self.corpora.noises, [self.store.samples(n) for n in chosen], rng)

    @cached_property
    def copier(self) -> Copier:
        return Copier(self.acoustics(self.held_out, seed=1), FRAME_STEP, FRONT_END)

    def filmed(self, clips: Sequence[Clip], model: Model) -> list[Take]:
        """The `clips` that show a face to the `model`'s tracker, aligned with half phones."""
        assert self.corpora.faces and model.face
        (self.folder / "faces").mkdir(exist_ok=True)
        store, wanted = SpeechStore(self.folder / "faces", self.corpora.faces.clips), set(clips)
        numbers, sizes = np.arange(len(store.clips)), Counter(clip.speaker for clip in store.clips)
        aligned = self.kept("faces", Alignments, lambda: Voice.of(model).align(store, numbers))
        own = [
            whole_take(store, aligned, n) for n, clip in enumerate(store.clips) if clip in wanted
        ]
        takes = []
        for many, variations in (True, FEW_VARIATIONS), (False, self.plan.lips.picture_variations):
            alike = [take for take in own if (sizes[take.clip.speaker] >= MANY_TAKES) == many]
            takes += with_lips(alike, model.face, variations)
        return [take for take in takes if take.lips]

"""The steps of `rtavsr adapt`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rtavsr.decoding.grammar import Grammar
from rtavsr.errors import RtavsrError
from rtavsr.model.mixtures import Mixtures
from rtavsr.model.model import AUDIO, Model, Stream
from rtavsr.model.topology import Topology
from rtavsr.training.acoustics import Acoustics
from rtavsr.training.adaptation.fine_tuning import Tuning, fine_tuned
from rtavsr.training.adaptation.vocabulary import align_with_base, with_new_states
from rtavsr.training.calibration import calibrated, make_trials
from rtavsr.training.clip import Clip
from rtavsr.training.copies import Copy, Studio, as_other_speech, share_out, talk_of
from rtavsr.training.embedded import Trainer
from rtavsr.training.expectation import Utterance
from rtavsr.training.face_model import personalise_face_model
from rtavsr.training.gaussians import Priors
from rtavsr.training.learning import observed
from rtavsr.training.pipeline import hold_out
from rtavsr.training.progress import note, parallel_map
from rtavsr.training.takes import Take, read_takes, with_lips

HELD_OUT = 0.15  # the share of takes
COPIES_A_TAKE, MAX_COPIES = 40, 1500
TRIALS_A_TAKE, MAX_TRIALS = 30, 240
DISGUISED = 0.2  # the share of copies: the same person, but another day
PICTURE_VARIATIONS = 4
VOICE = Tuning(steps=250, rate=6e-4, dropout=0.1, input_noise=0.1, share=0.8)
LIPS = Tuning(steps=150, rate=6e-4, dropout=0.2, input_noise=0.4, share=0.8)
PRIORS = Priors(means=8.0, variances=40.0)
WEIGHT_PRIOR = 15.0  # frames
NEW_COMPONENTS = 3


@dataclass(frozen=True)
class Enrolment:
    model: Model  # from all the takes
    held_out: list[Clip]
    checked: Model | None  # the same from all but those, to measure on them


def adapt(base: Model, clips: Sequence[Clip], grammar: Grammar, seed: int = 0) -> Enrolment:
    rng = np.random.default_rng(seed)
    if not base.hears:
        raise RtavsrError("the base model only reads lips, so it cannot align the takes")
    spoken = {word for clip in clips for word in clip.words}
    if missing := sorted(grammar.words - spoken - set(base.words)):
        names = ", ".join(map(repr, missing[:10]))
        raise RtavsrError(f"{grammar.name}: the base lacks, and no take says, {names}")
    held_out = _hold_out(clips, base, rng)
    takes = read_takes(clips)
    if base.face:
        face = personalise_face_model(base.face, [c for c in clips if c not in held_out])
        takes = with_lips(takes, face, PICTURE_VARIATIONS)
        seen = {
            word
            for take in takes
            if take.lips and take.clip not in held_out
            for word in take.clip.words
        }
        if unseen := sorted(spoken - seen - set(base.words)):
            note(f"No take of {unseen[0]!r} shows a face, so this model will only listen.")
            takes, base = [replace(t, lips=[]) for t in takes], replace(base, video=None, face=None)
        elif seen:
            base = replace(base, face=face)
    takes, topology = align_with_base(base, takes)
    base = replace(base, grammar=grammar.text)
    # Speech played backwards is speech, yet no command.
    other = [as_other_speech(Take(t.clip, t.samples[::-1].copy()), base.frame_step) for t in takes]
    acoustics = Acoustics((), [talk_of(take, base.frame_step) for take in other], rng)
    studio = Studio(acoustics, base.frame_step, base.typical_voice, DISGUISED)
    count = min(COPIES_A_TAKE * len(takes), MAX_COPIES)
    copies = studio.copies(share_out(takes, count), rng)

    checked = None
    if held := [take for take in takes if take.clip in held_out]:
        note(f"Adapting without {len(held)} of the takes, to calibrate on them")
        checked = _adapted(base, topology, [c for c in copies if c.take.clip not in held_out], rng)
        count = min(TRIALS_A_TAKE * len(held), MAX_TRIALS)
        checked = calibrated(checked, make_trials(checked, studio, held, other[:20], count, rng))
    note(f"Adapting to all {len(takes)} takes")
    report = {"adapted_with_takes": len(takes), "seed": seed, "base": base.report}
    model = _adapted(base, topology, copies, rng)
    model = replace(model, calibration=(checked or base).calibration, report=report)
    return Enrolment(model, held_out, checked)


def _hold_out(clips: Sequence[Clip], base: Model, rng: np.random.Generator) -> list[Clip]:
    """Only new words need takes left to learn from."""
    by_new_words = {
        replace(clip, words=tuple(w for w in clip.words if w not in base.words)): clip
        for clip in clips
    }
    return [by_new_words[c] for c in hold_out(list(by_new_words), HELD_OUT, rng)][: len(clips) - 1]


def _adapted(
    base: Model, topology: Topology, copies: Sequence[Copy], rng: np.random.Generator
) -> Model:
    labels, rngs = [copy.labels for copy in copies], rng.spawn(2)
    projections = [stream.projection for stream in base.streams]
    repeats = Counter(id(copy.take) for copy in copies)

    def utterances() -> list[Utterance]:
        return [observed(copy, projections, repeats[id(copy.take)] ** -0.5) for copy in copies]

    def first_mixtures(seen: list[Utterance]) -> list[Mixtures]:
        return [
            with_new_states(stream.mixtures, topology, seen, labels, n, NEW_COMPONENTS)
            for n, stream in enumerate(base.streams)
        ]

    mixtures = first_mixtures(utterances())
    streams = range(len(projections) if any(copy.lips for copy in copies) else 1)
    projections[: len(streams)] = parallel_map(
        lambda n: fine_tuned(
            projections[n], mixtures[n], copies, n, LIPS if n != AUDIO else VOICE, rngs[n]
        ),
        streams,
    )
    seen = utterances()
    mixtures = first_mixtures(seen)
    trainer = Trainer(seen, topology)
    trainer.start_from(mixtures, WEIGHT_PRIOR)
    for _ in range(2):
        trainer.vb_pass(PRIORS, rounds=2)
    # The base's counts still stand behind each Gaussian, and keep it from being pruned.
    learned = [
        replace(new, counts=old.counts + new.counts)
        for old, new in zip(mixtures, trainer.hmm.mixtures, strict=True)
    ]
    # A few takes say less about how a known word moves than the base already knows.
    known = len(base.topology.log_moves)
    log_moves = np.concatenate([base.topology.log_moves, trainer.hmm.topology.log_moves[known:]])
    audio, *video = map(Stream, projections, learned)
    topology = replace(topology, log_moves=log_moves)
    return replace(base, audio=audio, video=video[0] if video else None, topology=topology)

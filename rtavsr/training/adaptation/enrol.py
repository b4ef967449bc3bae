"""The steps of `rtavsr adapt`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rtavsr.decoding.grammar import Grammar
from rtavsr.decoding.scoring.weights import STRANGENESS_REGRESSOR
from rtavsr.errors import RtavsrError
from rtavsr.model.calibration import Calibration
from rtavsr.model.mixtures import Mixtures
from rtavsr.model.model import VIDEO, Model, Stream
from rtavsr.model.topology import Topology
from rtavsr.training.adaptation.fine_tuning import Tuning, fine_tuned
from rtavsr.training.adaptation.vocabulary import align_with_base, with_new_states
from rtavsr.training.augment.acoustics import Acoustics
from rtavsr.training.augment.copies import (
    Copier,
    Copy,
    as_other_speech,
    copy_weights,
    share_out,
    stand_in_for_other_speech,
    talk_of,
)
from rtavsr.training.calibration.fitting import calibrated
from rtavsr.training.calibration.trials import make_trials
from rtavsr.training.corpus.clip import Clip
from rtavsr.training.corpus.takes import read_takes, with_lips
from rtavsr.training.face.fitting import personalise_face_model
from rtavsr.training.hmm.embedded import Trainer
from rtavsr.training.hmm.expectation import Utterance
from rtavsr.training.hmm.gaussians import Priors
from rtavsr.training.hmm.learning import observed
from rtavsr.training.pipeline import hold_out
from rtavsr.training.progress import note, parallel_map

HELD_OUT = 0.15  # the share of takes
COPIES_A_TAKE, MAX_COPIES = 30, 900
TRIALS_A_TAKE, MAX_TRIALS = 24, 160
BASE_TAKES = 40
DISGUISED = 0.2  # the share of copies: the same person, but another day
PICTURE_VARIATIONS = 4
VOICE = Tuning(steps=200, rate=1e-3, dropout=0.0, input_noise=0.2, share=0.7)
LIPS = Tuning(steps=150, rate=2e-3, dropout=0.2, input_noise=0.4, share=0.9)
PRIORS = Priors(means=6.0, variances=150.0)
WEIGHT_PRIOR = 8.0  # frames
NEW_COMPONENTS = 3
STRANGER, HALF_LEARNED = 3.0, 40  # a stranger's strangeness; takes that halve its effect


@dataclass(frozen=True)
class Enrolment:
    model: Model  # from all the takes
    held_out: list[Clip]
    checked: Model | None  # the same from all but those, to measure on them


def adapt(base: Model, clips: Sequence[Clip], grammar: Grammar, seed: int = 0) -> Enrolment:
    rng = np.random.default_rng(seed)
    if not base.hears:
        raise RtavsrError("the base model only reads lips, so it cannot align the takes")
    if any(stream.buried for stream in base.streams):
        note("The base is a buried Markov model; the adapted one is a plain HMM.")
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
            base = replace(base, face=face, calibration=_wary_of_lips(base.calibration, len(clips)))
    takes, topology = align_with_base(base, takes)
    base = replace(base, grammar=grammar.text)
    other = [stand_in_for_other_speech(take, rng) for take in takes for _ in range(3)]
    other = [as_other_speech(take, base.frame_step) for take in other]
    acoustics = Acoustics((), [talk_of(take, base.frame_step) for take in other], rng)
    copier = Copier(acoustics, base.frame_step, base.front_end, DISGUISED)
    count = min(COPIES_A_TAKE * len(takes), MAX_COPIES)
    copies = copier.copies(share_out(takes, count), rng)

    checked = None
    if held := [take for take in takes if take.clip in held_out]:
        note(f"Adapting without {len(held)} of the takes, to calibrate on them")
        checked = _adapted(
            base, topology, [c for c in copies if c.take.clip not in held_out], grammar, rng
        )
        count = min(TRIALS_A_TAKE * len(held), MAX_TRIALS)
        trials = make_trials(checked, copier, held, other[::5][:12], count, rng)
        # The base was calibrated on far more takes than these, and keeps most of its say.
        checked = calibrated(checked, trials, max(BASE_TAKES / len(held), 1))
    note(f"Adapting to all {len(takes)} takes")
    report = {"adapted_with_takes": len(takes), "seed": seed, "base": base.report}
    model = _adapted(base, topology, copies, grammar, rng)
    model = replace(model, calibration=(checked or base).calibration, report=report)
    return Enrolment(model, held_out, checked)


def _wary_of_lips(calibration: Calibration, takes: int) -> Calibration:
    """An enrolled face looks familiar at once, but is read well only after many takes."""
    weights = calibration.weighing.coefficients.copy()
    still_strange = np.log(STRANGER) * HALF_LEARNED / (HALF_LEARNED + takes)
    weights[VIDEO, 0] += still_strange * weights[VIDEO, STRANGENESS_REGRESSOR]
    return replace(calibration, weighing=replace(calibration.weighing, coefficients=weights))


def _hold_out(clips: Sequence[Clip], base: Model, rng: np.random.Generator) -> list[Clip]:
    """Only new words need takes left to learn from."""
    by_new_words = {
        replace(clip, words=tuple(w for w in clip.words if w not in base.words)): clip
        for clip in clips
    }
    return [by_new_words[c] for c in hold_out(list(by_new_words), HELD_OUT, rng)][: len(clips) - 1]


def _adapted(
    base: Model,
    topology: Topology,
    copies: Sequence[Copy],
    grammar: Grammar,
    rng: np.random.Generator,
) -> Model:
    # Whatever the taught words gain, they gain over those that no take says.
    taught = {word for copy in copies for word in copy.words}
    strength = max(len(taught & grammar.words) / len(grammar.words), 0.1) ** 3
    tunings = [replace(tuning, share=tuning.share * strength) for tuning in (VOICE, LIPS)]
    priors = Priors(means=PRIORS.means / strength, variances=PRIORS.variances / strength)
    labels, rngs = [copy.labels for copy in copies], rng.spawn(2)
    projections = [stream.projection for stream in base.streams]
    weights = np.sqrt(copy_weights(copies)).tolist()

    def utterances() -> list[Utterance]:
        return [
            observed(copy, projections, weight)
            for copy, weight in zip(copies, weights, strict=True)
        ]

    def first_mixtures(seen: list[Utterance]) -> list[Mixtures]:
        return [
            with_new_states(stream.mixtures, topology, seen, labels, n, NEW_COMPONENTS)
            for n, stream in enumerate(base.streams)
        ]

    mixtures = first_mixtures(utterances())
    streams = range(len(projections) if any(copy.lips for copy in copies) else 1)
    projections[: len(streams)] = parallel_map(
        lambda n: fine_tuned(projections[n], mixtures[n], copies, n, tunings[n], rngs[n]),
        streams,
    )
    seen = utterances()
    mixtures = first_mixtures(seen)
    trainer = Trainer(seen, topology)
    trainer.start_from(mixtures, WEIGHT_PRIOR / strength)
    for _ in range(2):
        trainer.vb_pass(priors, rounds=2)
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

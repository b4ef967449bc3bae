"""The steps of `rtavsr adapt`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rtavsr.decoding.grammar import Grammar
from rtavsr.decoding.scoring.weights import STRANGENESS_REGRESSOR
from rtavsr.errors import RtavsrError
from rtavsr.model.calibration import Calibration
from rtavsr.model.model import VIDEO, Model
from rtavsr.training.adaptation.chains import extended, with_lip_states
from rtavsr.training.adaptation.enrolled_lips import with_enrolled_lips
from rtavsr.training.adaptation.streams import adapted_streams
from rtavsr.training.adaptation.vocabulary import align_with_base
from rtavsr.training.augment.acoustics import Acoustics
from rtavsr.training.augment.copies import (
    Copier,
    as_other_speech,
    share_out,
    stand_in_for_other_speech,
    talk_of,
)
from rtavsr.training.calibration.fitting import calibrated
from rtavsr.training.calibration.trials import make_trials
from rtavsr.training.corpus.clip import Clip
from rtavsr.training.corpus.takes import Take, read_takes, with_lips
from rtavsr.training.face.fitting import personalise_face_model
from rtavsr.training.pipeline import Sources, hold_out
from rtavsr.training.progress import note

HELD_OUT = 0.15  # the share of takes
COPIES_A_TAKE, MAX_COPIES = 30, 900
TRIALS_A_TAKE, MAX_TRIALS = 24, 160
MAX_OTHER_SPEECH = 120  # recordings
OTHER_SPEECH_SHARE = 0.15  # copies of it, for each copy of a take
BASE_TAKES = 40
DISGUISED = 0.2  # the share of copies: the same person, but another day
PICTURE_VARIATIONS = 4
TAKES_OF_A_FACE = 10  # fewer show too little of it to track it by
STRANGER, HALF_LEARNED = 3.0, 40  # a stranger's strangeness; takes that halve its effect


@dataclass(frozen=True)
class Enrolment:
    model: Model  # from all the takes
    held_out: list[Clip]
    checked: Model | None  # the same from all but those, to measure on them


def adapt(
    base: Model, sources: Sources, grammar: Grammar, seed: int = 0, check: bool = True
) -> Enrolment:
    """A base of whole words is checked in any case, as that also calibrates it."""
    rng, clips = np.random.default_rng(seed), sources.clips
    if not base.hears:
        raise RtavsrError("the base model only reads lips, so it cannot align the takes")
    if any(stream.buried for stream in base.streams):
        note("The base is a buried Markov model; the adapted one is a plain HMM.")
    spoken = {word for clip in clips for word in clip.words}
    if missing := unheard_words(base, grammar, sorted(grammar.words - spoken)):
        names = ", ".join(map(repr, missing[:10]))
        raise RtavsrError(f"{grammar.name}: the base lacks, and no take says, {names}")
    held_out = _hold_out(clips, base, grammar, rng) if check or not base.spells else []
    base, takes = _with_face(replace(base, grammar=grammar.text), read_takes(clips), held_out)
    other = _other_speech(sources.other_speech, takes, base.frame_step, rng)
    acoustics = Acoustics(sources.noises, [talk_of(take, base.frame_step) for take in other], rng)
    copier = Copier(acoustics, base.frame_step, base.front_end, DISGUISED)

    checked = None
    if held := [take for take in takes if take.clip in held_out]:
        note(f"Adapting without {len(held)} of the takes, to check on them")
        kept = [take for take in takes if take.clip not in held_out]
        checked = _adapted(base, kept, other, copier, grammar, rng)
        # A judge of phones was fitted to thousands of trials, and still meets the same mixtures.
        if not base.spells:
            held, count = align_with_base(checked, held)[0], TRIALS_A_TAKE * len(held)
            trials = make_trials(
                checked, copier, held, other[::5][:12], min(count, MAX_TRIALS), rng
            )
            # The base was calibrated on far more takes than these, and keeps most of its say.
            checked = calibrated(checked, trials, max(BASE_TAKES / max(len(held), 1), 1))
    note(f"Adapting to all {len(takes)} takes")
    report = {"adapted_with_takes": len(takes), "seed": seed, "base": base.report}
    model = _adapted(base, takes, other, copier, grammar, rng)
    model = replace(model, calibration=(checked or base).calibration, report=report)
    return Enrolment(model, held_out, checked)


def unheard_words(model: Model, grammar: Grammar, words: Iterable[str]) -> list[str]:
    """Those that the model neither has states for, nor can spell."""
    lacking = (word for word in words if word not in model.topology.lexicon)
    return [word for word in lacking if not (model.spells and grammar.pronunciations(word))]


def _with_face(
    base: Model, takes: list[Take], held_out: Sequence[Clip]
) -> tuple[Model, list[Take]]:
    """The base with this person's face, and the takes with their lips."""
    if not base.face:
        return base, takes
    face, kept = base.face, [take.clip for take in takes if take.clip not in held_out]
    if len(takes) >= TAKES_OF_A_FACE:
        face = personalise_face_model(face, kept)
    if base.spells:  # its trained lips stay as they are, so this face is as strange to them as ever
        face = replace(face, known=base.face.known)
        return replace(base, face=face), with_lips(takes, face, 1)
    takes = with_lips(takes, face, PICTURE_VARIATIONS)
    filmed = [take.clip for take in takes if take.lips and take.clip not in held_out]
    unseen = {word for take in takes for word in take.clip.words}
    unseen -= {*base.words, *(word for clip in filmed for word in clip.words)}
    if unseen and base.joint_mixtures:
        note(f"No take of {min(unseen)!r} shows a face, so this AV-HMM will only listen.")
        return replace(base, video=None, face=None), [replace(take, lips=[]) for take in takes]
    if filmed and face is not base.face:
        base = replace(base, face=face, calibration=_wary_of_lips(base.calibration, len(filmed)))
    return base, takes


def _wary_of_lips(calibration: Calibration, takes: int) -> Calibration:
    """An enrolled face looks familiar at once, but is read well only after many takes."""
    weights = calibration.weighing.coefficients.copy()
    still_strange = np.log(STRANGER) * HALF_LEARNED / (HALF_LEARNED + takes)
    weights[VIDEO, 0] += still_strange * weights[VIDEO, STRANGENESS_REGRESSOR]
    return replace(calibration, weighing=replace(calibration.weighing, coefficients=weights))


def _other_speech(
    clips: Sequence[Clip], takes: Sequence[Take], frame_step: int, rng: np.random.Generator
) -> list[Take]:
    other = read_takes([clips[n] for n in rng.permutation(len(clips))[:MAX_OTHER_SPEECH]], "")
    drawn = rng.permutation(3 * len(takes))[:MAX_OTHER_SPEECH] // 3
    other = other or [stand_in_for_other_speech(takes[n], rng) for n in drawn]
    return [as_other_speech(take, frame_step) for take in other]


def _hold_out(
    clips: Sequence[Clip], base: Model, grammar: Grammar, rng: np.random.Generator
) -> list[Clip]:
    """Only new words need takes left to learn from."""
    by_new_words = {
        replace(clip, words=tuple(unheard_words(base, grammar, clip.words))): clip for clip in clips
    }
    return [by_new_words[c] for c in hold_out(list(by_new_words), HELD_OUT, rng)][: len(clips) - 1]


def _adapted(
    base: Model,
    takes: Sequence[Take],
    other_speech: Sequence[Take],
    copier: Copier,
    grammar: Grammar,
    rng: np.random.Generator,
) -> Model:
    takes, chains = align_with_base(base, takes, grammar)
    chains = with_lip_states(base, chains, takes)
    count = min(COPIES_A_TAKE * len(takes), MAX_COPIES)
    others = share_out(other_speech, round(OTHER_SPEECH_SHARE * count)) if base.spells else []
    copies = copier.copies([*share_out(takes, count), *others], rng)
    audio, *video = adapted_streams(base, extended(base, chains), copies, grammar, rng)
    topology = extended(base, {word: chain for word, chain in chains.items() if not chain.spelled})
    model = replace(base, audio=audio, video=video[0] if video else None, topology=topology)
    return with_enrolled_lips(model, takes, extended(base, chains))

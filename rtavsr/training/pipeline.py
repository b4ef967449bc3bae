"""From clips and transcripts to a calibrated model."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from rtavsr.decoding.grammar import Grammar, grammar_from_phrases
from rtavsr.errors import RtavsrError
from rtavsr.model.calibration import Calibration
from rtavsr.model.face import FaceModel
from rtavsr.model.file import word_judge
from rtavsr.model.model import AUDIO, Model
from rtavsr.model.projection import Projection
from rtavsr.model.topology import Topology
from rtavsr.recognizer import Recognizer
from rtavsr.training.augment.acoustics import Acoustics
from rtavsr.training.augment.copies import (
    Copier,
    Copy,
    as_other_speech,
    share_out,
    stand_in_for_other_speech,
    talk_of,
)
from rtavsr.training.calibration.fitting import calibrated
from rtavsr.training.calibration.replay import heard_text, replay, word_error_rate
from rtavsr.training.calibration.trials import Trial, make_trials
from rtavsr.training.corpus.clip import Clip
from rtavsr.training.corpus.lexicon import Lexicon, vocabulary
from rtavsr.training.corpus.takes import Take, read_takes, with_lips
from rtavsr.training.face.fitting import fit_face_model
from rtavsr.training.hmm.bootstrap import align_from_scratch, front_end_for
from rtavsr.training.hmm.learning import learn_streams, no_projection
from rtavsr.training.network.deltas import delta_projection, plain_copy
from rtavsr.training.network.projections import Design, learn_projection
from rtavsr.training.progress import note, parallel_map
from rtavsr.training.recipe import FEW_TAKES_DROPOUT, FEW_TAKES_INPUT_NOISE, Recipe

# Copies of each other kind of take, for each copy of a real one.
SYNTHETIC_SHARE, OTHER_SPEECH_SHARE = 0.5, 0.18
RARE_SPEAKER, SMALL_CORPUS = 2, 110  # takes
MIN_TAKES_OF_A_WORD = 3  # that holding out leaves for training


@dataclass(frozen=True)
class Sources:
    clips: Sequence[Clip]
    synthetic: Sequence[Clip] = ()  # trained on, but never calibrated on
    other_speech: Sequence[Clip] = ()  # what must be rejected; needs no transcripts
    noises: Sequence[np.ndarray] = ()  # 16 kHz
    lexicon: Lexicon | None = None  # gives phone models, in place of whole words
    face: FaceModel | None = None  # to track with, in place of one fitted to the clips


@dataclass(frozen=True)
class Material:
    """The takes, aligned and sorted by their use."""

    copier: Copier
    face: FaceModel | None
    topology: Topology  # that the alignments refer to
    real: list[Take]
    held_out: list[Take]
    synthetic: list[Take] = field(default_factory=list)
    other_speech: list[Take] = field(default_factory=list)
    held_out_other_speech: list[Take] = field(default_factory=list)

    def copies(self, count: int, recipe: Recipe, rng: np.random.Generator) -> list[Copy]:
        """About `count` of the real takes, and the others in proportion."""
        if recipe.clean:
            step, front_end = recipe.frame_step, self.copier.front_end
            return [plain_copy(take, step, front_end) for take in (*self.real, *self.synthetic)]
        count = min(count, recipe.copies_a_take * len(self.real))
        takes = [
            *share_out(self.real, count),
            *share_out(self.synthetic, int(SYNTHETIC_SHARE * count)),
            *share_out(self.other_speech, int(OTHER_SPEECH_SHARE * count)),
        ]
        return self.copier.copies(takes, rng)

    def trials(self, model: Model, recipe: Recipe, rng: np.random.Generator) -> list[Trial]:
        count = min(recipe.trials, recipe.copies_a_take * len(self.held_out))
        others = self.held_out_other_speech
        trials = make_trials(model, self.copier, self.held_out, others, count, rng)
        return trials if model.hears else [replace(t, streams="video") for t in trials if t.lips]


def train(sources: Sources, grammar: Grammar | None, recipe: Recipe) -> Model:
    """With no grammar, the model's is the list of its transcripts."""
    rng = np.random.default_rng(recipe.seed)
    grammar = grammar or grammar_from_phrases(" ".join(clip.words) for clip in sources.clips)
    spoken = {word for clip in (*sources.clips, *sources.synthetic) for word in clip.words}
    if sources.lexicon:
        sources = replace(sources, lexicon=vocabulary(sources.lexicon, spoken, grammar.words))
    elif missing := sorted(grammar.words - spoken):
        raise RtavsrError(f"{grammar.name}: no take says {', '.join(map(repr, missing[:10]))}")
    if recipe.fusion == "hmm" and recipe.bmm and recipe.streams == "av":
        raise RtavsrError("a buried Markov model keeps the streams apart; use another --fusion")
    material = prepare(sources, recipe, rng)
    projections = learn_projections(material, recipe, rng)
    return learn_model(material, projections, grammar, recipe, rng)


def prepare(sources: Sources, recipe: Recipe, rng: np.random.Generator) -> Material:
    takes = read_takes([*sources.clips, *sources.synthetic, *sources.other_speech])
    spoken_count = len(sources.clips) + len(sources.synthetic)
    takes, other = takes[:spoken_count], takes[spoken_count:]
    # A small corpus gives up twice the share, or there would be too little to calibrate on.
    share = recipe.held_out * (2 if len(sources.clips) < SMALL_CORPUS else 1)
    held_out = set(hold_out(sources.clips, share, rng))
    face = None
    if recipe.streams != "audio":
        kept = [clip for clip in sources.clips if clip not in held_out]
        face = sources.face or fit_face_model(kept, recipe.seed)
    real = takes[: len(sources.clips)]
    if face:
        takes[: len(real)] = with_lips(real, face, recipe.picture_variations)
    if recipe.streams == "video":
        _require_lips(takes)
    other = other or [stand_in_for_other_speech(take, rng) for take in real[:300]]
    other = [as_other_speech(take, recipe.frame_step) for take in other]
    takes, topology = align_from_scratch(
        takes, recipe.frame_step, rng, sources.lexicon, recipe.states
    )
    synthetic = set(sources.synthetic)
    acoustics = Acoustics(sources.noises, [talk_of(take, recipe.frame_step) for take in other], rng)
    return Material(
        copier=Copier(acoustics, recipe.frame_step, front_end_for(takes)),
        face=face,
        topology=topology,
        real=[t for t in takes if t.clip not in held_out and t.clip not in synthetic],
        held_out=[take for take in takes if take.clip in held_out],
        synthetic=[take for take in takes if take.clip in synthetic],
        other_speech=[take for n, take in enumerate(other) if n % 5 < 4],
        held_out_other_speech=other[4::5],
    )


def _require_lips(takes: Sequence[Take]) -> None:
    seen = {word for take in takes if take.lips for word in take.clip.words}
    for take in takes:
        for word in sorted(set(take.clip.words) - seen):
            raise RtavsrError(f"{take.clip.origin}: no take of {word!r} shows a face to read")


def hold_out(clips: Sequence[Clip], share: float, rng: np.random.Generator) -> list[Clip]:
    """A share of the clips. Rare speakers go first, as they show how strangers will fare."""
    speakers = Counter(clip.speaker for clip in clips)
    words = Counter(word for clip in clips for word in clip.words)
    shuffled = [clips[n] for n in rng.permutation(len(clips))]
    held: list[Clip] = []
    for clip in sorted(shuffled, key=lambda clip: speakers[clip.speaker] > RARE_SPEAKER):
        own = Counter(clip.words)
        spare = all(words[word] - count >= MIN_TAKES_OF_A_WORD for word, count in own.items())
        if spare and len(held) < share * len(clips):
            held.append(clip)
            words -= own
    return held


def learn_projections(
    material: Material, recipe: Recipe, rng: np.random.Generator
) -> list[Projection]:
    copies = material.copies(recipe.copies, recipe, rng)
    voice = recipe.voice
    if len(material.real) < SMALL_CORPUS:
        voice = replace(voice, dropout=FEW_TAKES_DROPOUT, input_noise=FEW_TAKES_INPUT_NOISE)
    designs = [voice, recipe.lips][: 1 + any(copy.lips for copy in copies)]
    rngs, states = rng.spawn(len(designs)), material.topology.state_count

    def learn(design: Design) -> Projection:
        if design.stream == AUDIO and recipe.streams == "video":
            return no_projection()
        if recipe.deltas:
            return delta_projection(copies, design.stream)
        return learn_projection(copies, design, states, rngs[design.stream])

    return parallel_map(learn, designs)


def learn_model(
    material: Material,
    projections: Sequence[Projection],
    grammar: Grammar,
    recipe: Recipe,
    rng: np.random.Generator,
) -> Model:
    copies = material.copies(recipe.mixture_copies, recipe, rng)
    learned = learn_streams(copies, projections, material.topology, recipe, rng)
    del copies  # the trials need the memory
    by_em, (audio, *video) = learned.by_em, learned.streams
    model = Model(
        frame_step=recipe.frame_step,
        front_end=material.copier.front_end,
        audio=audio,
        video=video[0] if video else None,
        face=material.face if video else None,
        topology=learned.topology,
        calibration=Calibration(word_judge()),
        grammar=grammar.text,
        report={},
    )
    trials = material.trials(model, recipe, rng)
    model = replace(model, calibration=calibrated(model.pruned(), trials).calibration)
    em_model = replace(model.with_mixtures(by_em.mixtures), topology=by_em.topology)
    report = {
        "takes": len(material.real),
        "synthetic_takes": len(material.synthetic),
        "held_out_takes": len(material.held_out),
        "learner": recipe.learner,
        "seed": recipe.seed,
        **learned.objectives,
        **_pruning_report(em_model, model, trials),
    }
    return replace(model, report=report)


def _pruning_report(by_em: Model, final: Model, trials: Sequence[Trial]) -> dict[str, Any]:
    commands = [trial for trial in trials if trial.is_command][::2]
    report: dict[str, Any] = {}
    for name, model in (("em", by_em), ("pruned", final.pruned())):
        report[f"{name}_components"] = model.component_count
        report[f"{name}_wer"] = trial_error_rate(model, commands) if commands else None
    before, after = report["em_components"], report["pruned_components"]
    note(f"Pruning leaves {after} of {before} Gaussians.")
    if commands:
        note(f"Held-out WER in noise: {report['em_wer']}% before, {report['pruned_wer']}% after.")
    return report


def trial_error_rate(model: Model, trials: Sequence[Trial]) -> float:
    def hear(trial: Trial) -> str:
        recognizer = Recognizer(model, trial.grammar, streams=trial.streams)
        return heard_text(replay(recognizer, trial.samples, trial.lips))

    return word_error_rate([" ".join(t.edit.words) for t in trials], parallel_map(hear, trials))

"""From clips and transcripts to a calibrated model."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from rtavsr.decoding.grammar import Grammar, grammar_from_phrases
from rtavsr.errors import RtavsrError
from rtavsr.model.model import AUDIO, Model, Stream
from rtavsr.model.projection import Projection
from rtavsr.model.topology import SILENCE, Topology
from rtavsr.recognizer import Recognizer
from rtavsr.training.acoustics import Acoustics
from rtavsr.training.bootstrap import align_from_scratch, typical_voice
from rtavsr.training.calibration import USUAL, calibrated, make_trials
from rtavsr.training.clip import Clip
from rtavsr.training.copies import Copy, Studio, as_other_speech, share_out
from rtavsr.training.embedded import Hmm, Trainer
from rtavsr.training.expectation import Utterance
from rtavsr.training.face_model import fit_face_model
from rtavsr.training.progress import note, parallel_map, steps
from rtavsr.training.projections import learn_projection
from rtavsr.training.recipe import Recipe
from rtavsr.training.replay import heard_text, replay, word_error_rate
from rtavsr.training.takes import Take, read_takes, with_lips
from rtavsr.training.transitions import new_topology
from rtavsr.training.trials import Trial
from rtavsr.vision.face_model import FaceModel

# Copies of each other kind of take, for each copy of a real one.
SYNTHETIC_SHARE, OTHER_SPEECH_SHARE = 0.8, 0.12
RARE_SPEAKER = 2  # takes
MIN_TAKES_OF_A_WORD = 3  # that holding out leaves for training


@dataclass(frozen=True)
class Sources:
    clips: Sequence[Clip]
    synthetic: Sequence[Clip] = ()  # trained on, but never calibrated on
    other_speech: Sequence[Clip] = ()  # what must be rejected; needs no transcripts
    noises: Sequence[np.ndarray] = ()  # 16 kHz


@dataclass(frozen=True)
class Material:
    """The takes, aligned and sorted by their use."""

    studio: Studio
    face: FaceModel | None
    topology: Topology  # that the alignments refer to
    real: list[Take]
    held_out: list[Take]
    synthetic: list[Take] = field(default_factory=list)
    other_speech: list[Take] = field(default_factory=list)
    held_out_other_speech: list[Take] = field(default_factory=list)

    def copies(self, count: int, recipe: Recipe, rng: np.random.Generator) -> list[Copy]:
        """About `count` of the real takes, and the others in proportion."""
        count = min(count, recipe.copies_a_take * len(self.real))
        takes = [
            *share_out(self.real, count),
            *share_out(self.synthetic, int(SYNTHETIC_SHARE * count)),
            *share_out(self.other_speech, int(OTHER_SPEECH_SHARE * count)),
        ]
        seed = int(rng.integers(1 << 31))

        def copy(n: int) -> Copy:
            return self.studio.copy(takes[n], np.random.default_rng([seed, n]))

        return parallel_map(copy, range(len(takes)), "Making noisy copies")

    def trials(self, model: Model, recipe: Recipe, rng: np.random.Generator) -> list[Trial]:
        count = min(recipe.trials, recipe.copies_a_take * len(self.held_out))
        others = self.held_out_other_speech
        return make_trials(model, self.studio, self.held_out, others, count, rng)


def train(sources: Sources, grammar: Grammar | None, recipe: Recipe) -> Model:
    """With no grammar, the model's is the list of its transcripts."""
    rng = np.random.default_rng(recipe.seed)
    grammar = grammar or grammar_from_phrases(" ".join(clip.words) for clip in sources.clips)
    spoken = {word for clip in (*sources.clips, *sources.synthetic) for word in clip.words}
    if missing := sorted(grammar.words - spoken):
        raise RtavsrError(f"{grammar.name}: no take says {', '.join(map(repr, missing[:10]))}")
    material = prepare(sources, recipe, rng)
    projections = learn_projections(material, recipe, rng)
    return learn_model(material, projections, grammar, recipe, rng)


def prepare(sources: Sources, recipe: Recipe, rng: np.random.Generator) -> Material:
    takes = read_takes([*sources.clips, *sources.synthetic, *sources.other_speech])
    spoken_count = len(sources.clips) + len(sources.synthetic)
    takes, other = takes[:spoken_count], takes[spoken_count:]
    held_out = set(hold_out(sources.clips, recipe.held_out, rng))
    face = fit_face_model([clip for clip in sources.clips if clip not in held_out], recipe.seed)
    real = takes[: len(sources.clips)]
    if face:
        takes[: len(real)] = with_lips(real, face, recipe.picture_variations)
    # Speech played backwards is speech, yet no command.
    other = other or [Take(take.clip, take.samples[::-1].copy()) for take in real[:300]]
    other = [as_other_speech(take, recipe.frame_step) for take in other]
    takes, topology = align_from_scratch(takes, recipe.frame_step, rng)
    synthetic = set(sources.synthetic)
    acoustics = Acoustics(sources.noises, [take.samples for take in other], rng)
    return Material(
        studio=Studio(acoustics, recipe.frame_step, typical_voice(takes)),
        face=face,
        topology=topology,
        real=[t for t in takes if t.clip not in held_out and t.clip not in synthetic],
        held_out=[take for take in takes if take.clip in held_out],
        synthetic=[take for take in takes if take.clip in synthetic],
        other_speech=[take for n, take in enumerate(other) if n % 5 < 4],
        held_out_other_speech=other[4::5],
    )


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
    designs = [recipe.voice, recipe.lips][: 1 + any(copy.lips for copy in copies)]
    rngs, states = rng.spawn(len(designs)), material.topology.state_count
    return parallel_map(lambda d: learn_projection(copies, d, states, rngs[d.stream]), designs)


def learn_model(
    material: Material,
    projections: Sequence[Projection],
    grammar: Grammar,
    recipe: Recipe,
    rng: np.random.Generator,
) -> Model:
    by_em, hmm, objectives = _learn_hmm(material, projections, recipe, rng)
    audio, *video = map(Stream, projections, hmm.mixtures)
    model = Model(
        frame_step=recipe.frame_step,
        typical_voice=material.studio.typical_voice,
        audio=audio,
        video=video[0] if video else None,
        face=material.face if video else None,
        topology=hmm.topology,
        calibration=USUAL,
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
        **objectives,
        **_pruning_report(em_model, model, trials),
    }
    return replace(model, report=report)


def observed(copy: Copy, projections: Sequence[Projection], weight: float) -> Utterance:
    frames = np.arange(len(copy.labels))
    features = [projections[AUDIO].apply(copy.spliced_audio(projections[AUDIO].offsets, frames))]
    for projection in projections[1:]:
        features.append(
            projection.apply(copy.spliced_lips(projection.offsets, frames))
            if copy.lips
            else np.zeros((len(frames), projection.size), np.float32)
        )
    present = np.array([np.ones(len(frames), bool), copy.seen][: len(projections)])
    return Utterance(copy.words, tuple(features), present, weight)


def _learn_hmm(
    material: Material, projections: Sequence[Projection], recipe: Recipe, rng: np.random.Generator
) -> tuple[Hmm, Hmm, dict[str, list[float]]]:
    """The model after EM and at the end, and the objective before each pass."""
    copies = material.copies(recipe.mixture_copies, recipe, rng)
    repeats = Counter(id(copy.take) for copy in copies)
    # Copies of a take differ, but by less than takes do.
    utterances = parallel_map(
        lambda c: observed(c, projections, repeats[id(c.take)] ** -0.5), copies
    )
    aligned = material.topology
    units, lengths = list(aligned.units[2:]), aligned.lengths[2:].tolist()
    lexicon = {word: [aligned.units[u] for u in own] for word, own in aligned.lexicon.items()}
    asynchrony = recipe.asynchrony if len(projections) > 1 else 0
    topology = new_topology(units, lengths, lexicon, recipe.fusion, asynchrony)
    trainer = Trainer([utterance for utterance in utterances if utterance.words], topology)
    trainer.start_from_labels([c.labels for c in copies if c.words], recipe.components, rng)
    for stream in range(len(projections)):
        speech = [
            utterance.features[stream][utterance.present[stream] & (copy.labels != SILENCE)]
            for copy, utterance in zip(copies, utterances, strict=True)
        ]
        trainer.fit_other_speech(
            stream, np.concatenate(speech), recipe.components.other_speech, rng
        )
    objectives = {
        "log_likelihoods": [trainer.em_pass() for _ in steps(range(recipe.em_passes), "EM")]
    }
    by_em = trainer.hmm
    if recipe.learner == "vb":
        passes = steps(range(recipe.vb_passes), "Variational Bayes")
        objectives["lower_bounds"] = [trainer.vb_pass(recipe.priors) for _ in passes][1:]
    return by_em, trainer.hmm, objectives


def _pruning_report(by_em: Model, final: Model, trials: Sequence[Trial]) -> dict[str, Any]:
    commands = [trial for trial in trials if trial.is_command][::2]
    report: dict[str, Any] = {}
    for name, model in (("em", by_em), ("pruned", final.pruned())):
        report[f"{name}_components"] = model.component_count
        report[f"{name}_wer"] = trial_error_rate(model, commands) if commands else None
    before, after = report["em_components"], report["pruned_components"]
    note(f"Pruning leaves {after} of {before} Gaussians.")
    if commands:
        note(f"WER on held-out takes in noise: {report['em_wer']}%, then {report['pruned_wer']}%.")
    return report


def trial_error_rate(model: Model, trials: Sequence[Trial]) -> float:
    def hear(trial: Trial) -> str:
        recognizer = Recognizer(model, trial.grammar, streams=trial.streams)
        return heard_text(replay(recognizer, trial.samples, trial.lips))

    return word_error_rate([" ".join(t.edit.words) for t in trials], parallel_map(hear, trials))

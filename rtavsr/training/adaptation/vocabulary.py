"""Aligning takes with a base model, and giving it a first model of each word that it lacks."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby, pairwise

import numpy as np

from rtavsr.audio.front_end import clip_rows
from rtavsr.model.mixtures import Mixtures, join_mixtures
from rtavsr.model.model import AUDIO, Model
from rtavsr.model.topology import OTHER_SPEECH, SILENCE, Topology
from rtavsr.training.augment.copies import Copy
from rtavsr.training.corpus.takes import Take
from rtavsr.training.hmm.bootstrap import (
    FIRST_LENGTH,
    even_labels,
    keep_aligned,
    outer_pauses,
    plain_cepstra,
    word_length,
)
from rtavsr.training.hmm.embedded import Trainer
from rtavsr.training.hmm.expectation import Corpus, Utterance
from rtavsr.training.hmm.gaussians import Priors
from rtavsr.training.hmm.learning import observed, one_stream
from rtavsr.training.hmm.transitions import new_topology

Spans = list[tuple[int, int]]

ROUNDS, PASSES = 2, 3  # of choosing the new words' lengths, and of training within each
ALIGNING = Priors(means=5.0, variances=30.0)


def align_with_base(base: Model, takes: Sequence[Take]) -> tuple[list[Take], Topology]:
    """The takes with their alignments, and the base's topology with the new words at its end."""
    copies = [_unaligned_copy(take, base) for take in takes]
    utterances = [one_stream(observed(c, [base.audio.projection], 1.0), AUDIO) for c in copies]
    new_words = sorted({word for take in takes for word in take.clip.words} - set(base.words))
    # At first a new word is just so many frames of any speech.
    topology = extended(base.topology, dict.fromkeys(new_words, FIRST_LENGTH))
    any_speech = [base.audio.mixtures.of_state(OTHER_SPEECH)] * FIRST_LENGTH * len(new_words)
    mixtures = join_mixtures([base.audio.mixtures, *any_speech])
    alignments = Corpus(utterances, topology).align(topology.log_moves, [mixtures])
    for turn in range(ROUNDS if new_words else 0):
        aligned = [(u, a.spans) for u, a in zip(utterances, alignments, strict=True) if a]
        if turn == 0:
            aligned = [(u, _shared_evenly(u.words, spans, new_words)) for u, spans in aligned]
        durations = defaultdict(list)
        for utterance, spans in aligned:
            for word, (start, end) in zip(utterance.words, spans, strict=True):
                durations[word].append((end - start) * base.frame_seconds)
        topology = extended(base.topology, {w: word_length(durations[w] or [0]) for w in new_words})
        labels = [even_labels(u.words, spans, u.present.shape[1], topology) for u, spans in aligned]
        fitting = [utterance for utterance, _ in aligned]
        trainer = Trainer(utterances, topology)
        trainer.start_from(
            [with_new_states(base.audio.mixtures, topology, fitting, labels, AUDIO)], 20
        )
        for _ in range(PASSES):
            trainer.vb_pass(ALIGNING, rounds=1)
        alignments = trainer.corpus.align(topology.log_moves, trainer.hmm.mixtures)
    return keep_aligned(takes, alignments), topology


def _unaligned_copy(take: Take, base: Model) -> Copy:
    rows = clip_rows(take.samples, base.front_end)
    labels = np.where(
        outer_pauses(plain_cepstra(take.samples))[:: base.frame_step], SILENCE, OTHER_SPEECH
    )
    return Copy(take, take.clip.words, rows, labels, base.frame_step, None, base.front_end)


def extended(base: Topology, lengths: dict[str, int]) -> Topology:
    """With a unit for each of these words. The base's states keep their numbers."""
    lexicon = {word: [base.units[unit] for unit in own] for word, own in base.lexicon.items()}
    units = {word: f"{word} (whole)" if word in base.units else word for word in lengths}
    topology = new_topology(
        [*base.units[2:], *units.values()],
        [*base.lengths[2:].tolist(), *lengths.values()],
        lexicon | {word: [unit] for word, unit in units.items()},
        base.fusion,
        base.asynchrony,
    )
    new_moves = topology.log_moves[len(base.log_moves) :]
    return replace(topology, log_moves=np.concatenate([base.log_moves, new_moves]))


def with_new_states(
    mixtures: Mixtures,
    topology: Topology,
    utterances: Sequence[Utterance],
    labels: Sequence[np.ndarray],
    stream: int,
    components: int = 1,
) -> Mixtures:
    """Each new state gets Gaussians of the usual width, spread over its frames by their energy."""
    features = np.concatenate([u.features[stream][u.present[stream]] for u in utterances])
    states = np.concatenate(
        [own[u.present[stream]] for own, u in zip(labels, utterances, strict=True)]
    )
    parts = [mixtures]
    for state in range(mixtures.state_count, topology.state_count):
        own = features[states == state] if (states == state).any() else features
        groups = np.array_split(own[np.argsort((own**2).sum(axis=1))], min(components, len(own)))
        means, count = np.array([group.mean(axis=0) for group in groups]), len(groups)
        log_weights = np.full(count, -np.log(count))
        parts.append(Mixtures(np.array([0, count]), log_weights, means, 0 * means, np.ones(count)))
    return join_mixtures(parts)


def _shared_evenly(words: Sequence[str], spans: Spans, new_words: Sequence[str]) -> Spans:
    """Any speech cannot tell where one new word ends and the next begins: go by their spelling."""
    shared: Spans = []
    for is_new, run in groupby(zip(words, spans, strict=True), lambda pair: pair[0] in new_words):
        run_words, run_spans = zip(*run, strict=True)
        if is_new:
            frames = np.concatenate(
                [np.arange(start, end + (start == end)) for start, end in run_spans]
            )
            sizes = np.cumsum([0, *(len(word) + 2 for word in run_words)])
            cuts = (sizes * len(frames) // sizes[-1]).tolist()
            run_spans = tuple((frames[a], frames[max(b - 1, a)] + 1) for a, b in pairwise(cuts))
        shared += run_spans
    return shared

"""From a trained HMM to a buried Markov model (Bilmes 6.1, steps 4 to 9)."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.cluster.vq import kmeans2

from rtavsr.decoding.scoring.observations import observe_clip
from rtavsr.model.buried import Context
from rtavsr.model.mixtures import Links, Mixtures
from rtavsr.model.model import AUDIO
from rtavsr.training.buried.design import Burial
from rtavsr.training.buried.selection import measure_information, select_parents
from rtavsr.training.hmm.embedded import Hmm, Trainer
from rtavsr.training.hmm.expectation import Corpus, Occupancy, Utterance

SWITCH_UTTERANCES = 500  # that the switch is clustered on


def new_contexts(
    utterances: Sequence[Utterance], burial: Burial, rng: np.random.Generator
) -> list[Context]:
    """One for each stream."""
    sizes = [features.shape[1] for features in utterances[0].features]
    lags = np.arange(1, max(burial.past, 1) + 1)
    contexts = []
    for stream, size in enumerate(sizes):
        # Only the voice sees the other stream's present, or the two would form a cycle.
        side_lags = np.array([0, 2] if stream == AUDIO else [1, 2])
        side_lags = side_lags[: 2 * (burial.side and len(sizes) == 2)]
        columns = (1 + len(lags)) * size + len(side_lags) * sizes[-1 - stream] + 1
        one_value = np.zeros((1, columns), np.float32), np.zeros(1, np.float32)
        contexts.append(Context(lags, side_lags, *one_value))
    if burial.switches == 1:
        return contexts
    chosen = rng.permutation(len(utterances))[:SWITCH_UTTERANCES]
    sample = [in_context(utterances[n], contexts) for n in chosen]
    for stream, (context, size) in enumerate(zip(contexts, sizes, strict=True)):
        inputs = np.array([context.noise_column]) if burial.side else np.arange(size, 2 * size)
        values = np.concatenate([u.features[stream][u.present[stream]][:, inputs] for u in sample])
        if len(values) >= burial.switches:
            contexts[stream] = _with_switch(context, inputs, values, burial.switches, rng)
    return contexts


def in_context(utterance: Utterance, contexts: Sequence[Context]) -> Utterance:
    """With observations for features. A frame that lacks part of its context is absent."""
    features, present = utterance.features, utterance.present.copy()
    snrs = np.zeros(present.shape[1]) if utterance.snrs is None else utterance.snrs
    observations = []
    for n, context in enumerate(contexts):
        if len(context.side_lags):
            present[n] = utterance.present.all(axis=0)
        observations.append(observe_clip(context, features[n], features[-1 - n], snrs, present[n]))
    return replace(utterance, features=tuple(observations), present=present)


def bury(
    hmm: Hmm,
    utterances: Sequence[Utterance],
    contexts: Sequence[Context],
    burial: Burial,
    rng: np.random.Generator,
) -> Trainer:
    """A trainer whose model is `hmm`, with links chosen and still at zero."""
    plain = Corpus(utterances, hmm.topology).expect(hmm.topology.log_moves, hmm.mixtures)
    trainer = Trainer([in_context(utterance, contexts) for utterance in utterances], hmm.topology)
    linked = []
    for stream, (context, mixtures) in enumerate(zip(contexts, hmm.mixtures, strict=True)):
        occupancy, size = plain.occupancies[stream], mixtures.means.shape[1]
        complete = np.concatenate([u.present[stream] for u in trainer.corpus.utterances])
        keep = complete[occupancy.frames]
        occupancy = Occupancy(*(array[keep] for array in vars(occupancy).values()))
        observations = trainer.corpus.features[stream]
        information = measure_information(observations, occupancy, mixtures.state_count, size)
        parents = select_parents(information, _allowed(context, size, burial), burial, rng)
        linked.append(_unlinked(mixtures.pruned(), parents, context))
    trainer.start_from(linked, weight_count=0.0)
    return trainer


def _allowed(context: Context, size: int, burial: Burial) -> np.ndarray:
    """[size, columns]: which may be each feature's parents."""
    allowed = np.zeros((size, context.width), bool)
    allowed[:, :size] = np.tri(size, k=-1) * burial.same_frame
    allowed[:, size : (1 + burial.past) * size] = True
    allowed[:, (1 + len(context.lags)) * size : context.noise_column + 1] = burial.side
    return allowed


def _unlinked(mixtures: Mixtures, parents: np.ndarray, context: Context) -> Mixtures:
    """The same distributions, with each component repeated for each value of the switch."""
    values = len(context.switch_bias)
    arrays = mixtures.log_weights, mixtures.means, mixtures.log_deviations, mixtures.counts / values
    gates = np.tile(np.arange(context.width - values, context.width), len(mixtures.means))
    slopes = np.zeros((len(gates), *parents.shape[1:]), np.float32)
    repeated = Mixtures(mixtures.first * values, *(a.repeat(values, axis=0) for a in arrays))
    return replace(repeated, links=Links(parents, slopes, gates.astype(np.int32)))


def _with_switch(
    context: Context, inputs: np.ndarray, values: np.ndarray, count: int, rng: np.random.Generator
) -> Context:
    """The switch is the posterior of equal, round clusters, fixed before training (Bilmes 5.8)."""
    with warnings.catch_warnings(action="ignore"):  # an empty cluster is harmless
        centres, nearest = kmeans2(values.astype(np.float64), count, minit="points", seed=rng)
    variance = np.mean((values - centres[nearest]) ** 2) + 1e-2
    weights = np.zeros((count, context.noise_column + 1), np.float32)
    weights[:, inputs] = centres / variance
    bias = -(centres**2).sum(axis=1) / (2 * variance)
    return replace(context, switch_weights=weights, switch_bias=bias.astype(np.float32))

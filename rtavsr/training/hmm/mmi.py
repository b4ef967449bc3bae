"""Maximum mutual information: moving the Gaussians so that each transcript beats all others.

The rivals are every sequence of the model's words, and the update is extended Baum-Welch. Each
stream is refined by itself, as either may have to work alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rtavsr.decoding.grammar import grammar_from_phrases
from rtavsr.decoding.search.building import search_graph
from rtavsr.decoding.search.graph import Graph
from rtavsr.model.calibration import Costs
from rtavsr.model.mixtures import Mixtures, join_mixtures, side_by_side
from rtavsr.model.topology import OTHER_SPEECH, Topology
from rtavsr.training.buried.regression import linked_statistics
from rtavsr.training.hmm.embedded import VARIANCE_FLOOR, Hmm, usual_variances
from rtavsr.training.hmm.expectation import Corpus, Occupancy, Utterance
from rtavsr.training.hmm.gaussians import StateFrames, Statistics
from rtavsr.training.progress import steps

FRAME_SECONDS = 0.02  # sets only the pause that follows other speech among the rivals
NO_NEW_START = Costs(new_start=np.inf)


@dataclass(frozen=True)
class Mmi:
    passes: int = 4
    scale: float = 0.1  # of the log-likelihoods; the lower, the more rivals count
    caution: float = 2.0  # frames that hold a Gaussian in place, for each frame of a rival's
    inertia: float = 20.0  # further such frames
    utterances: int = 2_000  # at most, drawn afresh for each pass


def refine(
    hmm: Hmm, utterances: Sequence[Utterance], mmi: Mmi, rng: np.random.Generator
) -> tuple[list[Mixtures], list[float]]:
    """Each stream's new mixtures, and the transcripts' mean log posterior before each pass."""
    topology, mixtures = hmm.topology, list(hmm.mixtures)
    words = sorted({word for utterance in utterances for word in utterance.words})
    rivals = _word_loop(topology, words)
    concatenated = topology.fusion == "hmm" and len(mixtures) == 2
    groups = [utterances] if concatenated else [_alone(utterances, n) for n in range(len(mixtures))]
    objectives = []
    for _ in steps(range(mmi.passes), "MMI"):
        log_posterior = weight = 0.0
        for stream, group in enumerate(groups):
            drawn = [group[n] for n in rng.permutation(len(group))[: mmi.utterances]]
            if not drawn:
                continue
            corpus = Corpus(drawn, topology)
            spoken = corpus.expect(topology.log_moves, mixtures, mmi.scale)
            heard = corpus.expect(topology.log_moves, mixtures, mmi.scale, rivals)
            log_posterior += spoken.log_likelihood - heard.log_likelihood
            log_posterior -= np.log(len(words)) * sum(u.weight * len(u.words) for u in drawn)
            weight += sum(utterance.weight for utterance in drawn)
            old = side_by_side(*mixtures) if concatenated else mixtures[stream]
            shares = spoken.occupancies[stream], heard.occupancies[stream]
            new = _updated(old, corpus.features[stream], *shares, mmi)
            if concatenated:
                mixtures = new.split(mixtures[0].means.shape[1])
            else:
                mixtures[stream] = new
        objectives.append(log_posterior / max(weight, 1e-9))
    return mixtures, objectives


def _alone(utterances: Sequence[Utterance], stream: int) -> list[Utterance]:
    only = np.arange(len(utterances[0].features))[:, None] == stream
    return [replace(u, present=u.present & only) for u in utterances if u.present[stream].any()]


def _word_loop(topology: Topology, words: Sequence[str]) -> Graph:
    """Any one word, with its end led back to the start."""
    graph = search_graph(grammar_from_phrases(words), topology, FRAME_SECONDS, NO_NEW_START)
    start = graph.state_count
    final_weight = np.full_like(graph.final_weight, -np.inf)
    final_weight[0] = 0
    target = np.minimum(graph.target, start)
    return replace(graph, target=target, final_weight=final_weight)


def _updated(
    mixtures: Mixtures, features: np.ndarray, spoken: Occupancy, heard: Occupancy, mmi: Mmi
) -> Mixtures:
    count, floor = mixtures.state_count, VARIANCE_FLOOR * usual_variances(mixtures)
    statistics = linked_statistics if mixtures.links else StateFrames.statistics
    parts = []
    for state, shares in enumerate(zip(spoken.by_state(count), heard.by_state(count), strict=True)):
        part = mixtures.of_state(state)
        if state != OTHER_SPEECH:
            own, rival = (
                statistics(StateFrames(features[f], weights), part) for f, weights in shares
            )
            part = _extended_baum_welch(part, own, rival, floor, mmi)
        parts.append(part)
    return join_mixtures(parts)


def _extended_baum_welch(
    mixture: Mixtures, own: Statistics, rival: Statistics, floor: np.ndarray, mmi: Mmi
) -> Mixtures:
    variances = np.exp(2 * mixture.log_deviations)
    held = mmi.caution * rival.observed + mmi.inertia
    total, sums, squares = held, np.zeros_like(held), held * variances  # about the old means
    for sign, part in ((1, own), (-1, rival)):
        offsets = part.means - mixture.means
        total = total + sign * part.observed
        sums = sums + sign * part.observed * offsets
        squares = squares + sign * (part.squares + part.observed * offsets**2)
    shift = sums / total
    # Far-off rivals can drive a variance below zero, so none may more than halve in a pass.
    lowest = np.maximum(variances / 2, np.minimum(floor, variances))
    variances = np.maximum(squares / total - shift**2, lowest)
    return replace(mixture, means=mixture.means + shift, log_deviations=np.log(variances) / 2)

"""Visual states for the words that a corpus shows on faces, in step with the words' phones."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rtavsr.model.model import Stream
from rtavsr.model.topology import FILLER_UNITS, SILENCE
from rtavsr.training.augment.copies import Copier, copy_weights, share_out
from rtavsr.training.corpus.takes import Take
from rtavsr.training.hmm.expectation import Alignment
from rtavsr.training.hmm.state_mixtures import fit_states
from rtavsr.training.network.projections import learn_projection
from rtavsr.training.progress import note
from rtavsr.training.recipe import Recipe


@dataclass(frozen=True)
class LipWords:
    stream: Stream
    mixtures: dict[str, list[int]]  # each word's


def learn_lip_words(
    takes: Sequence[Take], copier: Copier, recipe: Recipe, rng: np.random.Generator
) -> LipWords:
    """The takes are aligned with half phones. A word gets a state for each that it usually has."""
    lengths: dict[str, Counter[int]] = defaultdict(Counter)
    for take in takes:
        for word, places in zip(take.clip.words, _places(take), strict=True):
            lengths[word][int(places[-1]) + 1] += 1
    chains, count = {}, len(FILLER_UNITS)
    for word in sorted(lengths):
        chains[word] = list(range(count, count + lengths[word].most_common(1)[0][0]))
        count += len(chains[word])
    takes, copier = [_relabelled(take, chains) for take in takes], replace(copier, hears=False)
    copies = copier.copies(share_out(takes, recipe.copies), rng)
    projection = learn_projection(copies, recipe.lips, count, rng)

    copies = [c for c in copier.copies(share_out(takes, recipe.mixture_copies), rng) if c.lips]
    seen = [np.flatnonzero(copy.seen) for copy in copies]
    pairs = list(zip(copies, seen, strict=True))
    fitted = fit_states(
        np.concatenate([projection.apply(c.spliced_lips(projection.offsets, f)) for c, f in pairs]),
        np.concatenate([copy.labels[frames] for copy, frames in pairs]),
        np.repeat(copy_weights(copies), list(map(len, seen))),
        count,
        recipe.components,
        recipe.priors,
    )
    mixtures = fitted.pruned()
    note(f"Pruning leaves {len(mixtures.means)} of {len(fitted.means)} Gaussians for the lips.")
    return LipWords(Stream(projection, mixtures), chains)


def _places(take: Take) -> list[np.ndarray]:
    """For each word, which of its half phones each of its frames is in."""
    assert take.alignment
    parts = (take.alignment.states[start:end] for start, end in take.alignment.spans)
    return [np.cumsum(np.diff(part, prepend=part[0]) != 0) for part in parts]


def _relabelled(take: Take, chains: dict[str, list[int]]) -> Take:
    """Stretched over another pronunciation as `Topology.spelled` does it."""
    assert take.alignment
    states, spans = np.full(len(take.alignment.states), SILENCE), take.alignment.spans
    for word, (start, end), places in zip(take.clip.words, spans, _places(take), strict=True):
        chain = np.array(chains[word])
        states[start:end] = chain[(2 * places + 1) * len(chain) // (2 * places[-1] + 2)]
    return replace(take, alignment=Alignment(states, spans))

"""One path through the grammar, with what each stream made of it."""

from dataclasses import dataclass

import numpy as np

from rtavsr.decoding.frame_scorer import FrameScorer
from rtavsr.decoding.frames import Frames
from rtavsr.decoding.graph import NO_WORD, Graph
from rtavsr.decoding.search import CLEAR_LEAD, Path


@dataclass(frozen=True)
class WordSpan:
    word: str
    frames: slice  # within the path
    lead: float  # nats ahead of the best other word that ended with it


@dataclass(frozen=True)
class Hypothesis:
    words: list[WordSpan]
    deficit: float  # nats behind the best path of any kind
    # The rest have an entry for each frame of the path.
    rows: np.ndarray  # in the `Frames` rings
    mixtures: np.ndarray  # [2, frames]
    in_word: np.ndarray
    cues: np.ndarray  # [frames, cues]
    weights: np.ndarray  # [2, frames]
    ratios: np.ndarray  # [2, frames]; 0 where a stream is missing

    @property
    def text(self) -> str:
        return " ".join(span.word for span in self.words)


def word_spans(path: Path, graph: Graph) -> list[WordSpan]:
    """The last one may be unfinished."""
    starts = np.flatnonzero(~np.isnan(path.leads))
    ends = [*starts[1:].tolist(), len(path.states)]
    leads = [*path.leads[starts[1:]].tolist(), CLEAR_LEAD / 2]  # the last had no rival to meet
    words = graph.word[path.states[starts]].tolist()
    return [
        WordSpan(graph.words[word], slice(start, end), lead)
        for word, start, end, lead in zip(words, starts.tolist(), ends, leads, strict=False)
        if word != NO_WORD
    ]


def examine(
    path: Path, deficit: float, graph: Graph, frames: Frames, scorer: FrameScorer
) -> Hypothesis:
    rows = frames.last_decoded(len(path.states))
    mixtures, cues, weights = graph.mixture[:, path.states], frames.cues[rows], frames.weights[rows]
    path_ratios = np.array([scorer.path_ratios(n, rows, mixtures[n]) for n in range(2)])
    in_word = graph.word[path.states] != NO_WORD
    words = word_spans(path, graph)
    return Hypothesis(words, deficit, rows, mixtures, in_word, cues, weights.T, path_ratios)

"""One path through the grammar, with what each stream made of it."""

from dataclasses import dataclass

import numpy as np

from rtavsr.decoding.judging.presence import speech_frames
from rtavsr.decoding.scoring.frame_scorer import FrameScorer
from rtavsr.decoding.scoring.frames import FRAME_SNR, SPEECH, Frames
from rtavsr.decoding.scoring.likelihoods import ratios
from rtavsr.decoding.search.graph import NO_WORD, Graph
from rtavsr.decoding.search.viterbi import CLEAR_LEAD, Path

CONTEXT_SECONDS = 1.0


@dataclass(frozen=True)
class WordSpan:
    word: str
    frames: slice  # within the path
    lead: float  # nats ahead of the best other word that ended with it


@dataclass(frozen=True)
class Hypothesis:
    words: list[WordSpan]
    deficit: float  # nats behind the best path of any kind
    speech_before: float  # the share of the second before it that held speech
    unrest_before: float  # dB by which that second stood above the quietest noise, on average
    fullness: float  # the share of the whole source so far that its words take up
    # The rest have an entry for each frame of the path.
    rows: np.ndarray  # in the `Frames` rings
    mixtures: np.ndarray  # [2, frames]
    in_word: np.ndarray
    cues: np.ndarray  # [frames, cues]
    weights: np.ndarray  # [2, frames]
    ratios: np.ndarray  # [2, frames]; 0 where a stream is missing
    over_silence: np.ndarray  # the same, less the ratios of silence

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
    silence = np.array(
        [ratios(np.zeros(1), np.maximum(cues[:, SPEECH + n], 0), n) for n in range(2)]
    )
    context = round(CONTEXT_SECONDS / frames.seconds)
    before = frames.last_decoded(min(len(rows) + context, frames.decoded))[: -len(rows)]
    before = before[frames.time[before] > frames.time[rows[0]] - CONTEXT_SECONDS]
    speech_before = len(speech_frames(frames, before)) / context
    unrest_before = float(frames.cues[before, FRAME_SNR].sum()) / max(len(before), 1)
    in_word = graph.word[path.states] != NO_WORD
    fullness = in_word.sum() * frames.seconds / (frames.time[rows[-1]] + frames.seconds)
    words = word_spans(path, graph)
    return Hypothesis(
        words,
        deficit,
        speech_before,
        unrest_before,
        fullness,
        rows,
        mixtures,
        in_word,
        cues,
        weights.T,
        path_ratios,
        path_ratios - silence,
    )

"""Both streams' mixtures, applied to the decoder's frames and weighed against each other."""

from collections.abc import Callable

import numpy as np

from rtavsr.decoding.scoring.frames import BACKGROUND, LIP_QUALITY, SPEECH, Frames
from rtavsr.decoding.scoring.likelihoods import (
    Scorer,
    log_likelihoods,
    path_log_likelihoods,
    ratios,
)
from rtavsr.decoding.scoring.observations import Observations
from rtavsr.decoding.scoring.weights import StreamWeigher
from rtavsr.decoding.search.viterbi import Search
from rtavsr.model.mixtures import Mixtures
from rtavsr.model.model import AUDIO, VIDEO, Model


class FrameScorer:
    def __init__(self, model: Model, frames: Frames) -> None:
        self._model, self._frames, self._hears = model, frames, model.hears
        self._scorers = [Scorer(stream.mixtures, n) for n, stream in enumerate(model.streams)]
        self._joint = Scorer(model.joint_mixtures, AUDIO) if model.joint_mixtures else None
        self._buried = {
            n: (Observations(stream.buried.context, frames, n), Scorer(stream.buried.mixtures, n))
            for n, stream in enumerate(model.streams)
            if stream.buried
        }
        self._weigher = StreamWeigher(model)

    def score(self, row: int, search: Search, lip_trust: float) -> None:
        """Set the frame's weights, and add its scores to the states that `search` has listed."""
        frames = self._frames
        if not self._hears:
            frames.heard[row] = False
        cues, weights, heard = frames.cues[row], frames.weights[row], frames.heard.item(row)
        seen = cues.item(LIP_QUALITY) > 0
        present = []
        for stream, here, side_here in ((AUDIO, heard, seen), (VIDEO, seen, heard)):
            buried = self._buried.get(stream)
            if buried and buried[0].write(row, here, side_here):
                features, scorer = buried[0].values[row], buried[1]
            elif here:
                features, scorer = frames.features[stream][row], self._scorers[stream]
            else:
                continue
            background, cues[SPEECH + stream] = scorer.start_frame(features)
            cues[BACKGROUND + stream] = background
            present.append((stream, scorer, features, background))
        self._weigher.weigh(cues, heard, lip_trust, weights)
        if self._joint and heard and seen:
            weights[:] = weights.mean()  # one vector takes one weight
            features = np.concatenate([stream[row] for stream in frames.features])
            present = [(AUDIO, self._joint, features, self._joint.start_frame(features)[0])]
        for stream, scorer, features, background in present:
            scorer.add_scores(
                features,
                background,
                weights.item(stream),
                search.graph.mixture[stream],
                search.states,
                search.count,
                search.scores,
            )

    def path_ratios(self, stream: int, rows: np.ndarray, states: np.ndarray) -> np.ndarray:
        """Frames that have been scored, each under one state; 0 where the stream is missing."""
        frames = self._frames
        present = frames.weights[rows, stream] > 0
        if not present.any():
            return np.zeros(len(rows), np.float32)
        scores = self._rescore(path_log_likelihoods, stream, rows, states)
        return ratios(scores, frames.cues[rows, BACKGROUND + stream], stream) * present

    def all_ratios(self, rows: np.ndarray) -> np.ndarray:
        """The same under every state: [2, rows, states]."""
        frames, states = self._frames, np.arange(self._model.topology.state_count)
        table = np.zeros((2, len(rows), len(states)), np.float32)
        for n in range(len(self._scorers)):
            scores = self._rescore(log_likelihoods, n, rows, states)
            table[n] = ratios(scores, frames.cues[rows, BACKGROUND + n, None], n)
        return table * (frames.weights[rows].T > 0)[:, :, None]

    def _rescore(
        self,
        score: Callable[[Mixtures, np.ndarray, np.ndarray], np.ndarray],
        n: int,
        rows: np.ndarray,
        states: np.ndarray,
    ) -> np.ndarray:
        """Each frame by the mixtures that scored it in the search."""
        stream = self._model.streams[n]
        scores = score(stream.mixtures, self._frames.features[n][rows], states)
        if stream.buried:
            observations = self._buried[n][0]
            complete = observations.complete[rows]
            buried = score(stream.buried.mixtures, observations.values[rows], states)
            scores[complete] = buried[complete]
        return scores

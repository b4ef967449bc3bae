"""Both streams' mixtures, applied to the decoder's frames and weighed against each other."""

import numpy as np

from rtavsr.decoding.frames import BACKGROUND, LIP_QUALITY, SPEECH, Frames
from rtavsr.decoding.scoring import Scorer, log_likelihoods, path_log_likelihoods, ratios
from rtavsr.decoding.search import Search
from rtavsr.decoding.weights import StreamWeigher
from rtavsr.model.model import AUDIO, VIDEO, Model


class FrameScorer:
    def __init__(self, model: Model, frames: Frames) -> None:
        self._model, self._frames = model, frames
        self._scorers = [Scorer(stream.mixtures) for stream in model.streams]
        self._weigher = StreamWeigher(model)

    def score(self, row: int, search: Search, lip_trust: float) -> None:
        """Set the frame's weights, and add its scores to the states that `search` has listed."""
        frames = self._frames
        cues, weights, heard = frames.cues[row], frames.weights[row], frames.heard.item(row)
        present = []
        for stream, here in ((AUDIO, heard), (VIDEO, cues.item(LIP_QUALITY) > 0)):
            if here:
                features = frames.features[stream][row]
                background, cues[SPEECH + stream] = self._scorers[stream].start_frame(features)
                cues[BACKGROUND + stream] = background
                present.append((stream, features, background))
        self._weigher.weigh(cues, heard, lip_trust, weights)
        for stream, features, background in present:
            self._scorers[stream].add_scores(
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
        mixtures = self._model.streams[stream].mixtures
        scores = path_log_likelihoods(mixtures, frames.features[stream][rows], states)
        return ratios(scores, frames.cues[rows, BACKGROUND + stream]) * present

    def all_ratios(self, rows: np.ndarray) -> np.ndarray:
        """The same under every state: [2, rows, states]."""
        frames, states = self._frames, np.arange(self._model.topology.state_count)
        table = np.zeros((2, len(rows), len(states)), np.float32)
        for n, stream in enumerate(self._model.streams):
            scores = log_likelihoods(stream.mixtures, frames.features[n][rows], states)
            table[n] = ratios(scores, frames.cues[rows, BACKGROUND + n, None])
        return table * (frames.weights[rows].T > 0)[:, :, None]

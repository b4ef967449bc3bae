"""The two streams' scores, weighed into one score for each state."""

import numpy as np

from rtavsr.compiled.jit import kernel
from rtavsr.decoding.scoring.scores import SPEECH, Scores
from rtavsr.decoding.scoring.weights import StreamWeigher
from rtavsr.decoding.streams.frames import LEVEL
from rtavsr.model.model import AUDIO, Model
from rtavsr.model.topology import NO_MIXTURE, OTHER_SPEECH, SILENCE

SPEECH_NATS = 1.0  # by which the filler model beats silence, in a frame that is taken for speech
SYLLABLE_SECONDS, SPEAKER_SECONDS = 0.2, 3.0  # over which the peak of each is taken


class FusedScores:
    """One walk forwards through `scores`. It is a `search.viterbi.Scorer` of its last frame."""

    def __init__(self, model: Model, scores: Scores, first: int = 0) -> None:
        """The `first` frame is the next to be taken."""
        self.scores, self.frames, self._scoring = scores, scores.frames, model.calibration.scoring
        self.count = self._weighed = first
        self._weigher, self._topology = StreamWeigher(model), model.topology
        self.weights = np.zeros((self.frames.size, 2), np.float32)  # 0 where a stream is missing
        # For each stream, the least ratio, the filler model's penalty, and a pause's least ratio.
        worst = self._scoring.worst_ratios
        limits = np.array([worst, self._scoring.handicaps, worst], np.float32)
        self._limits = np.tile(limits, (self.frames.size, 1, 1))

    def advance(self, with_lips: bool) -> None:
        """Take the next frame. Unless `with_lips`, the lips count only where nothing is heard."""
        if self.count == self._weighed:
            self._weigh(with_lips)
        scores, row = self.scores, self.count % self.frames.size
        voice, weights = scores.ratios[AUDIO][row], self.weights[row]
        if scores.joint is not None and weights.all():
            voice, weights = scores.joint[row], weights * np.array([1, 0], np.float32)
        self._frame = voice, scores.ratios[-1][row], weights, self._limits[row]
        self.count += 1

    def add_scores(self, mixtures: np.ndarray, states: np.ndarray, scores: np.ndarray) -> None:
        _add_scores(*self._frame, mixtures, states, scores)

    def table(self, rows: np.ndarray) -> np.ndarray:
        """Return [rows, audio mixtures]: each one's score, with the viseme that goes with it."""
        voice, lips = self.scores.ratios[AUDIO], self.scores.ratios[-1]
        own = np.arange(voice.shape[1], dtype=np.int32)
        mixtures = np.array([own, self._topology.visemes_of(own)], np.int32)
        return _table(voice, lips, self.weights, self._limits, rows, mixtures)

    def speech(self, first: int, stop: int, nats: float = SPEECH_NATS) -> np.ndarray:
        """Return the rows of the frames from `first` up to `stop` that hold speech.

        To the ear, speech has to beat silence by so many `nats`. Any margin will do where the lips
        clearly speak, as a network that sees them is less sure whose voice it hears. Only where
        nothing is heard do they decide alone, as they also move without a word.
        """
        rows, scoring = self.frames.rows(first, stop), self._scoring
        by_ear, by_eye = self.scores.cues[rows, SPEECH:].T
        seen = by_eye > scoring.clear_speech
        heard = scoring.sharpness[AUDIO] * by_ear > nats * ~seen
        return rows[np.where(self.frames.heard[rows], heard, seen)]

    def _weigh(self, with_lips: bool) -> None:
        """Weigh all the frames that have been scored, as several at once cost less."""
        frames, scores, scoring = self.frames, self.scores, self._scoring
        rows, self._weighed = frames.rows(self.count, scores.count), scores.count
        weights = self._weigher.weigh(scores.cues[rows], frames.heard[rows], with_lips).weights
        if scores.joint is not None:  # One vector of both streams takes one weight.
            both = weights.all(axis=1)
            weights[both] = weights[both].mean(axis=1, keepdims=True)
        self.weights[rows] = weights
        signal = scores.cues, frames.time, rows, scoring.clear_speech
        _limit_pauses(*signal, np.array(scoring.room_talk), self._limits)


@kernel
def _limit_pauses(
    cues: np.ndarray,
    times: np.ndarray,
    rows: np.ndarray,
    clear_speech: float,
    room_talk: np.ndarray,
    limits: np.ndarray,
) -> None:
    """Let talk that is much weaker than the speaker was a moment ago pass for a pause.

    The network knows that too, but forgets the speaker's level within a second. After that, a
    television would keep a finished command from ending, or add words to it.
    """
    cost, slope, far_below = room_talk
    for row in rows:
        syllable = speaker = cues[row, LEVEL]
        later = times[row]
        for back in range(1, len(times)):
            own = row - back  # A negative row wraps round the ring.
            age = times[row] - times[own]
            if age > SPEAKER_SECONDS or not times[own] < later:
                break
            later = times[own]
            if age <= SYLLABLE_SECONDS:
                syllable = max(syllable, cues[own, LEVEL])
            if cues[own, SPEECH] > clear_speech:
                speaker = max(speaker, cues[own, LEVEL])
        below = max(speaker - syllable, 0.0)  # dB
        limits[row, 2, AUDIO] = max(
            -cost - slope * max(far_below - below, 0), limits[row, 0, AUDIO]
        )


@kernel
def _table(
    voice: np.ndarray,
    lips: np.ndarray,
    weights: np.ndarray,
    limits: np.ndarray,
    rows: np.ndarray,
    mixtures: np.ndarray,
) -> np.ndarray:
    table = np.zeros((len(rows), mixtures.shape[1]), np.float32)
    for t, row in enumerate(rows):
        frame = voice[row], lips[row], weights[row], limits[row]
        _add_scores(*frame, mixtures, mixtures[AUDIO], table[t])
    return table


@kernel
def _add_scores(
    voice: np.ndarray,
    lips: np.ndarray,
    weights: np.ndarray,
    limits: np.ndarray,
    mixtures: np.ndarray,
    states: np.ndarray,
    scores: np.ndarray,
) -> None:
    for stream in range(2):
        weight, worst, penalty = weights[stream], limits[0, stream], limits[1, stream]
        pause = limits[2, stream]  # If it is positive, all speech pays that instead.
        if weight == 0:
            continue
        ratios, own = lips if stream else voice, mixtures[stream]
        before, after, unmodelled = -np.inf, -np.inf, 0
        for i in range(len(states)):
            mixture = own[np.uint32(states[i])]
            if mixture == NO_MIXTURE:
                unmodelled += 1
                continue
            before = max(before, scores[i])
            ratio = ratios[np.uint32(mixture)] - (penalty if mixture == OTHER_SPEECH else 0)
            scores[i] += weight * (
                max(ratio, pause if mixture == SILENCE else worst) - max(pause, 0)
            )
            after = max(after, scores[i])
        # A state with no model of the lips keeps its distance from the best of those that have one.
        if 0 < unmodelled < len(states):
            for i in range(len(states)):
                if own[np.uint32(states[i])] == NO_MIXTURE:
                    scores[i] += after - before

"""From aligned frames to events: score, search, endpoint and judge."""

from collections.abc import Callable

import numpy as np

from rtavsr.decoding.grammar import Grammar
from rtavsr.decoding.judging import presence
from rtavsr.decoding.judging.confidence import word_confidences
from rtavsr.decoding.judging.endpoint import LONGEST_UTTERANCE_SECONDS, is_endpoint
from rtavsr.decoding.judging.hypothesis import Hypothesis, examine, word_spans
from rtavsr.decoding.judging.lip_review import LipReview
from rtavsr.decoding.scoring.frame_scorer import FrameScorer
from rtavsr.decoding.scoring.frames import Frames
from rtavsr.decoding.search.graph import Phase, search_graph
from rtavsr.decoding.search.viterbi import Search
from rtavsr.effort import Effort
from rtavsr.events import Event, Final, Partial, Rejected, Word
from rtavsr.model.model import AUDIO, Model

MEMORY_SECONDS = LONGEST_UTTERANCE_SECONDS + 1
WAITING_SECONDS = 3.0  # room in the rings for frames that wait for their video
LONGEST_STAY_SECONDS = 0.26  # in one state of a word
PARTIAL_SECONDS = 0.1  # between looks at the best path
PARTIAL_GAIN = 80.0  # nats that an utterance must score before any guess is shown
MAX_DEFICIT = 25.0  # nats; a sentence further behind the best path would be a guess

_WORD, _IDLE = int(Phase.WORD), int(Phase.IDLE)  # plain numbers compare faster
_OUTSIDE_GRAMMAR = int(Phase.OTHER_SPEECH), int(Phase.OTHER_PAUSE)


class Decoder:
    def __init__(self, model: Model, grammar: Grammar, threshold: float) -> None:
        self._model, self.threshold = model, threshold
        self._frame_seconds = model.frame_seconds
        self._memory = round(MEMORY_SECONDS / model.frame_seconds)  # frames
        self._partial_frames = round(PARTIAL_SECONDS / model.frame_seconds)
        self.frames = Frames(model, round((MEMORY_SECONDS + WAITING_SECONDS) / model.frame_seconds))
        self.scorer = FrameScorer(model, self.frames)
        # Sees every whole sentence before it is judged; calibration learns from them.
        self.on_hypothesis: Callable[[Hypothesis], None] | None = None
        self._began: int | None = None  # the frame at which the best path left silence
        self._score_before = 0.0  # the best path's, in that frame
        self._shown = ""  # the last partial
        self.set_grammar(grammar)
        self.reset()

    def set_grammar(self, grammar: Grammar) -> None:
        topology = self._model.topology
        graph = search_graph(grammar, topology, self._frame_seconds)
        stay = round(LONGEST_STAY_SECONDS / self._frame_seconds)
        self.search = Search(graph, topology.log_moves, self._memory, stay)
        self.grammar = grammar
        self._close_utterance()

    def reset(self) -> None:
        self.frames.written = self.frames.decoded = 0
        self.frames.weights[:] = 0
        self.lip_review = LipReview(self.scorer)
        self.search.restart()
        self._close_utterance()

    @property
    def busy(self) -> bool:
        """Whether an utterance may be under way."""
        return self._began is not None

    def step(self, effort: Effort, at: float) -> Event | None:
        """Decode the oldest frame that has not been."""
        frames = self.frames
        self.scorer.score(frames.decoded % frames.size, self.search, self.lip_review.trust)
        phase, quiet, age = self.search.advance(effort.beam, effort.max_active)
        frames.decoded += 1
        if self._began is None:
            if phase == _IDLE:
                return None
            self._began, self._score_before = frames.decoded - max(age, 1), self.search.total
        silence, length = quiet * self._frame_seconds, age * self._frame_seconds
        gain = self.search.total - self._score_before
        may_end = quiet or length >= LONGEST_UTTERANCE_SECONDS
        if may_end and is_endpoint(self.search, phase, silence, length, gain):
            return self._conclude(at, phase)
        if frames.decoded % self._partial_frames == 0 and phase not in _OUTSIDE_GRAMMAR:
            return self._partial(at, age, gain, in_word=phase == _WORD)
        return None

    def finish(self, at: float) -> Event | None:
        """End the utterance here, as the input has ended."""
        event = self._conclude(at, None) if self.busy else None
        self.search.restart()
        return event

    def warm_up(self) -> None:
        """Run the kernels that only the end of an utterance needs."""
        search = self.search
        search.best_sentence()
        examine(search.path(search.best, 1), 0.0, search.graph, self.frames, self.scorer)

    def _partial(self, at: float, age: int, gain: float, in_word: bool) -> Partial | None:
        if not self._shown and not (gain > PARTIAL_GAIN and self._speech()):
            return None
        search = self.search
        spans = word_spans(search.path(search.best, age), search.graph)
        text = " ".join(span.word for span in spans[: len(spans) - in_word])
        if not text or text == self._shown:
            return None
        self._shown = text
        return Partial(at, text)

    def _conclude(self, at: float, phase: int | None) -> Event | None:
        event = self._judge(at)
        # In silence a command may just be starting, and its paths must live on.
        if phase != _IDLE or isinstance(event, Final):
            self.search.restart()
        self._close_utterance()
        return event

    def _close_utterance(self) -> None:
        self._began, self._shown = None, ""

    def _judge(self, at: float, review: bool = True) -> Event | None:
        search, frames = self.search, self.frames
        slot, deficit = search.best_sentence() or (search.best, np.inf)
        whole = deficit <= MAX_DEFICIT
        slot = slot if whole else search.best
        path = search.path(slot, search.age(slot))
        words = [span.word for span in word_spans(path, search.graph)]
        if not words or search.graph.phase[path.states[-1]] in _OUTSIDE_GRAMMAR:
            return self._rejection(at, "out_of_grammar")
        if not whole:
            return self._rejection(at, "incomplete", " ".join(words))
        hypothesis = examine(path, deficit, search.graph, frames, self.scorer)
        rows = hypothesis.rows[hypothesis.in_word]
        if not presence.was_voiced(
            frames, rows, hypothesis.over_silence[AUDIO, hypothesis.in_word]
        ):
            return self._rejection(at, "low_confidence")
        final = self._final(at, hypothesis)
        still = presence.face_was_still(frames, rows)
        if review and not still:
            lag = self.lip_review.lag
            self.lip_review.learn(hypothesis, frames, final.confidence >= self.threshold)
            if shift := round((self.lip_review.lag - lag) / self._frame_seconds):
                self._decode_again(len(path.states), shift)
                return self._judge(at, review=False)
        if self.on_hypothesis:
            self.on_hypothesis(hypothesis)
        if still:
            return self._rejection(at, "still_face", final.text)
        if final.confidence < self.threshold:
            return self._rejection(at, "low_confidence", final.text, final.confidence)
        return final

    def _decode_again(self, length: int, shift: int) -> None:
        """The last `length` frames and a little before them, with the lips `shift` frames on."""
        frames, search = self.frames, self.search
        rows = frames.last_decoded(min(length + 2 * abs(shift), frames.decoded, self._memory))
        frames.advance_lips(rows, shift)
        search.restart()
        for row in rows.tolist():
            self.scorer.score(row, search, self.lip_review.trust)
            search.advance(Effort.beam, Effort.max_active)

    def _final(self, at: float, hypothesis: Hypothesis) -> Final:
        confidences = word_confidences(hypothesis, self._model.calibration).tolist()
        words = tuple(
            Word(span.word, *self._interval(hypothesis.rows[span.frames]), confidence)
            for span, confidence in zip(hypothesis.words, confidences, strict=True)
        )
        audio, video = hypothesis.weights[:, hypothesis.in_word].sum(axis=1).tolist()
        intent, slots = self.grammar.interpret([word.word for word in words])
        confidence, share = sum(confidences) / len(words), audio / max(audio + video, 1e-9)
        start, end = words[0].start, words[-1].end
        return Final(at, start, end, hypothesis.text, confidence, share, words, intent, slots)

    def _rejection(
        self, at: float, reason: str, guess: str = "", confidence: float = 0.0
    ) -> Rejected | None:
        """Only speech is rejected; noise gives nothing, unless a partial has to be taken back."""
        interval = self._speech()
        if interval is None and not self._shown:
            return None
        return Rejected(at, *(interval or (at, at)), reason, guess, confidence)

    def _speech(self) -> tuple[float, float] | None:
        """When this utterance held clear speech, if it did."""
        frames = self.frames
        length = min(frames.decoded - (self._began or 0), self._memory)
        rows = presence.speech_frames(frames, frames.last_decoded(length))
        enough = len(rows) * self._frame_seconds >= presence.MIN_SPEECH_SECONDS
        return self._interval(rows) if enough else None

    def _interval(self, rows: np.ndarray) -> tuple[float, float]:
        time, half = self.frames.time, self._frame_seconds / 2
        return max(time.item(rows[0]) - half, 0.0), time.item(rows[-1]) + half

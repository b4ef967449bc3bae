"""What the lips say of a candidate: whether this face spoke it, and how late the camera is."""

from dataclasses import replace

import numpy as np

from rtavsr.decoding.scoring.lip_reader import Face, LipReader
from rtavsr.decoding.scoring.scores import Scores
from rtavsr.decoding.streams.frames import LIP_OPENING, LIP_RELIABILITY
from rtavsr.decoding.utterance.agreement import LONGEST_LAG, Agreement, Spoken, agreement
from rtavsr.decoding.utterance.camera_lag import CONVINCING, CameraLag
from rtavsr.decoding.utterance.decoding_pass import Candidate
from rtavsr.decoding.utterance.lip_samples import RELIABLE, Sample, command_sample, talk_sample
from rtavsr.model.model import AUDIO, Model

STILL_OPENING = 0.04  # mouth widths: the most that the gap between still lips varies
STRAY_SHARE = 0.03  # of the frames, which may lie beyond that at either extreme
LIPS_LEAD = 0.2  # seconds. Lips take their place before a word, and may hardly move within it.
WATCHED_SHARE, FREEZE_SECONDS = 0.9, 0.5
# A learnt face, or a word's own lip states, may count this many nats a word more against a command
# than the trained visemes do. They read better, but now and then are sure and wrong.
BEYOND_VISEMES = 0.3
REPORTED_SAMPLES = (5, 10, 20, 30)  # that a face has been learnt from

Changes = list[tuple[str, str]]  # the code and the message of each that is worth reporting


class LipCheck:
    """Each answer rests on the pictures that `scores` holds so far."""

    def __init__(
        self, model: Model, scores: Scores, lag: CameraLag, reader: LipReader | None
    ) -> None:
        self._model, self._scores, self._lag, self._reader = model, scores, lag, reader
        # The sentence that was last compared, the count of frames then, and the outcome.
        self.last: tuple[Candidate, int, Agreement] | None = None

    @property
    def face(self) -> Face | None:
        """The face that is read, if the model can learn it."""
        return self._reader.face if self._reader else None

    def spoken(self, candidate: Candidate | None) -> Spoken | None:
        """Return None if the `candidate` gives too little to compare."""
        return Spoken.of(candidate, self._reader) if candidate else None

    def agreement(self, spoken: Spoken) -> Agreement:
        """Compare a sentence with the lips. Asking again in the same frame costs nothing."""
        key = spoken.candidate, self._scores.count
        if self.last is None or self.last[:2] != key:
            self.last = *key, agreement(self._model, self._scores, spoken)
        return self.last[2]

    def evidence(self, compared: Agreement) -> tuple[float, float]:
        """Return the nats for the lips' keeping time, and for their own words against another's.

        Each lag counts as far as it is believed.
        """
        timing, same, other = np.logaddexp.reduce(np.log(self._lag.belief) + compared, axis=1)
        return float(timing), float(same - other)

    def confirms(self, candidate: Candidate | None) -> bool:
        """Whether the lips said the `candidate`, at the lag that is in use."""
        spoken = self.spoken(candidate)
        return spoken is not None and self._lag.confirms(self.agreement(spoken))

    def fit(self, candidate: Candidate) -> float:
        """Return the nats for the lips' keeping time with the `candidate`, at any likely lag."""
        spoken = self.spoken(candidate)
        return self.evidence(self.agreement(spoken))[0] if spoken else -np.inf

    def realigns(self, candidate: Candidate) -> bool:
        """Take up another camera lag if the `candidate` shows one, and return whether it did."""
        spoken = self.spoken(candidate)
        return spoken is not None and self._lag.realign(self.agreement(spoken), candidate.accepted)

    def objection(self, spoken: Spoken) -> str | None:
        """Return the reason why this face did not say the `spoken` sentence, if it did not."""
        lag, hypothesis = self._lag, spoken.candidate.hypothesis
        times = hypothesis.times[hypothesis.in_word] + lag.seconds
        if not (lag.in_step and self._watched(spoken)):
            return None
        timing, _ = self.evidence(self.agreement(spoken))
        if timing <= CONVINCING and not self._moved(times[0] - LIPS_LEAD, times[-1]):
            # Lips that moved a little sooner or later may be the camera's fault.
            nearby = times[0] - LONGEST_LAG, times[-1] + LONGEST_LAG
            return None if not lag.is_known and self._moved(*nearby) else "still_face"
        # Lips that froze in mid-word seem to say something else, and take a moment to show it.
        watched = self._watched(spoken, FREEZE_SECONDS)
        return "other_talker" if watched and self._says_otherwise(spoken) else None

    def support(self, spoken: Spoken) -> float:
        """Return by how many nats these lips go with a sentence, or -inf if they deny it.

        Lips that cannot be read support nothing, or a poster would speak for every television.
        """
        if not self._watched(spoken) or self.objection(spoken):
            return -np.inf
        return self.evidence(self.agreement(spoken))[0]

    def learn_from(self, spoken: Spoken) -> Changes:
        """Update the lag and the face from a sentence whose pictures are all in."""
        lag, compared = self._lag, self.agreement(spoken)
        own = spoken.candidate.accepted and not self.objection(spoken)
        changes = [change] if (change := lag.update(compared, own)) else []
        if own and spoken.face:
            sample = command_sample(self._model.topology, self._scores, lag.seconds, spoken)
            changes += self._learn(spoken.face, sample, lag.confirms(compared))
        return changes

    def learn_from_talk(self, face: Face, frames: range) -> Changes:
        """Update the `face` from `frames` that held no command, and whose pictures are all in."""
        return self._learn(face, talk_sample(self._model, self._scores, self._lag.seconds, frames))

    def _says_otherwise(self, spoken: Spoken) -> bool:
        """Whether the lips fit the words worse than a face's own nearly ever do."""
        model, hypothesis = self._model, spoken.candidate.hypothesis
        if not (reading := model.lip_reading):
            return False
        words = len(hypothesis.words)
        least = reading.least_evidence(words)
        if self.evidence(self.agreement(spoken))[1] >= least:
            return False
        if not (self._reader and spoken.face):
            return True
        spelled = replace(spoken, lips=model.topology.visemes_of(hypothesis.mixtures[AUDIO]))
        trained = agreement(model, self._scores, spelled, self._reader.unlearnt(spoken.face))
        return self.evidence(trained)[1] - BEYOND_VISEMES * words < least

    def _learn(self, face: Face, sample: Sample | None, sure: bool = True) -> Changes:
        if not (sample and self._reader and self._lag.in_step):
            return []
        count = self._reader.learn(face, *sample, sure)
        news = "lips_learnt", f"learnt this face's lips from {count} sentences"
        return [news] if sure and count in REPORTED_SAMPLES else []

    def _watched(self, spoken: Spoken, after: float = 0.0) -> bool:
        """Whether the lips were reliable through nearly all the words, and seconds `after`.

        Glimpses between a camera's stalls are too often misread.
        """
        start, end = spoken.candidate.hypothesis.interval()
        times = np.arange(start, end + after, self._scores.frames.seconds)
        rows, here = self._scores.lips_at(times + self._lag.seconds)
        reliable = here & (self._scores.cues[rows, LIP_RELIABILITY] >= RELIABLE)
        # The pictures after the words may be still to come.
        return bool(reliable[here | (times < end)].mean() >= WATCHED_SHARE)

    def _moved(self, start: float, end: float) -> bool:
        """Whether the lips were reliably seen to move between these two times."""
        rows, here = self._scores.lips_at(np.arange(start, end, self._scores.frames.seconds))
        cues = self._scores.cues[rows[here]]
        openings = np.sort(cues[cues[:, LIP_RELIABILITY] >= RELIABLE, LIP_OPENING])
        stray = round(STRAY_SHARE * len(openings))
        return bool(len(openings) and openings[-1 - stray] - openings[stray] >= STILL_OPENING)

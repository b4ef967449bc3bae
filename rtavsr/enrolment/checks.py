"""Whether a take is fit to learn from."""

import statistics
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from rtavsr.decoding.grammar import Grammar, grammar_from_phrases
from rtavsr.enrolment.prompts import Sentence
from rtavsr.enrolment.take import RawTake
from rtavsr.events import Final, Rejected
from rtavsr.model.file import Model
from rtavsr.recognizer import Recognizer

FULL_SCALE = 0.99
MOST_CLIPPED = 0.003  # of the samples of speech
QUIETEST = -50.0  # dBFS of the loudest block
LEAST_CONTRAST = 15.0  # dB from the background to the loudest block
LEAST_TRACKED = 0.8  # of the frames
LONGEST_FRAME_GAP = 0.3  # s
SURE = 0.8  # a word's confidence
FACE_ADVICE = {
    "dark": "the picture is too dark: add light",
    "frozen": "the picture is frozen: check the camera",
}

Heard = list[tuple[str, float]]  # words and their confidences


def signal_fault(take: RawTake) -> str | None:
    """What is wrong with the sound or the picture, with the remedy."""
    start, end = take.speech
    speech = take.samples[round(start * take.rate) : round(end * take.rate)]
    if not take.unbroken:
        return "the sound broke off"
    if np.mean(np.abs(speech) >= FULL_SCALE) > MOST_CLIPPED:
        return "clipped: move back or turn the microphone down"
    if take.peak_db < QUIETEST:
        return "too quiet: move closer or turn the microphone up"
    if take.peak_db - take.noise_db < LEAST_CONTRAST:
        return "too noisy: speak up or find a quieter place"
    if take.pictures is None:
        return None
    during = [picture for picture in take.pictures if start <= picture.time <= end]
    if np.diff([start, *(picture.time for picture in during), end]).max() > LONGEST_FRAME_GAP:
        return "the camera missed part of it (--no-camera records without one)"
    untracked = [picture.face for picture in during if picture.face != "tracking"]
    if len(untracked) > (1 - LEAST_TRACKED) * len(during):
        no_face = "no face in view: look at the camera (--no-camera records without one)"
        return FACE_ADVICE.get(statistics.mode(untracked), no_face)
    return None


def words_to_learn(model: Model, grammar: Grammar) -> frozenset[str]:
    """Those that need states of their own: the model lacks them, and could at best guess."""
    return frozenset(
        word
        for word in grammar.words.difference(model.words)
        if not model.spells or grammar.is_guessed(word) or not grammar.pronunciations(word)
    )


class ReadingCheck:
    """Whether a take says its prompt: by ear where the model knows the words, else by length."""

    def __init__(self, model: Model, grammar: Grammar, prompts: Sequence[Sentence]) -> None:
        self._lengths: dict[Sentence, list[float]] = defaultdict(list)
        self._known = grammar.words - words_to_learn(model, grammar)
        self._ways = grammar.pronunciations if model.spells else lambda word: ()
        rivals = grammar
        if any(word not in model.words and not self._ways(word) for word in grammar.words):
            # The prompts that can be heard stand in for the grammar, less its own pronunciations.
            self._known -= grammar.own_pronunciations.keys() - model.words
            readable = [" ".join(prompt) for prompt in prompts if self._known.issuperset(prompt)]
            if not readable:
                return
            rivals = grammar_from_phrases(readable)
        self._recognizer = Recognizer(model, rivals, streams="audio", threshold=0.0)

    def fault(self, take: RawTake, prompt: Sentence) -> str | None:
        fault = length_fault(take.speech_seconds, prompt, self._lengths[prompt])
        if fault or not self._known.issuperset(prompt):
            return fault
        heard = self._hear(take)
        spelled_as_prompted = [
            (prompted if set(self._ways(word)) & set(self._ways(prompted)) else word, confidence)
            for (word, confidence), prompted in zip(heard, prompt, strict=False)
        ]
        if sounds_alike(spelled_as_prompted + heard[len(prompt) :], prompt):
            return None
        text = " ".join(word for word, _ in heard)
        return (
            f'misread? It sounded like "{text}"' if text else "misread? It sounded like no prompt"
        )

    def note_kept(self, take: RawTake, prompt: Sentence) -> None:
        self._lengths[prompt].append(take.speech_seconds)

    def _hear(self, take: RawTake) -> Heard:
        self._recognizer.reset()
        events = self._recognizer.push_audio(take.samples, take.rate) + self._recognizer.finish()
        heard: Heard = []
        for event in events:
            if isinstance(event, Final):
                heard += [(word.word, word.confidence) for word in event.words]
            elif isinstance(event, Rejected):
                heard += [(word, 0.0) for word in event.guess.split()]
        return heard


def sounds_alike(heard: Heard, prompt: Sentence) -> bool:
    """Equal, but for the model's own slips in a new voice.

    Those are among letters and words as short, and one doubtful word in a longer sentence.
    """
    if len(heard) != len(prompt):
        return False
    wrong = [
        confidence
        for (word, confidence), prompted in zip(heard, prompt, strict=True)
        if word != prompted and max(len(word), len(prompted)) > 2
    ]
    return not wrong or (len(wrong) == 1 and wrong[0] < SURE and len(prompt) > 2)


def length_fault(seconds: float, prompt: Sentence, earlier: Sequence[float]) -> str | None:
    """`earlier` has the lengths of this prompt's other takes."""
    # Wide enough for any script: a character may be a part of a sound, or two syllables.
    characters = sum(map(len, prompt))
    least, most = max(0.1 * len(prompt), 0.015 * characters), len(prompt) + 0.4 * characters
    if len(earlier) >= 2:
        usual = statistics.median(earlier)
        least, most = usual / 2 - 0.1, usual * 2 + 0.1
    if seconds < least:
        return f"too short for these words ({seconds:.1f} s): was a part left out?"
    if seconds > most:
        return f"too long for these words ({seconds:.1f} s): say them once, and nothing else"
    return None

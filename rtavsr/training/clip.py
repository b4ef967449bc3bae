"""One recording of a corpus, whichever way the corpus is laid out."""

from dataclasses import dataclass
from pathlib import Path

from rtavsr.decoding.words import split_words
from rtavsr.errors import RtavsrError

UNKNOWN_SPEAKER = "unknown"
MAX_LISTING_BYTES = 200_000_000


@dataclass(frozen=True)
class Clip:
    path: Path
    speaker: str
    words: tuple[str, ...]
    origin: str  # where it was listed, for messages: "train.tsv:12"


def transcript_words(text: str, origin: str, required: bool) -> tuple[str, ...]:
    words = split_words(text)
    if required and not words:
        raise RtavsrError(f"{origin}: the transcript has no words")
    return words

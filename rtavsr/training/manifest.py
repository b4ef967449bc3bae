"""Lists of recordings and their transcripts."""

import csv
import io
from collections.abc import Iterable
from pathlib import Path

from rtavsr.errors import RtavsrError
from rtavsr.textfile import read_text
from rtavsr.training.clip import MAX_LISTING_BYTES, UNKNOWN_SPEAKER, Clip, transcript_words

__all__ = ["Clip", "load_clips"]


def load_clips(paths: Iterable[Path | str], *, transcripts: bool = True) -> list[Clip]:
    clips = []
    for path in map(Path, paths):
        text = read_text(path, MAX_LISTING_BYTES)
        delimiter = max("\t;,", key=text.partition("\n")[0].count)
        rows = csv.DictReader(io.StringIO(text), delimiter=delimiter)
        for row in rows:
            origin = f"{path}:{rows.line_num}"
            media = path.parent / row["path"]
            if not media.is_file():
                raise RtavsrError(f"{origin}: no such file: {media}")
            words = transcript_words(row.get("text") or "", origin, transcripts)
            clips.append(Clip(media, row.get("speaker") or UNKNOWN_SPEAKER, words, origin))
    return clips

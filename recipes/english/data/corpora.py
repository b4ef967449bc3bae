"""The public corpora behind the bundled model, in their publishers' layouts, and who is held out.

A speaker has one use: to be trained on, to calibrate on, or to be measured on.
"""

import csv
import hashlib
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from recipes.english.data.collection import Collection, Corpora, Faces
from rtavsr.capture.media import read_audio
from rtavsr.decoding.grammar.words import split_words
from rtavsr.errors import RtavsrError
from rtavsr.training.corpus.clip import Clip
from rtavsr.training.corpus.manifest import load_clips

MEASURED_READERS = "dev-other"  # of LibriSpeech
MEASURED_WAKE_WORDS = ("computer", "jarvis")
MEASURED_FACES = ("s2", "s5", "s26", "s31")  # of GRID
MAIN_FACE = "s1"
TRAINED_FACES = ("s3", "s29", "s30", "s34")  # the other faces have three takes or fewer
CALIBRATION_PERCENT = 7
LEAST_CONFIDENCE = 0.88  # the mean token probability of a transcript that a model made
NOISES = ("babble-train", "city", "coffee-shop", "train")


def english_corpora(speech: Path, corpus: Path, without: Sequence[str]) -> Corpora:
    """`speech` and `corpus` are as recipes/README.md lays them out; `without` names GRID faces."""
    faces, collections = _grid_faces(corpus, without), english_collections(speech, corpus)
    rooms = [read_audio(path) for path in sorted((speech / "rooms").rglob("*.wav"))]
    return Corpora(collections, faces, _noises(speech, corpus), rooms)


def english_collections(speech: Path, corpus: Path) -> list[Collection]:
    grid = _grid(corpus)
    main = [clip for clip in grid if clip.speaker == MAIN_FACE]
    others = [clip for clip in grid if clip.speaker not in (MAIN_FACE, *MEASURED_FACES)]
    commands = list(_word_folders(speech / "speech_commands"))
    wake_words = [
        clip
        for clip in _word_folders(speech / "wake-words")
        if clip.words[0] not in MEASURED_WAKE_WORDS
    ]
    readers = [c for c in librispeech(speech) if MEASURED_READERS not in c.path.parts]
    collections = [
        _by_speaker("LibriSpeech", 0.46, 0.38, readers),
        _by_speaker("speechocean762", 0.06, 0.17, list(_speechocean(speech / "speechocean762"))),
        _by_speaker("AN4", 0.03, 0.09, list(_an4(speech / "an4"))),
        Collection(  # the corpus's own split: 10% of the speakers validate, and the next 10% test
            "Speech Commands",
            0.015,  # With more, other lone words are heard as its few: "off" as "up".
            [clip for clip in commands if _percentile(clip.speaker) >= 20],
            [clip for clip in commands if _percentile(clip.speaker) < 10],
            0.13,
        ),
        Collection("wake words", 0.01, wake_words, []),  # it does not say who speaks
        # The lips' weights are also fitted for a face that is known, so these are held out by take.
        Collection(
            "GRID s1", 0.035, [c for n, c in enumerate(main) if n % 14], main[::14], 0.15, True
        ),
        Collection(
            "GRID",
            0.015,
            [clip for clip in others if clip.speaker in TRAINED_FACES],
            [clip for clip in others if clip.speaker not in TRAINED_FACES],
            0.1,
            True,
        ),
        Collection("Common Voice", 0.33, list(_common_voice(speech / "common-voice")), []),
        Collection("synthetic", 0.03, list(_word_folders(speech / "synthetic")), []),
    ]
    for collection in collections:
        if not collection.training:
            raise RtavsrError(f"{speech}: found no recordings of {collection.name}")
    return collections


def _grid_faces(corpus: Path, without: Sequence[str]) -> Faces:
    """The other faces are dealt into two folds by their sizes; the main one is held out by take."""
    grid = _grid(corpus)
    sizes = Counter(clip.speaker for clip in grid)
    if unknown := sorted(set(without) - set(sizes)):
        raise RtavsrError(f"{corpus}: GRID has no speaker {unknown[0]!r}")
    others = [name for name, _ in sizes.most_common() if name not in (MAIN_FACE, *MEASURED_FACES)]
    main = [clip for clip in grid if clip.speaker == MAIN_FACE][::14]
    names = others[::4] + others[3::4], others[1::4] + others[2::4]
    folds = [main[n::2] + [c for c in grid if c.speaker in own] for n, own in enumerate(names)]
    return Faces(grid, folds, MEASURED_FACES, sorted(set(without)))


def _grid(corpus: Path) -> list[Clip]:
    return load_clips(corpus / "grid" / f"{name}.tsv" for name in ("train", "others", "more"))


def librispeech(speech: Path) -> Iterator[Clip]:
    for listing in sorted((speech / "LibriSpeech").glob("*/*/*/*.trans.txt")):
        for line in listing.read_text("utf-8").splitlines():
            name, _, text = line.partition(" ")
            if (path := listing.with_name(f"{name}.flac")).exists():
                yield Clip(path, name.split("-")[0], split_words(text), str(listing))


def _speechocean(folder: Path) -> Iterator[Clip]:
    for listing in sorted(folder.glob("t*/text")):
        for line in listing.read_text("utf-8").splitlines():
            name, text = line.split(maxsplit=1)
            path = folder / "WAVE" / f"SPEAKER{name[1:5]}" / f"{name}.WAV"
            yield Clip(path, name[1:5], split_words(text), str(listing))


def _common_voice(folder: Path) -> Iterator[Clip]:
    """The publisher's validated clips, and any others that `labelled.tsv` is sure of."""
    seen = set()
    for listing in (folder / "validated.tsv", folder / "labelled.tsv"):
        lines = listing.read_text("utf-8").split("\n") if listing.exists() else []
        for row in csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE):
            path, words = folder / "clips" / row["path"], row.get("sentence") or row["text"]
            sure = float(row.get("confidence", 1)) >= LEAST_CONFIDENCE
            if sure and path not in seen and path.exists() and split_words(words):
                seen.add(path)
                yield Clip(path, row.get("client_id", path.stem), split_words(words), str(listing))


def _an4(folder: Path) -> Iterator[Clip]:
    paths = {path.stem: path for path in folder.glob("wav/*/*/*.wav")}
    for listing in sorted(folder.glob("etc/an4_t*.transcription")):
        for text, name in re.findall(r"(.*)\((.*)\)", listing.read_text("utf-8")):
            words = split_words(re.sub("</?s>", "", text))
            yield Clip(paths[name], name.split("-")[1], words, str(listing))


def _word_folders(folder: Path) -> Iterator[Clip]:
    """A folder for each phrase; a file's name starts with its speaker."""
    for path in sorted(folder.glob("[a-z]*/*")):
        if path.suffix in (".wav", ".flac"):
            yield Clip(path, path.stem.split("_")[0], split_words(path.parent.name), str(path))


def _by_speaker(name: str, share: float, judged: float, clips: list[Clip]) -> Collection:
    held = {clip.speaker for clip in clips if _percentile(clip.speaker) < CALIBRATION_PERCENT}
    training = [clip for clip in clips if clip.speaker not in held]
    return Collection(
        name, share, training, [clip for clip in clips if clip.speaker in held], judged
    )


def _percentile(speaker: str) -> float:
    """As Speech Commands splits its speakers."""
    return int(hashlib.sha1(speaker.encode()).hexdigest(), 16) % 2**27 * 100 / (2**27 - 1)


def _noises(speech: Path, corpus: Path) -> list[np.ndarray]:
    """Recordings of 16 kHz noise to train in. ESC-10's clips are joined, ten at a time."""
    clips = [read_audio(path) for path in sorted((speech / "ESC-10").glob("*/*.ogg"))]
    sounds = [clip[np.abs(clip) > 0] / clip.std() for clip in clips if clip.any()]
    joined = [np.concatenate(sounds[first : first + 10]) for first in range(0, len(sounds), 10)]
    rooms = [read_audio(corpus / "noise" / f"{name}.flac") for name in NOISES]
    return [*joined, *rooms * 4]

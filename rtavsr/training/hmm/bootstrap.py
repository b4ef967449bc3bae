"""From transcripts alone to a first alignment of the clean audio, and each word's length."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.ndimage import binary_closing, median_filter

from rtavsr.audio.front_end import NOW, clip_rows, levels
from rtavsr.errors import RtavsrError
from rtavsr.model.front_end import FrontEnd
from rtavsr.model.topology import SILENCE, Topology
from rtavsr.training.corpus.lexicon import Lexicon
from rtavsr.training.corpus.takes import Take
from rtavsr.training.hmm.embedded import Components, Trainer
from rtavsr.training.hmm.expectation import Alignment, Utterance
from rtavsr.training.hmm.transitions import new_topology
from rtavsr.training.network.linear import discriminants
from rtavsr.training.progress import note, parallel_map, steps

PLAIN = FrontEnd()
DB = levels(PLAIN).decibel
CEPSTRA = 13
VOICE_CEPSTRA = 6  # c1 to c6: the broad shape that a microphone or a room imposes
SPLICE = np.array([-4, -2, -1, 0, 1, 2, 4])  # rows
FEATURES = 28
FIRST_LENGTH = 4  # states a word, until its duration is known
STATE_SECONDS = 0.042
MIN_LENGTH, MAX_LENGTH = 2, 24
PHONE_SECONDS, PHONE_LENGTH = 0.03, 2  # the least that a phone lasts, and its fewest states
STAGES = (Components(1, 2), Components(2, 4), Components(3, 6))
PASSES = 3  # a stage
CORE_RANGE, FADED_RANGE, ONSET_RANGE = 18 * DB, 26 * DB, 35 * DB  # below its peak
CONSONANT_ROWS = 20  # by which weak sounds may reach beyond the core of an utterance
SPEECH_RANGE = 30 * DB  # below its peak; anything weaker is taken for a pause


def plain_cepstra(samples: np.ndarray) -> np.ndarray:
    """[rows, cepstra]."""
    return clip_rows(samples, PLAIN)[:, NOW, :-1]


def front_end_for(takes: Sequence[Take]) -> FrontEnd:
    """Its typical voice is the takes' own, with every speaker counting the same."""
    means: dict[str, list[np.ndarray]] = defaultdict(list)
    for take in takes:
        if len(means[take.clip.speaker]) < 20:
            rows = plain_cepstra(take.samples)
            means[take.clip.speaker].append(
                rows[loud_rows(rows), 1 : VOICE_CEPSTRA + 1].mean(axis=0)
            )
    voice = np.mean([np.mean(own, axis=0) for own in means.values()], axis=0)
    return FrontEnd(typical_voice=voice.astype(np.float32))


def loud_rows(rows: np.ndarray) -> np.ndarray:
    """Which rows of a clean recording hold speech, going by their level alone."""
    level = rows[:, 0]
    peak = np.percentile(level, 98)
    quiet = max(np.percentile(level, 5), peak - 1.5 * SPEECH_RANGE)
    loud = level >= quiet + 0.35 * (peak - quiet)
    return loud | binary_closing(loud, np.ones(12))  # the gaps within words


def outer_pauses(rows: np.ndarray) -> np.ndarray:
    """Which rows of a clean recording come before its first word, or after its last has faded.

    Left to itself a first word takes in the breath and the smack of the lips before it, and then
    matches any such noise; a last word takes in its echo, and ends late.
    """
    level = median_filter(rows[:, 0], 5, mode="nearest")  # without clicks
    level, row = level - level.max(), np.arange(len(rows))
    core = np.flatnonzero(level > -CORE_RANGE)
    near = (row >= core[0] - CONSONANT_ROWS) & (row <= core[-1] + CONSONANT_ROWS)
    onset = np.clip(np.percentile(level, 10) + 10 * DB, -ONSET_RANGE, -FADED_RANGE)
    first, last = row[near & (level > onset)][0], row[near & (level > -FADED_RANGE)][-1]
    return (row < first - 1) | (row > last)


def align_from_scratch(
    takes: Sequence[Take],
    frame_step: int,
    rng: np.random.Generator,
    lexicon: Lexicon | None = None,
    states: int | None = None,
) -> tuple[list[Take], Topology]:
    """The takes with their alignments, and the single-stream topology that those refer to.

    Its units are the phones of `lexicon`, or else whole words. `states` fixes a unit's length.
    """
    rows = parallel_map(lambda take: plain_cepstra(take.samples), takes)
    loud = [loud_rows(r)[::frame_step] for r in rows]
    spliced = _spliced(takes, rows, loud, frame_step)
    transcripts = [take.clip.words for take in takes]
    if lexicon:
        states = states or max(round(PHONE_SECONDS / (frame_step * 0.01)), PHONE_LENGTH)
    lexicon = lexicon or {word: [word] for word in sorted(set().union(*transcripts))}
    lengths = {unit: states or FIRST_LENGTH for units in lexicon.values() for unit in units}
    spans = [_even_spans(len(words), on) for words, on in zip(transcripts, loud, strict=True)]
    alignments: list[Alignment | None] = []
    for stage, components in enumerate(steps(STAGES, "Aligning transcripts")):
        if stage and not states:
            lengths = _lengths(transcripts, spans, frame_step * 0.01)
        units = sorted(lengths)
        topology = new_topology(units, [lengths[word] for word in units], lexicon, "chmm", 0)
        labels = [
            even_labels(*each, topology)
            for each in zip(transcripts, spans, map(len, spliced), strict=True)
        ]
        weights, bias = discriminants(np.concatenate(spliced), np.concatenate(labels), FEATURES)
        utterances = [
            Utterance(
                words,
                (x @ weights + bias,),
                np.ones((1, len(x)), bool),
                silent=outer_pauses(own)[::frame_step],
            )
            for words, x, own in zip(transcripts, spliced, rows, strict=True)
        ]
        trainer = Trainer(utterances, topology)
        trainer.start_from_labels(labels, components, rng)
        for _ in range(PASSES):
            trainer.em_pass(rounds=1)
        alignments = trainer.corpus.align(trainer.hmm.topology.log_moves, trainer.hmm.mixtures)
        spans = [a.spans if a else old for a, old in zip(alignments, spans, strict=True)]
    return keep_aligned(takes, alignments), topology


def keep_aligned(takes: Sequence[Take], alignments: Sequence[Alignment | None]) -> list[Take]:
    aligned = []
    for take, alignment in zip(takes, alignments, strict=True):
        if alignment:
            aligned.append(replace(take, alignment=alignment))
        else:
            note(f"{take.clip.origin}: left out, as it is too short for its transcript")
    known = {word for take in aligned for word in take.clip.words}
    for take in takes:
        for word in set(take.clip.words) - known:
            raise RtavsrError(
                f"{take.clip.origin}: no take of {word!r} is long enough to learn from"
            )
    return aligned


def even_labels(
    words: Sequence[str], spans: Sequence[tuple[int, int]], frames: int, topology: Topology
) -> np.ndarray:
    """Each word's states spread evenly over its span."""
    labels = np.full(frames, SILENCE)
    for word, (start, end) in zip(words, spans, strict=True):
        chain = topology.chain(word)
        labels[start:end] = chain[np.arange(end - start) * len(chain) // max(end - start, 1)]
    return labels


def _spliced(
    takes: Sequence[Take], rows: Sequence[np.ndarray], loud: Sequence[np.ndarray], step: int
) -> list[np.ndarray]:
    """Cepstra in context, less each speaker's mean: alignment is offline, and may know it."""
    cepstra, speech = [], defaultdict(list)
    for take, own_rows, on in zip(takes, rows, loud, strict=True):
        own = own_rows[:, :CEPSTRA].copy()
        own[:, 0] = np.maximum(own[:, 0] - own[:, 0].max(), -1.5 * SPEECH_RANGE)
        cepstra.append(own)
        speech[take.clip.speaker].append(own[::step][on])
    means = {speaker: np.concatenate(parts).mean(axis=0) for speaker, parts in speech.items()}
    spliced = []
    for take, own in zip(takes, cepstra, strict=True):
        context = np.clip(np.arange(0, len(own), step)[:, None] + SPLICE, 0, len(own) - 1)
        spliced.append((own - means[take.clip.speaker])[context].reshape(len(context), -1))
    return spliced


def _even_spans(count: int, loud: np.ndarray) -> list[tuple[int, int]]:
    frames = np.flatnonzero(loud) if loud.sum() >= count else np.arange(len(loud))
    return [(p[0], p[-1] + 1) if len(p) else (0, 0) for p in np.array_split(frames, count)]


def _lengths(
    transcripts: Sequence[Sequence[str]],
    spans: Sequence[Sequence[tuple[int, int]]],
    frame_seconds: float,
) -> dict[str, int]:
    durations = defaultdict(list)
    for words, own in zip(transcripts, spans, strict=True):
        for word, (start, end) in zip(words, own, strict=True):
            durations[word].append((end - start) * frame_seconds)
    return {word: word_length(own) for word, own in durations.items()}


def word_length(durations: Sequence[float]) -> int:
    """States for a word, from its takes' lengths in seconds. The brisk ones must fit."""
    return int(np.clip(round(np.percentile(durations, 30) / STATE_SECONDS), MIN_LENGTH, MAX_LENGTH))

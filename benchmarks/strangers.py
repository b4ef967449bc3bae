"""Word error rate for speakers whom a model never met, before and after they enrol."""

import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import click
import numpy as np
import pocketsphinx

from benchmarks.measuring import print_heading, print_row
from rtavsr.capture.media import read_audio
from rtavsr.decoding.grammar import load_grammar
from rtavsr.evaluation.noise_sweep import Condition, recognise, score
from rtavsr.model.file import load_model
from rtavsr.model.model import Model
from rtavsr.training import progress
from rtavsr.training.adaptation.enrol import adapt
from rtavsr.training.calibration.replay import heard_text, word_error_rate
from rtavsr.training.corpus.clip import Clip
from rtavsr.training.corpus.manifest import load_clips
from rtavsr.training.corpus.takes import Take, read_takes, with_lips
from rtavsr.training.pipeline import Sources, train
from rtavsr.training.recipe import Recipe

NOISE_DRAWS = 3  # for each clip: there are few clips
folder_argument = click.argument("corpus", type=click.Path(exists=True, path_type=Path))
models_argument = click.argument("models", nargs=-1, metavar="SPEAKER=MODEL...")


def babble(corpus: Path) -> Condition:
    return Condition("babble", 0.0, read_audio(corpus / "noise" / "babble-dev.flac"))


def strangers(corpus: Path, models: Sequence[str]) -> list[tuple[str, Model, list[Clip]]]:
    clips = load_clips([corpus / "grid" / "train.tsv", corpus / "grid" / "others.tsv"])
    pairs = (pair.split("=") for pair in models)
    return [
        (name, load_model(path), [c for c in clips if c.speaker == name]) for name, path in pairs
    ]


def takes_for(model: Model, clips: Sequence[Clip]) -> list[Take]:
    return with_lips(read_takes(clips), model.face, 1) if model.face else read_takes(clips)


def heard(model: Model, takes: Sequence[Take], condition: Condition, streams: str) -> list[str]:
    return list(map(heard_text, recognise(model, takes, condition, streams)))


def heard_by_peer(grammar: Path, takes: Sequence[Take], condition: Condition) -> list[str]:
    decoder = pocketsphinx.Decoder(jsgf=str(grammar), bestpath=False, loglevel="FATAL")
    texts = []
    for n, take in enumerate(takes):
        samples = condition.apply(take.samples, seed=n)
        decoder.start_utt()
        pcm = (samples / max(np.abs(samples).max(), 1) * 32767).astype(np.int16)
        decoder.process_raw(pcm.tobytes(), full_utt=True)
        decoder.end_utt()
        texts.append(hypothesis.hypstr if (hypothesis := decoder.hyp()) else "")
    return texts


def as_prompted(clips: Sequence[Clip], count: int) -> list[Clip]:
    """Each holds the most words that still lack takes, as the prompts of `record` do."""
    left, chosen, takes = list(clips), [], Counter[str]()
    for _ in range(count):
        chosen.append(max(left, key=lambda clip: sum(4.0 ** -takes[word] for word in clip.words)))
        left.remove(chosen[-1])
        takes.update(chosen[-1].words)
    return chosen


def said(takes: Sequence[Take]) -> list[str]:
    return [" ".join(take.clip.words) for take in takes]


@click.group()
def main() -> None:
    """Each MODEL must have been trained without its SPEAKER."""
    progress.console.quiet = True


@main.command()
@folder_argument
@models_argument
def sentences(corpus: Path, models: tuple[str, ...]) -> None:
    """GRID sentences, out of the box."""
    conditions = {"clean": Condition(), "babble": babble(corpus)}
    systems = {"av": "voice and lips", "audio": "voice alone", "peer": "PocketSphinx"}
    runs = [(name, system) for name in conditions for system in systems] + [("clean", "video")]
    print_heading(
        "speaker", "sentences", *(f"{n}, {systems.get(s, 'lips alone')}" for n, s in runs)
    )
    rows, sizes = [], []
    for speaker, model, clips in strangers(corpus, models):
        takes, row = takes_for(model, clips[:: len(clips) // 100 or 1]), []
        for name, system in runs:
            repeated = takes * (NOISE_DRAWS if name == "babble" else 1)
            texts = (
                heard_by_peer(corpus / "grid" / "grid.jsgf", repeated, conditions[name])
                if system == "peer"
                else heard(model, repeated, conditions[name], system)
            )
            row.append(word_error_rate(said(repeated), texts))
        rows.append(row)
        sizes.append(len(takes))
        print_row([speaker, len(takes), *(f"{wer:.1f}" for wer in row)])
    print_row(["all", sum(sizes), *(f"{wer:.1f}" for wer in np.average(rows, 0, sizes))])


@main.command()
@folder_argument
@models_argument
@click.option("--sentences", "sizes", multiple=True, type=int, default=[0, 5, 10, 15])
def enrolment(corpus: Path, models: tuple[str, ...], sizes: tuple[int, ...]) -> None:
    """After `adapt`: s1 is measured on dev.tsv, the others on the sentences that are left."""
    runs = [(Condition(), "av"), (babble(corpus), "av"), (Condition(), "video")]
    print_heading("speaker", "enrolled", "measured on", "clean", "babble", "lips alone", "seconds")
    for speaker, base, clips in strangers(corpus, models):
        clips = [clips[n] for n in np.random.default_rng(0).permutation(len(clips))]
        clips = as_prompted(clips, max(sizes)) if speaker == "s1" else clips
        tests = (
            load_clips([corpus / "grid" / "dev.tsv"]) if speaker == "s1" else clips[max(sizes) :]
        )
        for size in sizes:
            began = time.perf_counter()
            model = adapt(base, Sources(clips[:size]), load_grammar("grid")).model if size else base
            seconds, takes = time.perf_counter() - began, takes_for(model, tests)
            wers = (
                score(model, takes * (NOISE_DRAWS if c.recording is not None else 1), c, s).wer
                for c, s in runs
            )
            print_row(
                [speaker, size, len(tests), *(f"{wer:.1f}" for wer in wers), f"{seconds:.0f}"]
            )


@main.command()
@folder_argument
@click.option("--learn", multiple=True, metavar="SPEAKER", help="Also train on ten takes a digit.")
def digits(corpus: Path, learn: tuple[str, ...]) -> None:
    """Isolated digits at 8 kHz: the bundled model, and models from a speaker's own takes."""
    model, grammar = load_model(), load_grammar("digit")
    takes = read_takes(load_clips([corpus / "digits" / "all.tsv"]))
    print_heading("speaker", "takes", "bundled", "PocketSphinx", "`train`", "`adapt`")
    rows = []
    for speaker in sorted({take.clip.speaker for take in takes}):
        own = [take for take in takes if take.clip.speaker == speaker]
        peer = heard_by_peer(corpus / "digits" / "digit.jsgf", own, Condition())
        rows.append(
            [score(model, own, Condition(), "av", grammar).wer, word_error_rate(said(own), peer)]
        )
        learned = ["", ""]
        if speaker in learn:
            by_word = [
                [take.clip for take in own if take.clip.words == (w,)]
                for w in sorted(grammar.words)
            ]
            lessons = [clip for clips in by_word for clip in clips[:10]]
            rest = [take for take in own if take.clip not in lessons]
            models = (
                train(Sources(lessons), grammar, Recipe()),
                adapt(model, Sources(lessons), grammar).model,
            )
            learned = [f"{score(each.pruned(), rest, Condition()).wer:.1f}" for each in models]
        print_row([speaker, len(own), *(f"{wer:.1f}" for wer in rows[-1]), *learned])
    print_row(["all", len(takes), *(f"{wer:.1f}" for wer in np.mean(rows, axis=0)), "", ""])


if __name__ == "__main__":
    main()

"""A Vosk client's `phrase_list`, as a grammar."""

from collections.abc import Collection
from dataclasses import dataclass

from rtavsr.daemon.server import limits
from rtavsr.decoding.grammar import Grammar, parse_grammar
from rtavsr.decoding.grammar.words import split_words
from rtavsr.errors import RtavsrError

UNKNOWN = "[unk]"


@dataclass(frozen=True)
class PhraseList:
    phrases: tuple[tuple[str, ...], ...]  # those that the model can hear
    unknown_words: tuple[str, ...]
    marks_other_speech: bool  # with UNKNOWN

    def grammar(self) -> Grammar:
        """As in Vosk, phrases may follow one another."""
        choices = " | ".join(" ".join(map(_quoted, phrase)) for phrase in self.phrases)
        return parse_grammar(f"#JSGF V1.0;\npublic <phrases> = ({choices})+;", "phrase_list")


def read_phrase_list(entries: object, vocabulary: Collection[str]) -> PhraseList:
    if not isinstance(entries, list) or not all(isinstance(entry, str) for entry in entries):
        raise RtavsrError("phrase_list must be a list of strings")
    texts = [entry.replace(UNKNOWN, " ") for entry in entries]
    if sum(len(text.split()) for text in texts) > limits.GRAMMAR_WORDS:
        raise RtavsrError(f"phrase_list is over the limit of {limits.GRAMMAR_WORDS} words")
    phrases = [words for text in texts if text.strip() and (words := split_words(text))]
    if len(phrases) == 1:  # Vosk's own examples give a vocabulary as one string
        phrases = [(word,) for word in phrases[0]]
    unknown = {word for phrase in phrases for word in phrase}.difference(vocabulary)
    # Vosk drops just the word, but "do not open" must not become "do open".
    usable = dict.fromkeys(phrase for phrase in phrases if unknown.isdisjoint(phrase))
    if not usable:
        cause = f"the model does not know {', '.join(sorted(unknown))}" if unknown else "no words"
        raise RtavsrError(f"phrase_list: {cause}")
    return PhraseList(tuple(usable), tuple(sorted(unknown)), texts != entries)


def _quoted(word: str) -> str:
    return '"' + word.replace("\\", "\\\\").replace('"', '\\"') + '"'

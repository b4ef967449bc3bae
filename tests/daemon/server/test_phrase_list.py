import pytest

from rtavsr.daemon.server.phrase_list import read_phrase_list
from rtavsr.errors import RtavsrError

WORDS = {"do", "open", "close", "it", 'a"b', "x|y", "c#"}


def test_phrases_are_whole_and_may_follow_one_another():
    grammar = read_phrase_list(["open it", "close it"], WORDS).grammar()
    assert grammar.accepts(["open", "it", "close", "it"])
    assert not grammar.accepts(["open"]) and not grammar.accepts(["it", "open"])


def test_a_single_string_is_a_vocabulary():
    phrases = read_phrase_list(["open close oh", "[unk]"], WORDS)
    assert phrases.grammar().accepts(["close", "close", "open"])
    assert phrases.marks_other_speech and phrases.unknown_words == ("oh",)


def test_a_phrase_with_an_unknown_word_is_left_out_whole():
    phrases = read_phrase_list(["do not open", "close it"], WORDS)
    assert phrases.phrases == (("close", "it"),) and phrases.unknown_words == ("not",)


def test_no_character_is_syntax():
    assert read_phrase_list(['a"b x|y', "c#"], WORDS).grammar().words == {'a"b', "x|y", "c#"}


def test_nothing_usable_is_an_error():
    with pytest.raises(RtavsrError, match="does not know shut"):
        read_phrase_list(["shut it", "shut"], WORDS)
    with pytest.raises(RtavsrError, match="no words"):
        read_phrase_list(["[unk]", " "], WORDS)

import pytest

from rtavsr.errors import RtavsrError
from rtavsr.training.corpus.lexicon import SMALL_LEXICON, load_lexicon, vocabulary

CLEAN = {"a": ["EY"], "soon": ["S", "UW", "N"]}


def loaded(tmp_path, text):
    path = tmp_path / "words.dict"
    path.write_bytes(text.encode())
    return load_lexicon(path)


@pytest.mark.parametrize(
    "text",
    [
        ";;; comment\nA  EY1\nA(1)  AH0\nSOON  S UW1 N\n",
        "\ufeffa\tEY\r\n\r\nsoon\tS UW N # a note\r\n",
        "# My words\na. AH\na ey1\nSoon s uw n\nsoon S UH N",
        "word\tphones\na\tEY\t\t\n\t\nsoon\tS\tUW\tN\n",
        'word,pronunciation\na,EY\n,\n"soon","S UW N"\n',
        "a;EY\nsoon;S UW N\n",
        "a: EY\nsoon = S UW N\n",
    ],
)
def test_reads_a_lexicon_as_people_save_it(tmp_path, text):
    assert loaded(tmp_path, text) == CLEAN


def test_other_alphabets_keep_their_case_and_digits(tmp_path):
    lexicon = loaded(tmp_path, "sea s i:\nshe S i:\npeu p 2\n")
    assert lexicon == {"sea": ["s", "i:"], "she": ["S", "i:"], "peu": ["p", "2"]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a EY\nsoon\n", "words.dict:2: expected a word"),
        ("a 1.0 EY\n", "words.dict:1: expected a word"),
        ("a EY\nsoon S UW N checked\n", "words.dict:2: 'checked' is not an ARPAbet phone"),
        (";;; nothing\n", "has no words"),
    ],
)
def test_names_the_line_that_it_cannot_read(tmp_path, text, message):
    with pytest.raises(RtavsrError, match=message):
        loaded(tmp_path, text)


def test_a_model_keeps_the_words_whose_phones_were_heard():
    lexicon = CLEAN | {"noose": ["N", "UW", "S"], "zoo": ["Z", "UW"]}
    assert list(vocabulary(lexicon, ["soon"], [])) == ["noose", "soon"]
    large = lexicon | {f"sue{n}": ["S", "UW"] for n in range(SMALL_LEXICON)}
    assert list(vocabulary(large, ["soon"], ["sue1"])) == ["soon", "sue1"]
    with pytest.raises(RtavsrError, match="'zoo' needs the phone 'Z'"):
        vocabulary(lexicon, ["soon"], ["zoo"])
    with pytest.raises(RtavsrError, match="lacks 'later'"):
        vocabulary(lexicon, ["soon", "later"], [])

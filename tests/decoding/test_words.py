import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rtavsr.decoding.grammar.words import split_words


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('  "Bin,  BLUE!" - now\u00a0then...', "bin blue now then"),
        ("¿Cafe\u0301? STRASSE Straße", "café strasse strasse"),
        ("don\u2019t re-do 3.5 C# 50%", "don't re-do 3.5 c# 50%"),
        ("बत्ती जलाओ।", "बत्ती जलाओ"),
        ("「電気」 つけて。", "電気 つけて"),
        ("\u200fمی\u200cروم؟", "می\u200cروم"),
        ("li\u00adght\x00 \u200b", "light"),
        ("(-5) .5 5. -five", "-5 .5 5 five"),
    ],
)
def test_words(text, words):
    assert split_words(text) == tuple(words.split())


@settings(max_examples=300)
@given(st.text())
def test_splitting_again_changes_nothing(text):
    assert split_words(" ".join(split_words(text))) == split_words(text)

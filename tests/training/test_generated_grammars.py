import numpy as np

from rtavsr import load_model
from rtavsr.training.calibration.grammars import GrammarMaker


def test_a_near_word_is_never_the_sentence_boundary():
    maker, rng = GrammarMaker(load_model(), [("a", "lamp")]), np.random.default_rng(0)
    near = {maker.other_word(word, rng, near=True) for word in ("a", "xq", "oh") * 20}
    assert len(near) > 3 and all(near)

import numpy as np
import pytest

from rtavsr.decoding.grammar import parse_grammar
from rtavsr.decoding.search.building import search_graph
from rtavsr.decoding.search.viterbi import Search
from rtavsr.errors import RtavsrError
from rtavsr.model.calibration import Costs
from rtavsr.model.topology import OTHER_SPEECH
from tests.decoding.brute_force import random_topology, scored, sentence_paths, state_scores

GRAMMAR = parse_grammar("#JSGF V1.0; grammar g; public <s> = (/3/ a | /1/ b) [c];", "g")
SENTENCES = {("a",): 3 / 8, ("b",): 1 / 8, ("a", "c"): 3 / 8, ("b", "c"): 1 / 8}


class Listed:
    def __init__(self, scores):
        self._scores = scores

    def add_scores(self, mixtures, states, scores):
        scores += self._scores[states]


def run(topology, table, beam=np.inf, max_active=1000, memory=100, grammar=GRAMMAR):
    graph = search_graph(grammar, topology, 0.02, Costs(new_start=np.inf))
    search = Search(graph, topology.log_moves, memory)
    for scores in state_scores(graph, table):
        search.advance(Listed(scores), beam, max_active)
    return search


def random_table(rng, topology, frames):
    table = 2 * rng.standard_normal((2, frames, topology.state_count))
    table[:, :, OTHER_SPEECH] = -1e3
    return table


@pytest.mark.parametrize("fusion", ["chmm", "phmm", "ihmm"])
@pytest.mark.parametrize("seed", range(4))
def test_viterbi_finds_the_best_of_all_paths(fusion, seed):
    rng = np.random.default_rng(seed)
    topology = random_topology(rng, fusion)
    table = random_table(rng, topology, 7)
    rivals = []
    for words, probability in SENTENCES.items():
        scores, paths = scored(sentence_paths(topology, words, 7), table)
        rivals.append((scores.max() + np.log(probability), words, paths[scores.argmax()].tolist()))
    score, words, states = max(rivals)

    search = run(topology, table)
    slot, deficit = search.best_sentence()
    path = search.path(slot, 7)
    assert search.total - deficit == pytest.approx(score, abs=1e-3)
    assert tuple(span.word for span in path.words) == words
    assert search.graph.mixture[:, path.states].T.tolist() == states


@pytest.mark.parametrize("seed", range(5))
def test_a_wide_beam_is_as_good_as_none(seed):
    rng = np.random.default_rng(seed)
    topology = random_topology(rng, lengths=(5, 6, 4))
    table = random_table(rng, topology, 60)
    wide, exact = run(topology, table, beam=60.0), run(topology, table)
    assert wide.kept < exact.kept
    assert wide.total == pytest.approx(exact.total)
    np.testing.assert_array_equal(
        wide.path(wide.best, 60).states, exact.path(exact.best, 60).states
    )


def test_no_more_than_max_active_states_survive():
    rng = np.random.default_rng(0)
    topology = random_topology(rng, lengths=(5, 6, 4))
    assert 0 < run(topology, random_table(rng, topology, 30), max_active=7).kept <= 7


def test_a_short_memory_holds_the_end_of_the_same_path():
    rng = np.random.default_rng(0)
    topology = random_topology(rng)
    table = random_table(rng, topology, 90)
    short, long = run(topology, table, memory=16), run(topology, table)
    np.testing.assert_array_equal(
        short.path(short.best, 90).states, long.path(long.best, 16).states
    )


def test_more_than_a_few_thousand_states_survive_if_asked():
    rng = np.random.default_rng(0)
    topology = random_topology(rng, lengths=(9, 9, 9))
    phrases = "\n".join(" ".join(rng.choice(list("abc"), 9)) for _ in range(300))
    table, grammar = random_table(rng, topology, 90), parse_grammar(phrases, "many")
    assert run(topology, table, max_active=10**6, grammar=grammar).kept > 5000


@pytest.mark.parametrize("seed", range(6))
def test_rivals_are_other_sentences_and_score_no_better_than_their_best_paths(seed):
    rng = np.random.default_rng(seed)
    topology = random_topology(rng)
    table = random_table(rng, topology, 7)
    best = {
        words: scored(sentence_paths(topology, words, 7), table)[0].max() + np.log(probability)
        for words, probability in SENTENCES.items()
    }
    search = run(topology, table)
    rivals = search.rivals(search.path(search.best_sentence()[0]))
    assert rivals
    for words, deficit in rivals:
        assert words != max(best, key=best.get)
        assert max(best.values()) - deficit <= best[words] + 1e-3


def test_words_with_one_target_share_their_states():
    topology = random_topology(np.random.default_rng(0))
    optional = parse_grammar(f"public <s> = {'[a] [b] ' * 50} c;", "g")
    assert search_graph(optional, topology, 0.02).state_count < 1500


def test_a_repeated_word_is_two_words():
    topology = random_topology(np.random.default_rng(0))
    table = np.full((2, 4, topology.state_count), -20.0)
    table[:, np.arange(4), np.tile(topology.chain("a"), 2)] = 0
    search = run(
        topology, table, grammar=parse_grammar("#JSGF V1.0; grammar g; public <s> = a+;", "g")
    )
    spans = search.path(search.best, 4).words
    assert [(span.word, span.frames) for span in spans] == [("a", slice(0, 2)), ("a", slice(2, 4))]


def test_an_unknown_word_is_named_with_its_line():
    topology = random_topology(np.random.default_rng(0))
    with pytest.raises(RtavsrError, match=r"phrases\.txt:2.*zebra"):
        search_graph(parse_grammar("a b\nc zebra\n", "phrases.txt"), topology, 0.02)

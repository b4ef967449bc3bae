"""Grammar, search graph, scoring, stream weights, Viterbi and endpointing."""

"""The graph of states, and Viterbi search over it."""

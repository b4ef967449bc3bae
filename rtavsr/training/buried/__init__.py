"""Buried Markov models: choosing each state's dependencies, and fitting them."""

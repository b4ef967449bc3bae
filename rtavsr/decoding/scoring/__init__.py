"""Networks, mixtures and stream weights: from signals to a score for each state."""

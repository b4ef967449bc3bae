"""Fitting the stream weights and the judge on speech that training has not heard."""

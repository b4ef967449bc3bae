"""The ways to write a grammar, each read into rules."""

"""Alignment, and learning mixtures and transitions."""

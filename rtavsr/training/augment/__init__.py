"""Noisy and disguised copies of recordings."""

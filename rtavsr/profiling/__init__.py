"""Timing the engine from outside, stage by stage, and judging it against a budget."""

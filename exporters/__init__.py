"""Checkpoints to `.rtav`, and the recipes for what is bundled."""

"""Learning the networks that give each stream its features."""

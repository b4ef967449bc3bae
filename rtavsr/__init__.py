"""A real-time recogniser of spoken commands that also reads the speaker's lips."""

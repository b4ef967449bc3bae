"""The audio stream's features and reliability."""

"""The visual stream's features and reliability."""

"""Offline training. The runtime never imports this package."""

"""Offline measurement. The runtime never imports this package."""

"""Microphones, cameras and media files, as timestamped samples and frames."""

"""Lists of recordings, and reading them."""

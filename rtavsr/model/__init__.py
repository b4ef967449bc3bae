"""The model as plain arrays, and reading `.rtav` files."""

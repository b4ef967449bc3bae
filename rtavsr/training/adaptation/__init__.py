"""A personal model from a base model and a few takes."""

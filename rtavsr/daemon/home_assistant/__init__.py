"""A grammar that follows a Home Assistant's entities, and commands carried out by it."""
